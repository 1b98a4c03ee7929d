//! Charms and their resources, when they are deployed and when they are refreshed.

use orchestrate_harness::conformance::{Model, both_ways, case, text};

use super::{IMPATIENT, bundle};

/// The application's charm has this revision, and Juju can read it.
#[track_caller]
fn assert_revision(model: &Model, application: &str, revision: u64) {
    let status = model.application(application);
    assert!(text(&status["charm"]).ends_with(&format!("-{revision}")) && status["err"].is_null(), "{status}");
}

#[test]
fn charm_removed_under_application_in_a_swap() {
    both_ways(&["races"], |model| {
        model.apply(&bundle("one: {charm: plain, channel: stable}, two: {charm: plain, channel: edge}"));
        model.apply(&bundle("one: {charm: plain, channel: edge}, two: {charm: plain, channel: stable}"));
        model.assert_converged();
        assert_revision(model, "one", 12);
        assert_revision(model, "two", 10);
    });
}

#[test]
fn charm_removed_under_application_in_a_renaming() {
    both_ways(&["races"], |model| {
        model.apply_and_prune(&bundle("one: {charm: plain}"));
        model.apply_and_prune(&bundle("uno: {charm: plain}"));
        model.assert_converged();
        assert_eq!(model.names("applications"), ["uno"]);
        assert_revision(model, "uno", 10);
    });
}

#[test]
fn charm_removed_under_application_is_reported() {
    case(&["simulator"], |site| {
        let model = site.model();
        model.apply(&bundle("one: {charm: plain}"));
        site.simulator().unwrap().lose_charm(&model.name, "one");
        model.run("diff .").exits(2).says("plain-10\" not found").says("juju refresh one");
    });
}

/// The store takes longer to serve the new revision than the quiet period and the grace period last.
fn refresh_slowly(model: &Model) {
    model.apply(&bundle("big: {charm: big, num_units: 1}"));
    let outcome =
        model.input(&bundle("big: {charm: big, channel: edge, num_units: 1}")).run(&format!("apply {IMPATIENT} ."));
    outcome.succeeds().never_says("juju resolved");
    assert_eq!(model.ran("upgrade-charm"), ["big/0"]);
}

#[test]
fn refresh_ready_too_soon() {
    both_ways(&["2.9", "4.0"], refresh_slowly);
}

#[test]
fn misleading_words_for_a_slow_download() {
    both_ways(&["3.6"], refresh_slowly);
}

#[test]
fn misleading_words_for_a_failed_hook() {
    case(&[], |site| {
        let model = site.model().with_writer();
        model.input(&bundle("bad: {charm: plain, num_units: 1, options: {fail: install}}"));
        let outcome = model.run(&format!("apply {IMPATIENT} .")).exits(1).says("juju resolved bad/0");
        let mut lines = outcome.stdout.lines().chain(outcome.stderr.lines());
        assert_eq!(lines.find(|line| line.matches("hook failed").count() > 1), None);
        assert_eq!(model.ran("install"), ["bad/0"]);
    });
}

#[test]
fn local_charm_resources() {
    both_ways(&[], |model| {
        model.pack("notes").apply(&bundle("notes: {charm: ./notes.charm}"));
        model.attach_resource("notes", "extra", "extra.txt", "later");
        assert_eq!(model.resources("notes")["extra"]["origin"], "upload");
        model.assert_converged();
    });
}

#[test]
fn missing_file_as_image() {
    both_ways(&[], |model| {
        model.apply(&bundle("notes: {charm: notes}"));
        let before = model.resources("notes");
        let refused = model.input(&bundle("notes: {charm: notes, resources: {extra: files/extra.txt}}")).run("apply .");
        assert_eq!(model.resources("notes"), before);
        refused.exits(1).says("is a file");
    });
}

#[test]
fn image_drift_unseen_for_a_dropped_revision() {
    both_ways(&[], |model| {
        for (resources, revision) in [("{extra: 1}", 1), ("{}", 2)] {
            model.apply(&bundle(&format!("notes: {{charm: notes, resources: {resources}}}")));
            assert_eq!(model.resources("notes")["extra"]["revision"], revision);
        }
        model.assert_converged();
    });
}

/// Juju 4 cannot do it, and must then be left as it was.
#[test]
fn small_mismatches_refresh_with_a_new_resource() {
    both_ways(&[], |model| {
        model.apply(&bundle("notes: {charm: notes}"));
        let before = model.resources("notes");
        let outcome = model.input(&bundle("notes: {charm: notes, channel: edge}")).run("apply .");
        if model.site.version.number().starts_with('4') {
            assert_eq!(model.resources("notes"), before);
            assert_revision(model, "notes", 1);
            outcome.exits(1).says("cannot add the resource more");
        } else {
            outcome.succeeds();
            assert_eq!(["extra", "more"].map(|name| model.resources("notes")[name]["revision"].clone()), [3, 3]);
        }
    });
}
