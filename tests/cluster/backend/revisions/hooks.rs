//! Hooks go by the record, and not by which objects happen to exist.

use orchestrate_harness::terminal::{CTRL_C, Terminal};

use super::*;

fn passing(name: &str, events: &str) -> Value {
    annotated(hook(name, events), "helm.sh/hook-delete-policy", "hook-succeeded")
}

#[test]
fn install_hooks_run_until_the_install_has_finished_and_never_after() {
    let cluster = Cluster::shared();
    let hooks = [hook("prepare", "pre-install"), passing("seed", "post-install"), hook("migrate", "pre-upgrade")];
    let input = |workload| [&[settings("1"), workload], &hooks[..]].concat();
    create_by_hand(&cluster, "settings");
    run(&cluster, "apply --name shop --timeout 4s", &input(crashing(deployment("web")))).exits(1);
    assert_eq!(jobs_run(&cluster), ["prepare"]);

    run(&cluster, APPLY, &input(deployment("web"))).succeeds();
    assert_eq!(jobs_run(&cluster), ["seed"]);
    cluster.delete("Job", "prepare");
    run(&cluster, APPLY, &input(deployment("web"))).succeeds().never_says("warning");
    assert_eq!(jobs_run(&cluster), ["migrate"]);
}

#[test]
fn with_no_record_a_run_says_what_it_cannot_know() {
    let cluster = Cluster::shared();
    let input = [deployment("web"), passing("seed", "post-install")];
    cluster.apply(&deployment("web").to_string());
    for command in ["apply", APPLY] {
        run(&cluster, command, &input).succeeds().says("no record says that it has run");
    }
    run(&cluster, APPLY, &input).succeeds().never_says("warning");
    assert_eq!(jobs_run(&cluster), NONE);
}

#[test]
fn a_delete_by_name_runs_the_delete_hooks_and_stops_at_one_that_fails() {
    let cluster = Cluster::shared();
    let input = |backup| [settings("1"), backup, hook("sweep", "post-delete"), hook("smoke", "test")];
    run(&cluster, APPLY, &input(crashing(hook("backup", "pre-delete")))).succeeds();
    by_name(&cluster, "delete --yes").exits(1);
    assert!(jobs_run(&cluster) == ["backup"] && exists(&cluster, "ConfigMap", "settings"));

    run(&cluster, APPLY, &input(hook("backup", "pre-delete"))).succeeds().says("Revision 2");
    by_name(&cluster, "delete --yes").succeeds();
    let order = ["patch jobs/backup", "delete configmaps/settings", "patch jobs/sweep"];
    let mut writes: Vec<_> = writes(&cluster).into_iter().filter(|write| order.contains(&write.as_str())).collect();
    writes.dedup();
    assert_eq!(writes, order);
    assert!(["ConfigMap", "Job", "Secret"].iter().all(|kind| names(&cluster, kind).is_empty()));
}

#[test]
fn a_record_stays_until_the_post_delete_hooks_have_succeeded() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[settings("1"), hook("backup", "pre-delete"), crashing(hook("sweep", "post-delete"))])
        .succeeds();
    by_name(&cluster, "delete --yes").exits(1);
    assert_eq!(jobs_run(&cluster), ["backup", "sweep"]);
    by_name(&cluster, "delete --yes").exits(1);
    assert_eq!(jobs_run(&cluster), ["sweep"]);
    run(&cluster, "delete --name shop --yes", &[hook("sweep", "post-delete")]).succeeds();
    assert!(["ConfigMap", "Job", "Secret"].iter().all(|kind| names(&cluster, kind).is_empty()));
}

#[test]
fn a_deletion_that_has_begun_repeats_no_pre_delete_hook_until_the_next_apply() {
    let cluster = Cluster::shared();
    let input = [settings("1"), hook("backup", "pre-delete")];
    let hold = |finalizers| cluster.patch("ConfigMap", "settings", json!({"metadata": {"finalizers": finalizers}}));
    let begin = || {
        run(&cluster, APPLY, &input).succeeds();
        hold(json!(["example.test/hold"]));
        interrupt_at_deletion(&cluster);
        assert_eq!(jobs_run(&cluster), ["backup"]);
    };
    begin();
    by_name(&cluster, "delete --yes --timeout 1s").exits(1).says("this hook is not repeated");
    assert_eq!(jobs_run(&cluster), NONE);
    hold(Value::Null);
    begin();
    hold(Value::Null);
    by_name(&cluster, "delete --yes").succeeds();
    assert_eq!(jobs_run(&cluster), NONE);
    assert!(["ConfigMap", "Job", "Secret"].iter().all(|kind| names(&cluster, kind).is_empty()));
}

#[test]
fn the_deletion_of_a_part_spares_the_rest_no_hook() {
    let cluster = Cluster::shared();
    let backup = hook("backup", "pre-delete");
    run(&cluster, APPLY, &[settings("1"), empty("a"), empty("b"), backup.clone()]).succeeds();
    by_name(&cluster, &format!("delete --yes --only ConfigMap/{}/a", cluster.namespace())).succeeds();
    run(&cluster, "delete --name shop --yes", &[empty("b"), backup]).succeeds();
    by_name(&cluster, "delete --yes").succeeds();
    assert_eq!(jobs_run(&cluster), ["backup"; 3]);
}

fn interrupt_at_deletion(cluster: &Cluster) {
    let terminal = Terminal::run(&cluster.orchestrate(), "delete --name shop --yes -v");
    terminal.shows("accepted  ConfigMap/").types(CTRL_C).ends().exits(130);
}

#[test]
fn a_delete_by_name_leaves_what_the_revision_names_and_is_no_member() {
    let cluster = Cluster::shared();
    let once = annotated(empty("once"), "helm.sh/hook", "pre-install");
    run(&cluster, APPLY, &[settings("1"), empty("other"), once]).succeeds();
    for name in ["other", "once"] {
        cluster.delete("ConfigMap", name);
        create_by_hand(&cluster, name);
    }
    by_name(&cluster, "delete --yes").succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), ["once", "other"]);
}

#[test]
fn a_rollback_runs_its_own_hooks_and_no_migration() {
    let cluster = Cluster::shared();
    let input = |version| {
        let settings = annotated(settings(version), "helm.sh/hook", "pre-install,pre-upgrade");
        [empty("own"), settings, hook("migrate", "pre-upgrade"), hook(&format!("undo-{version}"), "pre-rollback")]
    };
    for version in ["1", "2"] {
        run(&cluster, APPLY, &input(version)).succeeds();
    }
    assert_eq!(jobs_run(&cluster), ["migrate"]);
    by_name(&cluster, ROLLBACK).succeeds();
    assert_eq!((jobs_run(&cluster), version(&cluster)), (vec!["undo-1".to_owned()], json!("1")));
}

#[test]
fn earlier_instances_of_a_hook_are_no_change_and_need_no_question() {
    let cluster = Cluster::shared();
    let generated = json!({"generateName": "migrate-", "annotations": {"argocd.argoproj.io/hook": "PreSync"}});
    let input = [settings("1"), with(job("migrate"), &["metadata"], generated)];
    run(&cluster, APPLY, &input).succeeds();
    let first = names(&cluster, "Job");
    run(&cluster, "diff --name shop --prune", &input).succeeds();
    run(&cluster, "apply --name shop --prune", &input).succeeds();
    let second = names(&cluster, "Job");
    assert!(second.len() == 1 && second != first && history(&cluster) == "1 ready", "{second:?}");
    run(&cluster, "apply --name shop --prune", &input[..1]).exits(2).says("add --yes");
}

#[test]
fn objects_of_one_name_are_each_applied_at_their_own_moment() {
    let cluster = Cluster::shared();
    let reader = |events: &str, image: &str| {
        let container = json!([{"name": "main", "image": image, "envFrom": [{"configMapRef": {"name": "settings"}}]}]);
        with(hook("task", events), &["spec", "template", "spec", "containers"], container)
    };
    let early = annotated(settings("hook"), "helm.sh/hook", "pre-install,pre-delete");
    let early = annotated(early, "helm.sh/hook-delete-policy", "hook-succeeded");
    let tasks = [reader("pre-install", "a:1"), reader("post-install", "b:1"), reader("pre-upgrade,pre-delete", "c:1")];
    let input = [&[early, settings("own")], &tasks[..]].concat();
    let image = || cluster.get("Job", "task").unwrap()["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    let members = || writes(&cluster).into_iter().filter(|write| !write.contains("/orchestrate")).collect::<Vec<_>>();

    run(&cluster, APPLY, &input).succeeds().never_says("warning");
    let (settings_written, task_written) = ("patch configmaps/settings", "patch jobs/task");
    assert_eq!(members(), [settings_written, task_written, settings_written, "delete jobs/task", task_written]);
    assert_eq!((version(&cluster), image()), (json!("own"), json!("b:1")));
    let before = uid(&cluster, "ConfigMap", "settings");
    run(&cluster, "diff --name shop --prune", &input).succeeds();
    run(&cluster, PRUNE, &input).succeeds().never_says("Revision");
    assert_eq!((uid(&cluster, "ConfigMap", "settings"), image()), (before, json!("c:1")));
    by_name(&cluster, "status").succeeds();

    cluster.forget_requests();
    by_name(&cluster, "delete --yes").succeeds();
    assert_eq!(jobs_run(&cluster), ["task"]);
    assert!(["ConfigMap", "Job", "Secret"].iter().all(|kind| names(&cluster, kind).is_empty()));

    let (plain, noted) = (settings("1"), annotated(settings("2"), "note", "no hook"));
    run(&cluster, APPLY, &[plain, noted]).exits(2).says("defined twice");
    run(&cluster, APPLY, &[reader("pre-install", "a:1"), reader("pre-install,test", "b:1")])
        .exits(2)
        .says("defined twice");
}

#[test]
fn a_failed_migration_stays_for_its_log_and_no_longer_counts_after_the_rollback() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[settings("1"), hook("migrate", "pre-upgrade")]).succeeds();
    let broken = [settings("2"), crashing(hook("migrate", "pre-upgrade"))];
    run(&cluster, "apply --name shop --rollback-on-failure", &broken).exits(1).says("is rolled back");
    by_name(&cluster, "status").succeeds();
    assert!(version(&cluster) == "1" && exists(&cluster, "Job", "migrate"));
}

#[test]
fn an_apply_of_one_file_keeps_the_hooks_and_a_whole_input_drops_them() {
    let cluster = Cluster::shared();
    let (backup, notify) = (hook("backup", "pre-delete"), hook("notify", "pre-delete"));
    run(&cluster, APPLY, &[settings("1"), empty("other"), backup.clone(), notify]).succeeds();
    run(&cluster, APPLY, &[settings("2"), empty("other"), backup]).succeeds();
    for version in ["3", "4"] {
        run(&cluster, APPLY, &[settings(version)]).succeeds();
    }
    by_name(&cluster, "delete --yes").succeeds();
    assert_eq!(jobs_run(&cluster), ["backup"]);
}
