//! A Route's host, which a project's admin may choose and may not change.

use super::*;

#[test]
fn another_host_or_none_takes_a_new_route() {
    let project = Project::request();
    let route = |prefix: Option<&str>| {
        let mut spec = json!({"to": {"kind": "Service", "name": "app"}});
        prefix.into_iter().for_each(|prefix| spec["host"] = format!("{prefix}.{}.example.test", project.name).into());
        [object("route.openshift.io/v1", "Route", "app", json!({"spec": spec}))]
    };
    let live = || project.get("Route", "app").unwrap();
    apply(&project, &route(Some("a"))).succeeds();
    for prefix in [Some("b"), None] {
        let old = live()["spec"]["host"].take();
        apply(&project, &route(prefix)).exits(2).says("--recreate");
        assert_eq!(live()["spec"]["host"], old);

        apply_with(&project, &route(prefix), "--recreate --yes").succeeds();
        match prefix {
            Some(_) => assert_eq!(live()["spec"]["host"], route(prefix)[0]["spec"]["host"]),
            None => assert_eq!(live()["metadata"]["annotations"]["openshift.io/host.generated"], "true"),
        }
        assert_settled(&project, "");
    }
}
