//! After any edits, hand edits and earlier owners, an applied object is what a first deployment of its file gives.
//!
//! A seed decides one object's kind and history, and many objects go through each run. `ORCHESTRATE_UPDATE_SEEDS=0..2000`
//! asks for more than the quick share, and `ORCHESTRATE_UPDATE_BINARY` names another `orchestrate` to test.

mod dice;
mod history;
mod judge;
mod kinds;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use history::History;
use orchestrate_harness::Outcome;
use orchestrate_harness::cluster::{Cluster, ControlPlane, Flavour};
use rayon::prelude::*;
use serde_json::{Value, json};

const QUICK_SHARE: &str = "0..132";
const VERSIONS: u64 = 3;
const OBJECTS_IN_A_RUN: usize = 250;

/// How many kinds of event there are: five earlier deployers, three hand edits and six rightful additions.
const EVENTS: usize = 14;

struct Batch<'a> {
    cluster: Cluster,
    binary: &'a Path,
    flags: &'a [&'a str],
    /// A history ends at its first disagreement.
    histories: &'a mut [History],
}

impl Batch<'_> {
    fn run(&self, command: &[&str], version: u64) -> Outcome {
        let going = self.histories.iter().filter(|history| history.disagreement.is_none());
        let (user, items) = (self.cluster.orchestrate(), Vec::from_iter(going.map(|history| history.file(version))));
        user.write("app.json", json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
        let mut program = self.cluster.admin().command(self.binary);
        program.envs(user.command(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
        program.args(command).args(self.flags).arg("app.json").current_dir(user.folder()).output().unwrap().into()
    }

    fn each(&mut self, judge: impl Fn(&mut History, &Cluster) -> Option<String> + Sync) {
        let going = self.histories.par_iter_mut().filter(|history| history.disagreement.is_none());
        going.for_each(|history| history.disagreement = judge(history, &self.cluster));
    }

    fn play(&mut self) {
        let elsewhere = self.cluster.unique("first");
        self.cluster.create_namespace(&elsewhere);
        self.cluster.apply(kinds::FIXTURES);
        for version in 1..=VERSIONS {
            self.each(|history, cluster| {
                history.lead_up_to(version, cluster);
                None
            });
            let diff = self.run(&["diff", "-o", "json"], version);
            let changes = (diff.code != Some(2)).then(|| diff.json()["changes"].as_array().unwrap().clone());
            let outcome = self.run(&["apply", "--no-wait", "--timeout", "60s", "-o", "json"], version);
            assert_ne!(outcome.code, Some(2), "the run was refused: {}{}", outcome.stdout, outcome.stderr);
            assert!(changes.is_some() || outcome.code != Some(0), "only `diff` was refused: {}", diff.stderr);
            let events = outcome.events();
            self.each(|history, cluster| {
                let id = format!("/{}", history.name());
                let is_own = |event: &&Value| event["id"].as_str().is_some_and(|it| it.ends_with(&id));
                let own = || events.iter().filter(is_own);
                if let Some(failure) = own().find(|event| event["event"] == "failed" || event["event"] == "skipped") {
                    return Some(format!("its step failed: {}", failure["message"]));
                }
                // The server does all but store it, so no controller has to work on it.
                let path = format!("{}?dryRun=All", history.collection(&elsewhere));
                let (code, new) = cluster.request("POST", &path, Some(history.reference(version)));
                assert_eq!(code, 201, "seed {} has an invalid manifest: {new}", history.seed);
                let live = history.live(cluster);
                let is_called_unchanged =
                    own().any(|it| it["message"].as_str().is_some_and(|it| it.starts_with("unchanged")));
                history.is_respelt =
                    is_called_unchanged && (history.is_respelt || history.file(version) != history.file(version - 1));
                let change =
                    judge::compare(&judge::without_copy(&history.before), &live).filter(|_| is_called_unchanged);
                let is_misforeseen =
                    changes.as_ref().is_some_and(|all| all.iter().any(|it| is_own(&it)) == is_called_unchanged);
                judge::compare(&live, &new)
                    .or_else(|| judge::check_continuity(&history.before, &live))
                    .or(change.map(|change| format!("it was called unchanged, but before the run {change}")))
                    .or(is_misforeseen.then(|| "`diff` and `apply` differ on whether it changes".into()))
            });
        }
        if self.histories.iter().all(|history| history.disagreement.is_some()) {
            return;
        }
        self.cluster.forget_requests();
        let again = self.run(&["apply", "--no-wait", "--timeout", "60s"], VERSIONS);
        let requests = self.cluster.requests();
        self.each(|history, _| {
            let mut own = requests.iter().filter(|request| request.name == history.name() && request.verb != "get");
            // An apply cannot take a list with a repeated key, so there is no record of one to go by. Nor is an
            // object written only to record another spelling.
            let needs_dry_run = history.is_respelt || history.file(VERSIONS).to_string().contains("$(PATH)");
            let sent = own.find(|request| request.is_write() || !needs_dry_run);
            sent.map(|request| format!("the same file, applied again, sent {} {}", request.verb, request.uri))
        });
        again.succeeds();
    }
}

#[test]
fn every_history_ends_as_a_first_deployment_would() {
    let binary = std::env::var_os("ORCHESTRATE_UPDATE_BINARY").unwrap_or(env!("CARGO_BIN_EXE_orchestrate").into());
    let binary: PathBuf = std::fs::canonicalize(binary).expect("a binary to test");
    let seeds = std::env::var("ORCHESTRATE_UPDATE_SEEDS").unwrap_or(QUICK_SHARE.into());
    let (first, end) = seeds.split_once("..").expect("seeds such as 0..2000");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    assert!(!seeds.is_empty(), "there is no seed in {seeds:?}");

    // Its own, since the objects would slow other tests down.
    let control_plane = ControlPlane::start(Flavour::Kubernetes).unwrap();
    Cluster::on(&control_plane).apply(kinds::DEFINITION);
    let (mut named, mut nameless): (Vec<_>, Vec<_>) = seeds.map(History::new).partition(|it| it.seed % 2 == 0);
    for (histories, flags) in [(&mut named, &["--name", "app"][..]), (&mut nameless, &[])] {
        for histories in histories.chunks_mut(OBJECTS_IN_A_RUN) {
            Batch { cluster: Cluster::on(&control_plane), binary: &binary, flags, histories }.play();
        }
    }

    let histories: Vec<_> = named.iter().chain(&nameless).collect();
    let (mut failing, mut times) = (BTreeSet::new(), BTreeMap::<_, usize>::new());
    for history in &histories {
        history.events.iter().for_each(|event| *times.entry(event).or_default() += 1);
        if let Some(disagreement) = &history.disagreement {
            println!("{}seed {} DISAGREES: {}: {disagreement}\n", history.story, history.seed, history.kind.name);
            failing.insert(history.seed);
        }
    }
    times.iter().for_each(|(event, times)| println!("{times:6} times {event}"));
    println!("{} histories: {} disagree", histories.len(), failing.len());
    assert!(failing.is_empty(), "these seeds fail: {failing:?}");
    assert!(histories.len() < 100 || times.len() == EVENTS, "some events never happened");
}
