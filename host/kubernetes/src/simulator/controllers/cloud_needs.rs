//! What a Config Connector resource needs, of all that the input holds.

use std::collections::BTreeSet;

use orchestrate_core::Name;
use serde_json::Value;

use super::referent;
use crate::simulator::fields::{annotation, filled, items, text};
use crate::simulator::input::Declarations;
use crate::simulator::kinds::is_cloud;

/// What the cloud wants to be there first, though no reference says so.
pub(super) fn prerequisites(input: &Declarations, user: &Name) -> Vec<Name> {
    let Some(object) = input.held.get(user).map(|body| body.value()) else { return Vec::new() };
    let (spec, project) = (&object["spec"], project_of(object));
    let api = format!("{}.googleapis.com", user.group.split('.').next().unwrap_or_default());
    let members = items(&spec["bindings"]).iter().flat_map(|binding| items(&binding["members"]));
    let members = members.map(|member| member.get("member").unwrap_or(member)).chain([&spec["member"]]);
    let accounts: Vec<_> = members.filter_map(|it| text(it).strip_prefix("serviceAccount:")?.split_once('@')).collect();
    let network = &spec["settings"]["ipConfiguration"]["privateNetworkRef"];

    let mut found = Vec::new();
    let mut add = |product: &str, kind: &str, is_needed: &dyn Fn(&Name, &Value) -> bool| {
        let group = format!("{product}.cnrm.cloud.google.com");
        let needed = input.held.of_kind(&group, kind).filter(|(key, body)| is_needed(key, body.value()));
        found.extend(needed.map(|(key, _)| Name::clone(key)).filter(|key| key != user));
    };
    add("resourcemanager", "Project", &|key, it| project == Some(cloud_id(key, it)));
    add("serviceusage", "Service", &|key, it| {
        let same_project = key.namespace == user.namespace && project_of(it) == project;
        cloud_id(key, it) == api && same_project && it["spec"]["projectRef"] == spec["projectRef"]
    });
    add("iam", "IAMServiceAccount", &|key, it| {
        let is_home = |domain: &str| project_of(it).is_some_and(|id| domain.split('.').next() == Some(id));
        accounts.iter().any(|(account, domain)| *account == cloud_id(key, it) && is_home(domain))
    });
    add("servicenetworking", "ServiceNetworkingConnection", &|key, it| {
        network.is_object() && it["spec"]["networkRef"] == *network && key.namespace == user.namespace
    });
    found
}

fn project_of(object: &Value) -> Option<&str> {
    annotation(object, "cnrm.cloud.google.com/project-id")
}

fn cloud_id<'a>(name: &'a Name, object: &'a Value) -> &'a str {
    filled(&object["spec"]["resourceID"]).unwrap_or(&name.name)
}

/// Whether `target` leads back to `user`. The cloud sets one such reference after the other.
pub(super) fn is_mutual(input: &Declarations, user: &Name, target: &Name) -> bool {
    let (mut seen, mut open) = (BTreeSet::new(), vec![target]);
    while let Some(next) = open.pop() {
        if next == user {
            return true;
        }
        open.extend(references(input, next).iter().filter(|further| seen.insert(*further)));
    }
    false
}

/// The Secrets, and the cloud resources of the input, that a resource's spec refers to.
pub(super) fn references<'a>(input: &'a Declarations, user: &Name) -> &'a [Name] {
    let all = input.cloud_references.get_or_init(|| {
        let users = input.held.iter().filter(|(user, _)| is_cloud(&user.group));
        users.map(|(user, body)| (user.clone(), find_references(input, user, &body.value()["spec"]))).collect()
    });
    all.get(user).map_or(&[], Vec::as_slice)
}

fn find_references(input: &Declarations, user: &Name, spec: &Value) -> Vec<Name> {
    let mut found = Vec::new();
    let mut open = vec![("spec", spec)];
    while let Some((field, value)) = open.pop() {
        match value {
            Value::Array(items) => open.extend(items.iter().map(|item| (field, item))),
            Value::Object(_) if field == "secretKeyRef" => found.push(referent(user, "", "Secret", value)),
            Value::Object(fields) => {
                let is_reference = fields.keys().all(|it| ["name", "namespace", "kind", "apiVersion"].contains(&&**it));
                if is_reference {
                    found.extend(target(input, user, field, value));
                } else {
                    open.extend(fields.iter().map(|(field, value)| (field.as_str(), value)));
                }
            }
            _ => {}
        }
    }
    found
}

/// A reference seldom gives its kind, so this takes the object of that name whose kind ends as the field does.
fn target(input: &Declarations, user: &Name, field: &str, reference: &Value) -> Option<Name> {
    let name = filled(&reference["name"])?;
    let namespace = filled(&reference["namespace"]).or(user.namespace.as_deref());
    let wanted = words(field.trim_end_matches('s').trim_end_matches("Ref"));
    let fit = |candidate: &Name| match filled(&reference["kind"]) {
        Some(kind) => usize::from(kind == candidate.kind),
        None => words(&candidate.kind).iter().rev().zip(wanted.iter().rev()).take_while(|(a, b)| a == b).count(),
    };
    let named = input.held.keys().filter(|it| it.name == name && it.namespace.as_deref() == namespace);
    let mut candidates: Vec<_> = named
        .filter(|candidate| is_cloud(&candidate.group) && ***candidate != *user)
        .map(|candidate| ((fit(candidate), candidate.group == user.group), candidate))
        .filter(|((fit, _), _)| *fit > 0)
        .collect();
    candidates.sort();
    let (best, target) = candidates.pop()?;
    candidates.last().is_none_or(|(second, _)| *second < best).then(|| Name::clone(target))
}

/// The words of a name in camel case, in the terms that kinds use.
fn words(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let mut words = vec![String::new()];
    for (index, letter) in letters.iter().enumerate() {
        let is_lower = |at: usize| letters.get(at).is_some_and(|letter| letter.is_lowercase());
        if letter.is_uppercase() && index > 0 && (is_lower(index - 1) || is_lower(index + 1)) {
            words.push(String::new());
        }
        words.last_mut().into_iter().for_each(|word| word.extend(letter.to_lowercase()));
    }
    let synonym = |word: String| if ["ip", "rrdatas"].contains(&word.as_str()) { "address".into() } else { word };
    words.into_iter().map(synonym).collect()
}
