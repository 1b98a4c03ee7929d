//! A Namespace or a definition takes all that it holds with it, so look inside first.

use orchestrate_sdk::prelude::*;

use super::{claim_on, hold_back, own_application, storage};
use crate::kinds::{self, built_in_kind};
use crate::owners;

const RULE: &str = "contents";

/// A namespace's admin may not list the first three. The others store nothing, and are often down.
const HOLD_NOTHING: &[&str] = &[
    "PodTemplate",
    "CSIStorageCapacity.storage.k8s.io",
    "PodCertificateRequest.certificates.k8s.io",
    "*.metrics.k8s.io",
    "*.custom.metrics.k8s.io",
    "*.external.metrics.k8s.io",
    "*.packages.operators.coreos.com",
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
    let (spec, must_see_all) = (subject.live().get("spec"), seen.is_enabled("unlisted-contents"));
    let contents = seen.lookup(if kinds::is_definition(subject) {
        Query::new(spec.get("group").scalar(), spec.at("names.kind").scalar())
    } else {
        Query::new("*", "*").within(subject.name()).with_optional_kinds(if must_see_all {
            HOLD_NOTHING
        } else {
            &["*"]
        })
    })?;
    let versions = spec.all("versions[].served");
    let is_unserved = !versions.is_empty() && !versions.into_iter().any(Field::is_true);
    if must_see_all && (matches!(contents, Lookup::Forbidden) || is_unserved) {
        let reason = "not all that it holds can be listed, and some of that may be kept or somebody else's \
                      (--disable-rule openshift/unlisted-contents judges it by the rest)";
        return Ok(Some(Ruling::refuse("unlisted-contents", reason)));
    }
    let held: Vec<_> = contents.found().iter().filter(|held| !kubernetes::is_terminating(held)).collect();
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
    let ruling = Ruling::delete(RULE, "nothing in it is kept or somebody else's");
    let ruling = claims.iter().fold(ruling, |ruling, claim| ruling.loss(format!("{} and its data", claim.id())));
    let strays: Vec<_> = others.iter().filter(is_stray).map(|stray| stray.id()).collect();
    Ok(Some(match strays.len() {
        0 => ruling,
        1..=MOST_NAMED => ruling.loss(strays.join(", ")),
        count => ruling.loss(format!("{} and {} more", strays[..MOST_NAMED - 1].join(", "), count + 1 - MOST_NAMED)),
    }))
}

/// Whether the cluster or a controller put it in its namespace, so that nobody will miss it.
fn is_furniture(held: &Resource) -> bool {
    let (metadata, name) = (held.live().get("metadata"), held.name());
    let is_standard = match built_in_kind(held) {
        "Event" | "Lease" | "Endpoints" | "EndpointSlice" => true,
        "ServiceAccount" => matches!(name, "default" | "builder" | "deployer"),
        "ConfigMap" => matches!(name, "kube-root-ca.crt" | "openshift-service-ca.crt"),
        "RoleBinding" => name == "admin" || name.starts_with("system:"),
        _ => false,
    };
    let managers = metadata.all("managedFields[].manager");
    is_standard
        || metadata.at("ownerReferences.0").exists()
        || held.label("orchestrate/bookkeeping").is_some()
        || (!managers.is_empty() && managers.iter().all(|manager| CONTROL_PLANE.contains(&manager.scalar())))
}
