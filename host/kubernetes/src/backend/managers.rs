//! Sorts an object's field managers into those whose fields give way to the file, and those whose fields stay.

use std::collections::BTreeSet;

use orchestrate_core::backend::{FieldRule, Ownership};
use orchestrate_core::{Body, pointer_keys};
use serde_json::{Value, json};

use super::MANAGER;
use super::api::Cause;
use super::bequests::GUARDS;
use super::field_set::{
    Path, Paths, find, first_missing, has_below, held_by, is_key_field, is_within, path_of, set_of, spell,
};
use super::fields::added_items;
use super::metadata::Object;
use super::record::SHARED_WITH;
use super::write::Update;
use crate::release::DEPLOYED;

pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The managers behind which there is a person: command lines and the web console.
const PEOPLE: [&str; 5] = ["kubectl", "oc", "k9s", "Mozilla", "node-fetch"];

/// Those that write a whole manifest. While a Helm release is installed, the rules call its objects foreign.
const DEPLOYERS: [&str; 7] = [
    "helm",
    "helm3",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-expose",
    "kubectl-replace",
    "kubectl-run",
];

/// The server's name for whoever wrote an object before it kept track.
const UNKNOWN: &str = "before-first-apply";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ManagerKind {
    /// Our last server-side apply.
    Applied,
    /// Our other writes.
    Patched,
    Person,
    /// It deployed the object before we did.
    Former,
    Other,
}

/// Who holds which fields of one live object.
#[derive(Default)]
pub(super) struct Claims {
    pub(super) applied: Paths,
    /// The claims that an update ends, by manager. Such a field goes unless the file has it.
    pub(super) ending: Vec<(String, Paths)>,
    pub(super) staying: Paths,
    /// The entries that are left then, without that of our apply.
    pub(super) remaining: Vec<Value>,
}

impl Claims {
    /// The fields that are ours, or become ours.
    pub(super) fn taken(&self) -> Paths {
        self.applied.iter().chain(self.ending.iter().flat_map(|(_, paths)| paths)).cloned().collect()
    }

    pub(super) fn ending_for_others(&self) -> impl Iterator<Item = &(String, Paths)> {
        self.ending.iter().filter(|(manager, _)| manager != MANAGER)
    }

    /// The `managedFields` in which one plain write of ours holds all that is taken.
    pub(super) fn as_patched(&self, api_version: &str) -> Vec<Value> {
        let (own, mut entries): (Vec<_>, Vec<_>) = self.remaining.iter().cloned().partition(is_ours);
        let mut paths = self.taken();
        paths.extend(own.iter().flat_map(held_by));
        entries.push(json!({
            "manager": MANAGER, "operation": "Update", "apiVersion": api_version,
            "fieldsType": "FieldsV1", "fieldsV1": set_of(&paths),
        }));
        entries
    }
}

fn manager(entry: &Value) -> &str {
    entry["manager"].as_str().unwrap_or_default()
}

fn is_ours(entry: &Value) -> bool {
    manager(entry) == MANAGER && entry["subresource"].is_null()
}

pub(super) fn our_apply(object: &impl Object) -> Option<&Value> {
    object.managers().iter().find(|entry| is_ours(entry) && entry["operation"] == "Apply")
}

fn is_person(manager: &str) -> bool {
    let manager = manager.trim_end_matches(".exe");
    PEOPLE.contains(&manager) || manager.starts_with("kubectl-")
}

/// The manager in a conflict, whose message reads `conflict with "kubectl-edit" using v1`.
pub(super) fn rival(conflict: &Cause) -> &str {
    conflict.message.split('"').nth(1).unwrap_or_default()
}

impl Update<'_> {
    pub(super) fn role(&self, entry: &Value, live: &Body) -> ManagerKind {
        let (name, is_apply) = (manager(entry), entry["operation"] == "Apply");
        if is_ours(entry) {
            return if is_apply { ManagerKind::Applied } else { ManagerKind::Patched };
        }
        if !entry["subresource"].is_null() || self.handling.ownership == Ownership::Foreign {
            return ManagerKind::Other;
        }
        let holds = |keys: &[String]| path_of(keys).iter().fold(&entry["fieldsV1"], |set, part| &set[part]).is_object();
        let (adopts, is_new_to_us) = (self.cluster.run().adopts, !live.managers().iter().any(is_ours));
        let shares_our_fields = || {
            let (held, applied) = (held_by(entry), our_apply(live).map(held_by).unwrap_or_default());
            let is_ours = |path: &Path| applied.contains(path) || find(self.wanted(), path).is_some();
            let is_value =
                |path: &Path| find(live.value(), path).is_some() && !has_below(&held, path) && !is_key_field(path);
            held.iter().any(|path| is_ours(path) && is_value(path) && !self.is_ceded(path, live))
        };
        let is_former = DEPLOYERS.contains(&name.trim_end_matches(".exe"))
            // Argo CD and others apply in the client's way too.
            || (holds(&["metadata", "annotations", LAST_APPLIED].map(Into::into))
                && (adopts || is_person(name) || name == UNKNOWN))
            || matches!(&self.handling.ownership, Ownership::Adopted(marks)
                if marks.iter().any(|mark| holds(&pointer_keys(mark))))
            // A later apply of some other fields is meant to stand beside ours.
            || (is_apply && is_person(name) && (is_new_to_us || shares_our_fields()))
            || (adopts && (is_new_to_us || is_apply) && name != UNKNOWN && shares_our_fields());
        match is_former {
            true => ManagerKind::Former,
            false if is_person(name) && !is_apply => ManagerKind::Person,
            false => ManagerKind::Other,
        }
    }

    /// Whether an earlier deployer or a hand edit holds fields that are not theirs to keep.
    pub(super) fn has_leftovers(&self, live: &Body) -> bool {
        let may_end = |entry| !matches!(self.role(entry, live), ManagerKind::Applied | ManagerKind::Other);
        live.managers().iter().any(may_end) && !self.claims(live).ending.is_empty()
    }

    pub(super) fn claims(&self, live: &Body) -> Claims {
        let mut claims = Claims { applied: our_apply(live).map(held_by).unwrap_or_default(), ..Claims::default() };
        let manifest = self.body_over(Some(live));
        for entry in live.managers() {
            let (role, held) = (self.role(entry, live), held_by(entry));
            // We come to share a field with a plain writer by applying the value that it had set before.
            let shared = held.intersection(&claims.applied).filter(|path| !has_below(&held, path));
            let is_plain = entry["operation"] == "Update" && entry["subresource"].is_null();
            let dropped: BTreeSet<_> =
                shared.filter(|_| is_plain).filter_map(|path| first_missing(&manifest, path)).collect();
            let may_stay = |path: &&Path| match (role, find(&manifest, path)) {
                (ManagerKind::Applied, _) | (ManagerKind::Former, Some(_)) => false,
                (ManagerKind::Other, None)
                    if first_missing(&manifest, path).is_some_and(|top| dropped.contains(top)) =>
                {
                    self.may_keep(role, path, live) || self.is_ceded(path, live)
                }
                (ManagerKind::Other, None) if is_plain && self.has_rule(path, live, &FieldRule::Reclaim) => {
                    self.is_left(path, live)
                }
                (ManagerKind::Other, _) => true,
                // What has left the file leaves the object, even if a person had set it too.
                (_, None) if claims.applied.contains(*path) => false,
                _ => self.may_keep(role, path, live),
            };
            let spared: Paths = held.iter().filter(may_stay).cloned().collect();
            let (staying, ending): (Paths, Paths) =
                held.into_iter().partition(|path| spared.contains(path) || has_below(&spared, path));
            if role == ManagerKind::Applied {
                continue;
            }
            if ending.is_empty() {
                claims.remaining.push(entry.clone());
            } else {
                let mut rest = entry.clone();
                rest["fieldsV1"] = set_of(&staying);
                claims.remaining.extend((!staying.is_empty()).then_some(rest));
                claims.ending.push((manager(entry).into(), ending));
            }
            claims.staying.extend(staying);
        }
        claims
    }

    fn may_keep(&self, role: ManagerKind, path: &Path, live: &Body) -> bool {
        let in_metadata = |field: &str| path.starts_with(&path_of(&["metadata", field]));
        if role == ManagerKind::Patched {
            let is_own_label = |key: &str| key.starts_with(SHARED_WITH) || key == DEPLOYED;
            let key = path.get(2).map_or("", |part| &part[2..]);
            return (in_metadata("labels") && is_own_label(key)) || (in_metadata("annotations") && key == GUARDS);
        }
        let is_person = role == ManagerKind::Person;
        // People label and annotate for the sake of other tools, and that changes nothing that runs.
        (is_person && path[0] == "f:metadata")
            || in_metadata("finalizers")
            || in_metadata("ownerReferences")
            || self.is_left(path, live)
            || self.has_rule(path, live, &FieldRule::Inherited)
            || (is_person && self.has_rule(path, live, &FieldRule::ByHand))
    }

    fn is_ceded(&self, path: &Path, live: &Body) -> bool {
        self.is_left(path, live) || self.has_rule(path, live, &FieldRule::StartValue)
    }

    pub(super) fn is_left(&self, path: &Path, live: &Body) -> bool {
        let mut pointers = self.handling.leave_fields.iter();
        pointers.any(|pointer| is_within(path, &pointer_keys(pointer), self.wanted(), live.value()))
    }

    pub(super) fn has_rule(&self, path: &Path, live: &Body, rule: &FieldRule) -> bool {
        let mut rules = self.handling.field_rules.iter().filter(|(_, other)| other == rule);
        rules.any(|(pointer, _)| is_within(path, &pointer_keys(pointer), self.wanted(), live.value()))
    }

    /// The entries of controllers and other tools, for the object itself.
    pub(super) fn other_writers<'b>(&self, live: &'b Body) -> impl Iterator<Item = &'b Value> {
        let is_named = |entry: &&Value| entry["subresource"].is_null() && manager(entry) != UNKNOWN;
        live.managers().iter().filter(is_named).filter(|entry| self.role(entry, live) == ManagerKind::Other)
    }

    /// Whether a conflict is settled in the file's favour without `--force-conflicts`.
    pub(super) fn prevails_in(&self, conflict: &Cause) -> bool {
        let name = rival(conflict);
        // Only an update has `using`. This also covers `kubectl scale`, which writes to a subresource.
        let is_hand_edit =
            (is_person(name) || [UNKNOWN, MANAGER].contains(&name)) && conflict.message.contains(" using ");
        let gives_way = |live: &Body| {
            live.managers().iter().any(|entry| manager(entry) == name && self.role(entry, live) == ManagerKind::Former)
        };
        let is_reclaimed = |live: &Body| {
            let mut held = live.managers().iter().filter(|entry| manager(entry) == name).flat_map(held_by);
            held.any(|path| spell(&path) == conflict.field && self.has_rule(&path, live, &FieldRule::Reclaim))
        };
        // The controller has taken the list only to add its own item, which stays.
        let was_extended = |live: &Body| {
            let mut rules =
                self.handling.field_rules.iter().filter(|(pointer, _)| pointer.replace('/', ".") == conflict.field);
            rules.any(|(pointer, rule)| added_items(live.value(), pointer, rule).next().is_some())
        };
        is_hand_edit
            || self.live.as_ref().is_some_and(|live| gives_way(live) || is_reclaimed(live) || was_extended(live))
    }
}
