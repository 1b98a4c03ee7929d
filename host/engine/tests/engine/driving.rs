use orchestrate_core::EventKind::*;
use orchestrate_core::Resource;
use orchestrate_core::rules::Operation;
use orchestrate_engine::RunOptions;
use serde_json::{Value, json};

use crate::world::{World, seconds, thing};

/// A resource that becomes ready `delay` seconds after its write.
fn slow(name: &str, delay: u64, mut script: Value) -> Resource {
    script["state"] = "starting".into();
    script["then"] = json!([[delay, {"state": "ready"}]]);
    thing(name, script)
}

fn after(id: &str) -> Value {
    json!({"orchestrate/after": id})
}

#[tokio::test(start_paused = true)]
async fn each_step_starts_the_moment_its_own_gates_open() {
    let resources = vec![
        slow("a", 1, json!({})),
        slow("b", 8, json!({})),
        slow("c", 8, after("T/a")),
        slow("d", 2, after("T/b")),
        thing("e", json!({"uses": "b"})),
    ];
    let run = World::default().apply(resources).await;
    assert_eq!(["c", "d", "e"].map(|name| run.time(name, Started)), [1, 8, 0]);
    assert_eq!(
        (run.summary.elapsed.as_secs(), run.summary.critical_path),
        (10, vec![(1, seconds(8)), (3, seconds(2))])
    );
}

#[tokio::test(start_paused = true)]
async fn under_a_limit_the_longest_remaining_path_goes_first_and_waiting_takes_no_slot() {
    let world = World::default();
    let resources =
        vec![thing("leaf", json!({"slow": 1})), slow("head", 5, json!({"slow": 1})), thing("tail", after("T/head"))];
    let run = world.run(Operation::Apply, resources, RunOptions { concurrency: 1, ..RunOptions::default() }).await;
    assert_eq!(["head", "leaf", "tail"].map(|name| run.time(name, Started)), [0, 1, 6]);
}

#[tokio::test(start_paused = true)]
async fn what_is_early_is_retried_and_what_is_wrong_skips_only_its_dependents() {
    let world = World::default();
    let resources = vec![
        thing("a", json!({"early": 3})),
        thing("b", json!({"wrong": "no such field"})),
        thing("c", json!({"uses": "b"})),
    ];
    let run = world.apply(resources).await;
    assert_eq!(run.event("a", Retrying).1, "too early");
    assert_eq!(run.event("a", Ready).1, "it exists, and no rule judges it");
    assert_eq!((run.event("b", Failed), run.event("c", Skipped)), ((0, "no such field"), (0, "T/b failed")));
    assert_eq!(world.requests().iter().filter(|request| *request == "apply b").count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_gives_the_reason_the_cause_and_masked_logs() {
    let world = World::default();
    world.secrets.add("top-secret");
    let script = json!({"state": "0 of 1", "cause": "it crashes", "orchestrate/timeout": "90s"});
    let run =
        world.apply(vec![thing("a", script), thing("b", json!({"early": 999, "orchestrate/timeout": "20s"}))]).await;
    let message = "timed out after 1m 30s: 0 of 1; it crashes\nlast log lines of T a:\n  starting\n  the password <sensitive> is wrong";
    assert_eq!(run.event("a", Failed), (90, message));
    assert!(run.events.contains(&(5, "a".into(), Waiting, "0 of 1; it crashes".into())));
    assert_eq!(run.event("b", Failed).1, "timed out after 20s: too early");
}

#[tokio::test(start_paused = true)]
async fn a_long_wait_says_every_minute_what_it_waits_for() {
    let mut resources: Vec<_> = (0..8).map(|number| slow(&format!("a{number}"), 200, json!({}))).collect();
    resources.push(thing("silent", json!({"slow": 400})));
    let run = World::default().apply(resources).await;
    let heard: Vec<_> = run.events.iter().filter(|event| event.2 != Started).map(|event| event.0).collect();
    assert!(heard.windows(2).all(|pair| pair[1] - pair[0] <= 60), "{heard:?}");
    assert_eq!(run.event("a0", Waiting), (180, "starting"));
    assert_eq!(run.event("a4", Waiting), (180, "starting (and 4 more under way)"));
    assert_eq!(run.event("silent", Waiting), (380, "the backend has not answered yet"));
}

#[tokio::test(start_paused = true)]
async fn a_cause_is_not_repeated_once_the_wait_has_moved_on() {
    let then = json!([[7, {"state": "starting"}], [8, {"state": "ready"}]]);
    let run = World::default()
        .apply(vec![thing("a", json!({"state": "pulling", "cause": "it is slow", "then": then}))])
        .await;
    assert_eq!(run.event("a", Waiting), (7, "starting"));
}

#[tokio::test(start_paused = true)]
async fn the_critical_path_goes_through_what_a_readiness_waited_for() {
    let run = World::default()
        .apply(vec![slow("app", 18, json!({"uses": "build", "ready-after": "build"})), slow("build", 15, json!({}))])
        .await;
    assert_eq!(run.summary.critical_path, [(0, seconds(15)), (1, seconds(3))]);
}

#[tokio::test(start_paused = true)]
async fn a_hopeless_stall_fails_early() {
    let run = World::default()
        .apply(vec![thing("a", json!({"state": "pulling", "cause": "no such image", "hopeless": true}))])
        .await;
    assert_eq!(run.time("a", Failed), 5);
}

#[tokio::test(start_paused = true)]
async fn a_verdict_counts_only_after_its_hold() {
    let state = |at: u64, state: &str| json!([at, {"state": state}]);
    let flapping = json!({"state": "ready", "hold": 15, "then": [state(10, "busy"), state(12, "ready")], "orchestrate/timeout": "20s"});
    let healing = json!({"state": "failed", "hold": 60, "then": [state(30, "ready")]});
    let broken = json!({"state": "failed", "hold": 60});
    let run = World::default().apply(vec![thing("a", flapping), thing("b", healing), thing("c", broken)]).await;
    assert_eq!([run.time("a", Ready), run.time("b", Ready), run.time("c", Failed)], [27, 90, 60]);
}

#[tokio::test(start_paused = true)]
async fn a_change_to_a_related_object_is_seen_at_once() {
    let world = World::default();
    world.put_after(3, "build", Some(json!({"state": "running"})));
    world.put_after(7, "build", Some(json!({"state": "ready"})));
    let run = world.apply(vec![thing("a", json!({"follows": "build"}))]).await;
    assert_eq!((run.event("a", Waiting), run.time("a", Ready)), ((3, "running"), 7));
}

#[tokio::test(start_paused = true)]
async fn a_named_state_opens_its_gate_and_so_does_readiness() {
    let sealed = json!({"state": "new", "then": [[4, {"state": "blocked"}], [9, {"state": "ready"}]]});
    let resources = vec![thing("a", sealed), thing("b", after("T/a is blocked")), thing("c", after("T/a is never"))];
    let run = World::default().apply(resources).await;
    assert_eq!([run.time("b", Started), run.time("c", Started)], [4, 9]);
}

#[tokio::test(start_paused = true)]
async fn a_step_is_not_ready_nor_out_of_time_before_what_its_readiness_needs() {
    let resources = vec![
        thing("whole", json!({"state": "ready", "ready-after": "part"})),
        slow("part", 50, json!({"orchestrate/timeout": "1m"})),
        thing("doomed", json!({"state": "empty", "ready-after": "broken"})),
        thing("broken", json!({"state": "new", "then": [[3, {"state": "failed"}]]})),
    ];
    let run = World::default()
        .run(Operation::Apply, resources, RunOptions { timeout: seconds(10), ..RunOptions::default() })
        .await;
    assert_eq!(run.time("whole", Ready), 50);
    assert_eq!(run.event("doomed", Skipped), (3, "it cannot become ready, since T/broken failed"));
}

#[tokio::test(start_paused = true)]
async fn a_step_is_not_judged_by_what_its_rule_saw_before_its_readiness_was_released() {
    let mut world = World::default();
    world.lag = seconds(5);
    world.put("tag", json!({"state": "ready"}));
    world.put_after(3, "tag", Some(json!({"state": "moved"})));
    world.put_after(20, "tag", Some(json!({"state": "ready"})));
    let app = thing("app", json!({"follows": "tag", "ready-after": "import"}));
    let run = world.apply(vec![app, slow("import", 4, json!({}))]).await;
    assert_eq!(run.time("app", Ready), 25);
}

#[tokio::test(start_paused = true)]
async fn a_rules_grace_counts_from_when_nothing_blocks_readiness() {
    let silent = json!({"state": "silent", "ready-after": "operator", "then": [[55, {"state": "ready"}]]});
    let run = World::default().apply(vec![thing("whole", silent), slow("operator", 50, json!({}))]).await;
    assert_eq!(run.time("whole", Ready), 55);
}

#[tokio::test(start_paused = true)]
async fn no_wait_waits_only_where_an_edge_asks() {
    let resources = vec![slow("a", 3, json!({})), slow("b", 100, after("T/a"))];
    let run =
        World::default().run(Operation::Apply, resources, RunOptions { no_wait: true, ..RunOptions::default() }).await;
    assert_eq!((run.summary.succeeded(), run.summary.elapsed.as_secs()), (true, 3));
}

#[tokio::test(start_paused = true)]
async fn an_id_outside_the_input_is_awaited_and_never_written() {
    let world = World::default();
    world.put_after(4, "db", Some(json!({"state": "starting"})));
    world.put_after(6, "db", Some(json!({"state": "ready"})));
    world.put_after(2, "log", Some(json!({"state": "starting"})));
    let run = world.apply(vec![thing("a", after("T/db")), thing("b", after("T/log exists"))]).await;
    assert_eq!([run.time("a", Started), run.time("b", Started), run.summary.elapsed.as_secs()], [6, 2, 6]);
    assert_eq!(world.requests(), ["begin", "apply b", "apply a", "finish"]);
}

#[tokio::test(start_paused = true)]
async fn a_failing_plugin_never_counts_as_ready() {
    let resources = vec![thing("a", json!({"state": "panic"})), thing("b", json!({"follows": "x", "kind": "Other"}))];
    let run = World::default().apply(resources).await;
    assert_eq!(run.event("a", Failed).1, "plugin p failed in readiness: it panicked");
    assert_eq!(
        run.event("b", Failed).1,
        "plugin p failed in readiness: it asked for Other, a kind that it does not declare"
    );
    assert!(run.summary.plugin_failed);
}

#[tokio::test(start_paused = true)]
async fn a_hook_is_made_anew_and_removed_at_the_end() {
    let world = World::default();
    world.put("hook", json!({"lingers": 2}));
    let run = world.apply(vec![thing("hook", json!({"hook": "each-run"})), slow("app", 5, after("T/hook"))]).await;
    assert_eq!([run.time("hook", Accepted), run.time("hook", Gone)], [2, 7]);
    assert_eq!(world.requests(), ["begin", "delete hook", "apply hook", "apply app", "delete hook", "finish"]);
}

#[tokio::test(start_paused = true)]
async fn an_immutable_resource_is_replaced_only_when_asked_and_never_when_kept() {
    for (recreate, live, expected) in [
        (false, json!({}), (Failed, "size is immutable; --recreate deletes it and creates it again")),
        (true, json!({}), (Accepted, "created")),
        (true, json!({"deletion": "keep"}), (Failed, "it cannot be updated in place, and is not replaced: so it says")),
    ] {
        let mut world = World::default();
        world.recreates = recreate;
        world.put("a", live);
        let options = RunOptions { is_agreed: true, ..RunOptions::default() };
        let run = world.run(Operation::Apply, vec![thing("a", json!({"immutable": true}))], options).await;
        assert_eq!(run.event("a", expected.0).1, expected.1);
    }
}

#[tokio::test(start_paused = true)]
async fn deletion_waits_until_each_dependent_is_gone_and_takes_companions_along() {
    let world = World::default();
    world.put("user", json!({"lingers": 4, "deletion": "not-yet"}));
    world.put_after(3, "user", Some(json!({"lingers": 4})));
    world.put("base", json!({"lingers": 1, "companion": "extra"}));
    world.put("extra", json!({}));
    let resources = vec![thing("base", json!({})), thing("user", json!({"uses": "base"})), thing("never", json!({}))];
    let run = world.run(Operation::Delete, resources, RunOptions::default()).await;
    assert_eq!(["user", "base", "extra"].map(|name| run.time(name, Accepted)), [3, 7, 8]);
    assert_eq!(run.event("never", Gone).1, "it was not there");
    assert_eq!(world.requests().last().unwrap(), "finish never user base extra");
}

#[tokio::test(start_paused = true)]
async fn a_keep_marker_that_appears_during_the_run_is_honoured_and_spreads() {
    let world = World::default();
    world.put("first", json!({"lingers": 5}));
    ["claim", "space"].into_iter().for_each(|name| world.put(name, json!({})));
    world.put_after(1, "claim", Some(json!({"deletion": "keep"})));
    let resources = vec![
        thing("first", json!({"uses": "claim"})),
        thing("claim", json!({"uses": "space"})),
        thing("space", json!({})),
    ];
    let run = world.run(Operation::Delete, resources, RunOptions::default()).await;
    assert_eq!(run.event("space", Kept).1, "T/claim is kept and uses it");
    assert_eq!(world.requests(), ["begin", "delete first", "finish first claim space"]);
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_starts_nothing_more_and_lets_requests_in_flight_finish() {
    let world = World::default();
    let resources = vec![thing("a", json!({"slow": 5})), thing("b", json!({"uses": "a"})), slow("c", 100, json!({}))];
    let run = world.run_until(tokio::time::sleep(seconds(2)), Operation::Apply, resources, RunOptions::default()).await;
    assert_eq!((run.time("a", Accepted), run.event("b", Skipped)), (5, (5, "the run was interrupted")));
    assert!(run.summary.was_interrupted && !run.summary.succeeded());
    assert_eq!(world.requests(), ["begin", "apply a", "apply c", "finish"]);
}

#[tokio::test(start_paused = true)]
async fn fail_fast_ends_the_run_at_the_first_failure() {
    let resources = vec![thing("a", json!({"slow": 1, "wrong": "no"})), slow("b", 100, json!({}))];
    let run = World::default()
        .run(Operation::Apply, resources, RunOptions { fail_fast: true, ..RunOptions::default() })
        .await;
    assert_eq!(run.event("b", Skipped), (1, "T/a failed, and --fail-fast stops the run"));
}

#[tokio::test(start_paused = true)]
async fn what_changes_under_its_deletion_is_reviewed_again() {
    let world = World::default();
    world.put("marked", json!({"becomes": {"deletion": "keep"}}));
    world.put("touched", json!({"becomes": {}}));
    let resources = vec![thing("marked", json!({})), thing("touched", json!({}))];
    let run = world.run(Operation::Delete, resources, RunOptions::default()).await;
    assert_eq!((run.event("marked", Kept).1, run.event("touched", Gone).1), ("so it says", ""));
}

#[tokio::test(start_paused = true)]
async fn what_is_kept_for_now_stays_a_member_with_what_only_it_uses() {
    let world = World::default();
    let later = json!({"deletion": "keep", "stays": true});
    for (name, live) in [("later", later.clone()), ("marked", json!({"deletion": "keep"})), ("shared", later)] {
        world.put(name, live);
    }
    world.put("own", json!({}));
    let resources = [
        ("later", json!({"uses": "own"})),
        ("marked", json!({"uses": "shared"})),
        ("own", json!({})),
        ("shared", json!({})),
    ];
    world
        .run(Operation::Delete, resources.map(|(name, script)| thing(name, script)).into(), RunOptions::default())
        .await;
    assert_eq!(world.requests(), ["begin", "finish marked shared"]);
}
