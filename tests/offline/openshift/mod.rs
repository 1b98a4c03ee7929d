//! The rules of the openshift plugin, and the acceptance cases.

use std::path::Path;

use orchestrate_harness::{Orchestrate, corpus, repository};

fn cases_hold(folder: &str) {
    Orchestrate::new()
        .run(&["plugin", "test", repository().join(folder).to_str().unwrap()])
        .succeeds()
        .says(" 0 failed");
}

#[test]
fn the_acceptance_cases_hold() {
    cases_hold("tests/cases");
}

#[test]
fn the_ordering_rules_hold() {
    cases_hold("tests/offline/openshift/cases");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn real_applications_plan_both_ways_with_no_warning_and_no_dropped_edge() {
    let apps = corpus("k8s/apps");
    let entries = |folder: &Path| folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    let applications = entries(&apps).into_iter().flat_map(|app| match app.file_name().unwrap().to_str().unwrap() {
        name if name.starts_with("template-") => entries(&app),
        // These need parameters or kustomize, which the tests on a cluster give them.
        "config-connector" | "nulecule" | "olm-compliance" | "olm-grafana" | "olm-serverless" => Vec::new(),
        _ => vec![app],
    });
    let applications: Vec<_> = applications.collect();
    assert!(applications.len() >= 20, "{applications:?}");
    for application in applications {
        for command in [&["plan"][..], &["plan", "--delete"]] {
            let outcome = Orchestrate::new().run(&[command, &[application.to_str().unwrap()]].concat());
            assert_eq!(outcome.succeeds().never_says("To break a cycle").stderr, "", "{}", application.display());
        }
    }
}
