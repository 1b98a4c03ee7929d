//! Offers, and their use from another model.

use orchestrate_harness::conformance::{both_ways, case};
use serde_json::json;

use super::{NONE, bundle, consumer, provider};

#[test]
fn offers_batched() {
    both_ways(&["admin"], |model| {
        model.apply(
            "applications:
  one: {charm: db, offers: {logs: {endpoints: [logs]}, metrics: {endpoints: [metrics]}, sql: {endpoints: [db]}}}
  two: {charm: db, offers: {traces: {endpoints: [traces]}}}",
        );
        assert_eq!(model.names("offers"), ["logs", "metrics", "sql", "traces"]);
        model.assert_converged();
        model.run("delete --yes .").succeeds();
        model.assert_empty();
    });
}

#[test]
fn offer_acl_everyone() {
    case(&[], |site| {
        let model = site.model();
        for level in ["read", "consume"] {
            let acl = format!("{{{}: admin, everyone@external: {level}}}", site.admin.user);
            model.apply(&bundle(&format!("db: {{charm: db, offers: {{sql: {{endpoints: [db], acl: {acl}}}}}}}")));
            model.assert_converged();
            // Juju 4 does not list this user, so only a second grant shows what it holds.
            let url = format!("{}.sql", model.path());
            let grant =
                json!({"user-tag": "user-everyone@external", "action": "grant", "access": level, "offer-url": url});
            let refusal =
                site.try_call("ApplicationOffers.ModifyOfferAccess", json!({"changes": [grant]})).unwrap_err();
            assert!(refusal.contains("access or greater"), "{refusal}");
        }
    });
}

#[test]
fn saas_already_consumed() {
    case(&["races"], |site| {
        let ((_offering, url), model) = (provider(site, &site.admin.user, 0), site.model());
        model.apply_and_prune(&consumer("far", &url, 1));
        model.apply_and_prune(&consumer("near", &url, 1));
        assert_eq!(model.names("remote-applications"), ["near"]);
        assert_eq!(model.relations(), ["web:db near:db"]);
    });
}

#[test]
fn saas_already_consumed_under_a_name_that_stays() {
    case(&["4.0", "races"], |site| {
        let ((_offering, url), model) = (provider(site, &site.admin.user, 0), site.model());
        model.apply(&format!("{{saas: {{far: {{url: {url}}}}}, applications: {{other: {{charm: plain}}}}}}"));
        model.input(&consumer("near", &url, 0)).run("apply .").exits(2).says("as far");
        assert_eq!(model.names("applications"), ["other"]);

        // Once it is on its way out, it is waited for.
        let far = json!({"applications": [{"application-tag": "application-far"}]});
        model.call("Application.DestroyConsumedApplications", far);
        assert_eq!(model.relations(), NONE);
        model.run("apply .").succeeds();
        assert_eq!(model.relations(), ["web:db near:db"]);
    });
}

#[test]
fn a_consumer_goes_with_its_relation_to_another_model() {
    case(&[], |site| {
        let ((_offering, url), model) = (provider(site, &site.admin.user, 0), site.model());
        model.apply(&consumer("sql", &url, 1));
        model.run("delete --yes .").succeeds();
        model.assert_empty();
    });
}

#[test]
fn another_url_for_a_saas_is_refused_before_any_change() {
    case(&[], |site| {
        let ((_offering, url), model) = (provider(site, &site.admin.user, 0), site.model());
        model.apply(&consumer("sql", &url, 0));
        let before = model.state();
        let refused = model.input(&consumer("sql", &url.replace(".sql", ".other"), 1)).run("apply .");
        assert_eq!(model.state(), before);
        refused.exits(2).says("cannot change to");
    });
}
