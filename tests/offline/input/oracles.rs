//! Holds the readers against `kubectl` and `oc`.

use std::path::Path;
use std::process::Command;

use orchestrate_core::{Reading, Secrets, Source, Target};
use orchestrate_harness::cluster::tool;
use orchestrate_harness::{Orchestrate, Outcome, corpus};
use orchestrate_input::{Scalars, documents};
use orchestrate_kubernetes::read::{Options, Parameters, Reader};
use serde_json::Value;

const SCALARS: &str = r#"
apiVersion: acme.example/v1
kind: Sample
metadata: {name: sample}
numbers: [0644, 0o17, 0x1F, 0b11, -0b11, 1_000, 1e3, 1.0, 1.5, .5, +1, 08, 09.5, 1., -.5, 0X1f, 1_, -0, 0_8, 1e-7]
words: [y, N, yEs, Off, ~, Null, nULL, "1:30", 2001-01-01, 2001-01-01T10:00:00Z, 1e400, ._5, _1, 0x, =, 1.2.3, -]
keys: {1: a, on: b, 1.50: c, 0x10: d, 1e3: e, 2001-01-01: f, 3.14159265358979: g, 1e10: h, 1000000.5: i}
tags: [!!str 1, !!int "1", !!float 1, !!binary aGk=, !custom 1, !!null "", !!bool yes]
base: &base {a: 1, c: 1}
merged: {a: 2, <<: *base, c: 3}
several: {<<: [{a: 1}, {a: 2, d: 2}]}
twice: {a: 1, a: 2}
loose:
  list: [
  1,
2
]
  quoted: "a\tb \
c
d \u00e9 \x41"
  comment: 'a'#c
  colons: [a:b, "c":d]
  folded: >-
    a
    b

      c
  kept: |+
    a

  tabbed: |
    a
    	b
  plain: a
    - b
"#;

const TEMPLATE: &str = r#"
apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: sample}
labels: {app: "${NAME}", "${NAME}-key": b}
objects:
- apiVersion: v1
  kind: DeploymentConfig
  metadata: {name: "${NAME}", namespace: literal, labels: {app: own, tier: web}}
  spec:
    replicas: ${{COUNT}}
    whole: ["${{JSON}}", "${{NAME}}", "${{EMPTY}}", "a${{COUNT}}", "${{UNKNOWN}}"]
    text: ["${COUNT}", "${NAME}-${NAME}", "$NAME $(NAME) ${UNKNOWN} $${NAME}", "${AGAIN}", "${FIXED}", "${EMPTY}"]
    ${NAME}: key
- {apiVersion: v1, kind: Service, metadata: {name: b, namespace: "${NAME}-space"}}
parameters:
- {name: NAME, value: web}
- {name: COUNT, value: "3"}
- {name: JSON, value: '{"a": [true, null]}'}
- {name: AGAIN, value: "${NAME}"}
- {name: FIXED, generate: expression, from: "[a-z]"}
- {name: EMPTY}
"#;

fn output(program: &Path, arguments: &[&str], input: &str) -> Value {
    let run = Orchestrate::new();
    run.write("input", input);
    let mut command = Command::new(program);
    command.args(arguments).args(["--local", "-f", "input", "-o", "json"]);
    command.current_dir(run.folder()).env_clear().env("HOME", run.folder());
    Outcome::from(command.output().unwrap()).succeeds().json()
}

#[test]
fn yaml_is_read_as_kubectl_reads_it() {
    let kubectl = tool("kubectl");
    let (mut ours, problems) = documents(&Source::from_text("input", SCALARS), Scalars::Typed);
    assert!(problems.is_empty(), "{problems:?}");
    ours[0].value["metadata"]["labels"]["a"] = "b".into();
    assert_eq!(ours[0].value, output(&kubectl, &["label", "a=b"], SCALARS));
}

#[track_caller]
fn assert_processed_alike(oc: &Path, template: &str) {
    let source = Source::from_text("input", template);
    let document = documents(&source, Scalars::Typed).0.remove(0);
    let mut parameters = Parameters::default();
    let mut arguments = vec!["process".to_owned()];
    let is_random = |parameter: &&Value| parameter["from"].as_str().is_some_and(|from| from.contains('{'));
    for name in
        document.value["parameters"].as_array().unwrap().iter().filter(is_random).map(|p| p["name"].as_str().unwrap())
    {
        parameters.set(name, "drawn");
        arguments.push(format!("--param={name}=drawn"));
    }
    let mut current = document.value.clone();
    current["apiVersion"] = "template.openshift.io/v1".into();
    let processed = output(oc, &arguments.iter().map(String::as_str).collect::<Vec<_>>(), &current.to_string());

    let target = Target::new(orchestrate_kubernetes::PROVIDER, "");
    let options = Options {
        target,
        namespace: "n".into(),
        namespace_is_given: true,
        parameters,
        answers: None,
        include_folders: Vec::new(),
        store_templates: false,
    };
    let secrets = Secrets::default();
    let reader = Reader::new(options, &secrets);
    let bodies = |reading: Reading| -> Vec<Value> {
        assert!(
            !reading.resources.is_empty() && !reading.problems.iter().any(|problem| problem.is_error()),
            "{reading:?}"
        );
        reading.resources.iter().map(|resource| resource.desired.as_ref().unwrap().value().clone()).collect()
    };
    // What oc prints is read as a manifest, so that both sides get their namespace alike.
    let theirs = documents(&Source::from_text("oc", processed.to_string()), Scalars::Typed).0.remove(0);
    assert_eq!(bodies(reader.desired(document)), bodies(reader.desired(theirs)));
}

#[test]
fn a_template_is_processed_as_oc_processes_it() {
    let oc = tool("oc");
    assert_processed_alike(&oc, TEMPLATE);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn so_is_every_template_of_the_corpus() {
    let (oc, apps) = (tool("oc"), corpus("k8s/apps"));
    for folder in ["template-django", "template-mlbparks", "template-nodejs"] {
        for file in apps.join(folder).read_dir().unwrap() {
            assert_processed_alike(&oc, &std::fs::read_to_string(file.unwrap().path()).unwrap());
        }
    }
}
