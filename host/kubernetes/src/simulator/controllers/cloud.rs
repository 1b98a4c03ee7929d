//! Config Connector: a resource is made once all that it refers to is ready, and not deleted while in use.

use std::collections::BTreeSet;

use orchestrate_core::Name;
use orchestrate_core::rules::Gate;
use serde_json::{Value, json};

use super::{Next, Progress, Subject, referent};
use crate::simulator::blame::Obstacle;
use crate::simulator::cluster::Cluster;
use crate::simulator::fields::{annotation, condition, filled};
use crate::simulator::input::{Input, Key};
use crate::simulator::kinds::is_cloud;
use crate::simulator::pods;
use crate::simulator::timing::Work;

fn status(subject: &Subject, reason: &str, message: &str) -> Value {
    let ready = condition("Ready", reason == "UpToDate", reason, message);
    json!({"observedGeneration": subject.generation, "conditions": [ready]})
}

pub(super) fn provision(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let key = &subject.key;
    if subject.stage > 0 {
        return subject.settle(cluster, status(subject, "UpToDate", "The resource is up to date"));
    }
    for target in references(&cluster.input, key) {
        let (reason, outcome) = match target.kind.as_str() {
            "Secret" => ("DependencyNotFound", pods::has_secret(cluster, &target)),
            _ if cluster.works(&target) || is_mutual(&cluster.input, key, &target) => continue,
            _ if cluster.lacks(&target) => ("DependencyNotFound", Err(unresolved(&target, "found"))),
            _ => ("DependencyNotReady", Err(unresolved(&target, "ready"))),
        };
        outcome.inspect_err(|obstacle| cluster.set_status(key, status(subject, reason, &obstacle.message)))?;
    }
    cluster.object_mut(key).scheduled = true;
    cluster.set_status(key, status(subject, "Updating", "Update in progress"));
    Ok(Next::After(Work::Operate))
}

fn unresolved(target: &Name, state: &str) -> Obstacle {
    Obstacle::order(target, Gate::Ready, format!("reference {target} is not {state}"))
}

pub(super) fn release(cluster: &mut Cluster, subject: &Subject) -> Result<(), Obstacle> {
    let key = &subject.key;
    if annotation(subject.body.value(), "cnrm.cloud.google.com/deletion-policy") == Some("abandon") {
        return Ok(());
    }
    let uses_it = |user: &Key| references(&cluster.input, user).contains(key) && !is_mutual(&cluster.input, user, key);
    let mut made = cluster.objects.iter().filter(|(user, object)| is_cloud(&user.group) && object.scheduled);
    let Some((user, _)) = made.find(|(user, _)| uses_it(user)) else { return Ok(()) };
    let message = format!("Delete call failed: the resource '{}' is already being used by {user}", key.name);
    let obstacle = Obstacle::order(user, Gate::Gone, message);
    cluster.set_status(key, status(subject, "DeleteFailed", &obstacle.message));
    Err(obstacle)
}

/// Whether `target` leads back to `user`. The cloud sets one such reference after the other.
fn is_mutual(input: &Input, user: &Name, target: &Name) -> bool {
    let (mut seen, mut open) = (BTreeSet::new(), vec![target.clone()]);
    while let Some(next) = open.pop() {
        if next == *user {
            return true;
        }
        open.extend(references(input, &next).into_iter().filter(|further| seen.insert(further.clone())));
    }
    false
}

/// The Secrets, and the cloud resources of the input, that a resource's spec refers to.
fn references(input: &Input, user: &Name) -> Vec<Name> {
    let mut found = Vec::new();
    let spec = input.held.get(user).filter(|_| is_cloud(&user.group)).map(|body| &body.value()["spec"]);
    let mut open: Vec<(&str, &Value)> = spec.map(|spec| ("spec", spec)).into_iter().collect();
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
fn target(input: &Input, user: &Name, field: &str, reference: &Value) -> Option<Name> {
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
