//! Runs the binary on one input, and holds it to what the API server saw.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use orchestrate_harness::cluster::{Cluster, Request, User};
use orchestrate_harness::{Orchestrate, Outcome};
use serde_json::Value;

/// Far longer than any step takes, and short enough that a hang fails the test with its reason.
const STEP_LIMIT: &str = "120s";

pub(crate) struct Trial<'a> {
    cluster: &'a Cluster,
    pub(crate) orchestrate: Orchestrate,
    input: Vec<String>,
}

impl<'a> Trial<'a> {
    pub(crate) fn of(cluster: &'a Cluster, manifests: &[impl AsRef<str>]) -> Self {
        let trial = Self::of_path(cluster, Path::new("app.yaml"));
        trial.edit(manifests);
        trial
    }

    pub(crate) fn of_path(cluster: &'a Cluster, path: &Path) -> Self {
        Self { cluster, orchestrate: cluster.orchestrate(), input: vec![path.display().to_string()] }
    }

    pub(crate) fn by(mut self, user: &User) -> Self {
        self.orchestrate = self.orchestrate.env("KUBECONFIG", &user.kubeconfig);
        self
    }

    /// Adds flags to every command.
    pub(crate) fn with(mut self, flags: &str) -> Self {
        self.input.extend(flags.split_whitespace().map(String::from));
        self
    }

    /// Replaces the manifests. `$NS` stands for the test's namespace.
    pub(crate) fn edit(&self, manifests: &[impl AsRef<str>]) {
        let manifests: Vec<_> = manifests.iter().map(AsRef::as_ref).collect();
        self.orchestrate.write("app.yaml", manifests.join("\n---\n").replace("$NS", self.cluster.namespace()));
    }

    /// Runs a command on the input. The cluster's `requests` are then those of this run.
    pub(crate) fn run(&self, command: &str) -> Outcome {
        let mut arguments: Vec<_> = command.split_whitespace().chain(self.input.iter().map(String::as_str)).collect();
        if matches!(arguments[0], "apply" | "delete" | "wait") && !arguments.contains(&"--timeout") {
            arguments.extend(["--timeout", STEP_LIMIT]);
        }
        self.cluster.forget_requests();
        self.orchestrate.run(&arguments)
    }

    /// Asserts that the command succeeds and that the server refuses none of its writes.
    #[track_caller]
    pub(crate) fn first_try(&self, command: &str) -> Outcome {
        let outcome = self.run(command).succeeds();
        let refused: Vec<_> = self.writes().into_iter().filter(is_refused_for_its_timing).collect();
        assert!(refused.is_empty(), "`{command}` had writes refused: {refused:#?}\n{}", outcome.stderr);
        outcome
    }

    #[track_caller]
    pub(crate) fn apply(&self) -> Outcome {
        self.first_try("apply")
    }

    #[track_caller]
    pub(crate) fn delete(&self) -> Outcome {
        self.first_try("delete --yes")
    }

    /// Applies, applies again with no effect, and deletes with nothing left.
    #[track_caller]
    pub(crate) fn round_trip(&self, apply: &str) {
        self.first_try(apply);
        let made = self.written();
        assert!(!made.is_empty(), "nothing was applied");
        self.assert_no_effect(apply, &made);
        self.delete();
        self.assert_gone(&made);
    }

    #[track_caller]
    pub(crate) fn assert_no_effect(&self, apply: &str, paths: &BTreeSet<String>) {
        let before = self.settled_versions(paths);
        assert!(!before.is_empty(), "nothing that was applied exists");
        self.first_try(apply);
        let after = self.versions(paths);
        let changed: Vec<_> = before.keys().filter(|path| after.get(*path) != before.get(*path)).collect();
        assert!(changed.is_empty(), "a second apply changed {changed:#?}\nwith {:#?}", self.writes());
        // Only a hook, and an object with a field that its kind lacks, may be in doubt.
        let (requests, hooks) = (self.cluster.requests(), self.writes());
        let is_excused =
            |name: &str| requests.iter().filter(|it| it.is_refused()).chain(&hooks).any(|it| it.name == name);
        let doubted = requests.iter().filter(|it| it.verb == "patch" && !is_excused(&it.name));
        assert_eq!(Vec::from_iter(doubted.map(|request| &request.uri)), [""; 0], "a second apply needed dry runs");
    }

    /// Apart from what its authors marked to stay.
    #[track_caller]
    pub(crate) fn assert_gone(&self, paths: &BTreeSet<String>) {
        let is_unmarked = |path: &String| {
            self.cluster.request("GET", path, None).1["metadata"]["annotations"]["helm.sh/resource-policy"] != "keep"
        };
        let left: Vec<_> = self.versions(paths).into_keys().filter(is_unmarked).collect();
        assert!(left.is_empty(), "left behind: {left:#?}");
    }

    #[track_caller]
    pub(crate) fn assert_wrote_nothing(&self) {
        let writes = self.writes();
        assert!(writes.is_empty(), "{writes:#?}");
    }

    /// The last run's writes, apart from its Lease.
    pub(crate) fn writes(&self) -> Vec<Request> {
        self.cluster.requests().into_iter().filter(|it| it.is_write() && it.resource != "leases").collect()
    }

    /// The paths of the objects that the last run created or updated.
    pub(crate) fn written(&self) -> BTreeSet<String> {
        let path = |write: &Request| {
            let path = write.uri.split('?').next().unwrap_or_default();
            if write.verb == "create" { format!("{path}/{}", write.name) } else { path.to_owned() }
        };
        self.writes().iter().filter(|write| write.verb != "delete").map(path).collect()
    }

    /// Asserts that the last run first wrote these objects, each `plural/name`, in this order.
    #[track_caller]
    pub(crate) fn assert_order(&self, expected: &[&str]) {
        let mut seen = Vec::new();
        for name in self.writes().iter().map(|write| format!("{}/{}", write.resource, write.name)) {
            if expected.contains(&name.as_str()) && !seen.contains(&name) {
                seen.push(name);
            }
        }
        assert_eq!(seen, expected);
    }

    /// Controllers go on writing status for a moment after a run ends.
    fn settled_versions(&self, paths: &BTreeSet<String>) -> BTreeMap<String, Value> {
        let mut versions = self.versions(paths);
        self.cluster.wait_until("the controllers are quiet", || {
            std::thread::sleep(Duration::from_millis(500));
            let earlier = std::mem::replace(&mut versions, self.versions(paths));
            earlier == versions
        });
        versions
    }

    fn versions(&self, paths: &BTreeSet<String>) -> BTreeMap<String, Value> {
        let version = |path: &String| {
            let (code, object) = self.cluster.request("GET", path, None);
            assert!(matches!(code, 200 | 404), "{path} answered {code}: {object}");
            // A Job that deletes itself is run again by every apply.
            let is_passing = object["spec"]["ttlSecondsAfterFinished"] == 0;
            (code == 200 && !is_passing).then(|| (path.clone(), object["metadata"]["resourceVersion"].clone()))
        };
        paths.iter().filter_map(version).collect()
    }
}

/// Only the server can say that it lacks a field. The object is then sent again without it, as `oc` would send it.
fn is_refused_for_its_timing(write: &Request) -> bool {
    write.is_refused() && !write.message.contains("field not declared in schema")
}

/// Asserts that `apply -o json` or `delete -o json` printed these events, each `ID EVENT`, in this order.
#[track_caller]
pub(crate) fn assert_events(outcome: &Outcome, namespace: &str, expected: &[&str]) {
    let line = |event: &Value| {
        let id = event["id"].as_str().unwrap_or_default().replace(&format!("/{namespace}/"), "/");
        format!("{id} {}", event["event"].as_str().unwrap_or_default())
    };
    let mut seen: Vec<_> = outcome.events().iter().map(line).filter(|line| expected.contains(&line.as_str())).collect();
    seen.dedup();
    assert_eq!(seen, expected, "\n{}", outcome.stdout);
}
