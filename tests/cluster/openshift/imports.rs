//! ImageStreams and their tags.

use super::*;

const MISSING: &str = "$REPOSITORY:no-such-tag";

fn imports(project: &Project) -> usize {
    project.writes().iter().filter(|write| write.ends_with("/imagestreamimports")).count()
}

#[test]
fn a_changed_import_is_followed_to_the_pods() {
    let project = Project::request();
    let version = |image| [stream("base", &[("stable", image)]), following("base:stable")];
    apply(&project, &version("IMAGE_1")).succeeds();
    let first = digest(&project, "base:stable");
    apply(&project, &version("IMAGE_2")).succeeds();
    assert_ne!(digest(&project, "base:stable"), first);
    assert_runs(&project, "base:stable");
    assert_settled(&project, "");

    apply(&project, &version(MISSING)).exits(1).says("tag stable was not imported");
    assert_eq!(imports(&project), 0);
    // The same image again is an import too.
    apply(&project, &version("IMAGE_2")).succeeds();
    assert_settled(&project, "");
    assert_eq!(rollouts(&project), 2);
}

#[test]
fn a_new_image_and_a_new_template_arrive_together() {
    let project = Project::request();
    let version = |image, version| {
        [stream("base", &[("stable", image)]), deployment_config(&[on_image("base:stable", true)], " ", version)]
    };
    apply(&project, &version("IMAGE_1", "1")).succeeds();
    apply(&project, &version("IMAGE_2", "2")).succeeds().never_says("not live");
    assert_runs(&project, "base:stable");
    assert_eq!((rollouts(&project), &running(&project)["env"][0]["value"]), (2, &json!("2")));
}

#[test]
fn each_apply_tries_a_failed_import_once_more() {
    let project = Project::request();
    let objects = [stream("base", &[("other", "$REPOSITORY:no-such-other"), ("stable", MISSING)])];
    apply(&project, &objects).exits(1).says("was not imported");
    assert_eq!(imports(&project), 0);
    project.run("status app.yaml").exits(1).says("oc import-image");
    apply(&project, &objects).exits(1).says("was not imported");
    assert_eq!(imports(&project), 1);
}

#[test]
fn a_repository_is_awaited_and_a_missing_one_fails() {
    let project = Project::request();
    let repository = |name| {
        [object("image.openshift.io/v1", "ImageStream", "all", json!({"spec": {"dockerImageRepository": name}}))]
    };
    apply(&project, &repository("$REPOSITORY-no-such")).exits(1).says("nothing was imported");
    apply(&project, &repository("$REPOSITORY")).succeeds();
    assert!(!project.list("ImageStreamTag").is_empty());
    assert_settled(&project, "");
}

#[test]
fn a_tag_from_another_stream_gets_its_image() {
    let project = Project::request();
    apply(&project, &[stream("app", &[("prod", "base:stable")]), base()]).succeeds();
    assert_eq!(digest(&project, "app:prod"), digest(&project, "base:stable"));
    assert_settled(&project, "");

    let source = stream("base", &[("new", "IMAGE_3"), ("stable", "IMAGE_1")]);
    apply(&project, &[stream("app", &[("prod", "base:new")]), source]).succeeds();
    assert_eq!(digest(&project, "app:prod"), digest(&project, "base:new"));
    assert_eq!(tags(&project, "base"), ["new", "stable"]);
    assert_settled(&project, "");
}

#[test]
fn a_tag_that_had_nothing_to_copy_is_filled_later() {
    let project = Project::request();
    let copy = stream("app", &[("prod", "base:stable")]);
    apply(&project, &[copy.clone(), stream("base", &[])]).succeeds().says("base:stable has no image");
    apply(&project, &[copy, base()]).succeeds();
    assert_eq!(digest(&project, "app:prod"), digest(&project, "base:stable"));
    assert_settled(&project, "");
}

fn tag(name: &str, image: &str) -> Value {
    let spec = json!({"name": name, "from": {"kind": "DockerImage", "name": image}});
    object("image.openshift.io/v1", "ImageStreamTag", &format!("app:{name}"), json!({"tag": spec}))
}

fn tags(project: &Project, stream: &str) -> Vec<Value> {
    let stream = project.get("ImageStream", stream).unwrap();
    stream["spec"]["tags"].as_array().into_iter().flatten().map(|tag| tag["name"].clone()).collect()
}

#[test]
fn an_image_stream_tag_is_created_changed_and_deleted() {
    let project = Project::request();
    apply(&project, &[tag("base", "IMAGE_1")]).succeeds();
    let first = digest(&project, "app:base");
    assert_settled(&project, "");

    project.write(&tag("base", "IMAGE_2").to_string()).run("diff app.yaml").exits(1);
    assert_eq!(digest(&project, "app:base"), first);
    apply(&project, &[tag("base", "IMAGE_2")]).succeeds().says("updated");
    assert_ne!(digest(&project, "app:base"), first);
    assert_settled(&project, "");

    project.run("delete app.yaml --yes").succeeds();
    assert_eq!(tags(&project, "app"), [""; 0]);
}

#[test]
fn an_image_stream_tag_whose_import_failed_is_tried_again_and_mended() {
    let project = Project::request();
    for expected in [0, 1] {
        apply(&project, &[tag("base", MISSING)]).exits(1).says("was not imported");
        assert_eq!(imports(&project), expected);
    }
    apply(&project, &[tag("base", "IMAGE_1")]).succeeds();
    digest(&project, "app:base");
}

#[test]
fn an_application_has_the_tags_that_it_declares_and_no_others_of_their_stream() {
    let project = Project::request();
    let mut labelled = tag("kept", "IMAGE_1");
    labelled["metadata"]["labels"] = json!({"template": "app"});
    let own = stream("app", &[("own", "IMAGE_3")]);
    apply_with(&project, &[own.clone(), labelled.clone(), tag("dropped", "IMAGE_2")], "--name app").succeeds();
    assert_settled(&project, "--name app --prune");
    apply_with(&project, &[own, labelled], "--name app --prune --yes").succeeds();
    assert_eq!(tags(&project, "app"), ["kept", "own"]);

    apply_with(&project, &[tag("other", "IMAGE_2")], "--name other").succeeds();
    assert_settled(&project, "--name other");
    project.run("delete --name other --yes").succeeds();
    assert_eq!(tags(&project, "app"), ["kept", "own"]);
    project.run("delete --name app --yes").succeeds();
    assert_eq!(project.get("ImageStream", "app"), None);
    project.run("list").succeeds().never_says("other").never_says("ImageStream");
}

#[test]
fn a_tag_that_moves_into_its_stream_and_out_again_keeps_its_image() {
    let project = Project::request();
    let (apart, within) = ([stream("app", &[]), tag("base", "IMAGE_1")], [stream("app", &[("base", "IMAGE_1")])]);
    apply_with(&project, &apart, "--name app").succeeds();
    let image = digest(&project, "app:base");
    for objects in [&within[..], &apart] {
        apply_with(&project, objects, "--name app --prune --yes").succeeds();
        assert_eq!((tags(&project, "app"), digest(&project, "app:base")), (vec![json!("base")], image.clone()));
        assert_settled(&project, "--name app --prune");
    }
}
