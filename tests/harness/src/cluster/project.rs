//! A project of one test's own, on the stand-ins or on a real OpenShift. Its user may ask for projects, and no more.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::api::{Api, Call, items};
use super::handle::Cluster;
use super::objects::wait_until;
use super::relay::Relay;
use crate::{Orchestrate, Outcome};

const PROJECTS: &str = "/apis/project.openshift.io/v1";

/// A kind is `Kind` or `Kind.group`.
pub struct Project {
    pub name: String,
    /// Three different images in one repository, each of which can run `sleep` and `false`.
    pub images: [String; 3],
    api: Api,
    relay: Relay,
    orchestrate: Orchestrate,
    _stand_ins: Option<Cluster>,
}

impl Project {
    /// On the cluster of `ORCHESTRATE_OPENSHIFT_KUBECONFIG`, or else on the stand-ins.
    pub fn request() -> Self {
        Self::named().requested()
    }

    /// For a test that steers the stand-ins.
    pub fn on_stand_ins() -> Self {
        Self::on(None).requested()
    }

    /// Only has a name, under which the test itself makes it.
    pub fn named() -> Self {
        Self::on(std::env::var_os("ORCHESTRATE_OPENSHIFT_KUBECONFIG").map(PathBuf::from))
    }

    fn on(kubeconfig: Option<PathBuf>) -> Self {
        let (stand_ins, kubeconfig, images) = match kubeconfig {
            Some(kubeconfig) => {
                let images =
                    std::env::var("ORCHESTRATE_OPENSHIFT_IMAGES").expect("ORCHESTRATE_OPENSHIFT_IMAGES is set");
                let images: Vec<_> = images.split_whitespace().map(String::from).collect();
                (None, kubeconfig, images.try_into().expect("ORCHESTRATE_OPENSHIFT_IMAGES names three images"))
            }
            None => {
                let cluster = Cluster::shared();
                let kubeconfig = cluster.developer().kubeconfig;
                (Some(cluster), kubeconfig, [1, 2, 3].map(|tag| format!("example.test/lib/base:{tag}")))
            }
        };
        let (name, api) = (format!("conformance-{:08x}", rand::random::<u32>()), Api::connect(&kubeconfig));
        let (relay, orchestrate) = (Relay::start(api.clone()), Orchestrate::new());
        orchestrate.write(".kube/config", relay.kubeconfig(&name));
        Self { name, images, api, relay, orchestrate, _stand_ins: stand_ins }
    }

    fn requested(self) -> Self {
        let request =
            json!({"apiVersion": "project.openshift.io/v1", "kind": "ProjectRequest", "metadata": {"name": self.name}});
        self.send("POST", &format!("{PROJECTS}/projectrequests"), Some(request));
        for account in ["default", "builder", "deployer"] {
            self.await_pull_secret(account);
        }
        self
    }

    /// Returns the name of the Secret that OpenShift gives to the account.
    pub fn await_pull_secret(&self, account: &str) -> String {
        let find = || {
            let account = self.get("ServiceAccount", account)?;
            let names = items(&account["imagePullSecrets"]).iter().filter_map(|secret| secret["name"].as_str());
            names.map(String::from).find(|name| name.contains("-dockercfg-"))
        };
        self.wait_until("the account has its pull Secret", || find().is_some());
        find().expect("it stays")
    }

    /// Writes `app.yaml`, with the three images for `IMAGE_1` and so on, and their repository for `REPOSITORY`.
    pub fn write(&self, manifests: &str) -> &Self {
        let repository = self.images[0].rsplit_once(':').expect("an image has a tag").0;
        let with_image =
            |text: String, (at, image): (usize, &String)| text.replace(&format!("IMAGE_{}", at + 1), image);
        let text = self.images.iter().enumerate().fold(manifests.replace("$REPOSITORY", repository), with_image);
        self.orchestrate.write("app.yaml", text);
        self
    }

    pub fn folder(&self) -> &Path {
        self.orchestrate.folder()
    }

    /// Runs the binary, or that of `ORCHESTRATE_OPENSHIFT_BINARY`. The writes of earlier runs are forgotten.
    pub fn run(&self, line: &str) -> Outcome {
        let own = self.orchestrate.command(&Vec::from_iter(line.split_whitespace()));
        let binary = std::env::var_os("ORCHESTRATE_OPENSHIFT_BINARY").unwrap_or_else(|| own.get_program().into());
        let mut command = Command::new(binary);
        command.args(own.get_args()).current_dir(self.folder()).stdin(Stdio::null()).env_clear();
        command.envs(own.get_envs().filter_map(|(name, value)| Some((name, value?))));
        self.relay.take_writes();
        command.output().expect("the binary starts").into()
    }

    /// What the last run asked to change, each as `METHOD PATH`, apart from its lock.
    pub fn writes(&self) -> Vec<String> {
        self.relay.take_writes().into_iter().filter(|write| !write.contains("/leases")).collect()
    }

    pub fn path(&self, kind: &str, name: &str) -> String {
        let endpoint = self.api.endpoint(kind).unwrap_or_else(|| panic!("{kind} is not served"));
        format!("{}/{name}", endpoint.collection(&self.name)).trim_end_matches('/').into()
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Option<Value> {
        let (code, answer) = self.api.call(Call::get(self.path(kind, name)));
        assert!(matches!(code, 200 | 404), "reading {kind} {name} answered {code}: {answer}");
        (code == 200).then_some(answer)
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        items(&self.send("GET", &self.path(kind, ""), None)["items"]).to_vec()
    }

    /// A request that must succeed. A PATCH is a JSON merge patch.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: Option<Value>) -> Value {
        let (code, answer) = self.api.call(Call::new(method, path, body));
        assert!(matches!(code, 200..300), "{method} {path} answered {code}: {answer}");
        answer
    }

    /// Whether its admin can still see it.
    pub fn is_visible(&self) -> bool {
        self.api.call(Call::get(format!("{PROJECTS}/projects/{}", self.name))).0 == 200
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl FnMut() -> bool) {
        wait_until(what, holds);
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.api.call(Call::new("DELETE", format!("{PROJECTS}/projects/{}", self.name), None));
    }
}
