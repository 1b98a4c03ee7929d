//! A model that has been through random edits and killed runs ends as a first deployment of its last file does.
//!
//! `ORCHESTRATE_HISTORY_SEEDS=0..500` asks for more than the quick share. A seed decides the files and where runs are
//! killed, but not the order of concurrent requests. On the simulator the seeds take turns among the versions.

mod edits;
mod files;
mod input;
mod judge;

use std::io::{BufRead, BufReader, Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Stdio;
use std::time::Duration;

use edits::{Editor, SPACE};
use input::{Input, REMOTE};
use judge::{assert_follows, assert_same, identities, outcome};
use orchestrate_harness::Outcome;
use orchestrate_harness::conformance::{Model, Site};
use orchestrate_harness::juju::Version;
use rand::RngExt;
use rayon::prelude::*;
use serde_json::json;

/// Pods' volumes go too, since a fresh model has none that are left over.
const APPLY: &str = "apply --yes --name test --prune --destroy-storage -o json .";
const DELETE: &str = "delete --yes --name test --destroy-storage .";

struct Step {
    edits: Vec<&'static str>,
    input: Input,
    /// After how many changes the run is killed, and how many milliseconds later. None of them means its first event.
    kill: Option<(usize, u64)>,
}

/// The last step is never killed.
fn history(seed: u64, site: &Site) -> Vec<Step> {
    let is_kubernetes = seed % 5 == 4 && site.has("kubernetes").is_some();
    let empty = Input { is_terraform: seed % 2 == 1, is_kubernetes, ..Input::default() };
    let mut editor = Editor::new(seed, empty, site);
    let mut steps = Vec::<Step>::new();
    let files = editor.random.random_range(4..=5);
    for number in 1..=files {
        let edits = match number {
            1 => vec!["begin"],
            3.. if editor.random.random_bool(0.15) => {
                let before = steps.iter().rfind(|it| it.input != editor.input).unwrap_or(&steps[0]);
                editor.go_back(before.input.clone());
                vec!["go back to the file before"]
            }
            _ => (0..editor.random.random_range(1..=3)).map(|_| editor.edit()).collect(),
        };
        let Editor { input, random, .. } = &mut editor;
        let changes = if number == 1 { random.random_range(0..12) } else { random.random_range(0..=edits.len() + 1) };
        let kill = random.random_bool(0.4).then(|| (changes, random.random_range(0..60)));
        steps.push(Step { edits, input: input.clone(), kill });
        if kill.is_some() && (number == files || random.random_bool(0.4)) {
            steps.push(Step { edits: vec!["run again"], input: input.clone(), kill: None });
        }
    }
    steps
}

/// A run that ends before it can be killed has an exit code.
fn apply(site: &Site, model: &Model, kill: Option<(usize, u64)>) -> Outcome {
    let Some((changes, delay)) = kill else { return model.run(APPLY) };
    let mut errors = tempfile::tempfile().unwrap();
    let mut command = model.command(&site.admin, APPLY);
    let mut child = command.stdout(Stdio::piped()).stderr(errors.try_clone().unwrap()).spawn().unwrap();
    let (mut stdout, mut stderr, mut seen, mut is_killed) = (String::new(), String::new(), 0, false);
    for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
        stdout += &format!("{line}\n");
        seen += usize::from(is_change(&line));
        if seen == changes && !is_killed {
            std::thread::sleep(Duration::from_millis(delay * if Site::is_real() { 5 } else { 1 }));
            child.kill().unwrap();
            is_killed = true;
        }
    }
    let code = child.wait().unwrap().code();
    errors.rewind().and_then(|()| errors.read_to_string(&mut stderr)).unwrap();
    Outcome { code, stdout, stderr }
}

/// Most events of a later run are of steps that have nothing to do.
fn is_change(event: &str) -> bool {
    (event.contains("\"accepted\"") && !event.contains("unchanged")) || event.contains("\"gone\"")
}

/// Tells `story` what a failure should show. Returns how many runs were killed.
fn live_through(site: &Site, steps: &[Step], story: &mut String) -> usize {
    let last = &steps.last().expect("a step").input;
    let new_model = || {
        let model = if last.is_kubernetes { site.kubernetes_model() } else { site.model() };
        if !last.is_kubernetes {
            let cidrs = Vec::from_iter(site.has("subnet"));
            let space = json!({"space-tag": format!("space-{SPACE}"), "cidrs": cidrs, "public": true});
            model.call("Spaces.CreateSpaces", json!({"spaces": [space]}));
        }
        model
    };
    let neighbour = steps.iter().any(|step| step.input.consumes()).then(|| {
        let model = site.model();
        model.apply(&format!(
            "applications: {{db: {{charm: db}}}}\n---\napplications: {{db: {{offers: {{{REMOTE}: {{endpoints: [db]}}}}}}}}"
        ));
        model.path()
    });
    let neighbour = neighbour.unwrap_or_default();

    let (model, mut kills) = (new_model(), 0);
    for Step { edits, input, kill } in steps {
        let file = input.file(&neighbour);
        *story += &format!("\n### {}\n{file}", edits.join(", "));
        let mut run = apply(site, model.input(&file), *kill);
        if run.stderr.contains("nothing in common") {
            assert!(model.names("applications").iter().all(|name| !input.applications.contains_key(name)), "{run:?}");
            *story += "### refused, so first without --prune\n";
            model.run("apply --yes --name test --no-wait .").succeeds();
            run = apply(site, &model, *kill);
        }
        story.extend(run.stdout.split_inclusive('\n').filter(|event| is_change(event)));
        if kill.is_some() && run.code.is_none() {
            *story += "### killed\n";
            kills += 1;
        } else {
            run.succeeds();
            assert_follows(&model, input);
        }
    }
    let (end, numbers) = (outcome(&model, last), identities(&model));

    *story += "\n### run again, to change nothing\n";
    model.run("diff --name test --prune .").succeeds();
    // With no `--yes`, it would refuse to remove anything.
    model.run("apply --name test --prune .").succeeds();
    assert_same(("before", &end), ("after", &outcome(&model, last)));
    assert_same(("before", &numbers), ("after", &identities(&model)));

    *story += "### delete\n";
    model.run(DELETE).succeeds();
    model.assert_empty();

    *story += "### deploy the last file in a fresh model\n";
    let fresh = new_model();
    fresh.input(&last.file(&neighbour)).run(APPLY).succeeds();
    assert_same(("a first deployment", &outcome(&fresh, last)), ("the history", &end));
    // Juju 3.6 may never end a neighbour that is destroyed together with a consumer.
    if last.consumes() {
        fresh.run(DELETE).succeeds();
    }
    kills
}

/// How many runs were killed, or None for a failure.
fn try_seed(seed: u64) -> Option<usize> {
    let (mut title, mut story) = (format!("seed {seed}"), String::new());
    // The site is within, since a simulated one checks its frames as it ends.
    let result = catch_unwind(AssertUnwindSafe(|| {
        let site = Site::open(Version::ALL[seed as usize % Version::ALL.len()]);
        let steps = history(seed, &site);
        let format = if steps[0].input.is_terraform { "plans" } else { "bundles" };
        let cloud = if steps[0].input.is_kubernetes { "Kubernetes" } else { "machines" };
        let edits = Vec::from_iter(steps.iter().map(|step| step.edits.join(", "))).join("; ");
        title += &format!(", Juju {}, {format} on {cloud} ({edits})", site.version.number());
        live_through(&site, &steps, &mut story)
    }));
    match &result {
        Ok(kills) => println!("agrees: {title}, with {kills} killed"),
        Err(panic) => {
            let cause = panic.downcast_ref::<String>().map_or("", String::as_str);
            println!("FAILS: {title}\n{story}{cause}\nend of seed {seed}");
        }
    }
    result.ok()
}

#[test]
fn a_history_ends_as_a_first_deployment_of_its_last_file() {
    let (quick_share, at_once) = if Site::is_real() { ("0..2", 1) } else { ("0..12", 3) };
    let seeds = std::env::var("ORCHESTRATE_HISTORY_SEEDS").unwrap_or(quick_share.into());
    let (first, end) = seeds.split_once("..").expect("seeds such as 0..500");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    assert!(!seeds.is_empty(), "there is no seed in {seeds:?}");
    let pool = rayon::ThreadPoolBuilder::new().num_threads(at_once).build().unwrap();
    let results: Vec<_> = pool.install(|| seeds.par_bridge().map(|seed| (seed, try_seed(seed))).collect());
    let failed = Vec::from_iter(results.iter().filter(|(_, kills)| kills.is_none()).map(|(seed, _)| seed));
    let kills: usize = results.iter().filter_map(|(_, kills)| *kills).sum();
    println!("{} of {} histories agree, with {kills} runs killed", results.len() - failed.len(), results.len());
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}
