//! Where revisions are kept, how many, and who can read them.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

fn stored_in(cluster: &Cluster, namespace: &str) -> Vec<Value> {
    cluster.list_in("Secret", namespace).into_iter().filter(|it| it["type"] == "orchestrate/revision.v1").collect()
}

/// As anybody who may read the namespace's Secrets would unpack them.
fn readable_in(cluster: &Cluster, namespace: &str) -> String {
    let unpack = |secret: &Value| {
        let script = format!("echo {} | base64 -d | gzip -d", secret["data"]["resources.json.gz"]);
        Outcome::from(std::process::Command::new("sh").args(["-c", &script]).output().unwrap()).succeeds().stdout
    };
    stored_in(cluster, namespace).iter().map(unpack).collect()
}

#[test]
fn they_are_bounded_in_number_and_go_with_the_record() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[settings("good")]).succeeds();
    for version in 2..14 {
        run(&cluster, "apply --name shop --no-wait", &[settings(&version.to_string())]).succeeds();
    }
    assert!(history(&cluster).starts_with("1 ready, 4 unfinished"));
    assert_eq!(stored_in(&cluster, cluster.namespace()).len(), 11);
    by_name(&cluster, ROLLBACK).succeeds();
    assert_eq!(version(&cluster), "good");
    by_name(&cluster, "forget").succeeds();
    assert_eq!(cluster.list("Secret"), [] as [Value; 0]);
}

#[test]
fn a_large_one_is_split_and_a_damaged_one_is_refused() {
    let cluster = Cluster::shared();
    let mut random = StdRng::seed_from_u64(1);
    let mut noise = || (0..600_000).map(|_| char::from(random.random_range(b'a'..=b'z'))).collect::<String>();
    let large: Vec<_> = (0..3).map(|number| config_map(&format!("large-{number}"), json!({"text": noise()}))).collect();
    run(&cluster, PRUNE, &[&large[..], &[settings("1")]].concat()).succeeds();
    assert_eq!(stored_in(&cluster, cluster.namespace()).len(), 2);
    run(&cluster, PRUNE, &[settings("2")]).succeeds();
    by_name(&cluster, ROLLBACK).succeeds();
    assert!(cluster.get("ConfigMap", "large-2").unwrap()["data"] == large[2]["data"]);

    cluster.delete("Secret", "orchestrate.shop.v1.2");
    by_name(&cluster, "rollback --yes --to 1").exits(2).says("does not have the resources of revision 1");
    cluster.delete("Secret", "orchestrate.shop.v3.1");
    run(&cluster, PRUNE, &[settings("4")]).succeeds();
    assert_eq!(names(&cluster, "ConfigMap"), ["settings"]);
}

#[test]
fn a_secret_is_stored_only_in_its_own_namespace() {
    let cluster = Cluster::shared();
    let vault = cluster.unique("vault");
    let secret =
        |password| inside(&vault, object("v1", "Secret", "login", json!({"stringData": {"password": password}})));
    let input = |password| [settings("1"), namespace(&vault), secret(password)];
    for password in ["first-Pa55word", "second-Pa55word"] {
        run(&cluster, APPLY, &input(password)).succeeds().never_says("warning");
    }
    let (home, away) = (readable_in(&cluster, cluster.namespace()), readable_in(&cluster, &vault));
    assert!(home.contains("login") && !home.contains("Pa55word") && away.contains("first-Pa55word"));

    let user = cluster.orchestrate();
    by_name_as(&user, "rollback --yes -vv --record run.json").succeeds().never_says("Pa55word");
    assert!(!std::fs::read_to_string(user.folder().join("run.json")).unwrap().contains("Pa55word"));
    assert_eq!(cluster.get("Secret", &format!("{vault}/login")).unwrap()["data"]["password"], "Zmlyc3QtUGE1NXdvcmQ=");
    by_name(&cluster, "forget").succeeds();
    assert!(stored_in(&cluster, &vault).is_empty());
}

#[test]
fn a_hidden_parameter_stays_hidden_in_a_rollback() {
    let cluster = Cluster::shared();
    let objects = [config_map("settings", json!({"version": "${VERSION}", "greeting": "hello ${PASSWORD} there"}))];
    let parameters = json!([{"name": "VERSION"}, {"name": "PASSWORD"}]);
    let template =
        object("template.openshift.io/v1", "Template", "t", json!({"objects": objects, "parameters": parameters}));
    for (version, password) in [(1, "Xk29vLq7Rt41"), (2, "Pw83nJd5Ys60")] {
        run(&cluster, &format!("{APPLY} -p VERSION={version} -p PASSWORD={password}"), std::slice::from_ref(&template))
            .succeeds();
    }
    let user = cluster.orchestrate();
    by_name_as(&user, "rollback --yes --record run.json").succeeds();
    assert_eq!(cluster.get("ConfigMap", "settings").unwrap()["data"]["greeting"], "hello Xk29vLq7Rt41 there");
    let recording = std::fs::read_to_string(user.folder().join("run.json")).unwrap();
    assert!(
        recording.contains("greeting") && !recording.contains("Xk29vLq7Rt41") && !recording.contains("Pw83nJd5Ys60")
    );
}

#[test]
fn a_user_who_may_write_only_the_record_still_deploys() {
    let cluster = Cluster::shared();
    let record = with(rule("", &["secrets"], &["*"]), &["resourceNames"], json!(["orchestrate-shop"]));
    let rules = json!([rule("", &["configmaps"], &["*"]), rule("coordination.k8s.io", &["leases"], &["*"]), record]);
    let user = user_with(&cluster, rules).orchestrate();
    for version in ["1", "2"] {
        run_as(&user, APPLY, &[settings(version)]).succeeds().says("cannot be stored");
    }
    assert_eq!((version(&cluster), history(&cluster)), (json!("2"), "1 ready, 2 ready".into()));
    by_name(&cluster, ROLLBACK).exits(2).says("does not have the resources of revision 1");
    by_name(&cluster, "delete --yes").succeeds().says("no delete hook runs");
    assert_eq!(names(&cluster, "ConfigMap"), NONE);
}

#[test]
fn under_a_quota_they_leave_room_for_the_applications_own_secrets() {
    let cluster = Cluster::shared();
    let limit = |secrets: usize| {
        let quota = object("v1", "ResourceQuota", "room", json!({"spec": {"hard": {"secrets": secrets.to_string()}}}));
        cluster.apply(&quota.to_string());
        cluster.wait_until("the quota is up to date", || {
            let (status, used) =
                (&cluster.get("ResourceQuota", "room").unwrap()["status"], cluster.list("Secret").len());
            let (hard, used) = (secrets.to_string(), used.to_string());
            status["hard"]["secrets"] == *hard && status["used"]["secrets"] == *used
        });
    };
    let input = |version: usize| [settings(&version.to_string()), object("v1", "Secret", "login", json!({}))];
    limit(2);
    run(&cluster, APPLY, &input(1)).succeeds().says("its quota has no room");
    for version in 2..7 {
        limit(8);
        run(&cluster, APPLY, &input(version)).succeeds().never_says("warning");
    }
    assert!((2..=4).contains(&stored_in(&cluster, cluster.namespace()).len()));
    by_name(&cluster, ROLLBACK).succeeds();
    assert_eq!(version(&cluster), "5");

    limit(cluster.list("Secret").len());
    let more = [&input(7)[..], &[object("v1", "Secret", "another", json!({}))]].concat();
    run(&cluster, APPLY, &more).succeeds();
    assert!(exists(&cluster, "Secret", "another"));
}
