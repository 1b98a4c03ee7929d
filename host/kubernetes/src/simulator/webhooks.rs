//! The calls that the API server makes to Services, which fail while nothing runs behind them.

use orchestrate_core::Name;
use orchestrate_core::rules::Gate;
use serde_json::Value;

use super::blame::Obstacle;
use super::cluster::Cluster;
use super::fields::{covers, filled, has_labels, is, items, selects, text};
use super::input::version_of;
use super::kinds::ADMISSION;
use super::pods;
use crate::object::group_of;

/// Calls the admission webhooks that match a request.
pub(super) fn admit(cluster: &Cluster, name: &Name, object: &Value, operation: &str) -> Result<(), Obstacle> {
    if name.group == ADMISSION {
        return Ok(());
    }
    let kinds = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
    for (configuration, stored) in kinds.into_iter().flat_map(|kind| cluster.objects.of_kind(ADMISSION, kind)) {
        for webhook in items(&stored.body.value()["webhooks"]) {
            if webhook["failurePolicy"] == "Ignore" || !intercepts(cluster, webhook, name, object, operation) {
                continue;
            }
            let Some(down) = outage(cluster, &webhook["clientConfig"]["service"]) else { continue };
            let message = format!("Internal error occurred: failed calling webhook {}: {}", webhook["name"], down.why);
            return Err(Obstacle::order(&down.cause, down.gate, message).raised_by(configuration));
        }
    }
    Ok(())
}

/// Evaluates no policy, but denies what a binding matches while the parameters that it insists on are missing.
pub(super) fn validate(cluster: &Cluster, name: &Name, object: &Value, operation: &str) -> Result<(), Obstacle> {
    for (key, binding) in cluster.objects.of_kind(ADMISSION, "ValidatingAdmissionPolicyBinding") {
        let spec = &binding.body.value()["spec"];
        let policy = Name::new(ADMISSION, "ValidatingAdmissionPolicy", None, text(&spec["policyName"]));
        let Some(policy) = cluster.objects.get(&policy).map(|policy| &policy.body.value()["spec"]) else { continue };
        let (kind, reference) = (&policy["paramKind"], &spec["paramRef"]);
        let (group, namespace) = (group_of(text(&kind["apiVersion"])), filled(&reference["namespace"]));
        let parameters = Name::new(group, text(&kind["kind"]), namespace, text(&reference["name"]));
        let narrowing = &spec["matchResources"];
        if reference["parameterNotFoundAction"] == "Deny"
            && policy["failurePolicy"] != "Ignore"
            && name.group != ADMISSION
            && cluster.lacks(&parameters)
            && intercepts(cluster, &policy["matchConstraints"], name, object, operation)
            && selects(&narrowing["objectSelector"], &object["metadata"]["labels"])
            && selects_namespace(cluster, &narrowing["namespaceSelector"], name, object)
        {
            let message = format!("binding '{}' denied request: no params found for policy binding", key.name);
            return Err(Obstacle::order(&parameters, Gate::Exists, message).raised_by(key));
        }
    }
    Ok(())
}

fn intercepts(cluster: &Cluster, webhook: &Value, name: &Name, object: &Value, operation: &str) -> bool {
    let matches = |rule: &Value| {
        let scope = if name.namespace.is_some() { "Namespaced" } else { "Cluster" };
        covers(&rule["operations"], operation)
            && covers(&rule["apiGroups"], &name.group)
            && (webhook["matchPolicy"] != "Exact" || covers(&rule["apiVersions"], version_of(object)))
            && filled(&rule["scope"]).is_none_or(|wanted| wanted == "*" || wanted == scope)
            && {
                let plural = cluster.input.plural(name);
                let resources = items(&rule["resources"]).iter().map(text);
                resources.map(|resource| resource.trim_end_matches("/*")).any(|it| it == "*" || it == plural)
            }
    };
    // Match conditions are CEL, which is not evaluated here; they mostly exempt the webhook's own pods.
    items(&webhook["matchConditions"]).is_empty()
        && items(&webhook["rules"]).iter().chain(items(&webhook["resourceRules"])).any(matches)
        && selects(&webhook["objectSelector"], &object["metadata"]["labels"])
        && selects_namespace(cluster, &webhook["namespaceSelector"], name, object)
}

fn selects_namespace(cluster: &Cluster, selector: &Value, name: &Name, object: &Value) -> bool {
    if is(name, "", "Namespace") {
        let mut labels = object["metadata"]["labels"].clone();
        super::fields::set(&mut labels, &[], "kubernetes.io/metadata.name", &*name.name);
        return selects(selector, &labels);
    }
    let Some(namespace) = &name.namespace else { return true };
    let namespace = cluster.objects.get(&Name::new("", "Namespace", None, namespace));
    selects(selector, namespace.map_or(&Value::Null, |namespace| &namespace.body.value()["metadata"]["labels"]))
}

/// Converts an object to the version in which its kind is stored.
pub(super) fn convert(cluster: &Cluster, definition: &Name, version: &str) -> Result<(), Obstacle> {
    let spec = &cluster.input.held[definition].value()["spec"];
    let stored = items(&spec["versions"]).iter().any(|it| it["storage"] == true && it["name"] == version);
    match outage(cluster, &spec["conversion"]["webhook"]["clientConfig"]["service"]) {
        Some(down) if !stored && spec["conversion"]["strategy"] == "Webhook" => {
            let message = format!("conversion webhook for {} failed: {}", definition.name, down.why);
            Err(Obstacle::order(&down.cause, down.gate, message))
        }
        _ => Ok(()),
    }
}

/// Passes a request on to the server of an aggregated API.
pub(super) fn aggregate(cluster: &Cluster, api_service: &Name) -> Result<(), Obstacle> {
    match outage(cluster, &cluster.input.held[api_service].value()["spec"]["service"]) {
        Some(down) => Err(Obstacle::order(&down.cause, down.gate, format!("service unavailable: {}", down.why))),
        None => Ok(()),
    }
}

pub(super) struct Outage {
    /// The Service that is missing, or a workload behind it.
    pub cause: Name,
    pub gate: Gate,
    pub why: String,
}

/// Why a `{namespace, name}` reference to a Service gets no answer, if it gets none.
pub(super) fn outage(cluster: &Cluster, reference: &Value) -> Option<Outage> {
    let service = Name::new("", "Service", Some(text(&reference["namespace"])), filled(&reference["name"])?);
    let selector = &cluster.input.held.get(&service)?.value()["spec"]["selector"];
    if !cluster.objects.contains_key(&service) {
        let why = format!("service \"{}\" not found", service.name);
        return Some(Outage { cause: service, gate: Gate::Exists, why });
    }
    selector.as_object().filter(|labels| !labels.is_empty())?;
    let behind: Vec<_> = pods::servers(&cluster.input.held, service.namespace.as_deref())
        .filter(|(key, body)| has_labels(&pods::template(key, body.value())["metadata"]["labels"], selector))
        .map(|(key, _)| key)
        .collect();
    let cause = behind.first().filter(|_| !behind.iter().any(|workload| cluster.works(workload)))?;
    let why = format!("no endpoints available for service \"{}\"", service.name);
    Some(Outage { cause: Name::clone(cause), gate: Gate::Ready, why })
}
