//! `-n` against objects that name a namespace.

use orchestrate_harness::cluster::Cluster;

use super::{config_map, config_maps};

fn config_map_in(namespace: &str, name: &str) -> String {
    config_map(&format!("{name}\n  namespace: {namespace}"))
}

#[test]
fn a_namespace_in_which_nothing_lands_is_refused() {
    let cluster = Cluster::shared();
    let (user, own, name) = (cluster.orchestrate(), cluster.namespace(), cluster.unique("settings"));
    user.write("rendered.yaml", config_map_in("default", &name));
    for command in [&["apply"][..], &["apply", "--name", "shop"], &["diff"]] {
        user.run(&[command, &["-n", own, "rendered.yaml"]].concat()).exits(2).says("name others: default");
    }
    user.run(&["check", "--strict", "-n", own, "rendered.yaml"]).exits(2).says("name others: default");
    assert_eq!(cluster.get("ConfigMap", &format!("default/{name}")), None);

    user.write("own.yaml", config_map_in(own, "a")).run(&["apply", "own.yaml"]).succeeds();
    user.run(&["delete", "-n", "default", "--yes", "own.yaml"]).exits(2);
    assert_eq!(config_maps(&cluster), ["a"]);
}

#[test]
fn the_namespace_may_hold_only_the_record_or_only_some_objects() {
    let cluster = Cluster::shared();
    let (user, own, records) = (cluster.orchestrate(), cluster.namespace(), cluster.unique("records"));
    cluster.create_namespace(&records);
    user.write("a.yaml", config_map_in(own, "a"));
    let apply = || user.run(&["apply", "-n", &records, "--name", "shop", "a.yaml"]).succeeds();
    apply().says("only the application's record");
    apply().never_says("warning");
    assert_eq!(config_maps(&cluster), ["a"]);

    let role = cluster.unique("reader");
    let metadata = format!("{{name: {role}, namespace: kube-system}}");
    user.write(
        "rights.yaml",
        format!("{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {metadata}}}"),
    );
    user.write("b.yaml", config_map("b")).write("c.yaml", config_map_in(&records, "c"));
    user.run(&["apply", "-n", own, "b.yaml", "c.yaml"]).succeeds();
    user.run(&["apply", "-n", own, "rights.yaml"]).succeeds();
    assert_eq!(config_maps(&cluster), ["a", "b"]);
    assert!(cluster.get("Role", &format!("kube-system/{role}")).is_some());
    user.run(&["delete", "-n", own, "--yes", "rights.yaml"]).succeeds();
}
