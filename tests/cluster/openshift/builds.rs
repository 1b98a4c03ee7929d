//! BuildConfigs, from their base images to the pods that run what they make.

use super::*;

fn build_config(name: &str, base: &str, step: &str, triggers: &[&str]) -> Value {
    let spec = json!({
        "triggers": Vec::from_iter(triggers.iter().map(|kind| json!({"type": kind}))),
        "source": {"dockerfile": format!("FROM base\n{step}")},
        "strategy": {"dockerStrategy": {"from": {"kind": "ImageStreamTag", "name": base}}},
        "output": {"to": {"kind": "ImageStreamTag", "name": format!("{name}:latest")}},
    });
    object("build.openshift.io/v1", "BuildConfig", name, json!({"spec": spec}))
}

fn automatic(base: &str, step: &str) -> Value {
    build_config("app", base, step, &["ConfigChange", "ImageChange"])
}

/// The last line of each build's Dockerfile, with its phase, in their order.
fn builds(project: &Project, config: &str) -> Vec<String> {
    let count = project.get("BuildConfig", config).unwrap()["status"]["lastVersion"].as_u64().unwrap();
    let describe = |number| {
        let build = project.get("Build", &format!("{config}-{number}")).unwrap();
        let step = build["spec"]["source"]["dockerfile"].as_str().unwrap().lines().last().unwrap();
        format!("{step}: {}", build["status"]["phase"].as_str().unwrap())
    };
    (1..=count).map(describe).collect()
}

#[track_caller]
fn assert_built_from(project: &Project, build: &str, tag: &str) {
    let base = project.get("Build", build).unwrap()["spec"]["strategy"]["dockerStrategy"]["from"]["name"].take();
    assert!(base.as_str().unwrap().ends_with(&digest(project, tag)), "{build} is from {base}");
}

#[test]
fn an_edit_is_built_once_and_rolled_out() {
    let project = Project::request();
    let version = |step| [base(), stream("app", &[]), automatic("base:stable", step), following("app:latest")];
    apply_with(&project, &version("ENV V=1"), "--name app").succeeds().never_says("pruned");
    assert_settled(&project, "--name app");
    apply_with(&project, &version("ENV V=2"), "--name app").succeeds().says("build app-2 has completed");
    assert_runs(&project, "app:latest");
    assert_settled(&project, "--name app");

    project.run(&format!("rollback --name app --yes {}", limit())).succeeds();
    assert_eq!(builds(&project, "app"), ["ENV V=1: Complete", "ENV V=2: Complete", "ENV V=1: Complete"]);
    assert_runs(&project, "app:latest");
    assert_eq!(rollouts(&project), 3);
}

#[test]
fn an_edit_together_with_a_new_base_image_is_built_once() {
    let project = Project::request();
    // One stream may hold both what a build starts from and what it makes.
    for (name, base) in [("app", "base"), ("both", "both")] {
        let version = |image, step| {
            let config = build_config(name, &format!("{base}:stable"), step, &["ConfigChange", "ImageChange"]);
            [stream(base, &[("stable", image)]), stream("app", &[]), config]
        };
        apply(&project, &version("IMAGE_1", "ENV V=1")).succeeds();
        apply(&project, &version("IMAGE_2", "ENV V=2")).succeeds();
        let writes = project.writes();
        assert!(writes.len() == 2 && writes[0].contains("/buildconfigs/"), "{writes:?}");
        assert_eq!(builds(&project, name), ["ENV V=1: Complete", "ENV V=2: Complete"]);
        assert_built_from(&project, &format!("{name}-2"), &format!("{base}:stable"));
    }
}

#[test]
fn a_change_is_followed_through_a_chain_of_builds() {
    let project = Project::request();
    let version = |image, step| {
        let first = build_config("tools", "base:stable", step, &["ConfigChange", "ImageChange"]);
        let streams = [stream("base", &[("stable", image)]), stream("tools", &[]), stream("app", &[])];
        [&streams[..], &[first, automatic("tools:latest", step), deployment(Some("app:latest"), " ")]].concat()
    };
    for (number, (image, step)) in
        [("IMAGE_1", "ENV V=1"), ("IMAGE_1", "ENV V=2"), ("IMAGE_2", "ENV V=2")].into_iter().enumerate()
    {
        apply(&project, &version(image, step)).succeeds();
        assert_built_from(&project, &format!("app-{}", number + 1), "tools:latest");
        assert_runs(&project, "app:latest");
    }
    for config in ["tools", "app"] {
        assert_eq!(builds(&project, config), ["ENV V=1: Complete", "ENV V=2: Complete", "ENV V=2: Complete"]);
    }
}

#[test]
fn another_base_tag_is_judged_by_its_own_build() {
    for triggers in [&["ConfigChange", "ImageChange"][..], &["ConfigChange"]] {
        let project = Project::request();
        let version = |tag, step| [base(), stream("app", &[]), build_config("app", tag, step, triggers)];
        apply(&project, &version("base:stable", "ENV V=1")).succeeds();
        apply(&project, &version("base:next", "RUN false")).exits(1).says("build app-2 has failed");
        apply(&project, &version("base:stable", "ENV V=1")).succeeds().says("build app-3 has completed");
        apply(&project, &version("base:next", "ENV V=1")).succeeds().says("build app-4 has completed");
        assert_built_from(&project, "app-4", "base:next");
        assert_settled(&project, "");
        apply_with(&project, &version("base:typo", "ENV V=1"), "--timeout 5s")
            .exits(1)
            .says("waiting for the image base:typo");
        assert_eq!(builds(&project, "app").len(), 4);
    }
}

#[test]
fn each_apply_tries_a_failed_build_once_more() {
    let project = Project::request();
    let version = |step| [base(), stream("app", &[]), automatic("base:stable", step)];
    apply(&project, &version("RUN false")).exits(1).says("build app-1 has failed");
    project.run("status app.yaml").exits(1).says("oc start-build");
    apply(&project, &version("RUN false")).exits(1).says("build app-2 has failed");
    apply(&project, &version("ENV V=1")).succeeds();
    assert_eq!(builds(&project, "app"), ["RUN false: Failed", "RUN false: Failed", "ENV V=1: Complete"]);
}

#[test]
fn an_edit_that_no_run_has_built_is_built_by_the_next_even_if_that_does_not_wait() {
    let project = Project::request();
    let version = |step| [base(), stream("app", &[]), automatic("base:stable", step)];
    apply(&project, &version("ENV V=1")).succeeds();
    apply_with(&project, &version("ENV V=2"), "--disable-rule openshift/start-build").succeeds().says("not live");
    project.run("status app.yaml").exits(1).says("it has changed since build app-1");
    project.run("apply app.yaml --dry-run").succeeds();
    // A file that claims a bundled plugin's name gets no write sent.
    let copy = concat!(env!("CARGO_MANIFEST_DIR"), "/bundled/openshift.wasm");
    apply_with(&project, &version("ENV V=2"), &format!("--plugin {copy}")).succeeds().says("oc start-build");
    assert_eq!(builds(&project, "app").len(), 1);

    apply_with(&project, &version("ENV V=2"), "--no-wait").succeeds();
    project.run(&format!("wait app.yaml {}", limit())).succeeds();
    assert_eq!(builds(&project, "app"), ["ENV V=1: Complete", "ENV V=2: Complete"]);
}

fn start_by_hand(project: &Project) {
    let request = json!({"env": [{"name": "DEBUG", "value": "1"}], "triggeredBy": [{"message": "Manually triggered"}]});
    let path = format!("{}/instantiate", project.path("BuildConfig", "app"));
    project.send("POST", &path, Some(object("build.openshift.io/v1", "BuildRequest", "app", request)));
    project.run(&format!("wait app.yaml {}", limit())).succeeds();
}

#[test]
fn a_build_config_without_triggers_is_left_to_a_person() {
    let project = Project::request();
    let version = |step| [base(), stream("app", &[]), build_config("app", "base:stable", step, &[])];
    apply(&project, &version("ENV V=1")).succeeds().says("oc start-build");
    start_by_hand(&project);
    assert_settled(&project, "").never_says("not live");
    apply(&project, &version("ENV V=2")).succeeds().says("not live").says("oc start-build");
    assert_settled(&project, "").says("not live");
    assert_eq!(builds(&project, "app"), ["ENV V=1: Complete"]);
}

#[test]
fn what_does_not_change_the_image_starts_no_build() {
    let project = Project::request();
    let mut objects = [base(), stream("app", &[]), automatic("base:stable", "ENV V=1")];
    apply(&project, &objects).succeeds();
    start_by_hand(&project);
    assert_settled(&project, "");
    objects[2]["spec"]["failedBuildsHistoryLimit"] = json!(2);
    objects[2]["metadata"]["labels"] = json!({"team": "web"});
    apply(&project, &objects).succeeds();
    assert_eq!(builds(&project, "app").len(), 2);
}

#[test]
fn a_changed_credential_is_built_though_no_rule_can_see_it() {
    let project = Project::request();
    for (number, password) in ["Zq81-first-Xk2", "Pw47-second-Lm9"].into_iter().enumerate() {
        let mut config = automatic("base:stable", "ENV V=1");
        config["spec"]["strategy"]["dockerStrategy"]["env"] = json!([{"name": "NPM_PASSWORD", "value": password}]);
        apply(&project, &[base(), stream("app", &[]), config]).succeeds().never_says(password);
        assert_settled(&project, "");
        assert_eq!(builds(&project, "app").len(), number + 1);
    }
}

/// The server keeps times in whole seconds.
fn next_second() {
    std::thread::sleep(std::time::Duration::from_millis(1100));
}

#[test]
fn a_changed_credential_that_no_run_has_built_is_built_by_the_next() {
    let project = Project::request();
    let version = |password: &str| {
        let mut config = automatic("base:stable", "ENV V=1");
        config["spec"]["strategy"]["dockerStrategy"]["env"] = json!([{"name": "NPM_PASSWORD", "value": password}]);
        [base(), stream("app", &[]), config]
    };
    apply(&project, &version("Zq81-first-Xk2")).succeeds();
    next_second();
    apply_with(&project, &version("Pw47-second-Lm9"), "--disable-rule openshift/start-build").succeeds();
    project.run("status app.yaml").exits(1).says("it has changed since build app-1");
    apply(&project, &version("Pw47-second-Lm9")).succeeds().says("build app-2 has completed");
    assert_settled(&project, "");
}

#[test]
fn a_build_that_its_history_limit_removes_is_judged_by_its_image() {
    let project = Project::request();
    let version = |step| {
        let mut config = automatic("base:stable", step);
        config["spec"]["failedBuildsHistoryLimit"] = json!(0);
        config["spec"]["successfulBuildsHistoryLimit"] = json!(0);
        [base(), stream("app", &[]), config]
    };
    apply(&project, &version("ENV V=1")).succeeds();
    let first = digest(&project, "app:latest");
    assert_settled(&project, "");
    for _ in 0..2 {
        apply(&project, &version("RUN false")).exits(1);
    }
    project.wait_until("no build is left", || project.list("Build").is_empty());
    project.run("status app.yaml").exits(1).says("build app-3 is gone");
    apply(&project, &version("ENV V=2")).succeeds();
    assert_ne!(digest(&project, "app:latest"), first);
}

#[test]
fn a_removed_build_with_no_output_tag_is_not_taken_for_a_success() {
    let project = Project::request();
    let version = |step| {
        let mut config = automatic("base:stable", step);
        config["spec"]["failedBuildsHistoryLimit"] = json!(0);
        config["spec"].as_object_mut().unwrap().remove("output");
        [base(), config]
    };
    for _ in 0..2 {
        apply(&project, &version("RUN false")).exits(1);
        project.wait_until("no build is left", || project.list("Build").is_empty());
    }
    project.run("status app.yaml").exits(1).says("build app-2 is gone");
    apply(&project, &version("ENV V=1")).succeeds().says("build app-3 has completed");
    assert_settled(&project, "");
}

#[test]
fn an_edit_is_built_though_the_build_before_it_has_been_deleted() {
    let project = Project::request();
    let version = |step| [base(), stream("app", &[]), automatic("base:stable", step)];
    apply(&project, &version("ENV V=1")).succeeds();
    next_second();
    apply_with(&project, &version("ENV V=2"), "--disable-rule openshift/start-build").succeeds();
    project.send("DELETE", &project.path("Build", "app-1"), None);
    apply(&project, &version("ENV V=2")).succeeds().says("build app-2 has completed");
}

#[test]
fn an_image_that_went_with_its_stream_is_built_again() {
    let project = Project::request();
    let objects = [base(), stream("app", &[]), automatic("base:stable", "ENV V=1"), following("app:latest")];
    apply(&project, &objects).succeeds();
    project.send("DELETE", &project.path("ImageStream", "app"), None);
    apply(&project, &objects).succeeds().says("build app-2 has completed");
    assert_runs(&project, "app:latest");
    assert_settled(&project, "");
}

#[test]
fn a_new_base_image_that_no_trigger_follows_is_said_not_to_be_live() {
    let project = Project::request();
    let config = build_config("app", "base:stable", "ENV V=1", &["ConfigChange"]);
    let version = |image| [stream("base", &[("stable", image)]), stream("app", &[]), config.clone()];
    apply(&project, &version("IMAGE_1")).succeeds().never_says("not live");
    apply(&project, &version("IMAGE_2")).succeeds().says("base:stable is not live").says("oc start-build");
    assert_eq!(builds(&project, "app").len(), 1);
}

#[test]
fn an_earlier_build_that_ends_last_does_not_leave_its_image_behind() {
    let project = Project::request();
    let version = |step| {
        let mut config = automatic("base:stable", step);
        config["spec"]["runPolicy"] = json!("Parallel");
        [base(), stream("app", &[]), config]
    };
    apply_with(&project, &version("RUN sleep 8"), "--no-wait").succeeds();
    project.wait_until("the first build exists", || project.get("Build", "app-1").is_some());
    apply(&project, &version("ENV V=2")).succeeds();
    let phases = builds(&project, "app");
    assert!(phases.iter().all(|it| it.ends_with("Complete")), "{phases:?}");
    let last = project.get("Build", &format!("app-{}", phases.len())).unwrap();
    assert_eq!(last["status"]["output"]["to"]["imageDigest"], digest(&project, "app:latest"));
    assert_settled(&project, "");
}
