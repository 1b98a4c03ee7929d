//! Services, Ingresses, Routes and aggregated APIs.

use orchestrate_core::Name;
use orchestrate_core::rules::Gate;
use serde_json::{Value, json};

use super::{Next, Progress, Subject};
use crate::simulator::blame::Obstacle;
use crate::simulator::cluster::Cluster;
use crate::simulator::fields::{beside, condition, filled, items, set, text};
use crate::simulator::input::{Key, secret_made_by};
use crate::simulator::kinds::{REGISTRATION, ROUTE};
use crate::simulator::timing::Work;
use crate::simulator::webhooks::outage;

pub(super) fn fill_in(name: &Name, object: &mut Value) {
    if name.kind == "Route" {
        if filled(&object["spec"]["host"]).is_none() {
            let namespace = name.namespace.as_deref().unwrap_or_default();
            set(object, &["spec"], "host", format!("{}-{namespace}.apps.simulated.invalid", name.name));
        }
    } else if filled(&object["spec"]["clusterIP"]).is_none() && object["spec"]["type"] != "ExternalName" {
        set(object, &["spec"], "clusterIP", "192.0.2.1");
    }
}

pub(super) fn needs_controller(name: &Name, service: &Value) -> bool {
    service["spec"]["type"] == "LoadBalancer" || secret_made_by(name, service).is_some()
}

pub(super) fn service(cluster: &mut Cluster, subject: &Subject) -> Progress {
    if subject.stage > 0 {
        return subject.settle(cluster, load_balancer());
    }
    cluster.object_mut(&subject.key).working = true;
    if let Some(secret) = secret_made_by(&subject.key, subject.body.value()) {
        let secret = beside(&subject.key, "", "Secret", secret);
        if !cluster.objects.contains_key(&secret) {
            cluster.insert_child(&subject.key, &secret, json!({"apiVersion": "v1", "type": "kubernetes.io/tls"}));
        }
    }
    Ok(if subject.spec()["type"] == "LoadBalancer" { Next::After(Work::Provision) } else { Next::Rest })
}

pub(super) fn ingress(cluster: &mut Cluster, subject: &Subject) -> Progress {
    if subject.stage == 0 { Ok(Next::After(Work::Provision)) } else { subject.settle(cluster, load_balancer()) }
}

fn load_balancer() -> Value {
    json!({"loadBalancer": {"ingress": [{"ip": "203.0.113.1"}]}})
}

pub(super) fn route(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let (key, spec) = (&subject.key, subject.spec());
    let status = |admitted: Value| json!({"ingress": [{"host": spec["host"], "routerName": "default", "conditions": [admitted]}]});
    let has_address = |other: &Value| other["host"] == spec["host"] && text(&other["path"]) == text(&spec["path"]);
    let holder = cluster
        .objects
        .of_kind(ROUTE, "Route")
        .find(|(other, route)| route.working && *other != key && has_address(&route.body.value()["spec"]));
    let Some((holder, _)) = holder else {
        return subject.settle(cluster, status(condition("Admitted", true, "", "")));
    };
    let obstacle = taken_by(cluster, holder, format!("route {} already exposes {}", holder.name, text(&spec["host"])));
    cluster.set_status(key, status(condition("Admitted", false, "HostAlreadyClaimed", &obstacle.message)));
    Err(obstacle)
}

/// No two Services have the same node port.
pub(in crate::simulator) fn claim_ports(cluster: &Cluster, name: &Name, service: &Value) -> Result<(), Obstacle> {
    fn ports(service: &Value) -> impl Iterator<Item = u64> {
        items(&service["spec"]["ports"]).iter().filter_map(|port| port["nodePort"].as_u64()).filter(|port| *port != 0)
    }
    for port in ports(service) {
        let mut others = cluster.objects.of_kind("", "Service").filter(|(other, _)| ***other != *name);
        if let Some((holder, _)) = others.find(|(_, other)| ports(other.body.value()).any(|taken| taken == port)) {
            return Err(taken_by(
                cluster,
                holder,
                format!("Invalid value: {port}: provided port is already allocated"),
            ));
        }
    }
    Ok(())
}

/// Order helps only if the run removes the holder.
fn taken_by(cluster: &Cluster, holder: &Name, message: String) -> Obstacle {
    if cluster.input.removed.contains(holder) {
        Obstacle::order(holder, Gate::Gone, message)
    } else {
        Obstacle::natural(message)
    }
}

pub(super) fn api_service(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let Some(down) = outage(cluster, &subject.spec()["service"]) else {
        cluster.kinds_version += 1;
        let available = condition("Available", true, "Passed", "all checks passed");
        return subject.settle(cluster, json!({"conditions": [available]}));
    };
    let reason = if down.gate == Gate::Exists { "ServiceNotFound" } else { "MissingEndpoints" };
    cluster.set_status(&subject.key, json!({"conditions": [condition("Available", false, reason, &down.why)]}));
    Err(Obstacle::order(&down.cause, down.gate, discovery_failure(&subject.key, &down.why)))
}

/// Blames the deletion of a Service or workload that an APIService still points at.
pub(super) fn notice_stranded_apis(cluster: &mut Cluster, leaving: &Key) {
    let apis: Vec<Key> = cluster.objects.of_kind(REGISTRATION, "APIService").map(|(key, _)| key.clone()).collect();
    for api in apis {
        let service = &cluster.objects[&api].body.value()["spec"]["service"];
        let is_its_service = leaving.kind == "Service"
            && service["name"] == *leaving.name
            && service["namespace"].as_str() == leaving.namespace.as_deref();
        if is_its_service || outage(cluster, service).is_some_and(|down| down.cause == **leaving) {
            let message = discovery_failure(&api, "its server is gone");
            cluster.blame(leaving, &Obstacle::order(&api, Gate::Gone, message));
        }
    }
}

/// An aggregated API that does not answer, which no namespace can be deleted without.
pub(super) fn broken_api(cluster: &Cluster) -> Option<Obstacle> {
    cluster.objects.of_kind(REGISTRATION, "APIService").find_map(|(api, object)| {
        let down = outage(cluster, &object.body.value()["spec"]["service"])?;
        Some(Obstacle::natural(discovery_failure(api, &down.why)))
    })
}

fn discovery_failure(api: &Name, why: &str) -> String {
    format!("discovery fails for {}, which stalls every namespace deletion in the cluster: {why}", api.name)
}
