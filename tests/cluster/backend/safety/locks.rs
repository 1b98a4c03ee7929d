//! One run at a time, on facts that were read under the lock.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use orchestrate_harness::terminal::{CTRL_C, Terminal};

use super::*;

const LEASE: &str = "orchestrate-shop";

#[test]
fn a_run_holds_the_lock_until_its_question_is_answered_or_interrupted() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[own(), empty("old")]).succeeds();
    let user = cluster.orchestrate();
    user.write("own.json", own().to_string());
    for (answer, code, left) in [("n\n", 1, &["old", "own"][..]), (CTRL_C, 130, &["old", "own"]), ("y\n", 0, &["own"])]
    {
        let terminal = Terminal::run(&user, "apply --name shop --prune own.json");
        let terminal = terminal.shows("[y/N]");
        run(&cluster, APPLY, &[own(), empty("old"), reading(deployment("web"), "old")]).exits(1).says("another run");
        terminal.types(answer).ends().exits(code);
        assert_eq!(names(&cluster, "ConfigMap"), left);
        assert_eq!([names(&cluster, "Deployment.apps"), names(&cluster, "Lease")].concat(), NONE);
    }
}

#[test]
fn a_holder_whose_clock_is_behind_keeps_its_lease() {
    let cluster = Cluster::shared();
    let renew = |count: u32| {
        let time = format!("2020-01-01T00:00:00.{count:06}Z");
        let spec = json!({"holderIdentity": "behind", "leaseDurationSeconds": 15, "renewTime": time});
        cluster.apply(&object("coordination.k8s.io/v1", "Lease", LEASE, json!({"spec": spec})).to_string());
    };
    renew(0);
    let is_over = AtomicBool::new(false);
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            for count in (1..).take_while(|_| !is_over.load(Ordering::SeqCst)) {
                renew(count);
                std::thread::sleep(Duration::from_millis(200));
            }
        });
        let outcome = run(&cluster, APPLY, &[own()]);
        is_over.store(true, Ordering::SeqCst);
        outcome
    });
    outcome.exits(1).says("another run (behind)");
    assert_eq!(names(&cluster, "ConfigMap"), NONE);
}

#[test]
fn a_run_that_was_suspended_for_longer_than_its_lease_writes_nothing_more() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[own(), empty("old")]).succeeds();
    let user = cluster.orchestrate();
    let held = annotated(own(), "orchestrate/after", &format!("ConfigMap/{}/go", cluster.namespace()));
    user.write("own.json", list(&[held, empty("begun")]));
    let arguments = ["apply", "--name", "shop", "--prune", "--yes", "--timeout", "120s", "own.json"];
    let first = user
        .command(&arguments)
        .stderr(std::process::Stdio::piped())
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let signal = |name| {
        assert!(std::process::Command::new("kill").args([name, &*first.id().to_string()]).status().unwrap().success())
    };
    cluster.wait_until("the run has begun", || exists(&cluster, "ConfigMap", "begun"));
    signal("-STOP");
    let second = run(&cluster, APPLY, &[own(), empty("old"), empty("go")]);
    signal("-CONT");
    second.succeeds();
    Outcome::from(first.wait_with_output().unwrap()).exits(1).says("has expired");
    assert!(exists(&cluster, "ConfigMap", "old"));
}

#[test]
fn a_refused_run_lets_go_of_the_lock_and_a_preview_takes_none() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[own(), empty("old")]).succeeds();
    run(&cluster, PRUNE, &[empty("unrelated")]).exits(2);
    run(&cluster, "apply --name shop --prune", &[own()]).exits(2).says("--yes");
    run(&cluster, "apply --name shop --only ConfigMap/missing", &[own()]).exits(2);
    assert_eq!(names(&cluster, "Lease"), NONE);
    cluster.forget_requests();
    run(&cluster, "apply --name shop --prune --dry-run", &[own()]).succeeds();
    assert_eq!(writes(&cluster), NONE);
}

#[test]
fn a_user_who_may_not_lock_may_apply_but_not_prune() {
    let cluster = Cluster::shared();
    let user = user_with(&cluster, json!([rule("", &["secrets", "configmaps"], &["*"])])).orchestrate();
    run_as(&user, PRUNE, &[own(), empty("old")]).succeeds().says("nothing keeps other runs");
    run_as(&user, PRUNE, &[own(), empty("new")]).exits(1).says("needs the lock");
    assert_eq!(names(&cluster, "ConfigMap"), ["old", "own"]);
}
