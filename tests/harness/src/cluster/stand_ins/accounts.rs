//! The accounts of a project that was made by request, and their pull Secrets. No such Secret is made.

use serde_json::json;

use super::pass::Pass;
use super::world::World;
use crate::cluster::api::items;

const REFERENCE: &str = "openshift.io/internal-registry-pull-secret-ref";

pub(super) fn run(world: &World, pass: &mut Pass) {
    let is_project = |name: &str| {
        world
            .get("Namespace", "", name)
            .is_some_and(|it| !it.is_deleting() && it.annotation("openshift.io/requester").is_some())
    };
    for project in world.all("Namespace").map(|it| it.name()).filter(|name| is_project(name)) {
        for name in
            ["builder", "deployer"].into_iter().filter(|name| world.get("ServiceAccount", project, name).is_none())
        {
            let metadata = json!({"name": name, "namespace": project});
            pass.create("serviceaccounts", json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
        }
    }
    for account in world.living("ServiceAccount").filter(|account| is_project(account.namespace())) {
        let (name, uid) = (account.name(), account.uid());
        let short = if name.len() > 47 { format!("{}-{}", &name[..38], &uid[..8]) } else { name.into() };
        let name = format!("{short}-dockercfg-{}", &uid[..5]);
        let (own, present) = (json!({"name": name}), items(&account["imagePullSecrets"]));
        if !present.contains(&own) {
            // The list is atomic, so this takes all of it.
            let all: Vec<_> = present.iter().chain([&own]).collect();
            pass.force_apply(
                account,
                json!({"metadata": {"annotations": {REFERENCE: name}}, "secrets": [own], "imagePullSecrets": all}),
            );
        }
    }
}
