use orchestrate_core::rules::Operation;
use orchestrate_core::{Action, Plan, Resource};
use orchestrate_engine::Scope;
use serde_json::json;

use crate::world::{World, thing};

async fn plan(world: &World, operation: Operation, resources: Vec<Resource>) -> Result<Plan, String> {
    let planned = world.plan(Scope::new(operation), resources).await;
    planned.map(|(_, plan)| plan).map_err(|problems| format!("{}; {:?}", problems[0].message, problems[0].hint))
}

fn actions(plan: &Plan) -> Vec<(&str, Action)> {
    plan.steps.iter().map(|step| (&step.id[2..], step.action)).collect()
}

#[tokio::test]
async fn an_unknown_step_or_rule_is_the_plugins_fault() {
    for (script, words) in [
        (json!({"uses": "ghost"}), "plugin p failed in ordering: it named the unknown step \"T/ghost\""),
        (json!({"uses": "a", "rule": "other"}), "it used the rule \"other\", which it does not declare"),
    ] {
        let error = plan(&World::default(), Operation::Apply, vec![thing("a", script)]).await.unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_rule_can_be_switched_off_or_waived_for_one_resource() {
    let resources = || vec![thing("a", json!({"uses": "b", "deny": "bad"})), thing("b", json!({"deny": "bad too"}))];
    let mut world = World::default();
    world.rule_options.waivers.0.insert("T/a".into(), [("p/r".into(), "it is old".into())].into());
    let waived = plan(&world, Operation::Apply, resources()).await.unwrap();
    assert_eq!(actions(&waived), [("a", Action::Apply), ("b", Action::Apply)]);
    assert_eq!((&*waived.findings[0].id, &*waived.waived[0].0.id, &*waived.waived[0].1), ("T/b", "T/a", "it is old"));

    world.rule_options.disabled.push("p/r".into());
    assert!(plan(&world, Operation::Apply, resources()).await.unwrap().findings.is_empty());
    world.rule_options.disabled.push("p/t".into());
    let error = plan(&world, Operation::Apply, resources()).await.unwrap_err();
    assert_eq!(error, "no loaded plugin has the rule p/t; Some(\"did you mean p/r?\")");
}

#[tokio::test]
async fn a_refused_deletion_stops_the_plan_unless_it_is_kept_anyway() {
    let world = World::default();
    world.put("disk", json!({"deletion": "refuse"}));
    let resources =
        |keep| vec![thing("app", json!({"uses": "disk", "orchestrate/keep": keep})), thing("disk", json!({}))];
    let error = plan(&world, Operation::Delete, resources("false")).await.unwrap_err();
    assert!(error.starts_with("T/disk cannot be deleted: so it says [p/r]"), "{error}");
    let kept = plan(&world, Operation::Delete, resources("true")).await.unwrap();
    assert_eq!(actions(&kept), [("app", Action::Keep), ("disk", Action::Keep)]);
    assert!(world.requests().is_empty());
}

#[tokio::test]
async fn a_delete_hook_runs_on_delete_only_and_before_what_it_uses_goes() {
    let resources =
        || vec![thing("account", json!({})), thing("hook", json!({"hook": "on-delete", "uses": "account"}))];
    let world = World::default();
    assert_eq!(actions(&plan(&world, Operation::Apply, resources()).await.unwrap()), [("account", Action::Apply)]);
    let deletion = plan(&world, Operation::Delete, resources()).await.unwrap();
    assert_eq!(actions(&deletion), [("hook", Action::Apply), ("account", Action::Delete)]);
    assert_eq!(deletion.steps[1].after.len(), 1);
}

#[tokio::test]
async fn to_come_after_something_absent_is_to_wait_until_it_is_gone() {
    let resources = vec![
        thing("new", json!({"orchestrate/after": "T/old"})),
        thing("old", json!({"orchestrate/ensure": "absent"})),
    ];
    let plan = plan(&World::default(), Operation::Apply, resources).await.unwrap();
    assert_eq!(actions(&plan), [("old", Action::Delete), ("new", Action::Apply)]);
    assert_eq!(plan.steps[1].after[0].gate.to_string(), "gone");
}

#[tokio::test]
async fn an_id_that_no_backend_knows_is_refused_with_a_suggestion() {
    let resources = vec![thing("web", json!({"orchestrate/after": "t/store"})), thing("store", json!({}))];
    let error = plan(&World::default(), Operation::Apply, resources).await.unwrap_err();
    assert!(error.contains("nor of a kind that the backend has") && error.contains("did you mean T/store?"), "{error}");
}
