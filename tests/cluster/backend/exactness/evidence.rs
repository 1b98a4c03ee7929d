//! What it takes to call an object unchanged.

use super::*;

const DIGEST: &str = "/metadata/annotations/orchestrate~1applied";

#[test]
fn a_users_key_means_nothing_even_if_a_field_has_its_name() {
    let cluster = Cluster::shared();
    let versions = [
        [json!({"default": "1.1", "max": "1000", "min": "7"}), json!({"default": "1.10", "max": "1k", "min": "007"})],
        [json!({"strategy": "canary", "labels": "a=b"}), json!({"strategy": "", "labels": ""})],
        [json!({"x": "z"}), json!({"x": "z", "value": "", "paused": ""})],
    ];
    let selectors = [json!({"app": "web", "apiVersion": "v1"}), json!({"app": "web"})];
    for version in 0..2 {
        let maps =
            versions.iter().enumerate().map(|(index, data)| config_map(&format!("m{index}"), data[version].clone()));
        let objects: Vec<_> = maps.chain([service("web", json!({"selector": selectors[version]}))]).collect();
        run(&cluster, APPLY, &objects).succeeds().never_says("unchanged");
    }
    for (index, [_, data]) in versions.iter().enumerate() {
        assert_eq!(live(&cluster, "ConfigMap", &format!("m{index}"), "/data"), *data);
    }
    assert_eq!(live(&cluster, "Service", "web", "/spec/selector"), selectors[1]);
}

#[test]
fn what_changes_while_a_step_waits_is_repaired() {
    let cluster = Cluster::shared();
    let gate = format!("ConfigMap/{}/go", cluster.namespace());
    let held = |object| with(object, &["metadata", "annotations", "orchestrate/after"], gate.as_str());
    let mut objects: Vec<_> = (0..10).map(|index| held(config_map(&format!("m{index}"), json!({"a": "1"})))).collect();
    objects.extend([held(deployment("web")), config_map("begun", json!({}))]);
    let go = || cluster.apply(&config_map("go", json!({})).to_string());
    go();
    run(&cluster, APPLY, &objects).succeeds();
    ["go", "begun"].into_iter().for_each(|name| cluster.delete("ConfigMap", name));

    std::thread::scope(|scope| {
        let running = scope.spawn(|| run(&cluster, APPLY, &objects));
        cluster
            .wait_until("the run has begun", || cluster.get("ConfigMap", "begun").is_some() || running.is_finished());
        kubectl(&cluster, "scale deployment web --replicas=0");
        kubectl(&cluster, r#"patch configmap m1 -p {"data":{"a":"2"}}"#);
        cluster.delete("ConfigMap", "m0");
        go();
        running.join().unwrap().succeeds();
    });
    assert_eq!(web(&cluster, "/spec/replicas"), 1);
    assert_eq!(["m0", "m1"].map(|name| live(&cluster, "ConfigMap", name, "/data/a")), ["1", "1"]);
}

#[test]
fn the_digest_tells_nothing_of_a_secret_and_is_not_shown() {
    let cluster = Cluster::shared();
    let objects = |password: &str| {
        let secret = object("v1", "Secret", "login", json!({"stringData": {"pin": password}}));
        [secret, with_main(deployment("web"), "env", json!([{"name": "DB_PASSWORD", "value": password}]))]
    };
    let digests = ["first-password", "other-password"].map(|password| {
        run(&cluster, "diff", &objects(password)).exits(1).never_says("orchestrate/applied");
        run(&cluster, APPLY, &objects(password)).succeeds().never_says("unchanged");
        assert_eq!(web(&cluster, &format!("{MAIN}/env/0/value")), password);
        [live(&cluster, "Secret", "login", DIGEST), web(&cluster, DIGEST)]
    });
    assert!(digests[0].iter().all(Value::is_string) && digests[0] == digests[1], "{digests:?}");
    assert_eq!(live(&cluster, "Secret", "login", "/data/pin"), "b3RoZXItcGFzc3dvcmQ=");
}

#[test]
fn a_copy_does_not_pass_for_applied_by_its_digest() {
    let cluster = Cluster::shared();
    let file = [config_map("a", json!({"a": "1"}))];
    run(&cluster, APPLY, &file).succeeds();
    let copy = with(cluster.get("ConfigMap", "a").unwrap(), &["data", "a"], "2");
    cluster.delete("ConfigMap", "a");
    kubectl_with(&cluster, "create", &with(copy.clone(), &["metadata", "resourceVersion"], ""));
    for (input, value) in [(&file[0], "1"), (&copy, "2"), (&file[0], "1")] {
        run(&cluster, APPLY, std::slice::from_ref(input)).succeeds();
        assert_eq!(live(&cluster, "ConfigMap", "a", "/data/a"), value);
    }
}

#[test]
fn what_was_applied_without_a_digest_is_unchanged_and_is_not_written() {
    let cluster = Cluster::shared();
    let untidy =
        |image| with_main(with_main(deployment("web"), "resources", json!({"limits": {"cpu": 0.5}})), "image", image);
    // The pull policy that followed from the first image is still there.
    for image in ["app:latest", "app:1"] {
        kubectl_with(&cluster, "apply --server-side --field-manager=orchestrate", &untidy(image));
    }
    let objects = [untidy("app:1"), config_map("a", json!({"a": "1"})), object("v1", "ServiceAccount", "a", json!({}))];
    objects.iter().for_each(|it| kubectl_with(&cluster, "apply --server-side --field-manager=orchestrate", it));
    cluster.forget_requests();
    run(&cluster, "diff", &objects).succeeds();
    run(&cluster, APPLY, &objects).succeeds().says("3 unchanged");
    assert_eq!(writes(&cluster), NONE);
}
