//! Workloads and their triggers.

use super::*;

fn follows_its_trigger_to_another_tag(workload: impl Fn(&str) -> Value) {
    let project = Project::request();
    apply(&project, &[base(), workload("base:stable")]).succeeds();
    assert_runs(&project, "base:stable");
    apply(&project, &[base(), workload("base:next")]).succeeds();
    assert_runs(&project, "base:next");
    assert_settled(&project, "");

    for _ in 0..2 {
        apply_with(&project, &[base(), workload("base:typo")], "--timeout 5s")
            .exits(1)
            .says("waiting for the image base:typo");
    }
    project.run("status app.yaml").exits(1).says("base:typo");
    assert_runs(&project, "base:next");
}

#[test]
fn a_deployment_config_follows_its_trigger_to_another_tag() {
    follows_its_trigger_to_another_tag(following);
}

#[test]
fn a_deployment_follows_its_trigger_to_another_tag() {
    follows_its_trigger_to_another_tag(|tag| deployment(Some(tag), " "));
}

#[test]
fn a_workload_whose_tag_has_been_removed_stays_ready() {
    let project = Project::request();
    apply(&project, &[base()]).succeeds();
    apply(&project, &[following("base:stable")]).succeeds();
    project.send("DELETE", &project.path("ImageStreamTag", "base:stable"), None);
    assert_settled(&project, "").says("base:stable has no image");
}

#[test]
fn a_dropped_trigger_gives_way_to_the_files_image() {
    let mut without_list = deployment_config(&[], "IMAGE_3", "1");
    without_list["spec"].as_object_mut().unwrap().remove("triggers");
    for (first, second) in [
        (following("base:stable"), deployment_config(&[on_change()], "IMAGE_3", "1")),
        (following("base:stable"), without_list),
        (deployment(Some("base:stable"), " "), deployment(None, "IMAGE_3")),
    ] {
        let project = Project::request();
        apply(&project, &[base(), first]).succeeds();
        apply(&project, &[base(), second]).succeeds();
        assert_eq!(running(&project)["image"], project.images[2]);
        assert_settled(&project, "");
    }
}

fn roll_out_by_hand(project: &Project) {
    let request = json!({"apiVersion": "apps.openshift.io/v1", "kind": "DeploymentRequest", "name": "app", "latest": true, "force": true});
    project.send("POST", &format!("{}/instantiate", project.path("DeploymentConfig", "app")), Some(request));
    project.run(&format!("wait app.yaml {}", limit())).succeeds();
}

#[test]
fn a_change_that_no_trigger_rolls_out_is_said_not_to_be_live() {
    for (triggers, image) in [(vec![on_image("base:stable", true)], " "), (vec![], "IMAGE_1")] {
        let project = Project::request();
        apply(&project, &[base(), deployment_config(&triggers, image, "1")]).succeeds();
        if triggers.is_empty() {
            roll_out_by_hand(&project);
        }
        assert_settled(&project, "").never_says("not live");
        apply(&project, &[base(), deployment_config(&triggers, image, "2")])
            .succeeds()
            .says("not live")
            .says("oc rollout latest");
        assert_settled(&project, "").says("not live");
        assert_eq!((rollouts(&project), &running(&project)["env"][0]["value"]), (1, &json!("1")));

        roll_out_by_hand(&project);
        assert_eq!(running(&project)["env"][0]["value"], "2");
        assert_settled(&project, "").never_says("not live");
    }
}

#[test]
fn a_trigger_that_is_not_automatic_is_left_to_a_person() {
    let project = Project::request();
    let config = deployment_config(&[on_change(), on_image("base:stable", false)], " ", "1");
    apply(&project, &[base(), config.clone()]).succeeds().says("not live").says("oc rollout latest");
    assert_eq!(rollouts(&project), 0);
    project.run("apply app.yaml --simulate").succeeds().says("oc rollout latest");

    roll_out_by_hand(&project);
    assert_runs(&project, "base:stable");
    assert_settled(&project, "").never_says("not live");
    apply(&project, &[stream("base", &[("stable", "IMAGE_3")]), config]).succeeds();
    assert_settled(&project, "").says("the image of base:stable is not live");
    assert_eq!(rollouts(&project), 1);
}

#[test]
fn a_deployment_config_without_replicas_has_none() {
    let project = Project::request();
    let mut config = deployment_config(&[on_change()], "IMAGE_1", "1");
    config["spec"].as_object_mut().unwrap().remove("replicas");
    apply(&project, &[config]).succeeds().says("0 of 0 replicas");
    assert_eq!(project.get("DeploymentConfig", "app").unwrap()["spec"]["replicas"], 0);
    project.run("apply app.yaml --simulate").succeeds().says("0 of 0 replicas");
}

fn with_hook(command: &[&str]) -> [Value; 1] {
    let mut config = deployment_config(&[on_change()], "IMAGE_1", "1");
    let hook = json!({"failurePolicy": "Abort", "execNewPod": {"containerName": "app", "command": command}});
    config["spec"]["strategy"] = json!({"type": "Recreate", "recreateParams": {"pre": hook}});
    [config]
}

#[test]
fn each_apply_tries_a_failed_rollout_once_more() {
    let project = Project::request();
    apply(&project, &with_hook(&["false"])).exits(1).says("app-1-hook-pre");
    project.run("status app.yaml").exits(1).says("oc rollout latest");
    apply_with(&project, &with_hook(&["false"]), "--disable-rule openshift/retry-rollout")
        .exits(1)
        .says("oc rollout latest");
    assert_eq!(rollouts(&project), 1);
    apply(&project, &with_hook(&["false"])).exits(1).says("app-2-hook-pre");
    assert_eq!(rollouts(&project), 2);

    apply(&project, &with_hook(&["sleep", "0"])).succeeds();
    running(&project);
    assert_settled(&project, "");
    assert_eq!(rollouts(&project), 3);
}

#[test]
fn a_new_template_mends_a_failed_rollout_with_one_more() {
    let project = Project::request();
    apply(&project, &with_hook(&["false"])).exits(1);
    apply(&project, &[deployment_config(&[on_change()], "IMAGE_1", "2")]).succeeds();
    assert_eq!((rollouts(&project), &running(&project)["env"][0]["value"]), (2, &json!("2")));
}
