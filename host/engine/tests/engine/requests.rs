//! The requests that verdicts carry.

use orchestrate_core::EventKind::*;
use orchestrate_core::Resource;
use orchestrate_core::rules::Operation;
use orchestrate_engine::RunOptions;
use serde_json::{Value, json};

use crate::world::{World, thing};

fn failed(name: &str, replies: &[&str], mut script: Value) -> Resource {
    (script["state"], script["replies"]) = ("failed".into(), replies.into());
    script.as_object_mut().unwrap().entry("may-request").or_insert(true.into());
    thing(name, script)
}

fn count(world: &World) -> usize {
    world.requests().iter().filter(|request| request.starts_with("request ")).count()
}

#[tokio::test(start_paused = true)]
async fn a_request_is_repeated_only_after_a_passing_fault_that_had_no_effect() {
    for (replies, end, words) in [
        (&["done"][..], Ready, "ready"),
        (&["lost"], Ready, "ready"),
        (&["busy", "busy", "done"], Ready, "ready"),
        (&["in vain"], Failed, "failed"),
        (&["refused"], Failed, "failed; another try has failed: refused"),
    ] {
        let world = World::default();
        let run = world.apply(vec![failed("a", replies, json!({}))]).await;
        assert_eq!((run.event("a", end).1, count(&world)), (words, replies.len()), "{replies:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_waits_for_the_steps_that_readiness_depends_on() {
    let slow = thing("a", json!({"state": "starting", "then": [[7, {"state": "ready"}]]}));
    let mended = json!({"ready-after": "a", "then": [[5, {"state": "ready"}]]});
    let world = World::default();
    let run =
        world.apply(vec![slow, failed("b", &["done"], json!({"ready-after": "a"})), failed("c", &[], mended)]).await;
    assert_eq!((run.time("b", Ready), run.time("c", Ready), count(&world)), (7, 7, 1));
}

#[tokio::test(start_paused = true)]
async fn only_an_apply_with_the_treatment_sends_one_and_it_does_so_without_waiting_too() {
    for (operation, may_request, no_wait, expected) in
        [(Operation::Apply, true, true, 1), (Operation::Apply, false, false, 0), (Operation::Observe, true, false, 0)]
    {
        let (world, resource) = (World::default(), failed("a", &["done"], json!({"may-request": may_request})));
        world.put("a", json!({"state": "failed"}));
        world.run(operation, vec![resource], RunOptions { no_wait, ..RunOptions::default() }).await;
        assert_eq!(count(&world), expected, "{operation:?}");
    }
}
