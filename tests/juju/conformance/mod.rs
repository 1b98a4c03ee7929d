//! The conformance suite: on the simulator as each version, or on the controller in `ORCHESTRATE_JUJU_CONTROLLER`.
//!
//! Each test is named after the fault that it keeps away, and judges by what the controller says.

mod access;
mod actions;
mod charms;
mod kubernetes;
mod life_cycle;
mod locks;
mod logins;
mod machines;
mod misspellings;
mod models;
mod moves;
mod offers;
mod options;
mod outputs;
mod ownership;
mod pools_and_keys;
mod random;
mod relations;
mod removal;
mod revisions;
mod secrets;
mod signs;
mod storage;

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};

use orchestrate_harness::Outcome;
use orchestrate_harness::conformance::{Model, Site};
use serde_json::{Value, json};

/// A hook that fails then fails the run, with no wait for Juju's retries.
const IMPATIENT: &str = "--set juju.error-grace=1s";
const NONE: [&str; 0] = [];

/// A command that is to run out of time, but not before the controller has answered.
fn briefly(command: &str) -> String {
    format!("{command} --timeout {}", if Site::is_real() { "15s" } else { "2s" })
}

/// A run that goes on while the test does something else.
struct Background {
    child: Child,
    events: BufReader<ChildStdout>,
}

impl Background {
    /// Returns once an event has all of `words` in it.
    #[track_caller]
    fn until(mut command: Command, words: &[&str]) -> Self {
        let mut child = command.args(["-o", "json"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut events = BufReader::new(child.stdout.take().unwrap());
        let is_reached =
            events.by_ref().lines().map(Result::unwrap).any(|it| words.iter().all(|word| it.contains(word)));
        assert!(is_reached, "it never said {words:?}: {:?}", child.wait_with_output());
        Self { child, events }
    }

    fn finish(mut self) -> Outcome {
        let stdout = std::io::read_to_string(&mut self.events).unwrap();
        let stderr = std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap();
        Outcome { code: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

fn annotate(model: &Model, tag: &str, annotations: Value) {
    model.call("Annotations.Set", json!({"annotations": [{"entity": tag, "annotations": annotations}]}));
}

fn annotations(model: &Model, tag: &str) -> Value {
    model.call("Annotations.Get", json!({"entities": [{"tag": tag}]}))["results"][0]["annotations"].take()
}

fn model_tag(model: &Model) -> String {
    format!("model-{}", model.uuid().unwrap())
}

fn set_option(model: &Model, application: &str, name: &str, value: &str) {
    let change = json!({"application": application, "generation": "", "config": {name: value}});
    model.call("Application.SetConfigs", json!({"Args": [change]}));
}

/// Applies and prunes as the application `name`.
fn apply_as(model: &Model, name: &str, input: &str) -> Outcome {
    model.input(input).run(&format!("apply --yes --name {name} --prune ."))
}

/// A model that offers `db:db`, and the offer's URL. `user` may consume it.
fn provider<'a>(site: &'a Site, user: &str, units: u32) -> (Model<'a>, String) {
    let model = site.model();
    let offers = format!("{{sql: {{endpoints: [db], acl: {{{user}: consume}}}}}}");
    model.apply(&format!("applications: {{db: {{charm: db, num_units: {units}, offers: {offers}}}}}"));
    let url = format!("{}.sql", model.path());
    (model, url)
}

/// A bundle whose `web` is related to the offer at `url`, under the name `saas`.
fn consumer(saas: &str, url: &str, units: u32) -> String {
    format!(
        "{{saas: {{{saas}: {{url: {url}}}}}, applications: {{web: {{charm: web, num_units: {units}}}}}, \
         relations: [['web:db', '{saas}:db']]}}"
    )
}

/// A Kubernetes bundle, from the entries of its `applications`.
fn pods(applications: &str) -> String {
    format!("{{bundle: kubernetes, applications: {{{applications}}}}}")
}

/// A bundle for machines, from the entries of its `applications`.
fn bundle(applications: &str) -> String {
    format!("applications: {{{applications}}}")
}

/// The versions that have user secrets.
const WITH_SECRETS: [&str; 2] = ["3.6", "4.0"];

/// A resource of the provider in the test's model.
fn resource(kind: &str, name: &str, arguments: &str) -> String {
    format!("resource \"juju_{kind}\" \"{name}\" {{\nmodel_uuid = \"admin/$MODEL\"\n{arguments}\n}}\n")
}

/// An application of the charm for secrets and actions.
fn vault(name: &str, units: u32, config: &str) -> String {
    let arguments =
        format!("name = \"{name}\"\nunits = {units}\ncharm {{ name = \"vault\" }}\nconfig = {{\n{config}\n}}");
    resource("application", name, &arguments)
}

/// All that any user of the model can read of our records.
fn all_annotations(model: &Model) -> String {
    let applications = model.names("applications").into_iter().map(|name| format!("application-{name}"));
    applications.chain([model_tag(model)]).map(|tag| annotations(model, &tag).to_string()).collect()
}
