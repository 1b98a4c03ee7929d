//! One of a test's models, with a folder for its input, and the programs that are run on it.

use std::cell::RefCell;
use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::Connection;
use super::{Account, Site, plan};
use crate::Outcome;

pub struct Model<'a> {
    pub name: String,
    pub site: &'a Site,
    /// Who runs `orchestrate`.
    pub operator: Account,
    /// Each bundle is given as the Terraform plan that says the same.
    pub uses_plans: bool,
    /// Holds `input`, and the client's files of each user.
    folder: TempDir,
    connection: RefCell<Option<Connection>>,
}

impl<'a> Model<'a> {
    pub(super) fn new(site: &'a Site, name: String) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        std::fs::create_dir(folder.path().join("input")).expect("a writable folder");
        Self { name, site, operator: site.admin.clone(), uses_plans: false, folder, connection: RefCell::default() }
    }

    /// Operated by a new user with `write` access.
    pub fn with_writer(self) -> Self {
        Self { operator: self.grant(self.site.user(), "write"), ..self }
    }

    /// `OWNER/NAME`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.site.admin.user, self.name)
    }

    /// None when there is no such model.
    pub fn uuid(&self) -> Option<String> {
        self.site.models().remove(&self.path())
    }

    /// Acts as the admin's other client.
    pub fn try_call(&self, name: &str, params: Value) -> Result<Value, String> {
        let mut connection = self.connection.borrow_mut();
        let open = || Connection::open(&self.site.admin, Some(&self.uuid().expect("the model exists")));
        let connection = connection.get_or_insert_with(|| open().expect("a login"));
        connection.call(name, params).map_err(|error| format!("{name}: {error}"))
    }

    #[track_caller]
    pub fn call(&self, name: &str, params: Value) -> Value {
        self.try_call(name, params).unwrap()
    }

    pub fn grant(&self, account: Account, access: &str) -> Account {
        let tag = format!("model-{}", self.uuid().expect("the model exists"));
        let change = json!({"user-tag": account.tag(), "model-tag": tag, "action": "grant", "access": access});
        self.site.call("ModelManager.ModifyModelAccess", json!({"changes": [change]}));
        account
    }

    /// One with no subnets, so only an application with no units can be bound to it.
    pub fn add_space(&self, name: &str) {
        let space = json!({"space-tag": format!("space-{name}"), "cidrs": [], "public": true});
        self.call("Spaces.CreateSpaces", json!({"spaces": [space]}));
    }

    /// Adds a pool of the storage provider that meets a need, such as `detachable`, and returns a directive for it.
    pub fn add_pool(&self, need: &str) -> String {
        let provider = self.site.has(need).expect("the case says that it needs this");
        self.call("Storage.CreatePool", json!({"pools": [{"name": "test", "provider": provider, "attrs": {}}]}));
        "test,1G".into()
    }

    /// Adds an Ubuntu machine of a release such as `22.04`.
    pub fn add_machine(&self, release: &str) {
        let machine = json!({"base": {"name": "ubuntu", "channel": release}, "jobs": ["JobHostUnits"]});
        let added = self.call("MachineManager.AddMachines", json!({"params": [machine]}));
        assert!(added["machines"][0]["error"].is_null(), "{added}");
    }

    #[track_caller]
    pub fn attach_resource(&self, application: &str, resource: &str, file: &str, content: &str) {
        let uuid = self.uuid().expect("the model exists");
        let path = format!("/model/{uuid}/applications/{application}/resources/{resource}");
        let status = self.site.admin.put(&path, file, content).expect("an answer");
        assert!(status.contains(" 200"), "{path}: {status}");
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join("input").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.file(name), content).expect("a writable file");
        self
    }

    /// Writes a test charm as `NAME.charm`.
    pub fn pack(&self, charm: &str) -> &Self {
        self.write(&format!("{charm}.charm"), self.site.store().pack(charm).expect("a charm of the catalogue"))
    }

    /// Makes this bundle or plan the input. `$MODEL` stands for the model's name, and `$STORE` for the store's URL.
    pub fn input(&self, text: &str) -> &Self {
        let is_plan = text.contains("resource \"juju_");
        let text = if self.uses_plans && !is_plan { plan::of_bundle(text, &self.path()) } else { text.into() };
        let [file, other] =
            if is_plan || self.uses_plans { ["main.tf", "bundle.yaml"] } else { ["bundle.yaml", "main.tf"] };
        std::fs::remove_file(self.file(other)).ok();
        self.write(file, text.replace("$MODEL", &self.name).replace("$STORE", &self.site.store().url()))
    }

    /// With nothing of the developer's set-up, and logged in as `account`.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>, account: &Account) -> Command {
        let files = account.files.as_ref().map_or(self.folder.path().join(&account.user), |it| it.path().into());
        if account.files.is_none() {
            account.write_files(&files, account.with_password());
        }
        let mut command = Command::new(program);
        command.current_dir(self.file("")).stdin(Stdio::null()).env_clear();
        command.env("PATH", env::var_os("PATH").unwrap_or_default()).env("HOME", &files).env("JUJU_DATA", &files);
        command
    }

    /// `line` is split at spaces, and `.` in it is the input. Waits that it does not set are short.
    pub fn command(&self, account: &Account, line: &str) -> Command {
        let binary = env::var_os("ORCHESTRATE_JUJU_BINARY").or(env::var_os("CARGO_BIN_EXE_orchestrate"));
        let binary = PathBuf::from(binary.expect("tests run under cargo, or ORCHESTRATE_JUJU_BINARY is set"));
        let mut command = self.program(&binary, account);
        // Shared, so that the bundled plugins are compiled once and not by every test.
        command.args(line.split(' ')).env("XDG_CACHE_HOME", binary.with_file_name("test-cache"));
        if !line.contains(" -m ") {
            command.args(["-m", &self.path()]);
        }
        if !Site::is_real() {
            command.env("ORCHESTRATE_JUJU_STATUS_INTERVAL", "50ms");
        }
        let (quiet, timeout) = if Site::is_real() { ("2s", "6m") } else { ("0s", "40s") };
        if ["apply", "delete", "wait"].iter().any(|verb| line.starts_with(verb)) && !line.contains("--timeout") {
            command.args(["--timeout", timeout]);
        }
        if !["list", "forget", "history"].iter().any(|verb| line.starts_with(verb)) {
            command.args(["--set", &format!("juju.quiet-period={quiet}")]);
        }
        command
    }

    pub fn run_as(&self, account: &Account, line: &str) -> Outcome {
        self.command(account, line).output().expect("the binary starts").into()
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.run_as(&self.operator, line)
    }

    #[track_caller]
    pub fn apply(&self, input: &str) -> Outcome {
        self.input(input).run("apply --yes .").succeeds()
    }

    /// Applies under a name, and removes what the last such input had and this one lacks.
    #[track_caller]
    pub fn apply_and_prune(&self, input: &str) -> Outcome {
        self.input(input).run("apply --yes --name test --prune .").succeeds()
    }

    /// Runs a command of the `juju` client on the model, where the controller is real and there is a client.
    pub fn juju(&self, verb: &str, arguments: &[&str]) -> Option<Outcome> {
        let client = || Site::is_real().then(|| self.program("juju", &self.site.admin));
        // Some commands know only the models that the client has listed before.
        client()?.arg("models").output().ok()?;
        client()?.args([verb, "-m", &self.path()]).args(arguments).output().ok().map(Outcome::from)
    }
}
