//! The linker and the scheduler, on examples and on seeded random graphs.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::rules::{Edge, Gate, Moment, Node, Phase, Provision, Sequence, Stage, Strength};
use crate::schedule::{End, Next, Schedule, State};
use crate::{Intent, Name};

pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::with_cases(400) }
}

fn target() -> Target {
    Target::new("test", "")
}

fn step(name: &str, action: Action) -> Step {
    let intent = if action == Action::Apply { Intent::Present } else { Intent::Absent };
    Step::new(Arc::new(Resource { intent, ..Resource::new(target(), Name::new("", "T", None, name)) }), action)
}

fn steps(names: &str, action: Action) -> Vec<Step> {
    names.split(' ').map(|name| step(name, action)).collect()
}

/// A name that starts with `@` is a group.
fn node(name: &str) -> Node {
    name.strip_prefix('@').map_or_else(|| Node::Step(format!("T/{name}")), |group| Node::Group(group.into()))
}

fn edge(dependent: &str, needs: &str, gate: Gate, strength: Strength) -> Edge {
    let (rule, reason, holds, phase) =
        ("rule".into(), format!("{dependent} names {needs}"), Moment::Start, Phase::Both);
    Edge {
        dependent: node(dependent),
        needs: node(needs),
        gate,
        holds,
        strength,
        uses: false,
        phase,
        rule,
        reason,
        field: None,
    }
}

fn requires(dependent: &str, needs: &str) -> Edge {
    edge(dependent, needs, Gate::Exists, Strength::Required)
}

fn uses(dependent: &str, needs: &str) -> Edge {
    Edge { uses: true, ..requires(dependent, needs) }
}

fn waves(stages: &[&str]) -> Sequence {
    let members = |names: &str| names.split(' ').map(|name| format!("T/{name}")).collect();
    let stages =
        stages.iter().enumerate().map(|(n, names)| Stage { name: format!("wave {n}"), members: members(names) });
    Sequence { stages: stages.collect(), phase: Phase::Both, rule: "waves".into() }
}

fn by(plugin: &str, order: Order) -> Contribution {
    Contribution { plugin: plugin.into(), target: target(), order }
}

fn with_edges(edges: Vec<Edge>) -> Order {
    Order { edges, ..Order::default() }
}

fn link_as(operation: Operation, steps: Vec<Step>, order: Order) -> Result<Plan, Vec<Problem>> {
    link(steps, vec![by("p", order)], Options { operation, keep_order: false })
}

fn plan(steps: Vec<Step>, order: Order) -> Plan {
    link_as(Operation::Apply, steps, order).unwrap()
}

fn index(plan: &Plan, name: &str) -> usize {
    plan.steps.iter().position(|step| step.id == format!("T/{name}")).unwrap()
}

/// The latest gate on `first` that `then` waits for along any path.
fn gate(plan: &Plan, first: &str, then: &str) -> Option<Gate> {
    let (first, mut stack, mut seen, mut latest) = (index(plan, first), vec![index(plan, then)], HashSet::new(), None);
    while let Some(step) = stack.pop() {
        for link in &plan.steps[step].after {
            latest = latest.max((link.step == first).then(|| link.gate.clone()));
            stack.extend(seen.insert(link.step).then_some(link.step));
        }
    }
    latest
}

fn listed(plan: &Plan) -> String {
    let names: Vec<_> = plan.steps.iter().filter_map(|step| step.id.strip_prefix("T/")).collect();
    names.join(" ")
}

fn ends_after(dependent: &str, needs: &str) -> Edge {
    Edge { holds: Moment::Readiness, ..edge(dependent, needs, Gate::Gone, Strength::Preferred) }
}

#[test]
fn a_wait_for_a_deletion_can_hold_readiness_alone() {
    let plan =
        plan(vec![step("a", Action::Apply), step("old", Action::Delete)], with_edges(vec![ends_after("a", "old")]));
    let step = &plan.steps[index(&plan, "a")];
    assert_eq!((step.after.len(), &step.ready_after[0].gate), (0, &Gate::Gone));
}

#[test]
fn a_deletion_that_takes_another_along_waits_for_the_users_of_that() {
    let edges = || with_edges(vec![ends_after("part", "whole"), uses("user", "part"), uses("part", "base")]);
    let plan = || plan(steps("whole part user base", Action::Delete), edges());
    assert_eq!(listed(&plan()), "user whole part base");
    assert_eq!(gate(&plan(), "user", "whole"), Some(Gate::Gone));
    let only = |name| listed(&plan().only(&[index(&plan(), name)]));
    assert_eq!((only("whole"), only("part")), ("user whole part".into(), "user part".into()));
}

#[test]
fn steps_stay_as_near_to_the_declared_order_as_edges_allow() {
    let order = || with_edges(vec![requires("b", "d")]);
    assert_eq!(listed(&plan(steps("a b c d e", Action::Apply), order())), "a c d b e");
    assert_eq!(listed(&plan(steps("a b c d e", Action::Delete), order())), "e c b d a");
}

#[test]
fn a_key_joins_two_plugins_with_the_later_gate() {
    let needs = Edge { needs: Node::Key("Pass/x".into()), ..requires("a", "") };
    let (id, key, rule, reason) = ("T/b".into(), "Pass/x".into(), "issues".into(), "b issues it".into());
    let provision =
        Provision { id, key, shared: false, gate: Gate::Ready, strength: Strength::Preferred, rule, reason };
    let contributions =
        vec![by("p", with_edges(vec![needs])), by("q", Order { provisions: vec![provision], ..Order::default() })];
    let options = Options { operation: Operation::Apply, keep_order: false };
    let plan = link(steps("a b", Action::Apply), contributions, options).unwrap();
    let link = &plan.steps[1].after[0];
    assert_eq!((&link.gate, link.strength), (&Gate::Ready, Strength::Preferred));
    assert!(link.why.reason.ends_with("b issues it (q/issues)"));
}

#[test]
fn a_required_cycle_is_refused_with_its_shortest_loop() {
    let edges = [("a", "b"), ("b", "c"), ("c", "d"), ("d", "a"), ("c", "b")].map(|(a, b)| requires(a, b));
    let problems = link_as(Operation::Apply, steps("a b c d", Action::Apply), with_edges(edges.into())).unwrap_err();
    assert_eq!(problems[0].message, "a cycle of required edges: T/b -> T/c -> T/b");
    assert_eq!(problems[0].details[0].message, "T/b needs T/c (exists): b names c [p/rule]");
}

#[test]
fn a_wait_that_can_never_end_is_a_cycle() {
    let edges =
        vec![Edge { holds: Moment::Readiness, ..requires("a", "b") }, edge("b", "a", Gate::Ready, Strength::Required)];
    let problems = link_as(Operation::Apply, steps("a b", Action::Apply), with_edges(edges)).unwrap_err();
    assert!(problems[0].details[0].message.starts_with("T/a is ready only after T/b"));
}

#[test]
fn a_conflict_with_one_member_of_a_group_leaves_the_others_in_order() {
    let soft = |a, b| edge(a, b, Gate::Exists, Strength::Preferred);
    let edges = vec![soft("@g", "s"), soft("@g", "t"), soft("w", "@g"), requires("s", "w")];
    let plan = plan(steps("w s t", Action::Apply), with_edges(edges));
    assert_eq!(gate(&plan, "t", "w"), Some(Gate::Exists));
    let dropped: Vec<_> = plan.dropped.iter().map(|edge| (&*edge.waiting, &*edge.awaited)).collect();
    assert_eq!(dropped, [("T/w", "T/s")]);
}

#[test]
fn what_an_early_wave_requires_is_hoisted_with_a_warning() {
    let edges = vec![requires("job", "account"), requires("account", "space")];
    let order = Order { sequences: vec![waves(&["job", "app account space"])], ..with_edges(edges) };
    let plan = plan(steps("app job account space", Action::Apply), order);
    assert_eq!(listed(&plan), "space account job app");
    assert_eq!(gate(&plan, "job", "app"), Some(Gate::Ready));
    assert!(plan.dropped.is_empty());
    assert_eq!(plan.findings[0].why.reason, "moved from wave 1 up to wave 0, since T/job cannot start without it");
}

#[test]
fn a_wave_waits_only_for_the_existence_of_what_a_later_wave_makes_ready() {
    let edges = vec![Edge { holds: Moment::Readiness, ..requires("claim", "pod") }];
    let order = Order { sequences: vec![waves(&["claim other", "pod"])], ..with_edges(edges) };
    let plan = plan(steps("claim other pod", Action::Apply), order);
    assert_eq!((gate(&plan, "claim", "pod"), gate(&plan, "other", "pod")), (Some(Gate::Exists), Some(Gate::Ready)));
}

#[test]
fn what_waited_for_a_whole_leaves_before_its_parts() {
    let edges = vec![
        requires("part", "whole"),
        Edge { holds: Moment::Readiness, ..edge("whole", "part", Gate::Ready, Strength::Required) },
        edge("user", "whole", Gate::Ready, Strength::Required),
    ];
    let plan = plan(steps("user whole part", Action::Delete), with_edges(edges));
    assert_eq!(listed(&plan), "user part whole");
    assert_eq!(gate(&plan, "user", "part"), Some(Gate::Gone));
}

#[test]
fn keeping_spreads_along_uses_and_not_along_order() {
    let mut all = steps("a b c d", Action::Delete);
    all[0].action = Action::Keep;
    let edges = vec![uses("a", "@g"), uses("@g", "b"), uses("b", "c"), requires("a", "d")];
    let plan = plan(all, with_edges(edges));
    let actions = ["b", "c", "d"].map(|name| plan.steps[index(&plan, name)].action);
    assert_eq!(actions, [Action::Keep, Action::Keep, Action::Delete]);
}

#[test]
fn what_stays_in_use_is_refused_when_absent_and_kept_when_pruned() {
    let order = || with_edges(vec![uses("a", "b")]);
    let problems = link_as(Operation::Apply, vec![step("a", Action::Apply), step("b", Action::Delete)], order());
    assert!(problems.unwrap_err()[0].message.starts_with("T/b is marked absent, but T/a stays and uses it"));

    let pruned = Resource { intent: Intent::Pruned, ..step("b", Action::Delete).subject().clone() };
    let plan = plan(vec![step("a", Action::Apply), Step::new(Arc::new(pruned), Action::Delete)], order());
    assert_eq!((plan.steps[1].action, plan.findings.len()), (Action::Keep, 1));
}

#[test]
fn the_new_is_ready_before_the_old_goes() {
    let handover = |a, b| Edge { phase: Phase::Handover, ..uses(a, b) };
    let order = with_edges(vec![handover("new", "@g"), handover("@g", "old")]);
    let plan = plan(vec![step("old", Action::Delete), step("new", Action::Apply)], order);
    assert_eq!(gate(&plan, "new", "old"), Some(Gate::Ready));
}

#[test]
fn a_last_hook_follows_every_deletion_but_of_what_it_uses() {
    let gone = |a, b| edge(a, b, Gate::Gone, Strength::Declared);
    let edges = vec![gone("@all", "app"), gone("@all", "space"), gone("hook", "@all"), uses("hook", "space")];
    let all = vec![step("space", Action::Delete), step("app", Action::Delete), step("hook", Action::Apply)];
    let plan = link_as(Operation::Delete, all, with_edges(edges)).unwrap();
    assert_eq!((gate(&plan, "app", "hook"), gate(&plan, "hook", "space")), (Some(Gate::Gone), Some(Gate::Ready)));
}

#[test]
fn implied_links_are_left_out() {
    let ready = |a, b| edge(a, b, Gate::Ready, Strength::Required);
    let edges = vec![requires("b", "a"), requires("c", "b"), requires("c", "a"), requires("d", "c"), ready("d", "a")];
    let plan = plan(steps("a b c d", Action::Apply), with_edges(edges));
    let links: Vec<Vec<_>> =
        plan.essential_links().iter().map(|links| links.iter().map(|l| l.step).collect()).collect();
    assert_eq!(links, [vec![], vec![0], vec![1], vec![0, 2]]);
}

#[test]
fn only_takes_what_is_needed_and_deletes_nothing_for_mere_order() {
    let order = || Order { sequences: vec![waves(&["a b", "c d"])], ..with_edges(vec![uses("c", "a")]) };
    let only = |action, name| {
        let plan = plan(steps("a b c d", action), order());
        let wanted = index(&plan, name);
        listed(&plan.only(&[wanted]))
    };
    assert_eq!((only(Action::Apply, "c"), only(Action::Delete, "a")), ("a b c".into(), "c a".into()));
}

#[test]
fn only_one_part_does_not_bring_the_other_parts_of_its_whole() {
    let part_of = |part| [requires(part, "whole"), Edge { holds: Moment::Readiness, ..requires("whole", part) }];
    let all = plan(steps("whole a b", Action::Apply), with_edges([part_of("a"), part_of("b")].concat()));
    let part = all.clone().only(&[1]);
    assert_eq!((listed(&part), part.steps[0].handling.no_wait), ("whole a".into(), true));
    assert_eq!(listed(&all.only(&[0])), "whole a b");
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let names: Vec<_> = (0..50_000).map(|n| n.to_string()).collect();
    let edges = names.windows(2).map(|pair| requires(&pair[1], &pair[0])).collect();
    let plan = plan(steps(&names.join(" "), Action::Apply), with_edges(edges));
    let mut schedule = Schedule::new(&plan);
    schedule.end(0, End::Failed);
    assert_eq!(schedule.state(49_999), State::Ended(End::Skipped));
}

#[test]
fn a_step_kept_during_the_run_keeps_what_it_uses() {
    let plan = plan(steps("c b a", Action::Delete), with_edges(vec![uses("a", "b"), requires("b", "c")]));
    let mut schedule = Schedule::new(&plan);
    assert_eq!(schedule.take_next(), Some(Next::Start(0)));
    schedule.end(0, End::Kept);
    let next: Vec<_> = std::iter::from_fn(|| schedule.take_next()).collect();
    assert_eq!(next, [Next::Keep { step: 1, cause: 0 }, Next::Start(2)]);
}

const NAMES: &str = "0 1 2 3 4 5 6 7";

/// Edges of every sort. The required ones follow the numbers, so that the graph can always be linked.
fn any_edges(with_groups: bool) -> impl Strategy<Value = Vec<Edge>> {
    let end = || 0..if with_groups { 10_usize } else { 8 };
    let strength = prop::sample::select(vec![Strength::Preferred, Strength::Declared, Strength::Required]);
    let one =
        (end(), end(), any::<bool>(), strength, prop::bool::weighted(0.2)).prop_map(|(a, b, ready, strength, late)| {
            let name = |n: usize| if n < 8 { n.to_string() } else { format!("@{n}") };
            let (a, b) = if strength == Strength::Required { (a.max(b), a.min(b)) } else { (a, b) };
            let holds = if late { Moment::Readiness } else { Moment::Start };
            Edge { holds, ..edge(&name(a), &name(b), if ready { Gate::Ready } else { Gate::Exists }, strength) }
        });
    prop::collection::vec(one, 0..20)
}

fn any_order() -> impl Strategy<Value = Order> {
    (any_edges(true), prop::collection::vec(0..3_usize, 8), any::<bool>()).prop_map(|(edges, stage_of, has_waves)| {
        let members =
            |stage| (0..8).filter(|&n| stage_of[n] == stage).map(|n| n.to_string()).collect::<Vec<_>>().join(" ");
        let sequences = has_waves.then(|| waves(&[&members(0), &members(1), &members(2)]));
        Order { sequences: sequences.into_iter().collect(), ..with_edges(edges) }
    })
}

fn pairs_in_order(plan: &Plan) -> BTreeSet<(&'static str, &'static str)> {
    let pairs = NAMES.split(' ').flat_map(|first| NAMES.split(' ').map(move |then| (first, then)));
    pairs.filter(|(first, then)| gate(plan, first, then).is_some()).collect()
}

/// Drives `plan` with `choices` picking which running step moves next, and checks each start against its gates.
fn drive<'p>(plan: &'p Plan, choices: &[usize], failing: Option<usize>) -> Schedule<'p> {
    let mut schedule = Schedule::new(plan);
    let (mut running, mut exists, mut unblocked) = (Vec::new(), HashSet::new(), HashSet::new());
    let mut choices = choices.iter().cycle();
    loop {
        while let Some(next) = schedule.take_next() {
            match next {
                Next::Start(step) => {
                    for link in &plan.steps[step].after {
                        let is_done = schedule.state(link.step) == State::Ended(End::Done);
                        assert!(is_done || (link.gate == Gate::Exists && exists.contains(&link.step)));
                    }
                    running.push(step);
                }
                Next::Unblock(step) | Next::Doom { step, .. } => drop(unblocked.insert(step)),
                Next::Skip { cause, .. } => assert_eq!(Some(cause), failing),
                Next::Keep { .. } => unreachable!("nothing is kept"),
            }
        }
        let can_move = |step: &&usize| {
            !exists.contains(*step) || plan.steps[**step].ready_after.is_empty() || unblocked.contains(*step)
        };
        let movable: Vec<_> = running.iter().filter(can_move).copied().collect();
        let Some(&step) = movable.get(choices.next().unwrap() % movable.len().max(1)) else { return schedule };
        if Some(step) != failing && exists.insert(step) {
            schedule.reach(step, &Gate::Exists);
        } else {
            running.retain(|&other| other != step);
            schedule.end(step, if Some(step) == failing { End::Failed } else { End::Done });
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_step_starts_before_its_gates_and_every_run_ends(
        order in any_order(),
        deleted in prop::collection::vec(prop::bool::weighted(0.3), 8),
        keep_order: bool,
        choices in prop::collection::vec(0..100_usize, 1..20),
        failing in prop::option::of(0..8_usize),
    ) {
        let action = |deleted| if deleted { Action::Delete } else { Action::Apply };
        let steps = NAMES.split(' ').zip(deleted).map(|(name, deleted)| step(name, action(deleted))).collect();
        let plan = link(steps, vec![by("p", order)], Options { operation: Operation::Apply, keep_order }).unwrap();
        let schedule = drive(&plan, &choices, failing);
        for (index, step) in plan.steps.iter().enumerate() {
            prop_assert!(step.after.iter().all(|link| link.step < index));
            prop_assert!(matches!(schedule.state(index), State::Ended(_)), "{} never ended", step.id);
        }
    }

    #[test]
    fn a_failure_skips_exactly_what_follows_it(order in any_order(), failing in 0..8_usize) {
        let plan = plan(steps(NAMES, Action::Apply), order);
        let failing = failing.to_string();
        let schedule = drive(&plan, &[0], Some(index(&plan, &failing)));
        for name in NAMES.split(' ') {
            let is_skipped = schedule.state(index(&plan, name)) == State::Ended(End::Skipped);
            prop_assert_eq!(is_skipped, gate(&plan, &failing, name).is_some());
        }
    }

    #[test]
    fn the_plan_does_not_depend_on_plugin_order(first in any_order(), second in any_edges(false)) {
        let mut contributions = vec![by("p", first), by("q", with_edges(second))];
        let options = Options { operation: Operation::Apply, keep_order: false };
        let one = link(steps(NAMES, Action::Apply), contributions.clone(), options);
        contributions.reverse();
        let other = link(steps(NAMES, Action::Apply), contributions, options);
        prop_assert_eq!(format!("{one:?}"), format!("{other:?}"));
    }

    #[test]
    fn deletion_mirrors_creation(mut order in any_order()) {
        order.edges.retain(|edge| edge.holds == Moment::Start);
        let created = pairs_in_order(&plan(steps(NAMES, Action::Apply), order.clone()));
        let deleted = pairs_in_order(&plan(steps(NAMES, Action::Delete), order));
        prop_assert_eq!(created, deleted.into_iter().map(|(first, then)| (then, first)).collect::<BTreeSet<_>>());
    }

    /// An edge is lost only if edges at least as strong order the same pair the other way.
    #[test]
    fn breaking_a_cycle_costs_no_unrelated_order(mut edges in any_edges(false)) {
        edges.retain(|edge| edge.holds == Moment::Start && edge.dependent != edge.needs);
        let plan = plan(steps(NAMES, Action::Apply), with_edges(edges.clone()));
        for edge in edges {
            let (Node::Step(then), Node::Step(first)) = (&edge.dependent, &edge.needs) else { unreachable!() };
            let (first, then) = (&first[2..], &then[2..]);
            let mut strong = plan.clone();
            strong.steps.iter_mut().for_each(|step| step.after.retain(|link| link.strength >= edge.strength));
            prop_assert!(gate(&plan, first, then) >= Some(edge.gate) || gate(&strong, then, first).is_some());
        }
    }
}
