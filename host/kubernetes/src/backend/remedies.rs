//! What a refusal rests on, besides the object's own content.
//!
//! A dry run is judged by the cluster as it is, and the real write by the cluster as earlier steps have left it. Each
//! stage of the API server reads a few other objects, and only a change to those can make it decide otherwise.

use orchestrate_core::backend::{Pending, Remedy};
use orchestrate_core::{Body, Name};
use serde_json::Value;

use super::absences::runs_pods;
use super::api::{Collection, Filter, Status};
use super::catalog::is_built_in;
use super::metadata::{Object, items, mapping_at};
use super::projects;
use super::record::PART_OF;
use super::refusal::{OVER_QUOTA, RefusalKind};
use super::write::Update;
use crate::object::text_at;

const ADMISSION: &str = "admissionregistration.k8s.io";
const RBAC: &[&str] = &["Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"];

/// The server's own checks, by their words, with the kinds that they read.
const CHECKS: [(&str, &[&str]); 10] = [
    ("quota", &["ResourceQuota", "ClusterResourceQuota", "LimitRange"]),
    ("limit", &["LimitRange"]),
    ("usage per", &["LimitRange"]),
    ("resize", &["StorageClass"]),
    ("riority", &["PriorityClass"]),
    ("RuntimeClass", &["RuntimeClass"]),
    ("security context constraint", &["SecurityContextConstraints", "ServiceAccount"]),
    ("security context constraint", RBAC),
    ("permission", RBAC),
    ("service account", &["ServiceAccount"]),
];

fn unless_later(is_made_by: impl Fn(&Pending<'_>) -> bool + Send + Sync + 'static) -> Remedy {
    Remedy { is_made_by: Box::new(is_made_by), must_be_awaited: false }
}

fn if_awaited(is_made_by: impl Fn(&Pending<'_>) -> bool + Send + Sync + 'static) -> Remedy {
    Remedy { must_be_awaited: true, ..unless_later(is_made_by) }
}

pub(super) async fn remedies(update: &Update<'_>, status: &Status) -> Vec<Remedy> {
    let (own, message) = (&update.resource.name, status.message.as_str());
    match status.sorted_for(update.resource) {
        RefusalKind::Passing | RefusalKind::Unserved => return Vec::new(),
        RefusalKind::Denied => return vec![rights(message, &update.at.kind.plural)],
        RefusalKind::Conflict => return vec![repair_by_hook(own)],
        RefusalKind::Missing { .. } => {
            return vec![if_awaited(|it| is_substantial(it) && (runs_pods(it.after) || !is_built_in(&it.name.group)))];
        }
        RefusalKind::Final => {}
    }
    let mut remedies = Vec::new();
    if let Some(webhook) = quoted(message, "admission webhook \"") {
        remedies.extend(of_webhook(update, webhook).await);
        remedies.extend([namespace_marks(own), mentioned(own, message), mutation(), mutation_by_policy()]);
    } else if let Some(policy) = quoted(message, "ValidatingAdmissionPolicy '") {
        remedies.push(of_policy(update, policy, quoted(message, "with binding '").unwrap_or_default()).await);
        remedies.extend([namespace_marks(own), mutation(), mutation_by_policy()]);
    } else if status.code == 403 {
        remedies.extend([checks(own, message), mutation(), mutation_by_policy()]);
        remedies.push(if message.contains(OVER_QUOTA) { room(own) } else { namespace_marks(own) });
    } else {
        remedies.extend(of_definition(update));
        if status.code == 422 {
            remedies.extend([checks(own, message), release(status), mutation(), mutation_by_policy()]);
            // A CRD drops a version only once a migration has rewritten its objects.
            remedies.extend(message.contains("storedVersions").then(|| if_awaited(|it| runs_pods(it.after))));
            remedies.extend(quoted(message, "secrets \"").map(|name| named(&["Secret"], name)));
        }
    }
    remedies.extend((update.live.is_some() && status.may_concern_only_updates()).then(|| repair_by_hook(own)));
    remedies
}

/// A new schema for the kind, by its CRD or by what installs that.
fn of_definition(update: &Update<'_>) -> [Remedy; 2] {
    let (own, run) = (update.resource.name.clone(), update.cluster.run());
    let definition = format!("{}.{}", update.at.kind.plural, own.group);
    let versions_differ = |it: &Pending<'_>| it.before["spec"]["versions"] != it.after["spec"]["versions"];
    [
        unless_later(move |it| it.name.name == definition && versions_differ(it)),
        if_awaited(move |it| run.absences.may_redefine(&own, it.name) && is_substantial(it)),
    ]
}

/// Its configuration, the program behind it, and the resources that its maker defines, such as policies.
async fn of_webhook(update: &Update<'_>, webhook: &str) -> Vec<Remedy> {
    let (name, own) = (webhook.to_owned(), update.resource.name.clone());
    let entry = move |configuration: &Value| {
        let mut entry = items(&configuration["webhooks"]).iter().find(|it| it["name"] == *name)?.clone();
        mapping_at(&mut entry, &["clientConfig"]).remove("caBundle");
        Some(entry)
    };
    let mut configurations = read_all(update, ADMISSION, "ValidatingWebhookConfiguration").await;
    configurations.extend(read_all(update, ADMISSION, "MutatingWebhookConfiguration").await);
    let live = configurations.iter().find_map(|it| entry(it.value())).unwrap_or_default();

    let labels: Vec<_> = webhook.split('.').map(str::to_owned).collect();
    let is_its_makers = move |name: &Name| {
        let maker = name.group.trim_end_matches(".k8s.io").trim_end_matches(".x-k8s.io").split('.').rev();
        !is_built_in(&name.group) && maker.take(2).last().is_some_and(|it| labels.iter().any(|label| label == it))
    };
    let mut remedies = vec![
        unless_later(move |it| it.name.group == ADMISSION && entry(it.before) != entry(it.after)),
        unless_later(move |it| it.name.kind != own.kind && is_its_makers(it.name) && is_substantial(it)),
    ];
    let service = &live["clientConfig"]["service"];
    let (namespace, name) = (text_at(service, "/namespace").to_owned(), text_at(service, "/name").to_owned());
    if let Some(service) = read(update, "", "Service", Some(&namespace), &name).await {
        let is_elsewhere = update.resource.name.namespace.as_ref() != Some(&namespace);
        remedies.push(unless_later(move |it| {
            let mut selector = service.value()["spec"]["selector"].as_object().into_iter().flatten();
            let is_behind = runs_pods(it.after)
                && selector.all(|(key, value)| it.after["spec"]["template"].meta("labels")[key] == *value);
            let is_service = it.name.kind == "Service" && it.name.name == name;
            // Its settings, or what installs it.
            let is_beside = is_elsewhere && (it.name.kind == "ConfigMap" || !is_built_in(&it.name.group));
            it.name.namespace.as_ref() == Some(&namespace)
                && (is_behind || is_service || is_beside)
                && is_substantial(it)
        }));
    }
    remedies
}

/// The policy, its binding and its parameters.
async fn of_policy(update: &Update<'_>, policy: &str, binding: &str) -> Remedy {
    let field = |object: Option<Body>, pointer| object.map(|it| text_at(it.value(), pointer).to_owned());
    let kind = field(read(update, ADMISSION, "ValidatingAdmissionPolicy", None, policy).await, "/spec/paramKind/kind");
    let bound = read(update, ADMISSION, "ValidatingAdmissionPolicyBinding", None, binding).await;
    let (name, names) = (field(bound, "/spec/paramRef/name").unwrap_or_default(), [policy, binding].map(String::from));
    unless_later(move |it| {
        let is_parameter = kind.as_ref() == Some(&it.name.kind) && (name.is_empty() || name == it.name.name);
        (is_parameter || (it.name.group == ADMISSION && names.contains(&it.name.name))) && is_substantial(it)
    })
}

/// None also where the user may not read it.
async fn read(update: &Update<'_>, group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Option<Body> {
    let server = &update.cluster.server;
    let kind = server.catalog.served(group, kind, None).filter(|_| !name.is_empty())?;
    server.read(&Collection::of(kind, namespace), name).await.ok()?
}

async fn read_all(update: &Update<'_>, group: &str, kind: &str) -> Vec<Body> {
    let server = &update.cluster.server;
    let Some(kind) = server.catalog.served(group, kind, None) else { return Vec::new() };
    server.read_all(&Collection::of(kind, None), &Filter::default()).await.unwrap_or_default()
}

/// The text after `lead`, up to the next quotation mark.
fn quoted<'a>(message: &'a str, lead: &str) -> Option<&'a str> {
    message.split_once(lead)?.1.split(['"', '\'']).next()
}

/// Whether more than its labels and annotations change.
fn is_substantial(change: &Pending<'_>) -> bool {
    let keys = [change.before, change.after].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    keys.filter(|key| *key != "metadata").any(|key| change.before[key] != change.after[key])
}

fn is_beside(own: &Name, other: &Name) -> bool {
    other.namespace.is_none() || other.namespace == own.namespace
}

/// Whether a number or a string anywhere in `value` is written `text` in JSON.
pub(super) fn holds(value: &Value, text: &str) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|field| holds(field, text)),
        Value::Array(items) => items.iter().any(|item| holds(item, text)),
        scalar => serde_json::from_str(text).is_ok_and(|wanted: Value| *scalar == wanted),
    }
}

fn named(kinds: &'static [&str], name: &str) -> Remedy {
    let name = name.to_owned();
    unless_later(move |it| kinds.contains(&it.name.kind.as_str()) && it.name.name == name)
}

fn checks(own: &Name, message: &str) -> Remedy {
    let read = CHECKS.iter().filter(|(words, _)| message.contains(words)).flat_map(|(_, kinds)| *kinds);
    let (own, kinds): (_, Vec<_>) = (own.clone(), read.copied().collect());
    unless_later(move |it| kinds.contains(&it.name.kind.as_str()) && is_beside(&own, it.name) && is_substantial(it))
}

/// A role that comes to cover the resource, or a binding that may have the user among its subjects.
fn rights(message: &str, plural: &str) -> Remedy {
    let (user, plural) = (quoted(message, "User \"").unwrap_or_default().to_owned(), plural.to_owned());
    unless_later(move |it| {
        let covers = |rule: &Value| items(&rule["resources"]).iter().any(|name| *name == *plural || name == "*");
        let may_be_user = |subject: &Value| match (text_at(subject, "/kind"), text_at(subject, "/name")) {
            ("ServiceAccount", name) => {
                user.starts_with("system:serviceaccount:") && user.ends_with(&format!(":{name}"))
            }
            ("User", name) => user == name,
            _ => true,
        };
        RBAC.contains(&it.name.kind.as_str())
            && (items(&it.after["rules"]).iter().any(covers) || items(&it.after["subjects"]).iter().any(may_be_user))
            && is_substantial(it)
    })
}

/// Policies choose namespaces by their labels, and OpenShift keeps a project's ranges in its annotations.
fn namespace_marks(own: &Name) -> Remedy {
    let namespace = own.namespace.clone();
    let marks = |object: &Value| {
        let mut marks = [object.meta("labels").clone(), object.meta("annotations").clone()];
        marks.iter_mut().for_each(|map| drop(mapping_at(map, &[]).remove(PART_OF)));
        marks
    };
    unless_later(move |it| {
        namespace.is_some()
            && projects::namespace_of(it.name) == namespace.as_ref()
            && marks(it.before) != marks(it.after)
    })
}

/// What gives some of a quota back: a deletion, fewer or smaller pods, or a Service of another type.
fn room(own: &Name) -> Remedy {
    let own = own.clone();
    unless_later(move |it| {
        let shrinks = match own.kind.as_str() {
            "Pod" => runs_pods(it.before),
            "Service" => it.name.kind == own.kind && !it.before.is_null(),
            _ => false,
        };
        it.name.namespace == own.namespace && (it.after.is_null() || (shrinks && is_substantial(it)))
    })
}

/// The holder of a port or an address lets go of it.
fn release(status: &Status) -> Remedy {
    let values = status.allocated_values();
    unless_later(move |it| {
        values.iter().any(|value| holds(&it.before["spec"], value) && !holds(&it.after["spec"], value))
    })
}

/// A webhook can read anything, and its words are the only sign of what it did read.
fn mentioned(own: &Name, message: &str) -> Remedy {
    let (own, words) = (own.clone(), message.split_once("denied the request").unwrap_or_default().1.to_lowercase());
    let is_lacking = ["not found", "not exist", "must exist"].iter().any(|phrase| words.contains(phrase));
    unless_later(move |it| {
        let mut names = words.split(|sign: char| !sign.is_alphanumeric() && !"-.:".contains(sign));
        let has_name = names.any(|name| name.trim_end_matches(['.', ':']) == it.name.name);
        let has_kind = words.contains(&it.name.kind.to_lowercase());
        match (it.before.is_null(), it.after.is_null()) {
            (true, _) => is_lacking && (has_name || has_kind),
            (_, true) => has_name || it.name.kind == own.kind,
            _ => has_name && has_kind && (it.name.name != own.name || it.name.namespace != own.namespace || is_lacking),
        }
    })
}

/// A webhook that is new to the object may fill in what it lacks.
fn mutation() -> Remedy {
    let webhooks = |configuration: &Value| {
        let mut webhooks = items(&configuration["webhooks"]).to_vec();
        webhooks.iter_mut().for_each(|it| drop(mapping_at(it, &["clientConfig"]).remove("caBundle")));
        webhooks
    };
    if_awaited(move |it| it.name.kind == "MutatingWebhookConfiguration" && webhooks(it.before) != webhooks(it.after))
}

fn mutation_by_policy() -> Remedy {
    unless_later(|it| it.name.kind.starts_with("MutatingAdmissionPolicy") && is_substantial(it))
}

/// Charts get past an immutable field or a conflict with a hook that deletes or patches the old object.
fn repair_by_hook(own: &Name) -> Remedy {
    let name = own.name.clone();
    if_awaited(move |it| {
        let pod =
            Some(&it.after["spec"]["template"]["spec"]).filter(|pod| pod.is_object()).unwrap_or(&it.after["spec"]);
        let repairs_it = |container: &Value| {
            let words = ["command", "args", "env"].map(|key| container[key].to_string()).concat();
            ["delete", "patch"].iter().any(|verb| words.contains(verb)) && words.contains(&name)
        };
        it.before.is_null() && items(&pod["containers"]).iter().any(repairs_it)
    })
}
