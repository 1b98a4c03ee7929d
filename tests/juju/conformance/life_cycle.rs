//! Create, apply again, change, prune and delete.

use orchestrate_harness::conformance::{Model, both_ways, case};

use super::{NONE, consumer, pods, provider};

#[track_caller]
fn assert_active(model: &Model, application: &str, count: usize) {
    let units = model.units(application);
    let statuses = Vec::from_iter(units.values().map(|unit| &unit["workload-status"]["status"]));
    assert_eq!(statuses, vec!["active"; count], "{application}");
}

#[test]
fn on_machines() {
    both_ways(&[], |model| {
        model.apply_and_prune(
            "machines: {'0': {}}
applications:
  web: {charm: web, num_units: 1, to: ['0'], options: {needs: db, motd: hello}}
  db: {charm: db, num_units: 1, to: ['lxd:0']}
  agent: {charm: agent}
relations: [['web:db', 'db:db'], ['agent:host', 'web:juju-info']]",
        );
        ["web", "db", "agent"].into_iter().for_each(|name| assert_active(model, name, 1));
        assert_eq!(model.units("db")["db/0"]["machine"], format!("{}/lxd/0", model.names("machines")[0]));
        model.assert_converged();

        model.apply_and_prune(
            "machines: {'0': {}}
applications:
  web: {charm: web, channel: edge, num_units: 1, to: ['0'], options: {needs: db}, expose: true}
  db: {charm: db, num_units: 1, to: ['lxd:0'], options: {count: 3}}
relations: [['web:db', 'db:db']]",
        );
        assert_eq!(model.names("applications"), ["db", "web"]);
        assert_eq!(model.relations(), ["web:db db:db"]);
        assert_eq!(model.ran("upgrade-charm"), ["web/0"]);
        assert_eq!(model.application("web")["exposed"], true);
        assert!(model.options("web")["motd"].is_null());
        assert_eq!(model.options("db")["count"], 3);
        model.assert_converged();

        model.run("delete --yes --name test").succeeds();
        model.assert_empty();
    });
}

#[test]
fn on_kubernetes() {
    both_ways(&["kubernetes"], |model| {
        model.apply_and_prune(
            "bundle: kubernetes
applications:
  app: {charm: kplain, scale: 1, options: {needs: db}}
  db: {charm: kdb, scale: 1}
relations: [['app:db', 'db:db']]",
        );
        ["app", "db"].into_iter().for_each(|name| assert_active(model, name, 1));
        model.assert_converged();

        model.input(&pods("app: {charm: kplain, scale: 2, trust: true}"));
        model.run("apply --yes --name test --prune --destroy-storage .").succeeds();
        assert_active(model, "app", 2);
        assert_eq!(model.names("applications"), ["app"]);
        assert_eq!(model.relations(), NONE);
        assert_eq!(model.options("app")["trust"], true);
        model.eventually("no storage", || model.storage().is_empty());
        model.assert_converged();

        model.run("delete --yes --name test .").succeeds();
        model.assert_empty();
    });
}

/// The consumer has a unit, since without one Juju 3.6 never tells the offering model that the relation has gone.
#[test]
fn across_models() {
    case(&[], |site| {
        let ((offering, url), model) = (provider(site, &site.admin.user, 0), site.model());
        model.apply(&consumer("far", &url, 1));
        offering.eventually("a connection", || offering.status()["offers"]["sql"]["total-connected-count"] == 1);
        for model in [model, offering] {
            model.run("delete --yes .").succeeds();
            model.assert_empty();
        }
    });
}
