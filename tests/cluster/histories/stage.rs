//! Does on the cluster what a history says.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use orchestrate_harness::cluster::{self, Cluster};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::actions::{Action, Apply, Damage, Tool, User};
use super::objects::{App, KEEP_MARKS, Key, Kind, Names, Place};
use super::users;

pub struct Programs {
    pub orchestrate: PathBuf,
    pub helm: PathBuf,
}

pub struct Stage<'a> {
    pub cluster: Cluster,
    pub names: Names,
    programs: &'a Programs,
    seed: usize,
    users: [OnceCell<cluster::User>; 4],
    held: Option<(Run, Key)>,
}

/// A process, in a folder with its input and what it prints.
struct Run {
    child: Child,
    folder: TempDir,
}

/// How an action ended.
#[derive(Default)]
pub struct Ending {
    /// None unless a run of ours has exited.
    pub exit: Option<i32>,
    pub output: String,
}

impl Run {
    fn start(mut command: Command, folder: TempDir) -> Self {
        let output = File::create(folder.path().join("output")).unwrap();
        let child =
            command.current_dir(folder.path()).stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        Self { child, folder }
    }

    fn finish(mut self) -> Ending {
        let exit = self.child.wait().unwrap().code();
        Ending { exit, output: fs::read_to_string(self.folder.path().join("output")).unwrap() }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl<'a> Stage<'a> {
    pub fn new(cluster: Cluster, programs: &'a Programs, seed: u64) -> Self {
        let names = Names(cluster.namespace().into());
        Self { cluster, names, programs, seed: seed as usize, users: Default::default(), held: None }
    }

    pub fn perform(&mut self, action: &Action) -> Ending {
        match action {
            Action::Apply(run) => return self.apply(run).finish(),
            Action::Delete(app, user) => return self.start(*user, *app, &["delete", "--yes"], scratch()).finish(),
            Action::DeleteFile(app, key) | Action::EnsureAbsent(app, key) => {
                let (folder, mut object) = (scratch(), self.names.manifest(key, 0));
                let verb = if matches!(action, Action::DeleteFile(..)) { "delete" } else { "apply" };
                if verb == "apply" {
                    object["metadata"]["annotations"]["orchestrate/ensure"] = "absent".into();
                }
                write(&folder.path().join("input.yaml"), &object.to_string());
                return self.start(User::Admin, *app, &[verb, "input.yaml", "--yes"], folder).finish();
            }
            Action::Forget(app) => return self.start(User::Admin, *app, &["forget"], scratch()).finish(),
            Action::Hold(apply) => {
                let gate = apply.files.keys().find(|key| key.kind == Kind::Gate).expect("a gate").clone();
                let (mut run, path) = (self.apply(apply), self.names.path(&gate));
                let mut has_ended = || run.child.try_wait().unwrap().is_some();
                self.cluster.wait_until("the run is at its gate", || {
                    has_ended() || self.cluster.request("GET", &path, None).0 == 200
                });
                if has_ended() {
                    return run.finish();
                }
                self.held = Some((run, gate));
            }
            Action::Resume | Action::Kill => {
                let (mut run, gate) = self.held.take().expect("a run is held");
                if matches!(action, Action::Kill) {
                    run.child.kill().and_then(|()| run.child.wait()).unwrap();
                }
                self.cluster
                    .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": gate.name}}).to_string());
                return run.finish();
            }
            Action::Mark(key, mark) => {
                let (part, name, value) = KEEP_MARKS[*mark];
                let path = format!("{}?fieldManager=kubectl-annotate", self.names.path(key));
                self.request("PATCH", &path, Some(json!({"metadata": {part: {name: value}}})));
            }
            Action::Make(key, tool) => self.make(key, *tool),
            Action::Remove(key) => self.request("DELETE", &self.names.path(key), None),
            Action::Install(place, files) => {
                let chart = scratch();
                write(&chart.path().join("chart/Chart.yaml"), "{apiVersion: v2, name: chart, version: 1.0.0}");
                for (key, version) in files {
                    write(
                        &chart.path().join(format!("chart/templates/{key}.yaml")),
                        &self.names.manifest(key, *version).to_string(),
                    );
                }
                self.helm(*place, "install chart ./chart --take-ownership --disable-openapi-validation", chart);
            }
            Action::Uninstall(place) => self.helm(*place, "uninstall chart", scratch()),
        }
        Ending::default()
    }

    fn apply(&self, run: &Apply) -> Run {
        let folder = scratch();
        let input = folder.path().join("input");
        write(&input.join("README.md"), "# Manifests\n");
        write(&input.join("values.yaml"), "replicas: 2\n");
        write(&input.join("off.yaml"), "---\n# Source: chart/templates/off.yaml\n");
        for (key, version) in &run.files {
            let (path, text) = (input.join(format!("{key}.yaml")), self.declaration(run, key, *version).to_string());
            match run.damage.as_ref().filter(|(damaged, _)| damaged == key).map(|(_, damage)| damage) {
                None => write(&path, &text),
                Some(Damage::Text(text)) => write(&path, text),
                Some(Damage::Renamed(extension)) => write(&path.with_extension(extension), &text),
                Some(Damage::DanglingLink) => std::os::unix::fs::symlink("../gone", input.join("vendor")).unwrap(),
                Some(Damage::EmptyFolder) => fs::create_dir(input.join("vendor")).unwrap(),
            }
        }
        // However long a gate stays shut, its pod has not failed.
        let arguments = [&["apply", "input", "--yes", "--set", "openshift.grace=1h"], &run.flags()[..]].concat();
        self.start(run.user, run.app, &arguments, folder)
    }

    fn declaration(&self, run: &Apply, key: &Key, version: u8) -> Value {
        let mut object = self.names.manifest(key, version);
        let metadata = &mut object["metadata"];
        if key.is_pinned() {
            let (part, name, value) = KEEP_MARKS[self.seed % KEEP_MARKS.len()];
            metadata[part][name] = value.into();
        }
        // As `helm template` writes them.
        if key.name.starts_with(App::Blog.name()) {
            metadata["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
            metadata["labels"]["helm.sh/chart"] = "blog-1.0.0".into();
        }
        if key.kind == Kind::Gate {
            let others: Vec<_> = run.files.keys().filter(|other| *other != key).map(|key| self.names.id(key)).collect();
            metadata["annotations"]["orchestrate/after"] = others.join(", ").into();
        }
        object
    }

    fn start(&self, user: User, app: App, arguments: &[&str], folder: TempDir) -> Run {
        let user = self.users[user as usize].get_or_init(|| users::create(&self.cluster, user));
        let mut command = user.command(&self.programs.orchestrate);
        // Shared, so that the bundled plugins are compiled once.
        let cache = Path::new(env!("CARGO_BIN_EXE_orchestrate")).with_file_name("test-cache");
        command.args(arguments).args(["--name", app.name()]).env("XDG_CACHE_HOME", cache);
        Run::start(command, folder)
    }

    fn helm(&self, place: Place, line: &str, folder: TempDir) {
        let mut command = self.cluster.admin().command(&self.programs.helm);
        command.args(line.split(' ')).args(["-n", &self.names.namespace(place)]);
        let Ending { exit, output } = Run::start(command, folder).finish();
        assert_eq!(exit, Some(0), "helm {line}: {output}");
    }

    /// The other tools do not run here. Their objects have the marks and the field managers that they leave.
    fn make(&self, key: &Key, tool: Option<Tool>) {
        let mut object = self.names.manifest(key, 0);
        let group = object["apiVersion"].as_str().unwrap().split_once('/').map_or("", |(group, _)| group);
        let (kind, namespace) = (object["kind"].as_str().unwrap(), self.names.namespace(key.place));
        let tracked = format!("site:{group}/{kind}:{namespace}/{}", key.name);
        let flux =
            json!({"kustomize.toolkit.fluxcd.io/name": "site", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"});
        let (manager, part, marks) = match tool {
            None => ("kubectl-create", "labels", json!({})),
            Some(Tool::Argo) => {
                ("argocd-controller", "annotations", json!({"argocd.argoproj.io/tracking-id": tracked}))
            }
            Some(Tool::Flux) => ("kustomize-controller", "labels", flux),
            Some(Tool::Kapp) => ("kapp", "labels", json!({"kapp.k14s.io/app": "1700000000000000000"})),
            Some(Tool::Helm) => unreachable!("Helm makes its own"),
        };
        object["metadata"][part] = marks;
        self.request("POST", &format!("{}?fieldManager={manager}", self.names.collection(key)), Some(object));
    }

    fn request(&self, method: &str, path: &str, body: Option<Value>) {
        let (code, answer) = self.cluster.request(method, path, body);
        assert!((200..300).contains(&code), "{method} {path} answered {code}: {answer}");
    }
}

/// Every kind that is left defined would slow all later histories down.
impl Drop for Stage<'_> {
    fn drop(&mut self) {
        self.cluster.request("DELETE", &self.names.path(&Key::definition()), None);
    }
}

fn scratch() -> TempDir {
    TempDir::new().unwrap()
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
}
