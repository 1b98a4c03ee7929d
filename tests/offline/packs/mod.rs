//! The rules of the gcp and operators plugins, and those of a project.

mod corpus;
mod fields;
mod guide;
mod project;

use orchestrate_harness::Orchestrate;

const WIDGET: &str = "{apiVersion: acme.example/v1, kind: Widget, metadata: {name: w, namespace: shop}";

#[test]
fn a_workload_waits_for_the_certificate_that_makes_its_secret() {
    let run = Orchestrate::new();
    run.write(
        "case/input.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [], volumes: [{secret: {secretName: tls}}]}}\n---\n\
         {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: web}, spec: {secretName: tls, issuerRef: {name: ca}}}\n---\n\
         {apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {secretName: root}}}\n---\n\
         {apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: root}}\n",
    );
    run.write(
        "case/expect.txt",
        "apply: SealedSecret/default/root ready < Issuer/default/ca\n\
         apply: Issuer/default/ca ready < Certificate/default/web\n\
         apply: Certificate/default/web ready < Pod/default/web\n\
         delete: Pod/default/web < Certificate/default/web\n",
    );
    run.run(&["plugin", "test", "case"]).succeeds();
}

#[test]
fn an_unknown_kind_passes_and_the_output_says_that_no_rule_judged_it() {
    Orchestrate::new().run_with_input(&["status", "--observed", "-"], format!("{WIDGET}}}")).succeeds().says("no rule");
}

#[test]
fn readiness_can_be_stated_in_the_project_file() {
    let run = Orchestrate::new();
    run.write("orchestrate.toml", "[settings.operators.readiness.'Widget.acme.example']\ncondition = 'Spun'\n");
    let status = |spun| {
        let widget = format!("{WIDGET}, status: {{conditions: [{{type: Spun, status: '{spun}'}}]}}}}");
        run.run_with_input(&["status", "--observed", "-", "-o", "json"], widget)
    };
    status("True").succeeds().says("operators/stated");
    status("False").exits(1).says("Spun is False");
}

#[test]
fn a_mistake_in_stated_readiness_stops_the_plan() {
    let run = Orchestrate::new();
    run.write("orchestrate.toml", "[settings.operators.readiness.'Widget.acme.example']\nconditon = 'Spun'\n");
    run.run_with_input(&["plan", "-"], format!("{WIDGET}}}")).exits(2).says("unknown key conditon");
}
