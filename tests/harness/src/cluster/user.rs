//! Users with client certificates.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use futures::StreamExt;
use serde_json::{Value, json};

use super::api::{APPLY, Api, Call, wait};
use super::objects::documents;
use super::pki::{Identity, base64};
use super::tools;
use crate::{Orchestrate, Outcome};

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    /// Its namespace is the test's own.
    pub kubeconfig: PathBuf,
}

impl User {
    /// The binary, acting as this user.
    pub fn orchestrate(&self) -> Orchestrate {
        Orchestrate::new().env("KUBECONFIG", &self.kubeconfig)
    }

    /// Another client, acting as this user with nothing of the developer's set-up.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("KUBECONFIG", &self.kubeconfig).stdin(Stdio::null());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.kubeconfig.parent().expect("a file has a folder"));
        command
    }

    /// Sends each group's server-side applies, given as paths and manifests, that many at a time. Returns the time.
    pub fn apply_at_once(&self, groups: Vec<Vec<(String, String)>>, connections: usize) -> Duration {
        let api = Api::connect(&self.kubeconfig);
        let call = |(path, yaml): (String, String)| {
            Call::new("PATCH", format!("{path}?fieldManager=bare"), documents(&yaml).pop()).media(APPLY)
        };
        let groups: Vec<Vec<_>> = groups.into_iter().map(|group| group.into_iter().map(call).collect()).collect();
        wait(async move {
            let start = Instant::now();
            for calls in groups {
                let mut answers = futures::stream::iter(calls).map(|call| api.send(call)).buffer_unordered(connections);
                while let Some((code, answer)) = answers.next().await {
                    assert!(matches!(code, 200 | 201), "an apply answered {code}: {answer}");
                }
            }
            start.elapsed()
        })
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Outcome {
        let kubectl = tools::find("kubectl").unwrap_or_else(|reason| panic!("{reason}"));
        self.command(&kubectl).args(arguments).output().expect("kubectl starts").into()
    }
}

pub(super) fn credentials(identity: &Identity) -> Value {
    json!({
        "client-certificate-data": base64(&identity.certificate.pem()),
        "client-key-data": base64(&identity.key.serialize_pem()),
    })
}

pub(super) fn kubeconfig(control_plane: &Path, credentials: Value, namespace: &str) -> String {
    let read = |name| std::fs::read_to_string(control_plane.join(name)).expect("the control plane's files");
    let cluster = json!({"server": read("address"), "certificate-authority-data": base64(&read("ca.crt"))});
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": credentials}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
    });
    format!("{kubeconfig:#}")
}
