use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::{Reading, Resource};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::desired::{Desired, Machine, Unit};

fn read_source(source: Arc<Source>, include_folders: &[PathBuf]) -> Reading {
    read(&source, &[], Settings { model: "", include_folders, machine_prefix: "", secrets: &Secrets::default() })
}

fn reading(text: &str) -> Reading {
    read_source(Source::from_text("bundle.yaml", text), &[])
}

#[track_caller]
fn resources(text: &str) -> BTreeMap<String, Resource> {
    let Reading { resources, problems, .. } = reading(text);
    assert!(!problems.iter().any(Problem::is_error), "{problems:?}");
    resources.into_iter().map(|resource| (resource.id.clone(), resource)).collect()
}

fn body(resource: &Resource) -> &Value {
    resource.desired.as_ref().unwrap().value()
}

/// Each unit's machine, as `KEY` or `KEY in HOST`, and `new` where Juju makes one.
fn places(resources: &BTreeMap<String, Resource>, application: &str) -> Vec<String> {
    let units = resources.values().filter_map(Unit::of).filter(|unit| unit.application == application);
    let describe = |key: String| match Machine::of(&resources[&format!("machine/{key}")]).unwrap().host {
        Some(host) => format!("{key} in {host}"),
        None => key,
    };
    units.map(|unit| unit.machine.map_or("new".into(), describe)).collect()
}

#[test]
fn only_new_and_a_bare_application_repeat() {
    let all = resources(
        "machines: {0: }
applications:
  db: {charm: db, num_units: 2, to: [0]}
  web: {charm: web, num_units: 3, to: ['lxd:db']}
  log: {charm: log, num_units: 2, to: [web/1]}
  dns: {charm: dns, num_units: 2, to: ['lxd:web/0', 'kvm:new']}",
    );
    assert_eq!(places(&all, "db"), ["0", "db-1"]);
    assert_eq!(places(&all, "web"), ["web-0 in 0", "web-1 in db-1", "web-2 in web-2-host"]);
    assert_eq!(places(&all, "log"), ["web-1 in db-1", "new"]);
    assert_eq!(places(&all, "dns"), ["dns-0 in 0", "dns-1 in dns-1-host"]);
}

#[test]
fn a_container_takes_the_constraints_and_spaces_of_its_application() {
    let all = resources(
        "series: jammy
applications:
  db: {charm: db, num_units: 1, to: ['lxd:new'], constraints: mem=1G spaces=a, bindings: {'': b}}",
    );
    assert_eq!(body(&all["machine/db-0"])["constraints"], json!({"mem": 1024, "spaces": ["a", "b"]}));
    assert_eq!(body(&all["machine/db-0"])["base"], "ubuntu@22.04");
}

#[test]
fn overlays_merge_maps_replace_lists_and_delete_applications() {
    let all = resources(
        "applications:
  db: {charm: db, channel: 1.10, num_units: 1, options: {a: 1, b: yes, c: 3}, storage: {data: 1G}}
  old: {charm: old}
relations: [[db, old]]
---
applications:
  db: {scale: 2, options: {c: null, version: 2.10}, storage: {}}
  old:
  new-one: {charm: 'cs:~team/xenial/fresh-7'}
relations: [['new-one:a', db], ['db:x', 'new-one:b']]",
    );
    let options = json!({"a": 1, "b": true, "version": "2.10"});
    let db = json!({"format": "bundle", "charm": {"name": "db", "channel": "1.10"}, "units": 2, "options": options});
    assert_eq!(body(&all["application/db"]), &db);
    let charm = json!({"name": "team-fresh", "channel": "stable", "revision": 7, "base": "ubuntu@16.04"});
    assert_eq!(body(&all["application/new-one"])["charm"], charm);
    let relations: Vec<_> = all.keys().filter(|id| id.starts_with("relation/")).collect();
    assert_eq!(relations, ["relation/db+new-one:a", "relation/db:x+new-one:b"]);
}

#[test]
fn an_absent_application_takes_its_units_containers_and_relations_along() {
    let all = resources(
        "applications:
  db: {charm: db, num_units: 1, to: ['lxd:web'], annotations: {orchestrate/ensure: absent, x: y}}
  web: {charm: web, num_units: 1}
relations: [[db, web]]",
    );
    let absent = all.values().filter(|resource| resource.annotations.contains_key("orchestrate/ensure"));
    let absent: Vec<_> = absent.map(|resource| &resource.id).collect();
    assert_eq!(absent, ["application/db", "machine/db-0", "relation/db+web", "unit/db/0"]);
    assert_eq!(body(&all["application/db"])["annotations"], json!({"x": "y"}));
}

#[test]
fn what_juju_refuses_is_refused_at_its_line() {
    for (second_line, expected) in [
        ("  a: {charm: a, num_units: 1, to: [3]}", "machine 3, which is not among"),
        ("  a: {charm: a, num_units: 1, to: [new, new]}", "2 placements for 1 units"),
        ("  a: {charm: a, num_units: 1, to: [0/lxd/0]}", "`0/lxd/0` is not a placement"),
        ("  a: {charm: a, num_units: 1, to: [a/1]}", "a has 1 units"),
        ("  a: {charm: a, num_units: 1, to: [a]}", "cycle"),
        ("  a: {charm: a, num_units: -1}", "not negative"),
        ("  a: {charm: a, num_units: 99999999999}", "limit of 20000 units"),
        ("  a: {charm: a, num_units: 1, scale: 1}", "both"),
        ("  a: {charm: a, revision: 3}", "needs a channel"),
        ("  a: {charm: ./no-such.charm}", "local charm"),
        ("  a: {charm: a, constraints: ram=1}", "`ram` is not a constraint"),
        ("  a: {charm: a, options: {x: [1]}}", "applications.a.options.x must be"),
        ("  a: {charm: a, series: warty}", "`warty`"),
        ("  a-1: {charm: a}", "`a-1`"),
        ("  a:", "has no charm"),
    ] {
        let problems = reading(&format!("applications:\n{second_line}\n")).problems;
        let found = problems.iter().find(|problem| problem.is_error() && problem.message.contains(expected));
        assert_eq!(found.map(|problem| problem.origin.as_ref().unwrap().line), Some(2), "{second_line}: {problems:?}");
    }
}

#[test]
fn included_files_are_sensitive_and_stay_inside_the_folder() {
    let top = tempfile::tempdir().unwrap();
    let folder = top.path().join("bundle");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("in"), "inner").unwrap();
    std::fs::write(top.path().join("out"), "outer").unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(top.path().join("out"), folder.join("link")).unwrap();
    let with = |value: &str, allowed: &[PathBuf]| {
        let text = format!("applications: {{a: {{charm: a, options: {{x: '{value}', db-password: p, y: 1}}}}}}");
        read_source(Arc::new(Source { name: "b".into(), path: Some(folder.join("b.yaml")), text }), allowed)
    };
    let inside = with("include-base64://in", &[]).resources.remove(0);
    assert_eq!(body(&inside)["options"]["x"], "aW5uZXI=");
    assert_eq!(inside.desired.as_ref().unwrap().sensitive(), ["/options/x"]);
    assert_eq!(
        inside.desired.unwrap().masked_value(&Secrets::default())["options"]["db-password"],
        orchestrate_core::MASK
    );
    for escape in ["include-file://../out", "include-file://link"] {
        assert!(with(escape, &[]).problems[0].message.contains("--allow-include"), "{escape}");
    }
    assert_eq!(body(&with("include-file://../out", &[top.path().into()]).resources[0])["options"]["x"], "outer");
}

fn directive() -> impl Strategy<Value = String> {
    let container = prop_oneof![Just(""), Just("lxd:"), Just("kvm:")];
    (container, "new|0|1|[abcd]|[abcd]/[0-2]").prop_map(|(container, place)| format!("{container}{place}"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, cases: 400, ..Default::default() })]

    #[test]
    fn placements_are_honoured_or_refused(to in prop::collection::vec(prop::collection::vec(directive(), 0..3), 4)) {
        let names = ["a", "b", "c", "d"];
        let mut applications = json!({"pin": {"charm": "pin", "num_units": 2, "to": ["0", "1"]}});
        for (name, to) in names.iter().zip(&to) {
            applications[name] = json!({"charm": "x", "num_units": 3, "to": to});
        }
        let text = json!({"machines": {"0": {}, "1": {}}, "applications": applications}).to_string();
        if let Some(problem) = reading(&text).problems.first() {
            prop_assert!(problem.message.contains("cycle"), "{problem}");
            return Ok(());
        }
        let all = resources(&text);
        let machine_of = |unit: &str| Unit::of(&all[&format!("unit/{unit}")]).unwrap().machine;
        let host_of = |key: &str| Machine::of(&all[&format!("machine/{key}")]).unwrap().host;
        let mut containers = BTreeSet::new();
        for (name, to) in names.iter().zip(&to) {
            for (position, directive) in to.iter().enumerate() {
                let own = machine_of(&format!("{name}/{position}"));
                let place = directive.rsplit(':').next().unwrap();
                let wanted = match place {
                    "0" | "1" => Some(place.to_owned()),
                    unit if unit.contains('/') => machine_of(unit),
                    _ => None,
                };
                if directive.contains(':') {
                    let host = host_of(own.as_ref().unwrap()).unwrap();
                    prop_assert_eq!(host_of(&host), None);
                    prop_assert!(wanted.is_none_or(|wanted| host_of(&wanted).unwrap_or(wanted) == host));
                    prop_assert!(containers.insert(own));
                } else if wanted.is_some() {
                    prop_assert_eq!(own, wanted);
                }
            }
        }
    }

    #[test]
    fn no_placement_text_panics(text in "[a-z0-9:/é -]{0,8}") {
        let bundle = json!({"applications": {"a": {"charm": "a", "num_units": 1, "to": [text]}}});
        let Reading { resources, problems, .. } = reading(&bundle.to_string());
        prop_assert_eq!(resources.iter().any(|resource| resource.id == "unit/a/0"), problems.is_empty());
    }
}
