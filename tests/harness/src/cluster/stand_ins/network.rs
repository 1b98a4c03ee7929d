//! Load balancers, and OpenShift's router.

use serde_json::json;

use super::pass::Pass;
use super::world::{Object, World};
use crate::cluster::api::text;

pub(super) fn balance_load(world: &World, pass: &mut Pass) {
    let services = world.living("Service").filter(|service| service["spec"]["type"] == "LoadBalancer");
    for object in services.chain(world.living("Ingress")) {
        if pass.waited(object, "start", object.delay("start-after")) {
            pass.set_status(object, json!({"loadBalancer": {"ingress": [{"hostname": "balancer.example.test"}]}}));
        }
    }
}

pub(super) fn admit_routes(world: &World, pass: &mut Pass) {
    for route in world.living("Route") {
        let host = text(&route["spec"]["host"]);
        if pass.waited(route, "start", route.delay("start-after")) {
            let holder = world.all("Route").find(|other| takes_host_from(other, route));
            let mut condition =
                json!({"type": "Admitted", "status": "True", "lastTransitionTime": pass.since(route, "admitted")});
            if let Some(holder) = holder {
                condition["status"] = json!("False");
                condition["reason"] = json!("HostAlreadyClaimed");
                condition["message"] = json!(format!("route {} already exposes {host} and is older", holder.name()));
            }
            pass.set_status(
                route,
                json!({"ingress": [{"host": host, "routerName": "default", "conditions": [condition]}]}),
            );
        }
    }
}

fn takes_host_from(other: &Object, route: &Object) -> bool {
    other.uid() != route.uid()
        && ["host", "path"].iter().all(|field| other["spec"][field] == route["spec"][field])
        && other["status"]["ingress"][0]["conditions"][0]["status"] == "True"
        && route["status"]["ingress"][0]["conditions"][0]["status"] != "True"
}
