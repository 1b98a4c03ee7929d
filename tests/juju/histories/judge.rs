//! What the controller must show after a run.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_harness::conformance::{Model, entries, items, text};
use serde_json::{Value, json};
use similar::TextDiff;

use super::input::Input;

/// The outline of the input, which a history and a first deployment could otherwise both get wrong.
#[track_caller]
pub fn assert_follows(model: &Model, input: &Input) {
    let relation = |it| input.ends(it).map(|(name, endpoint)| format!("{name}:{endpoint}")).join(" ");
    let mut relations = Vec::from_iter(input.relations.iter().map(relation));
    relations.sort();
    let wanted = json!({
        "units": Value::from_iter(input.applications.keys().map(|name| (name, input.units(name)))),
        "relations": relations,
        "offers": Value::from_iter(input.offers.iter().map(|(name, it)| (name, json!([it.application, it.endpoints])))),
        "saas": Vec::from_iter(input.consumes().then_some(&input.saas)),
    });
    let state = model.state();
    let found = json!({
        "units": Value::from_iter(entries(&state["applications"]).map(|(name, it)| (name, it["units"].clone()))),
        "relations": state["relations"], "offers": state["offers"], "saas": state["saas"],
    });
    assert_same(("the file", &wanted), ("the model", &found));
}

/// All that two models with one input must agree on.
pub fn outcome(model: &Model, input: &Input) -> Value {
    let (mut state, status) = (model.state(), model.status());
    let mut tenants = BTreeMap::<&str, Vec<String>>::new();
    for (name, application) in entries(&status["applications"]) {
        let statuses = |unit: &Value| unit["workload-status"]["status"].clone();
        let body = &mut state["applications"][name];
        body["workloads"] = model.units(name).values().map(statuses).collect();
        // Juju 4 lists the networks in any order.
        let networks = |it: &Value| json!(BTreeSet::from_iter(items(&it["expose-to-cidrs"]).map(text)));
        body["exposure"] = entries(&application["exposed-endpoints"]).map(|(key, it)| (key, networks(it))).collect();
        // Before 4.0, Juju goes on listing a resource that a refresh has taken out of the charm, and nothing removes it.
        let (listed, declared) = (model.resources(name), input.applications[name].declared("resources"));
        body["resources"] = declared.map(|(resource, _)| (resource, listed[resource].clone())).collect();
        body["constraints"] =
            model.call("Application.Get", json!({"application": name, "branch": ""}))["constraints"].take();
        for (_, unit) in entries(&application["units"]) {
            let (host, container) = text(&unit["machine"]).split_once('/').unwrap_or((text(&unit["machine"]), ""));
            tenants
                .entry(host)
                .or_default()
                .push(format!("{name}{}", if container.is_empty() { "" } else { " in a container" }));
        }
    }
    let mut tenants = Vec::from_iter(tenants.into_values().map(|names| names.join(", ")));
    tenants.sort();
    state["tenants"] = tenants.into();
    state
}

/// The numbers that Juju gave out, which change when something is removed and made again.
pub fn identities(model: &Model) -> Value {
    let status = model.status();
    let units = entries(&status["applications"]).flat_map(|(name, _)| model.units(name));
    json!({
        "units": Value::from_iter(units.map(|(name, unit)| (name, unit["machine"].clone()))),
        "relations": Value::from_iter(items(&status["relations"]).map(|it| (text(&it["key"]), it["id"].clone()))),
    })
}

#[track_caller]
pub fn assert_same(left: (&str, &Value), right: (&str, &Value)) {
    let [old, new] = [left.1, right.1].map(|value| format!("{value:#}\n"));
    let difference = TextDiff::from_lines(&old, &new);
    assert!(old == new, "they differ:\n{}", difference.unified_diff().context_radius(30).header(left.0, right.0));
}
