//! Relations that are made or removed beside other writes.

use orchestrate_harness::conformance::both_ways;

#[test]
fn prune_races_replacement() {
    both_ways(&[], |model| {
        let applications =
            "{web: {charm: web, num_units: 1, options: {needs: db}}, old: {charm: db}, new: {charm: db}}";
        for db in ["old", "new"] {
            model.apply_and_prune(&format!("{{applications: {applications}, relations: [['web:db', '{db}:db']]}}"));
            assert_eq!(model.relations(), [format!("web:db {db}:db")]);
        }
        assert_eq!(model.units("web")["web/0"]["workload-status"]["status"], "active");
    });
}

#[test]
fn prune_races_replacement_of_an_endpoint() {
    both_ways(&[], |model| {
        for (channel, endpoint) in [("stable", "cache"), ("edge", "memo")] {
            model.apply_and_prune(&format!(
                "applications: {{app: {{charm: renames, channel: {channel}, num_units: 1}}, cache: {{charm: cache}}}}
relations: [['app:{endpoint}', 'cache:cache']]"
            ));
            assert_eq!(model.relations(), [format!("app:{endpoint} cache:cache")]);
        }
    });
}

#[test]
fn add_unit_inconsistent_state() {
    both_ways(&["3.6"], |model| {
        model.apply(
            "applications: {db: {charm: db, num_units: 2}, a: {charm: web}, b: {charm: web}, c: {charm: web}}
relations: [['a:db', 'db:db'], ['b:db', 'db:db'], ['c:db', 'db:db']]",
        );
        assert_eq!((model.units("db").len(), model.names("machines").len(), model.relations().len()), (2, 2, 3));
    });
}
