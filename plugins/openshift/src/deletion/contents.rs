//! A Namespace or a definition takes all that it holds with it, so look inside first.

use orchestrate_sdk::prelude::*;

use super::{claim_on, hold_back, own_application, storage};
use crate::kinds::{self, built_in_kind};
use crate::owners;

const RULE: &str = "contents";

/// A namespace's admin may not list the first three. The others store nothing, and are often down.
pub(crate) const HOLD_NOTHING: &[&str] = &[
    "PodTemplate",
    "CSIStorageCapacity.storage.k8s.io",
    "PodCertificateRequest.certificates.k8s.io",
    "*.metrics.k8s.io",
    "*.custom.metrics.k8s.io",
    "*.external.metrics.k8s.io",
    "*.packages.operators.coreos.com",
];

const REQUESTER: &str = "openshift.io/requester";

/// Whoever may list these has a project admin's view of it.
const ADMIN_KINDS: [(&str, &str); 6] = [
    ("", "ConfigMap"),
    ("", "PersistentVolumeClaim"),
    ("", "Secret"),
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    (kinds::RBAC, "RoleBinding"),
];

/// The field managers that furnish a namespace.
const CONTROL_PLANE: &[&str] = &[
    "catalog",
    "cluster-policy-controller",
    "k3s",
    "kube-apiserver",
    "kube-controller-manager",
    "olm",
    "openshift-apiserver",
    "openshift-controller-manager",
    "pilot-discovery",
    "service-ca-operator",
];

/// More would bury the question that they stand above.
const MOST_NAMED: usize = 3;

pub(super) fn review(seen: &Observation) -> Result<Option<Ruling>> {
    let subject = seen.subject();
    if !subject.has_live() || !seen.is_enabled(RULE) {
        return Ok(None);
    }
    let Some((contents, is_whole)) = look_inside(seen)? else {
        let reason = "not all that it holds can be listed, and some of that may be kept or somebody else's \
                      (--disable-rule openshift/unlisted-contents judges it by the rest)";
        return Ok(Some(Ruling::refuse("unlisted-contents", reason)));
    };
    let held: Vec<_> = contents.iter().filter(|held| !kubernetes::is_terminating(held)).collect();
    // All are asked about before the first `?`, so that their lookups share a round.
    let claims: Vec<_> = held.iter().map(|held| claim_on(seen, held)).collect();
    if let Some(claim) = claims.into_iter().find_map(Result::transpose) {
        return Ok(Some(hold_back(seen, RULE, format!("it holds {}", claim?))));
    }

    let is_claim = |held: &&Resource| held.is("", "PersistentVolumeClaim");
    let (claims, others): (Vec<_>, Vec<_>) = held.into_iter().partition(is_claim);
    if let Some(keeping) = claims
        .iter()
        .find(|claim| !storage::is_scratch(claim))
        .and_then(|claim| storage::guard(seen, &format!("it holds {}", claim.id())))
    {
        return Ok(Some(keeping));
    }
    // What is replaced would take even the application's own objects.
    let is_own = |held: &Resource| {
        subject.intent() != Intent::Present && owners::applications(held).any(|id| Some(id) == own_application(seen))
    };
    let is_stray = |held: &&&Resource| !is_own(held) && (kinds::is_definition(subject) || !is_furniture(held));
    if subject.intent() != Intent::Absent
        && let Some(stray) = claims.iter().chain(&others).find(is_stray)
    {
        let reason = format!("it holds {}, which this run does not delete", stray.id());
        return Ok(Some(hold_back(seen, RULE, reason)));
    }
    let taken = claims.iter().chain(&others).copied().filter(|held| !is_standard(held));
    let ruling = Ruling::delete(RULE, "nothing in it is kept or somebody else's").takes_along(taken);
    let ruling = if is_whole { ruling } else { ruling.loss("whatever it holds of kinds that you may not list") };
    let ruling = claims.iter().fold(ruling, |ruling, claim| ruling.loss(format!("{} and its data", claim.id())));
    let strays: Vec<_> = others.iter().filter(is_stray).map(|stray| stray.id()).collect();
    Ok(Some(match strays.len() {
        0 => ruling,
        1..=MOST_NAMED => ruling.loss(strays.join(", ")),
        count => ruling.loss(format!("{} and {} more", strays[..MOST_NAMED - 1].join(", "), count + 1 - MOST_NAMED)),
    }))
}

/// What the subject holds, and whether that is all. None where too little can be seen to judge by.
fn look_inside(seen: &Observation) -> Result<Option<(&[Resource], bool)>> {
    let (subject, may_be_partial) = (seen.subject(), !seen.is_enabled("unlisted-contents"));
    let spec = subject.live().get("spec");
    if kinds::is_definition(subject) {
        let objects = seen.lookup(Query::new(spec.get("group").scalar(), spec.at("names.kind").scalar()))?;
        let versions = spec.all("versions[].served");
        let is_served = versions.is_empty() || versions.into_iter().any(Field::is_true);
        let is_whole = is_served && !matches!(objects, Lookup::Forbidden);
        return Ok((is_whole || may_be_partial).then_some((objects.found(), is_whole)));
    }
    let every_kind = |optional| seen.lookup(Query::new("*", "*").within(subject.name()).with_optional_kinds(optional));
    match every_kind(HOLD_NOTHING)? {
        Lookup::Forbidden if may_be_partial || is_deleted_by_its_admin(seen)? => {
            Ok(Some((every_kind(&["*"])?.found(), false)))
        }
        Lookup::Forbidden => Ok(None),
        contents => Ok(Some((contents.found(), true))),
    }
}

/// OpenShift has many kinds that only a cluster's admins may list or make, so no user sees all of a project that they
/// asked for. It is theirs to delete by name, as long as they see what a project's admin does.
fn is_deleted_by_its_admin(seen: &Observation) -> Result<bool> {
    let project = seen.subject();
    if project.intent() != Intent::Absent || !project.live().at("metadata.annotations").get(REQUESTER).exists() {
        return Ok(false);
    }
    // Only the right matters, so the label is one that nothing has.
    let probe =
        |(group, kind)| seen.lookup(Query::new(group, kind).within(project.name()).labelled("orchestrate/none"));
    ADMIN_KINDS.map(probe).into_iter().try_fold(true, |all, lookup| Ok(all && lookup?.is_known()))
}

/// Whether the cluster or a controller put it in its namespace, so that nobody will miss it.
fn is_furniture(held: &Resource) -> bool {
    let metadata = held.live().get("metadata");
    let managers = metadata.all("managedFields[].manager");
    is_standard(held)
        || metadata.at("ownerReferences.0").exists()
        || (!managers.is_empty() && managers.iter().all(|manager| CONTROL_PLANE.contains(&manager.scalar())))
}

/// Whether it is of those that any namespace has.
fn is_standard(held: &Resource) -> bool {
    let name = held.name();
    match built_in_kind(held) {
        _ if held.label("orchestrate/bookkeeping").is_some() => true,
        "Event" | "Lease" | "Endpoints" | "EndpointSlice" => true,
        // These only show a part of their stream.
        "ImageStreamTag" | "ImageTag" => true,
        "ServiceAccount" => matches!(name, "default" | "builder" | "deployer"),
        "ConfigMap" => matches!(name, "kube-root-ca.crt" | "openshift-service-ca.crt"),
        "RoleBinding" => name == "admin" || name.starts_with("system:"),
        _ => false,
    }
}
