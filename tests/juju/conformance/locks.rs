//! Runs that overlap, and what changes on the model while a run waits.

use orchestrate_harness::Outcome;
use orchestrate_harness::conformance::{Model, case, entries};
use orchestrate_harness::juju::Fault;
use serde_json::json;

use super::{Background, IMPATIENT, annotate, annotations, apply_as, bundle, model_tag, set_option};

/// A prune of `old` that is held up, since `gate` is blocked until [`let_go`].
fn held_prune(model: &Model, old: &str) -> Background {
    let input = |db: &str, settings: &str, more: &str| {
        format!(
            "{}\nrelations: [['web:db', '{db}:db']]",
            bundle(&format!("web: {{charm: web}}, {db}: {{charm: db, {settings}}}{more}"))
        )
    };
    model.apply_and_prune(&input("old", old, ""));
    let gate = ", gate: {charm: web, num_units: 1, options: {needs: db}}";
    model.input(&input("new", "annotations: {orchestrate/after: application/gate}", gate));
    let mut command = model.command(&model.operator, "apply --yes --name test --prune .");
    // A lock that is renewed at the tests' usual pace could expire on a busy machine.
    command.env("ORCHESTRATE_JUJU_STATUS_INTERVAL", "1s");
    Background::until(command, &["application/gate", "is blocked"])
}

fn let_go(model: &Model) {
    set_option(model, "gate", "needs", "");
}

/// Leaves what another run of the same name leaves once it has had the lock.
fn overtake(model: &Model) {
    let record = json!({"version": 1, "token": "another", "name": "test"}).to_string();
    annotate(model, &model_tag(model), json!({"orchestrate/last-run/test": record}));
}

fn claims(model: &Model) -> Vec<String> {
    entries(&annotations(model, &model_tag(model)))
        .map(|it| it.0.clone())
        .filter(|it| it.starts_with("orchestrate/run/"))
        .collect()
}

#[test]
fn a_second_run_is_kept_out_while_the_first_is_alive() {
    case(&[], |site| {
        let model = site.model().with_writer();
        let first = held_prune(&model, "");
        for (input, line) in [
            ("applications: {intruder: {charm: plain}}", "apply --yes --name test ."),
            ("applications: {intruder: {charm: plain}}", "delete --yes --name test"),
            ("applications: {intruder: {charm: plain}, web: {charm: web}}", "apply --yes ."),
            ("applications: {intruder: {charm: plain}, old: {charm: db}}", "apply --yes --name other ."),
        ] {
            model.input(input).run(line).exits(1).says("another run").says("--name test");
        }
        model.run("diff .").exits(1).says("intruder");
        let_go(&model);
        first.finish().succeeds();
        assert_eq!(model.names("applications"), ["gate", "new", "web"]);
        assert_eq!(claims(&model), super::NONE);
    });
}

#[test]
fn runs_on_different_applications_work_side_by_side() {
    case(&[], |site| {
        let model = site.model();
        let input = |name: &str, more: &str| {
            format!(
                "machines: {{'0': {{}}}}\n{}",
                bundle(&format!("{name}: {{charm: plain, num_units: 1, to: ['0'], {more}}}"))
            )
        };
        model.write("waits.yaml", input("waits", "annotations: {orchestrate/after: application/named}"));
        let waits =
            Background::until(model.command(&site.admin, "apply --name first waits.yaml"), &["machine/0", "created"]);
        let start = |name: &str, flags: &str| {
            model.write(&format!("{name}.yaml"), input(name, ""));
            let mut command = model.command(&site.admin, &format!("apply {flags}{name}.yaml"));
            std::thread::spawn(move || Outcome::from(command.output().unwrap()))
        };
        for run in [start("named", "--name second --prune "), start("nameless", "")] {
            run.join().unwrap().succeeds();
        }
        waits.finish().succeeds();
        assert_eq!(model.names("applications"), ["named", "nameless", "waits"]);
        assert_eq!((model.names("machines").len(), claims(&model).len()), (3, 0));

        model.run("delete --yes --name second").succeeds();
        model.run("delete --yes --name first").succeeds();
        assert_eq!(model.names("applications"), ["nameless"]);
        model.eventually("one machine", || model.names("machines").len() == 1);
    });
}

#[test]
fn of_runs_that_start_together_none_mixes_with_another() {
    case(&[], |site| {
        let model = site.model();
        model.apply_and_prune(&bundle("base: {charm: plain}"));
        let prepare = |name: &str| {
            model.write(&format!("{name}.yaml"), bundle(&format!("base: {{charm: plain}}, {name}: {{charm: db}}")));
            let mut command = model.command(&site.admin, &format!("apply --yes --name test --prune {name}.yaml"));
            command.env("ORCHESTRATE_JUJU_STATUS_INTERVAL", "1s");
            (name.to_owned(), command)
        };
        // Making a command writes the client's files, which no run may be reading.
        let runs = ["c", "d", "e", "f"]
            .map(prepare)
            .map(|(name, mut command)| std::thread::spawn(move || (name, Outcome::from(command.output().unwrap()))));
        let outcomes = runs.map(|run| run.join().unwrap());
        let (won, lost): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(|(_, outcome)| outcome.code == Some(0));
        lost.into_iter().for_each(|(_, outcome)| _ = outcome.exits(1).says("another run"));
        let left = model.names("applications");
        assert!(won.iter().any(|(name, _)| left == ["base", name]), "{left:?} after {won:?}");
        assert_eq!(claims(&model), super::NONE);
    });
}

#[test]
fn the_lock_of_a_killed_run_expires() {
    case(&[], |site| {
        let model = site.model();
        model.input(&bundle("web: {charm: web, num_units: 1, options: {needs: db}}"));
        drop(Background::until(model.command(&site.admin, "apply --name test ."), &["is blocked"]));
        assert_eq!(claims(&model).len(), 1);
        model.apply_and_prune(&bundle("web: {charm: web, num_units: 1}")).says("is locked");
        assert_eq!((claims(&model).len(), model.options("web")["needs"].as_str().unwrap_or("")), (0, ""));
    });
}

#[test]
fn a_run_that_has_lost_its_lock_writes_nothing_more() {
    case(&[], |site| {
        let model = site.model();
        let run = held_prune(&model, "");
        overtake(&model);
        model.eventually("a lock that is given up", || claims(&model).is_empty());
        let_go(&model);
        run.finish().exits(1).says("another run has taken over");
        assert_eq!(model.names("applications"), ["gate", "old", "web"]);
        assert_eq!(model.relations(), ["web:db old:db"]);
    });
}

#[test]
fn a_plan_is_dropped_if_another_run_has_written_since_it_was_made() {
    case(&["simulator"], |site| {
        let (model, controller) = (site.model(), site.simulated.as_ref().unwrap());
        model.apply_and_prune(&bundle("base: {charm: plain}, old: {charm: plain}"));
        model.write("less.yaml", bundle("base: {charm: plain}"));
        let slow = site.admin.with_latency(std::time::Duration::from_millis(400));
        let mut command = model.command(&slow, "apply --yes --name test --prune less.yaml");
        controller.calls();
        let run = std::thread::spawn(move || Outcome::from(command.output().unwrap()));
        model.eventually("a survey", || controller.calls().iter().any(|(name, _)| name == "Client.FullStatus"));
        overtake(&model);
        let outcome = run.join().unwrap();
        assert_eq!(model.names("applications"), ["base", "old"]);
        outcome.exits(1).says("since this one read them");
        apply_as(&model, "test", &bundle("base: {charm: plain}")).succeeds();
    });
}

#[test]
fn a_keep_mark_that_is_set_during_a_run_is_honoured() {
    for tag in ["application-old", "machine-0"] {
        case(&[], |site| {
            let model = site.model();
            let run = held_prune(&model, "num_units: 1");
            annotate(&model, tag, json!({"orchestrate/keep": "yes"}));
            let_go(&model);
            run.finish().succeeds().says("has been marked orchestrate/keep");
            assert_eq!(model.units("old")["old/0"]["machine"], "0");
        });
    }
}

#[test]
fn an_application_that_was_made_again_is_not_deleted_in_place_of_the_old_one() {
    case(&[], |site| {
        let model = site.model();
        let run = held_prune(&model, "");
        let mut charm = model.call("Application.GetCharmURLOrigin", json!({"application": "web", "branch": ""}));
        model.call("Application.DestroyApplication", json!({"applications": [{"application-tag": "application-old"}]}));
        model.eventually("no old application", || !model.names("applications").contains(&"old".into()));
        let mut theirs = json!({"application": "old", "charm-url": charm["url"], "num-units": 0});
        theirs["charm-origin"] = charm["charm-origin"].take();
        model.call("Application.Deploy", json!({"applications": [theirs]}));
        let_go(&model);
        run.finish().succeeds().says("made again");
        assert_eq!(model.names("applications"), ["gate", "new", "old", "web"]);
    });
}

#[test]
fn a_run_leaves_another_names_unfinished_deployment_on_record() {
    case(&["simulator"], |site| {
        let model = site.model();
        model.input(&bundle("db: {charm: db, options: {motd: first}}"));
        let deploys = |call: &str| call.starts_with("Application.Deploy");
        super::signs::kill_run_within(&model, "apply --name data .", deploys, Fault::Silence);
        model.eventually("a db", || model.names("applications") == ["db"]);
        apply_as(&model, "shop", &bundle("web: {charm: web, options: {motd: other}}")).succeeds();
        apply_as(&model, "data", &bundle("db: {charm: db}")).succeeds();
        assert_eq!(model.options("db")["motd"].as_str().unwrap_or_default(), "");
    });
}

#[test]
fn runs_side_by_side_keep_each_others_record_of_a_relation_that_is_leaving() {
    case(&["simulator"], |site| {
        let model = site.model();
        let related = |name: &str, more: &str, is_related: bool| {
            let applications = format!("{name}: {{charm: web, num_units: 1}}, {name}-db: {{charm: db}}{more}");
            let relations = if is_related { format!("[['{name}:db', '{name}-db:db']]") } else { "[]".into() };
            format!("{}\nrelations: {relations}", bundle(&applications))
        };
        apply_as(&model, "a", &related("a", "", true)).succeeds();
        apply_as(&model, "b", &related("b", "", true)).succeeds();
        set_option(&model, "b", "fail", "db-relation-broken");

        // The first run has read the model before the second removes anything, and writes last.
        model.write("a.yaml", related("a", ", gate: {charm: web, num_units: 1, options: {needs: db}}", false));
        let mut first = model.command(&site.admin, "apply --yes --name a --prune a.yaml");
        first.env("ORCHESTRATE_JUJU_STATUS_INTERVAL", "1s");
        let first = Background::until(first, &["application/gate", "is blocked"]);
        model.input(&related("b", "", false)).run(&format!("apply --yes --name b --prune {IMPATIENT} .")).exits(1);
        let_go(&model);
        first.finish().succeeds();
        model.input(&related("b", "", true)).run("diff --name b .").exits(1).says("create relation/b+b-db");
    });
}
