//! Carries the passwords that were changed by hand from one rendering of a chart to the next, and through a rollback.

use std::collections::BTreeMap;

use orchestrate_core::backend::Survey;
use orchestrate_core::{Problem, Resource};
use serde_json::Value;

use super::metadata::Object;
use super::server::Server;
use crate::object::{self, name_of};
use crate::release::{
    DEPLOYED, HandEdits, Marks, RELEASE, Rendering, decoded, field, is_set_by_another, set_value, values_of,
    with_new_copies,
};

/// `restores` is for a rollback that is to spare such passwords.
pub(super) fn carry_on(server: &Server, survey: &mut Survey, restores: bool) {
    let mut by_release = BTreeMap::<String, Vec<&mut Resource>>::new();
    for resource in survey.resources.iter_mut().filter(|it| restores || is_secret(it)) {
        if let Some(release) = resource.annotations.get(RELEASE) {
            by_release.entry(release.clone()).or_default().push(resource);
        }
    }
    for (release, mut members) in by_release {
        let is_rendering =
            |it: &&mut Resource| is_secret(it) && it.desired.as_ref().is_some_and(|it| Marks::of(it.value()).is_some());
        let Some(((namespace, name), at)) = release.split_once('/').zip(members.iter().position(is_rendering)) else {
            continue;
        };
        let own = members.swap_remove(at);
        let Some((desired, live)) = own.desired.clone().zip(own.live.clone()) else { continue };
        let id = |body: &Value| Marks::of(body).map(|it| it.id);
        if !restores && id(desired.value()) == id(live.value()) {
            continue;
        }
        let Some((mut next, stored)) = Rendering::in_secret(desired.value()).zip(Rendering::in_secret(live.value()))
        else {
            continue;
        };
        let mut release = Release {
            written: fields_of(&stored, namespace),
            is_deployed: live.label(DEPLOYED) == Some(&stored.id),
            edits: stored.hand_edits,
        };
        release.edits.kept.clear();
        let in_use = members.iter().filter(|it| is_secret(it)).flat_map(|secret| release.note_edits(secret)).collect();
        if stored.id != next.id {
            release.edits.leave(&stored.id, in_use);
        }
        let mut spared = Vec::new();
        for secret in members.iter_mut().filter(|it| restores && is_secret(it)) {
            survey.problems.extend(release.spare(server, &next.id, secret, &mut spared));
        }
        for member in members.into_iter().filter(|_| !spared.is_empty()) {
            survey.problems.extend(spare_copies(server, member, &spared, &mut release.edits));
        }
        let Release { written, mut edits, .. } = release;
        let wanted = fields_of(&next, namespace);
        edits.retain(|field| written.contains_key(field) || wanted.contains_key(field));
        if edits != next.hand_edits {
            next.hand_edits = edits;
            match next.secret(name, namespace) {
                Ok(secret) => own.desired = Some(object::body(&secret, &server.secrets)),
                Err(problem) => survey.problems.push(problem),
            }
        }
    }
}

struct Release {
    /// What the stored rendering gives each field, and whether that is a hook's, which may never have been applied.
    written: BTreeMap<String, (String, bool)>,
    is_deployed: bool,
    edits: HandEdits,
}

impl Release {
    /// `value` is what `live` has under `key`.
    fn is_edited(&self, field: &str, live: &Value, key: &str, value: &str) -> bool {
        match self.written.get(field) {
            Some((own, _)) if own == value || self.edits.is_copy(field, value) => false,
            Some((_, false)) if self.is_deployed => true,
            _ => is_set_by_another(live, key),
        }
    }

    /// Returns them by field.
    fn note_edits(&mut self, secret: &Resource) -> Vec<(String, String)> {
        let (Some(live), mut found) = (&secret.live, Vec::new()) else { return Vec::new() };
        for (key, value) in values_of(live.value()) {
            let field = field(&secret.name, key);
            match self.written.get(&field).filter(|_| self.is_edited(&field, live.value(), key, &value)) {
                Some((own, _)) => {
                    self.edits.note(&field, own, &value);
                    found.push((field, value));
                }
                None => self.edits.revive(&field, &value),
            }
        }
        found
    }

    /// Gives the Secret of a rollback what people have put in the place of its values, and says so.
    fn spare(
        &mut self,
        server: &Server,
        rendering: &str,
        secret: &mut Resource,
        spared: &mut Vec<[String; 2]>,
    ) -> Option<Problem> {
        let desired = secret.desired.clone()?;
        let live = secret.live.as_ref().map_or(&Value::Null, |it| it.value());
        let (mut object, in_use, mut keys) = (desired.value().clone(), values_of(live), Vec::new());
        for (key, old) in values_of(desired.value()) {
            let field = field(&secret.name, key);
            let by_hand = |it: &&String| self.edits.is_by_hand(&field, it) || self.is_edited(&field, live, key, it);
            let kept = in_use.get(key).filter(by_hand).or(self.edits.in_place_of(rendering, &field, &old));
            if let Some(value) = kept.filter(|it| **it != old).cloned() {
                self.edits.note(&field, &old, &value);
                spared.extend(decoded(&old).zip(decoded(&value)).map(<[_; 2]>::from));
                self.edits.kept.insert(field, value.clone());
                set_value(&mut object, key, value);
                keys.push(key);
            }
        }
        keys.first()?;
        secret.desired = Some(object::body(&object, &server.secrets));
        let message = format!("{} is not rolled back where it was changed by hand: {}", secret.id, keys.join(", "));
        Some(Problem::warning(message).hint("--overwrite-secrets restores the revision's own values"))
    }
}

/// A URL that has the new password in it now does not get the old one back. Returns the warning for the keys of a
/// Secret that change with no copy found, since they may hold one in another form, such as a hash.
fn spare_copies(
    server: &Server,
    resource: &mut Resource,
    spared: &[[String; 2]],
    edits: &mut HandEdits,
) -> Option<Problem> {
    fn walk(wanted: &mut Value, live: &Value, spared: &[[String; 2]]) {
        match wanted {
            Value::Object(fields) => fields.iter_mut().for_each(|(key, it)| walk(it, &live[key], spared)),
            Value::Array(items) => items.iter_mut().enumerate().for_each(|(at, it)| walk(it, &live[at], spared)),
            Value::String(text) => *text = with_new_copies(text, live.as_str().unwrap_or_default(), spared),
            _ => {}
        }
    }
    let (desired, live) = resource.desired.clone().zip(resource.live.clone())?;
    let (mut object, mut doubtful) = (desired.value().clone(), Vec::new());
    if is_secret(resource) {
        let in_use = values_of(live.value());
        for (key, value) in values_of(desired.value()) {
            match in_use.get(key).filter(|it| **it != value).map(|it| with_new_copies(&value, it, spared)) {
                Some(renewed) if renewed == value => doubtful.push(key),
                Some(renewed) => {
                    edits.note_copy(field(&resource.name, key), &renewed);
                    edits.kept.insert(field(&resource.name, key), renewed.clone());
                    set_value(&mut object, key, renewed);
                }
                None => {}
            }
        }
    } else {
        walk(&mut object, live.value(), spared);
    }
    if object != *desired.value() {
        resource.desired = Some(object::body(&object, &server.secrets));
    }
    doubtful.first()?;
    let problem = Problem::warning(format!("{} is rolled back in {}", resource.id, doubtful.join(", ")));
    Some(
        problem.hint("if one is made from a password that was changed by hand, apply that revision's chart and values"),
    )
}

fn is_secret(resource: &Resource) -> bool {
    resource.name.group.is_empty() && resource.name.kind == "Secret"
}

fn fields_of(rendering: &Rendering, namespace: &str) -> BTreeMap<String, (String, bool)> {
    let mut fields = BTreeMap::new();
    // A hook comes later, and gives way to an object of its name.
    for manifest in rendering.manifests.iter().rev().filter(|it| it.text.contains("Secret")) {
        let object = manifest.object();
        let mut name = name_of(object);
        name.namespace.get_or_insert_with(|| namespace.into());
        let values = values_of(object).into_iter().filter(|_| name.kind == "Secret");
        fields.extend(values.map(|(key, value)| (field(&name, key), (value, manifest.is_hook))));
    }
    fields
}
