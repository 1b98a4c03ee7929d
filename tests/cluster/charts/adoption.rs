//! Moving in from Helm.

use orchestrate_harness::cluster::Cluster;

use super::Operator;

#[test]
fn a_release_is_taken_over_with_no_restart_and_can_be_rolled_back_to() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    user.helm("install store shop --set tag=5").succeeds();
    let (passwords, template) = (user.passwords(), user.pod_template());
    user.run("apply --name store --adopt shop").exits(2).says("helm get values store");
    user.run("apply --name store --value tag=5 shop").exits(2).says("is Helm's").says("--adopt");
    user.run("apply --name store --value tag=5 --adopt --dry-run shop").succeeds();
    user.helm("status store").succeeds();

    user.run("apply --name store --value tag=5 --adopt shop").succeeds();
    assert_eq!((&user.passwords(), &user.pod_template()), (&passwords, &template));
    assert_eq!(user.jobs(), ["pre-install"]);
    user.helm("uninstall store").exits(1).says("not found");
    user.assert_no_write("apply --name store --value tag=5 --prune shop");

    user.run("apply --name store --value tag=6 shop").succeeds();
    assert_eq!(user.fact("run"), "upgrade-2");
    user.run("history --name store").succeeds().says("helm");
    user.run("rollback --name store --to 1 --yes").succeeds();
    user.run("apply --name store --value tag=5 shop").succeeds();
    assert_eq!((user.passwords(), user.pod_template()), (passwords, template));
    user.run("delete --name store --yes").succeeds();
    cluster.wait_until("Helm's records have gone too", || user.secrets().is_empty());
}

#[test]
fn a_release_that_helm_has_had_back_is_adopted_as_it_is_then() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    user.helm("install store shop").succeeds();
    user.run("apply --name store --adopt shop").succeeds();
    user.run("forget --name store").succeeds();
    cluster.patch(
        "Secret",
        "sh.helm.release.v1.store.v1",
        serde_json::json!({"metadata": {"labels": {"owner": "helm"}}}),
    );
    user.helm("upgrade --take-ownership --force-conflicts store shop").succeeds();
    let before = (user.passwords(), user.pod_template());
    user.run("apply --name store shop").exits(2).says("is Helm's");
    user.run("apply --name store --adopt shop").succeeds();
    assert_eq!((user.passwords(), user.pod_template()), before);
    user.helm("status store").exits(1);
}

#[test]
fn a_release_with_a_past_is_taken_as_it_runs_and_not_while_helm_is_at_work() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    for line in ["install store shop", "upgrade store shop --set tag=2", "rollback store 1"] {
        user.helm(line).succeeds();
    }
    cluster.patch("Secret", "session", serde_json::json!({"stringData": {"key": "by hand"}}));
    let before = (user.passwords(), user.pod_template(), user.fact("run"));
    let set_status = |status: &str| {
        cluster.patch(
            "Secret",
            "sh.helm.release.v1.store.v3",
            serde_json::json!({"metadata": {"labels": {"status": status}}}),
        )
    };
    set_status("pending-rollback");
    user.run("apply --name store --adopt shop").exits(2).says("Helm is at work");
    set_status("deployed");
    user.run("apply --name store --adopt shop").succeeds();
    assert_eq!((user.passwords(), user.pod_template(), user.fact("run")), before);
}

#[test]
fn after_a_failed_upgrade_the_deployed_revision_is_the_one_to_go_back_to() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    user.helm("install store shop").succeeds();
    let before = (user.passwords(), user.pod_template());
    user.helm("upgrade store shop --set fail=image-pull --wait --timeout 4s").exits(1);
    user.run("apply --name store --value tag=3 --adopt shop").succeeds();
    user.run("rollback --name store --yes").succeeds();
    assert_eq!((user.passwords(), user.pod_template()), before);
}

#[test]
fn an_adoption_with_other_values_is_an_upgrade() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    user.helm("install store shop").succeeds();
    let ([password, _], template) = (user.passwords(), user.pod_template());
    user.run("apply --name store --value tag=2 --adopt shop").succeeds();
    assert_eq!((&user.passwords()[0], user.jobs().len()), (&password, 2));
    assert_eq!(user.fact("run"), "upgrade-2");
    user.run("rollback --name store --yes").succeeds();
    assert_eq!(user.pod_template(), template);
}

#[test]
fn an_adoption_that_is_rolled_back_leaves_the_passwords_that_were_live() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    user.helm("install store shop").succeeds();
    cluster.patch("Secret", "session", serde_json::json!({"stringData": {"key": "by hand"}}));
    let before = (user.passwords(), user.pod_template());
    user.run("apply --name store --value tag=2 --adopt shop").succeeds();
    for line in ["rollback --name store --yes", "apply --name store shop"] {
        user.run(line).succeeds();
        assert_eq!((user.passwords(), user.pod_template()), before, "{line}");
    }
    user.assert_no_write("apply --name store shop");
}

#[test]
fn helm_uninstalls_only_what_manifests_have_not_adopted() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    user.helm("install store shop").succeeds();
    user.files.write("facts.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: facts}, data: {run: ours}}");
    user.run("apply --name part --adopt facts.yaml").succeeds().says("stay Helm's");
    assert!(!user.helm("get manifest store").succeeds().stdout.contains("ConfigMap"));
    user.helm("uninstall store").succeeds();
    assert_eq!((user.fact("run"), cluster.get("Secret", "db")), ("ours".into(), None));
}

#[test]
fn a_release_goes_to_its_manifests_and_then_to_its_chart_with_no_restart() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    user.helm("install store shop").succeeds();
    let before = (user.passwords(), user.pod_template());
    user.files.write("all.yaml", user.helm("get manifest store").succeeds().stdout);
    user.run("apply --name store --adopt all.yaml").succeeds();
    assert_eq!(user.helm("get hooks store").succeeds().stdout, "");
    user.run("apply --name store --adopt shop").succeeds();
    assert_eq!((user.passwords(), user.pod_template()), before);
}

#[test]
fn a_large_number_is_printed_as_helm_printed_it_however_it_was_given() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    let data = "{set: '{{ .Values.set }}', listed: '{{ first .Values.list }}', filed: '{{ .Values.filed }}'}";
    user.files.write(
        "shop/templates/sizes.yaml",
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: sizes}}\ndata: {data}"),
    );
    user.files.write("v.yaml", "filed: 30000000");
    user.helm("install store shop --values v.yaml --set set=10000000,list[0]=1234567").succeeds();
    let state = || (cluster.get("ConfigMap", "sizes").unwrap()["data"].take(), user.passwords());
    let before = state();
    assert_eq!(before.0, serde_json::json!({"set": "10000000", "listed": "1234567", "filed": "3e+07"}));
    user.files.write("v.yaml", user.helm("get values store -o yaml").succeeds().stdout);
    user.run("apply --name store --adopt shop --values v.yaml").succeeds();
    assert_eq!((&state(), user.jobs()), (&before, vec!["pre-install".into()]));
    user.run("apply --name store shop --values v.yaml --value tag=2").succeeds();
    assert_eq!(state().0, before.0);
}

#[test]
fn a_number_that_helm_has_rounded_stops_the_adoption() {
    let cluster = Cluster::shared();
    let (user, exact) = (Operator::new(&cluster), "tag=1234567890123456789");
    user.helm(&format!("install store shop --set {exact}")).succeeds();
    let (before, adopt) = ((user.passwords(), user.pod_template()), "apply --name store --adopt shop --values v.yaml");
    user.files.write("v.yaml", user.helm("get values store -o yaml").succeeds().stdout);
    user.run(adopt).exits(2).says(exact);
    user.run(&format!("{adopt} --value {exact}")).succeeds();
    assert_eq!((user.passwords(), user.pod_template()), before);
}
