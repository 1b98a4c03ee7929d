//! Two applications, a Helm release, other tools and people share a cluster, and nothing is lost that was not asked for.
//!
//! `ORCHESTRATE_HISTORY_SEEDS=0..500` asks for more than the quick share, and `ORCHESTRATE_HISTORY_BINARY` names another
//! `orchestrate` to test. A seed decides all that happens, and in which order: runs overlap at gates, not by timing.

mod actions;
mod events;
mod judge;
mod model;
mod objects;
mod script;
mod stage;
mod users;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use events::{EVENTS, Event};
use judge::{Disagreement, Judge, look};
use model::Model;
use orchestrate_harness::cluster::{Cluster, ControlPlane, Flavour, tool};
use rayon::prelude::*;
use stage::{Programs, Stage};

/// Most of a history's time is spent waiting for a Namespace to go or a Lease to run out.
const AT_ONCE: usize = 12;

#[derive(Default)]
struct History {
    /// What a failure should show.
    story: String,
    actions: usize,
    /// Those that came out as the model says.
    events: Vec<Event>,
    /// Of the first action that had any. It ends the history.
    disagreements: Vec<Disagreement>,
}

impl History {
    fn play(&mut self, seed: u64, mut stage: Stage) {
        let (mut model, mut judge) = (Model::default(), Judge::default());
        for action in script::history(seed) {
            // Where the model left something open, the cluster may have gone another way than the script guessed.
            let Some(expected) = model.play(&action) else { continue };
            self.story += &format!("### {action}\n");
            let ending = stage.perform(&action);
            self.story += &ending.output;
            let (snapshot, is_unsettled) = look(&stage.cluster, &stage.names);
            self.actions += 1;
            self.disagreements = judge.compare(&mut model, &expected, ending.exit, snapshot);
            if !self.disagreements.is_empty() {
                return;
            }
            self.events.extend(expected.events);
            if is_unsettled {
                stage.cluster.wait_until("what is being deleted has gone", || !look(&stage.cluster, &stage.names).1);
            }
        }
    }

    fn has_loss(&self) -> bool {
        self.disagreements.iter().any(|it| matches!(it, Disagreement::Loss(_)))
    }
}

fn try_seed(seed: u64, control_plane: &ControlPlane, programs: &Programs) -> History {
    let mut history = History::default();
    let play = || history.play(seed, Stage::new(Cluster::on(control_plane), programs, seed));
    if let Err(panic) = catch_unwind(AssertUnwindSafe(play)) {
        let cause = panic.downcast_ref::<String>().map_or("", String::as_str);
        history.disagreements.push(Disagreement::Other(format!("the history could not be played: {cause}")));
    }
    if !history.disagreements.is_empty() {
        let lines = history.disagreements.iter().map(|it| match it {
            Disagreement::Loss(what) => format!("seed {seed} LOSES: {what}\n"),
            Disagreement::Other(what) => format!("seed {seed} disagrees: {what}\n"),
        });
        println!("FAILS: seed {seed}\n{}{}", history.story, lines.collect::<String>());
    }
    history
}

#[test]
fn no_history_loses_what_must_survive() {
    let helm = tool("helm");
    let binary = std::env::var_os("ORCHESTRATE_HISTORY_BINARY").unwrap_or(env!("CARGO_BIN_EXE_orchestrate").into());
    let programs = Programs { orchestrate: std::fs::canonicalize(binary).expect("a binary to test"), helm };
    let seeds = std::env::var("ORCHESTRATE_HISTORY_SEEDS").unwrap_or(format!("0..{}", EVENTS.len()));
    let (first, end) = seeds.split_once("..").expect("seeds such as 0..500");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    assert!(!seeds.is_empty(), "there is no seed in {seeds:?}");

    // Its own, since what other tests define or break would decide whether a Namespace can be listed in full.
    let control_plane = ControlPlane::start(Flavour::Kubernetes).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(AT_ONCE).build().unwrap();
    let play = |seed| (seed, try_seed(seed, &control_plane, &programs));
    let histories: BTreeMap<_, _> = pool.install(|| seeds.par_bridge().map(play).collect());

    let times = |event: Event| histories.values().flat_map(|it| &it.events).filter(|it| **it == event).count();
    EVENTS.iter().for_each(|(event, text)| println!("{:6} times {text}", times(*event)));
    let seeds_with =
        |test: fn(&History) -> bool| Vec::from_iter(histories.iter().filter(|(_, it)| test(it)).map(|(seed, _)| seed));
    let (losing, failing) = (seeds_with(History::has_loss), seeds_with(|it| !it.disagreements.is_empty()));
    let actions: usize = histories.values().map(|it| it.actions).sum();
    println!(
        "{} histories of {actions} actions: {} disagree, of which {} lose something",
        histories.len(),
        failing.len(),
        losing.len()
    );
    assert!(failing.is_empty(), "these seeds fail: {failing:?}, and these of them lose something: {losing:?}");
    let missing = Vec::from_iter(EVENTS.iter().filter(|(event, _)| times(*event) == 0));
    assert!(histories.len() < EVENTS.len() || missing.is_empty(), "these never happened: {missing:?}");
}
