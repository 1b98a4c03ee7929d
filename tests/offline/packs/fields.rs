//! The fields that a rule in `orchestrate.toml` asks for, against the schemas of its kinds.

use serde_json::{Value, json};

use super::project::{object, on, on_queues, project, queue};

fn with(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn definition() -> Value {
    let (text, list) = (json!({"type": "string"}), |item: Value| json!({"type": "array", "items": item}));
    let (open, embedded) = ("x-kubernetes-preserve-unknown-fields", "x-kubernetes-embedded-resource");
    let spec = with(json!({
        "protected": {"type": "boolean"},
        "password": with(json!({"rotation": text})),
        "routes": list(with(json!({"target": text}))),
        "zones": {"type": "object", "additionalProperties": with(json!({"weight": {"type": "integer"}}))},
        "extras": {"type": "object", open: true, "properties": {"known": with(json!({"inner": text}))}},
        "template": {"type": "object", embedded: true, "properties": {"spec": {"type": "object"}}},
    }));
    let status = with(json!({"stage": text, "conditions": list(with(json!({"type": text, "status": text})))}));
    let version = |name: &str, fields: Value| json!({"name": name, "served": true, "storage": name == "v1", "schema": {"openAPIV3Schema": with(fields)}});
    let versions = [
        version("v1", json!({"spec": spec, "status": status})),
        version("v2", json!({"spec": with(json!({"locked": text}))})),
    ];
    let names = json!({"kind": "Queue", "plural": "queues"});
    let spec = json!({"group": "acme.example", "scope": "Namespaced", "names": names, "versions": versions});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "queues.acme.example", json!({"spec": spec}))
}

#[test]
fn a_field_that_the_definition_lacks_is_an_error_however_it_is_asked_for() {
    let input = [definition(), queue("q", json!({"spec": {}}))];
    for (expression, words) in [
        ("has(self.spec.protcted)", "Queue has no field `self.spec.protcted`: did you mean `protected`?"),
        ("self.?spec.?protcted.orValue(false)", "did you mean `protected`?"),
        ("'protcted' in spec", "did you mean `protected`?"),
        ("spec[?'protcted'].hasValue()", "did you mean `protected`?"),
        ("cel.bind(s, self.spec, has(s.protcted))", "did you mean `protected`?"),
        ("self.?spec.optMap(s, has(s.protcted)).orValue(false)", "did you mean `protected`?"),
        ("has(self.protected)", "did you mean `spec.protected`?"),
        ("has(spec.password.rotaton)", "did you mean `rotation`?"),
        ("spec.?routes.orValue([]).exists(r, has(r.traget))", "`self.spec.routes[].traget`: did you mean `target`?"),
        ("spec.routes.filter(r, true).map(r, [r]).all(i, r, has(r[0].traget))", "did you mean `target`?"),
        ("has(spec.routes.target)", "that is a list"),
        ("has(spec.zones['a'].wieght)", "did you mean `weight`?"),
        ("has(spec.extras.known.iner)", "did you mean `inner`?"),
        ("has(status.healthy)", "use one of conditions, stage"),
        ("metadata.?lables.hasValue()", "did you mean `labels`?"),
    ] {
        let run = on_queues(&format!("keep = \"{expression}\""));
        on(&run, "plan --delete", &input).exits(2).says(words).says("orchestrate.toml:4");
    }
    let run = on_queues("ready = '''\n  status.stage == 'Up' &&\n  !has(status.satge)\n'''");
    for command in ["plan", "check", "apply --simulate", "rehearse --runs 1"] {
        on(&run, command, &input).exits(2).says("did you mean `stage`? (orchestrate.toml:6)");
    }
    on(&run, "plan", &input[..1]).exits(2).says("did you mean `stage`?");
    on(&run, "plan --disable-rule project/r0", &input).succeeds();
}

#[test]
fn a_saved_definition_counts_too() {
    let saved = [definition(), queue("q", json!({"status": {"stage": "Up"}}))];
    let run = on_queues("keep = 'has(spec.protcted)'\nready = '!has(status.eror)'");
    run.write("saved.json", json!(saved).to_string());
    for command in ["plan --delete", "check", "delete --yes --simulate", "rehearse --runs 1"] {
        on(&run, &format!("{command} --observed saved.json"), &saved[1..]).exits(2).says("did you mean `protected`?");
    }
    on(&run, "status --observed", &saved).exits(1).says("has no field `self.status.eror`");
    run.write("case/input.json", json!(saved).to_string()).write("case/expect.txt", "delete: allow Queue/default/q");
    run.run(&["plugin", "test", "case"]).exits(1).says("did you mean `protected`?");
}

#[test]
fn what_a_schema_leaves_open_is_no_mistake() {
    let input = [definition(), queue("q", json!({"spec": {"protected": false}}))];
    let run = project(&[
        "kind = 'Queue'\nkeep = '''has(spec.zones.any.weight) || has(spec.extras.any.thing) || has(spec.locked) || \
         has(spec.template.metadata.labels.a) || has(spec.template.spec.any) || has(metadata.labels.any) || \
         'a' in spec.routes || has(dyn(spec).later) || [{'a': 1}].exists(spec, has(spec.a))'''",
        "kind = 'Queue.acme.example'\ninProgress = 'has(status.observedGeneration) && status.observedGeneration < 2'\n\
         current = '''status.conditions.filter(e, e.type == 'Ready').all(e, e.?observedGeneration != 1)'''",
        "kind = ['Queue.acme.example', 'Service']\nkeep = 'has(spec.clusterIP) || has(spec.protected)'",
        "kind = ['Other.acme.example', 'Queue.acme.example', 'Service']\nkeep = 'has(spec.other)'",
        "kind = '*.acme.example'\nkeep = 'has(spec.other)'",
    ]);
    on(&run, "check --strict", &input).succeeds();
    let mixed = project(&["kind = ['Queue.acme.example', 'Service']\nkeep = 'has(spec.clusterIp)'"]);
    on(&mixed, "check", &input).exits(2).says("Queue or Service has no field").says("did you mean `clusterIP`?");
}

#[test]
fn with_no_schema_a_field_that_just_misses_one_of_the_objects_is_an_error() {
    let input = [
        queue("a", json!({"spec": {"protected": true, "tier": "a", "hosts": [], "zone1": "a"}})),
        queue("b", json!({})),
    ];
    on(&on_queues("keep = 'has(spec.teir)'"), "plan --delete", &input).exits(2).says("did you mean `tier`?");
    on(&on_queues("keep = 'has(spec.protcetd)'"), "plan --delete", &input).exits(2).says("did you mean `protected`?");
    on(&on_queues("keep = 'has(spec.protcted)'"), "plan --delete", &input).exits(2).says("did you mean `protected`?");
    for expression in ["has(spec.host) || has(spec.zone2) || has(spec.other)", "has(spec.projected) && spec.protected"]
    {
        on(&on_queues(&format!("keep = '{expression}'")), "plan --delete", &input).succeeds();
    }
}

#[test]
fn the_fields_of_kubernetes_and_juju_are_known_with_no_object() {
    let other = [object("v1", "Namespace", "a", json!({}))];
    for (kind, keys, words) in [
        ("Deployment", "keep = 'has(spec.pasued)'", "did you mean `paused`? For a field that Kubernetes 1.34 lacks"),
        ("Deployment.apps", "deny = 'has(spec.hostNetwork)'", "did you mean `template.spec.hostNetwork`?"),
        ("Pod", "deny = 'spec.containers.exists(c, c.?securityContext.?priviliged == true)'", "`privileged`"),
        ("Secret", "deny = 'has(oldSelf.imutable)'", "did you mean `immutable`?"),
        ("application", "keep = 'has(self.unit)'", "did you mean `units`?"),
        ("application", "ready = 'self.units.all(u, !has(u.eror))'", "did you mean `error`?"),
        ("application", "deny = 'has(self.charm.chanel)'", "did you mean `channel`?"),
        (
            "application",
            "keep = 'has(self.options.precious)'",
            "`keep` does not see `self.options`: only the input has it",
        ),
        ("application", "when = 'has(self.storage)'\nkeep = true", "only the input has it"),
        ("application", "deny = 'has(self.exposed)'", "only the live object has it"),
        ("unit", "ready = '!has(self.storage)'", "it is read only for a deletion"),
    ] {
        let run = project(&[&format!("kind = '{kind}'\n{keys}")]);
        on(&run, "plan", &other).exits(2).says(words).says("orchestrate.toml:4:");
    }
    let right = project(&[
        "kind = 'HorizontalPodAutoscaler'\nkeep = 'has(spec.metrics) || has(spec.targetCPUUtilizationPercentage)'",
        "kind = 'Pod'\ndeny = 'has(dyn(spec).later) || spec.containers.all(c, has(c.resources.limits.memory))'",
        "kind = 'CustomResourceDefinition'\nkeep = 'has(spec.versions[0].schema.openAPIV3Schema.properties.spec.type)'",
        "kind = 'Service.serving.knative.dev'\nkeep = 'has(spec.traffic)'",
        "kind = 'application'\ndeny = 'has(self.options.any) && has(self.`depends-on`) && has(oldSelf.exposed)'",
        "kind = 'relation'\nkeep = 'self.ends.exists(e, e.application == self.name) && has(self.storage)'",
    ]);
    on(&right, "plan", &other).succeeds();
}

#[test]
fn what_a_saved_juju_status_does_not_tell_is_not_deleted() {
    let run = project(&["kind = 'application'\nkeep = 'self.units.exists(u, has(u.storage))'"]);
    let (agent, workload) = (json!({"current": "idle"}), json!({"current": "active"}));
    let units = json!({"db/0": {"machine": "0", "juju-status": agent, "workload-status": workload}});
    let status = json!({
        "model": {"name": "shop", "type": "iaas"}, "machines": {"0": {}},
        "applications": {"db": {"charm": "db", "units": units}},
    });
    run.write("bundle.yaml", "applications: {db: {charm: db, num_units: 1}}").write("status.json", status.to_string());
    for command in ["plan --delete", "delete --yes --simulate"] {
        let outcome = run.run(&Vec::from_iter(command.split(' ').chain(["--observed", "status.json", "bundle.yaml"])));
        outcome.succeeds().says("self.units[].storage is not among what was saved");
    }
}

#[test]
fn a_guard_with_an_unknown_field_lets_nothing_go_with_a_pruned_owner() {
    let map = |name: &str| object("v1", "ConfigMap", name, json!({"metadata": {"name": name, "uid": name}}));
    let owners = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "top", "uid": "top"}]);
    let held =
        queue("q", json!({"metadata": {"name": "q", "namespace": "default", "uid": "q", "ownerReferences": owners}}));
    let run = on_queues("keep = 'has(spec.protcted)'");
    let plain = |name: &str| object("v1", "ConfigMap", name, json!({}));
    run.write("saved.json", json!([definition(), map("top"), held]).to_string());
    run.write("old.json", json!([plain("top"), plain("stays")]).to_string());
    let rehearse = "rehearse --runs 1 --apply-only --observed saved.json --from old.json";
    on(&run, rehearse, &[plain("stays")]).exits(1).says("did you mean `protected`?");
}

#[test]
fn a_guard_with_an_unknown_field_lets_nothing_go_along_with_a_namespace() {
    let namespace = object("v1", "Namespace", "shop", json!({}));
    let held = queue("q", json!({"metadata": {"name": "q", "namespace": "shop"}, "spec": {"protected": true}}));
    let run = on_queues("keep = 'has(spec.protcted)'");
    run.write("saved.json", json!([definition(), namespace, held]).to_string());
    on(&run, "plan --delete --observed saved.json", &[namespace]).exits(2).says("did you mean `protected`?");
}
