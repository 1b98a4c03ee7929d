use orchestrate_sdk::Value;
use orchestrate_sdk::prelude::*;
use orchestrate_sdk::testing::Test;

use crate::Juju;

fn test() -> Test<Juju> {
    Test::new()
}

fn juju(id: &str) -> Resource {
    let (kind, name) = id.split_once('/').unwrap();
    Resource::new("juju", "", kind, None, name)
}

fn unit(name: &str, agent: &str, workload: &str) -> Value {
    json!({"name": name, "agent": {"status": agent}, "workload": {"status": workload, "message": "its words"}})
}

fn application(wanted: usize, units: Vec<Value>) -> Resource {
    juju("application/a")
        .with_desired(json!({"units": wanted}))
        .with_live(json!({"subordinate": false, "units": units}))
}

fn health(resource: Resource) -> Health {
    test().assess(resource).unwrap().health
}

#[test]
fn an_application_needs_all_its_units_idle_and_active() {
    let active = || unit("a/0", "idle", "active");
    assert_eq!(test().assess(application(1, vec![active()])).unwrap().hold, Some(15.0));
    assert_eq!(health(application(1, vec![unit("a/0", "idle", "unknown")])), Health::Ready);
    assert_eq!(health(application(2, vec![active()])), Health::Progressing);
    assert_eq!(health(application(1, vec![active(), active()])), Health::Progressing);
    assert_eq!(health(application(1, vec![unit("a/0", "executing", "active")])), Health::Progressing);
    assert_eq!(health(application(1, vec![unit("a/0", "lost", "unknown")])), Health::Progressing);
}

#[test]
fn the_quiet_period_counts_from_the_controllers_last_change() {
    let hold = |quiet_for: f64, waited: f64, reconfiguring: bool| {
        let mut unit = unit("a/0", "idle", "active");
        unit["reconfiguring"] = reconfiguring.into();
        let live = json!({"subordinate": false, "units": [unit], "quiet-for": quiet_for});
        test().after(waited).assess(application(1, Vec::new()).with_live(live)).unwrap().hold
    };
    assert_eq!([hold(20.0, 0.0, false), hold(5.0, 0.0, false), hold(5.0, 10.0, false)], [None, Some(10.0), None]);
    assert_eq!([hold(20.0, 0.0, true), hold(61.0, 0.0, true)], [Some(40.0), None]);
}

#[test]
fn on_kubernetes_only_the_charms_own_waiting_holds_an_application_back() {
    let with = |message: &str| {
        let status = json!({"status": "waiting", "message": message});
        let live = json!({"scale": 1, "units": [unit("a/0", "idle", "active")], "status": status});
        health(application(1, Vec::new()).with_live(live))
    };
    assert_eq!([with("installing agent"), with("no quorum")], [Health::Ready, Health::Progressing]);
}

#[test]
fn a_failed_hook_fails_after_the_grace_period_although_the_agent_is_idle() {
    let verdict = test().assess(application(2, vec![unit("a/0", "idle", "error")])).unwrap();
    assert_eq!((verdict.health, verdict.hold, &*verdict.reason), (Health::Failed, Some(120.0), "a/0: its words"));
}

#[test]
fn blocked_waits_with_its_message_unless_it_is_expected() {
    let blocked = application(1, vec![unit("a/0", "idle", "blocked")]);
    let verdict = test().assess(blocked.clone()).unwrap();
    assert_eq!((verdict.health, &*verdict.reason), (Health::Progressing, "a/0 is blocked: its words"));
    assert_eq!(verdict.states, ["idle", "blocked"]);
    assert_eq!(health(blocked.with_annotation("orchestrate/expect-status", "blocked")), Health::Ready);
}

#[test]
fn on_a_later_run_an_active_application_counts_as_having_been_blocked() {
    let states = |test: Test<Juju>| test.assess(application(1, vec![unit("a/0", "idle", "active")])).unwrap().states;
    assert!(!states(test()).contains(&"blocked".into()));
    assert!(states(test().later_run()).contains(&"blocked".into()));
}

#[test]
fn a_subordinate_blocks_only_for_principal_units_that_it_is_not_on() {
    let with = |live: Value| test().assess(juju("application/ntp").with_desired(json!({"units": 1})).with_live(live));
    let unrelated = with(json!({"subordinate": true})).unwrap();
    assert_eq!((unrelated.health, &*unrelated.reason), (Health::Ready, "no relations"));
    let on = |principal: &str| {
        let mut unit = unit("ntp/0", "idle", "active");
        unit["principal"] = principal.into();
        unit
    };
    let related =
        |units: Vec<Value>| json!({"subordinate": true, "principals": {"a": ["a/0"], "b": ["b/3"]}, "units": units});
    assert_eq!(with(related(vec![on("a/0")])).unwrap().reason, "it has no unit yet on b/3");
    assert_eq!(with(related(vec![on("a/0"), on("b/3")])).unwrap().health, Health::Ready);
}

#[test]
fn a_provisioning_error_fails_the_machine_and_a_unit_on_it() {
    let machine = json!({"id": "4", "agent": {"status": "pending"}, "instance": {"status": "provisioning error"}});
    assert_eq!(health(juju("machine/x").with_live(machine.clone())), Health::Failed);
    assert_eq!(health(juju("unit/a/0").with_live(json!({"name": "a/0", "machine": machine}))), Health::Failed);
}

#[test]
fn an_application_is_judged_without_a_relation_that_waits_for_it() {
    let ends = json!({"ends": [{"application": "vault"}, {"application": "web"}]});
    let held = juju("relation/vault+web")
        .with_desired(ends)
        .with_annotation("orchestrate/after", "application/vault is blocked");
    let sized = |id| juju(id).with_desired(json!({"units": 1}));
    let edges = test().order([sized("application/vault"), sized("application/web"), held]).edges;
    let judged_after: Vec<_> =
        edges.iter().filter(|edge| edge.rule == "relations-made").map(|edge| &edge.dependent).collect();
    assert_eq!(judged_after, [&Node::Step("application/web".into())]);
}

/// A machine that the input still wants, and its only unit, which is to go.
fn emptied(machine: Resource) -> Vec<Resource> {
    let live = json!({"id": "7", "units": ["a/5"], "wanted": true});
    let leaving = juju("unit/a/5").with_live(json!({"name": "a/5", "application": "a", "machine": live}));
    vec![machine.with_desired(json!({})).with_live(live), leaving.with_intent(Intent::Pruned)]
}

#[test]
fn a_machine_that_loses_its_last_unit_is_made_anew_or_spared_by_a_newcomer() {
    let last_unit =
        |resources| test().order(resources).edges.into_iter().find(|edge| edge.rule == "last-unit").unwrap();
    let mut resources = emptied(juju("machine/m"));
    assert!(test().order(resources.clone()).findings[0].message.contains("made anew"));
    assert_eq!(last_unit(resources.clone()).gate, Gate::Gone);
    resources.push(juju("unit/b/0").with_desired(json!({"application": "b", "machine": "m"})));
    assert_eq!(test().order(resources.clone()).findings.len(), 0);
    assert_eq!(last_unit(resources).phase, Phase::Handover);
}

#[test]
fn the_last_unit_may_not_leave_a_kept_machine() {
    let findings = test().order(emptied(juju("machine/m").with_annotation("orchestrate/keep", "true"))).findings;
    assert_eq!((findings[0].level, &*findings[0].rule), (Level::Deny, "kept-machine"));
}

#[test]
fn storage_that_juju_would_destroy_needs_the_flag() {
    let with =
        |persistent| juju("unit/a/0").with_live(json!({"storage": [{"id": "data/0", "persistent": persistent}]}));
    assert_eq!(test().review(with(false)).unwrap().decision, Decision::Refuse);
    assert_eq!(test().review(with(true)).unwrap().decision, Decision::Delete(None));
    assert_eq!(test().fact("destroy-storage", true).review(with(true)).unwrap().losses, ["storage data/0"]);
}

#[test]
fn a_model_stays_for_what_is_kept_and_is_refused_for_what_is_anothers() {
    let decision = |key, value| {
        let inside = juju("application/db").with_live(json!({})).with_annotation(key, value);
        test().application("ours").related([inside]).review(juju("model/m").with_live(json!({}))).unwrap().decision
    };
    assert_eq!(decision("orchestrate/keep", "true"), Decision::Keep);
    assert_eq!(decision("orchestrate/application", "theirs"), Decision::Refuse);
    assert_eq!(decision("orchestrate/application", "ours"), Decision::Delete(None));
}

#[test]
fn only_terraform_refuses_a_change_of_constraints() {
    let findings = |format: &str, mem: u64, ignored: &[&str]| {
        let desired = json!({"format": format, "constraints": {"mem": mem}, "ignore-changes": ignored});
        let live = json!({"constraints": {"mem": 1024, "arch": "amd64"}});
        test().check([juju("application/a").with_desired(desired).with_live(live)]).len()
    };
    assert_eq!(findings("terraform", 2048, &[]), 1);
    assert_eq!(findings("terraform", 1024, &[]), 0);
    assert_eq!(findings("terraform", 2048, &["/constraints"]), 0);
    assert_eq!(findings("bundle", 2048, &[]), 0);
}

#[test]
fn machines_need_a_machine_model() {
    let placed = || [juju("application/a").with_desired(json!({"sized-by": ["machines"]}))];
    assert_eq!(test().fact("model-type", "caas").check(placed())[0].level, Level::Deny);
    assert!(test().offline().check(placed())[0].message.contains("needs the live model"));
    assert_eq!(test().fact("model-type", "iaas").check(placed()).len(), 0);
}

#[test]
fn a_moved_relation_serves_until_the_new_provider_is_up_and_then_makes_way() {
    let end = |application: &str, role: &str| json!({"application": application, "endpoint": "db", "role": role});
    let old = json!({"ends": [end("app", "requirer"), end("old", "provider")]});
    let order = test().order([
        juju("application/app").with_desired(json!({"units": 1})).with_live(json!({})),
        juju("application/new").with_desired(json!({"units": 1})),
        juju("unit/new/0").with_desired(json!({"application": "new"})),
        juju("relation/app+old").with_live(old).with_intent(Intent::Pruned),
        juju("relation/app+new").with_desired(json!({"ends": [{"application": "app"}, {"application": "new"}]})),
    ]);
    let (step, group) = (|id: &str| Node::Step(id.into()), Node::group("app+new can be made"));
    let gate = |dependent: &Node, needs: &Node| {
        order.edges.iter().find(|edge| edge.dependent == *dependent && edge.needs == *needs).map(|edge| &edge.gate)
    };
    assert_eq!(gate(&group, &step("unit/new/0")), Some(&Gate::Ready));
    assert!(gate(&step("relation/app+old"), &group).is_some());
    assert_eq!(gate(&step("relation/app+new"), &step("relation/app+old")), Some(&Gate::Gone));
}

#[test]
fn a_machine_with_no_base_takes_that_of_its_first_unit_and_refuses_another() {
    let denied = |second: &str| {
        let mut resources = vec![juju("machine/m").with_desired(json!({}))];
        for (name, base) in [("a", "ubuntu@22.04"), ("b", second)] {
            resources.push(juju(&format!("application/{name}")).with_desired(json!({"charm": {"base": base}})));
            resources.push(juju(&format!("unit/{name}/0")).with_desired(json!({"application": name, "machine": "m"})));
        }
        test().check(resources).iter().filter(|finding| finding.rule == "platform").count()
    };
    assert_eq!([denied("ubuntu@22.04"), denied("ubuntu@24.04")], [0, 1]);
}

#[test]
fn a_removal_that_a_failed_hook_holds_up_is_hopeless_after_the_grace_period_unless_it_is_forced() {
    let stuck = || juju("unit/a/0").with_live(unit("a/0", "idle", "error")).with_intent(Intent::Absent);
    let is_hopeless = |test: Test<Juju>| test.diagnose(stuck()).unwrap().hopeless;
    assert!(!is_hopeless(test().after(119.0)) && is_hopeless(test().after(120.0)));
    assert!(!is_hopeless(test().after(120.0).fact("force-removal", true)));
}

#[test]
fn a_unit_that_is_lost_on_a_machine_that_is_up_fails_after_the_grace_period_with_a_way_on() {
    let mut lost = unit("a/0", "lost", "unknown");
    lost["machine"] = json!({"id": "0/lxd/1", "agent": {"status": "started"}});
    let cause = |seconds| test().after(seconds).diagnose(application(1, vec![lost.clone()])).unwrap();
    assert!(!cause(119.0).hopeless && cause(120.0).hopeless);
    assert!(cause(5.0).message.contains("restart jujud-machine-0-lxd-1"));
}

#[test]
fn a_working_unit_stays_while_its_successor_from_an_earlier_run_is_down() {
    let waits = |old: &str, new: &str| {
        let with = |name: &str, workload| {
            let mut live = unit(name, "idle", workload);
            live["application"] = "a".into();
            juju(&format!("unit/{name}")).with_live(live)
        };
        let resources = [application(1, Vec::new()), with("a/0", old).with_intent(Intent::Pruned), with("a/1", new)];
        test().order(resources).edges.iter().any(|edge| edge.rule == "replace-then-remove")
    };
    assert_eq!([waits("active", "error"), waits("active", "active"), waits("error", "error")], [true, false, false]);
}

#[test]
fn a_unit_that_is_idle_between_two_tries_of_install_is_not_up() {
    let mut between = unit("a/0", "idle", "maintenance");
    between["workload"]["message"] = "installing charm software".into();
    assert_eq!(health(juju("unit/a/0").with_live(between.clone())), Health::Progressing);
    assert_eq!(test().assess(application(1, vec![between])).unwrap().states, [""; 0]);
}
