//! Each bundled rule that answers a law of a backend is missed when it is switched off.
//!
//! An input in `missing_rules/` starts with comments: `without: RULE...`, and the edges that `rehearse` must then name.

use orchestrate_harness::{Orchestrate, repository};
use rayon::prelude::*;
use serde_json::Value;

const RUNS: &str = "40";

/// `apply: A ready < B` for each fault that names an edge.
pub fn missing_edges(report: &Value) -> Vec<String> {
    let faults = report["faults"].as_array().unwrap().iter().filter(|fault| fault["after"].is_object());
    let edge = |fault: &Value| {
        let text = |pointer| fault.pointer(pointer).and_then(Value::as_str).unwrap();
        format!("{}: {} {} < {}", text("/operation"), text("/after/id"), text("/after/gate"), text("/id"))
    };
    faults.map(edge).collect()
}

fn undetected(path: &str) -> Option<String> {
    let input = std::fs::read_to_string(path).unwrap();
    let mut comments = input.lines().map_while(|line| line.strip_prefix("# "));
    let rules = comments.next().and_then(|line| line.strip_prefix("without: ")).unwrap();
    let expected: Vec<&str> = comments.collect();
    assert!(!expected.is_empty(), "{path} names no edge");

    let mut arguments = vec!["rehearse", "--runs", RUNS, "-o", "json", path];
    let with_rules = Orchestrate::new().run(&arguments);
    if with_rules.code != Some(0) {
        return Some(format!("{path} fails with all rules on:\n{}{}", with_rules.stdout, with_rules.stderr));
    }
    arguments.extend(rules.split(' ').flat_map(|rule| ["--disable-rule", rule]));
    let without = Orchestrate::new().run(&arguments);
    let named = if without.code == Some(1) { missing_edges(&without.json()) } else { Vec::new() };
    let unnamed = expected.iter().find(|edge| !named.iter().any(|named| named == *edge))?;
    Some(format!("without {rules}, `{unnamed}` is not named:\n{}{}", without.stdout, without.stderr))
}

#[test]
fn rehearse_names_the_edge_of_each_rule_that_is_switched_off() {
    let folder = std::fs::read_dir(repository().join("tests/offline/simulation/missing_rules")).unwrap();
    let inputs: Vec<String> = folder.map(|entry| entry.unwrap().path().display().to_string()).collect();
    assert!(!inputs.is_empty());
    let faults: Vec<String> = inputs.par_iter().filter_map(|path| undetected(path)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
