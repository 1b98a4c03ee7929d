//! The conformance suite: on the simulator as each version, or on the controller in `ORCHESTRATE_JUJU_CONTROLLER`.
//!
//! Each test is named after the fault that it keeps away, and judges by what the controller says.

mod access;
mod charms;
mod kubernetes;
mod life_cycle;
mod machines;
mod models;
mod offers;
mod options;
mod relations;
mod removal;
mod storage;

use orchestrate_harness::conformance::{Model, Site};

/// A hook that fails then fails the run, with no wait for Juju's retries.
const IMPATIENT: &str = "--set juju.error-grace=1s";
const NONE: [&str; 0] = [];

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
