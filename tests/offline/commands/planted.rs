//! A Secret's value never changes a verdict: an input's own strings are planted in one, and all goes as before.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use orchestrate_harness::cluster::documents;
use orchestrate_harness::{Orchestrate, corpus, repository};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde_json::{Map, Value, json};

const PLANS: [&str; 3] = ["plan", "plan --delete", "apply --simulate"];
/// What servers and the simulator answer, which no input has.
const STATUS_WORDS: &str = "Running Succeeded Complete Available Progressing NewReplicaSetAvailable Established Active \
    Pending Bound WaitForFirstConsumer Admitted AtLatestKnown True true keep";

fn strings<'a>(value: &'a Value, found: &mut BTreeSet<&'a str>) {
    match value {
        Value::Object(fields) => {
            found.extend(fields.keys().map(String::as_str));
            fields.values().for_each(|field| strings(field, found));
        }
        Value::Array(items) => items.iter().for_each(|item| strings(item, found)),
        Value::String(text) => found.extend(text.split([' ', ',', '/', ':']).chain([text.as_str()])),
        _ => {}
    }
}

/// Texts are left out, since they may quote a value that is now masked.
fn verdicts(output: &str) -> Vec<Value> {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|key, _| !["reason", "message", "losses"].contains(&key.as_str()));
                fields.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let mut values: Vec<Value> = serde_json::Deserializer::from_str(output).into_iter().map(Result::unwrap).collect();
    values.retain(|value| value["event"] != "waiting");
    values.iter_mut().for_each(strip);
    values
}

/// The first round plants every string, and the next a random few under a password's name.
fn faults_of(input: &Path, commands: &[&str]) -> Vec<String> {
    let files = walkdir::WalkDir::new(input).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let files = files.filter(|file| file.extension().is_some_and(|it| it == "yaml" || it == "json"));
    let objects = Value::from_iter(files.flat_map(|file| documents(&std::fs::read_to_string(file).unwrap())));
    let mut own = STATUS_WORDS.split_whitespace().collect();
    strings(&objects, &mut own);
    let own = Vec::from_iter(own);
    let outcomes = |entries: Map<String, Value>| -> Vec<_> {
        let user = Orchestrate::new();
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "zz"}, "stringData": entries});
        user.write("planted.json", secret.to_string());
        let run = |command: &&str| {
            let rest = ["-o", "json", input.to_str().unwrap(), "planted.json"];
            let outcome = user.run(&Vec::from_iter(command.split(' ').chain(rest)));
            (outcome.code, verdicts(&outcome.stdout))
        };
        commands.iter().map(run).collect()
    };
    let expected = outcomes(Map::new());
    let seed = std::env::var("PROPTEST_RNG_SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut random = StdRng::seed_from_u64(seed);
    let share = random.random_range(own.len() / 2..=own.len());
    let few: Vec<_> = own.sample(&mut random, share).copied().collect();
    let mut faults = Vec::new();
    for (key, values) in [("value", own), ("password", few)] {
        let entries = values.iter().enumerate().map(|(index, &value)| (format!("{key}{index}"), value.into()));
        for ((command, expected), outcome) in commands.iter().zip(&expected).zip(outcomes(entries.collect())) {
            if *expected != outcome {
                faults.push(format!("{command} {}, under {key}:\n{expected:?}\n{outcome:?}", input.display()));
            }
        }
    }
    faults
}

fn assert_same(inputs: &[PathBuf], commands: &[&str]) {
    assert!(!inputs.is_empty());
    let faults: Vec<_> = inputs.par_iter().flat_map(|input| faults_of(input, commands)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

fn cases(folder: &str) -> Vec<PathBuf> {
    let cases = repository().join(folder).read_dir().unwrap().map(|case| case.unwrap().path().join("input.yaml"));
    cases.filter(|input| std::fs::read_to_string(input).is_ok_and(|text| text.contains("apiVersion"))).collect()
}

#[test]
fn in_the_rules_own_cases() {
    assert_same(&[cases("tests/cases"), cases("tests/offline/openshift/cases")].concat(), &PLANS[..2]);
}

#[test]
fn in_simulated_runs() {
    let inputs = [
        "examples/parks",
        "tests/cases/claim-binds-on-first-use/input.yaml",
        "tests/cases/sync-waves-both-ways/input.yaml",
    ];
    assert_same(&inputs.map(|input| repository().join(input)), &PLANS[2..]);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn in_real_applications_and_their_recorded_states() {
    let top = corpus("k8s");
    let applications = ["cert-manager", "ingress-nginx", "kpt-depends-on", "olm-install", "redis-kapp-ordering"];
    assert_same(&applications.map(|name| top.join("apps").join(name)), &PLANS);
    let states = ["parks", "build-failed.json", "deploymentconfig-failed.json", "imagestream-imported.json"];
    assert_same(&states.map(|name| top.join("recorded").join(name)), &["status --observed"]);
}
