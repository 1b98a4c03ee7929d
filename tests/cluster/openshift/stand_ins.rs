//! What a project's admin cannot arrange on a real cluster. These always run on the stand-ins.

use orchestrate_harness::cluster::Cluster;

use super::*;

#[test]
fn an_image_that_has_been_pushed_since_is_imported_and_rolled_out() {
    let project = Project::on_stand_ins();
    let objects = [stream("base", &[("stable", "$REPOSITORY:pushed-later")]), following("base:stable")];
    apply(&project, &objects).exits(1).says("was not imported");
    apply(&project, &objects).succeeds();
    assert_runs(&project, "base:stable");
    assert_settled(&project, "");
}

#[test]
fn a_project_that_its_admin_cannot_see_is_asked_for_until_its_name_is_free() {
    let cluster = Cluster::shared();
    let (developer, name) = (cluster.developer().orchestrate(), cluster.unique("early"));
    developer.write("app.yaml", object("project.openshift.io/v1", "Project", &name, json!({})).to_string());
    developer.run(&["apply", "app.yaml"]).succeeds();
    cluster.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: slow, namespace: {name}, finalizers: [example.test/slow]}}}}"));
    developer.run(&["delete", "app.yaml", "--yes", "--no-wait"]).succeeds();
    cluster.wait_until("its admin has lost it", || cluster.list_in("RoleBinding", &name).is_empty());
    let old = cluster.get("Namespace", &name).unwrap();

    cluster.forget_requests();
    std::thread::scope(|scope| {
        let again = scope.spawn(|| developer.run(&["apply", "app.yaml"]));
        let is_refused = || cluster.requests().iter().any(|it| it.resource == "projectrequests" && it.code == 409);
        cluster.wait_until("the name is found to be taken", is_refused);
        cluster.patch("ConfigMap", &format!("{name}/slow"), json!({"metadata": {"finalizers": null}}));
        again.join().unwrap().succeeds();
    });
    assert_ne!(cluster.get("Namespace", &name).unwrap()["metadata"]["uid"], old["metadata"]["uid"]);
}
