//! The two plugins on public data.

use std::collections::BTreeSet;

use orchestrate_harness::{Orchestrate, corpus};
use serde_json::{Value, json};

fn rows(table: &str) -> Vec<Vec<&str>> {
    table.lines().skip(1).map(|line| line.split('\t').collect()).collect()
}

/// The verdicts are Argo CD's, on the objects of its own tests.
#[test]
fn readiness_agrees_with_the_health_corpus() {
    let Some(folder) = corpus("k8s/health") else { return };
    let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let mut rows = rows(&table);
    rows.retain(|row| matches!(row[1], "Healthy" | "Progressing" | "Degraded"));
    let paths: Vec<_> = rows.iter().map(|row| folder.join(row[0]).display().to_string()).collect();
    let arguments: Vec<_> =
        ["status", "--observed", "-o", "json"].into_iter().chain(paths.iter().map(String::as_str)).collect();
    let report = Orchestrate::new().run(&arguments).exits(1).json();
    let statuses = report["resources"].as_array().unwrap();
    assert_eq!(statuses.len(), rows.len());

    let differing: Vec<_> = rows
        .iter()
        .zip(statuses)
        .filter(|(row, status)| (row[1] == "Healthy") != (status["state"] == "ready"))
        .collect();
    differing
        .iter()
        .for_each(|(row, status)| println!("{} is {}, but {}: {}", row[0], row[1], status["state"], status["reason"]));
    let unwell = rows.iter().filter(|row| row[1] != "Healthy").count();
    let passed = differing.iter().filter(|(row, _)| row[1] != "Healthy").count();
    println!(
        "{} of {} agree; {passed} of {unwell} unwell ones are called ready",
        rows.len() - differing.len(),
        rows.len()
    );
    assert!(differing.len() * 100 <= rows.len() * 3 && passed * 100 <= unwell);
}

/// Each field gets its own namespace, with its target and a decoy of the same name.
#[test]
fn every_listed_config_connector_reference_is_an_edge_to_its_own_kind() {
    let Some(path) = corpus("k8s/crds/config-connector-references.tsv") else { return };
    let table = std::fs::read_to_string(path).unwrap();
    let (mut objects, mut expected) = (Vec::new(), BTreeSet::new());
    for (index, row) in rows(&table).iter().enumerate().filter(|(_, row)| row[4] != "-") {
        let object = |group: &str, kind: &str, name: &str| {
            let version = if group == "core" { "v1".into() } else { format!("{group}/v1beta1") };
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": format!("n{index}")}})
        };
        let nest = |inner: Value, key: &str| match key.strip_suffix("[]") {
            Some(key) => json!({key: [inner]}),
            None => json!({key: inner}),
        };
        let mut referrer = object(row[0], row[1], "from");
        referrer["spec"] = row[3].rsplit('.').fold(json!({"name": "to"}), nest)["spec"].take();
        objects.extend([
            referrer,
            object(row[4], row[5], "to"),
            object("compute.cnrm.cloud.google.com", "ComputeFirewall", "to"),
        ]);
        expected.insert((format!("{}/n{index}/from", row[1]), format!("{}/n{index}/to", row[5])));
    }
    let plan =
        Orchestrate::new().run_with_input(&["plan", "-", "-o", "json"], json!(objects).to_string()).succeeds().json();
    let id = |step: &Value| step["id"].as_str().unwrap().to_owned();
    let steps = plan["steps"].as_array().unwrap().iter();
    let found =
        steps.flat_map(|step| step["after"].as_array().unwrap().iter().map(move |edge| (id(step), id(edge)))).collect();
    assert_eq!(expected.symmetric_difference(&found).collect::<Vec<_>>(), Vec::<&(String, String)>::new());
}
