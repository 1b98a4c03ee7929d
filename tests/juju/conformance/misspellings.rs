//! Names that a charm lacks are refused before the first write.

use orchestrate_harness::conformance::{Model, both_ways, case};

use super::{Background, annotations, bundle, consumer, model_tag, provider};

#[track_caller]
fn assert_refused(model: &Model, input: &str, reason: &str) {
    let everything = || (model.state(), annotations(model, &model_tag(model)));
    let before = everything();
    model.input(input).run("apply --yes .").exits(2).says(reason);
    assert_eq!(everything(), before);
}

#[test]
fn a_misspelt_option_of_a_new_a_local_or_a_deployed_charm() {
    both_ways(&[], |model| {
        model.pack("db").apply(&bundle("old: {charm: db, options: {motd: hello}}"));
        for (name, charm) in [("new", "db"), ("new", "./db.charm"), ("old", "db"), ("old", "db, channel: latest/edge")]
        {
            let input = bundle(&format!("other: {{charm: web}}, {name}: {{charm: {charm}, options: {{mtod: hello}}}}"));
            assert_refused(model, &input, "has no option mtod; did you mean motd?");
        }
    });
}

#[test]
fn a_misspelt_endpoint_of_a_charm_that_is_yet_to_come_from_the_store() {
    case(&[], |site| {
        let model = site.model();
        for (more, relations) in [
            ("", "[['web:db', 'db:metric']]"),
            (", bindings: {metric: alpha}", "[]"),
            (", offers: {figures: {endpoints: [metric]}}", "[]"),
            (", exposed-endpoints: {metric: {expose-to-cidrs: [10.0.0.0/8]}}", "[]"),
        ] {
            let input =
                format!("{{applications: {{web: {{charm: web}}, db: {{charm: db{more}}}}}, relations: {relations}}}");
            let reason = "db has no endpoint metric, only db, juju-info, logs, metrics, traces; did you mean metrics?";
            assert_refused(&model, &input, reason);
        }
        model.apply(&bundle("cache: {charm: cache, bindings: {cluster: alpha}}"));
    });
}

#[test]
fn a_misspelt_url_of_an_offer() {
    case(&[], |site| {
        let ((_provider, url), model) = (provider(site, "everyone@external", 0), site.model());
        for wrong in [url.replace(".sql", ".slq"), url.replace(".sql", "x.sql")] {
            let before = model.state();
            model
                .input(&consumer("far", &wrong, 0))
                .run("apply .")
                .exits(1)
                .says(&format!("there is no offer {wrong}"));
            assert_eq!(model.state(), before);
        }
    });
}

#[test]
fn a_saas_can_be_told_to_wait_for_an_offer_that_is_yet_to_come() {
    case(&[], |site| {
        let (offering, model) = (site.model(), site.model());
        model.write("orchestrate.toml", format!("resource.'saas/far'.after = '{}:offer/sql'", offering.path()));
        model.input(&consumer("far", &format!("{}.sql", offering.path()), 0));
        let run =
            Background::until(model.command(&model.operator, "apply bundle.yaml"), &["application/web", "accepted"]);
        offering.apply(&bundle("db: {charm: db, offers: {sql: {endpoints: [db]}}}"));
        run.finish().succeeds();
        assert_eq!(model.names("remote-applications"), ["far"]);
    });
}
