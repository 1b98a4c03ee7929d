//! Data needs a yes of its own. `delete` and `ensure: absent` are one, since they name what goes. A prune and a
//! replacement need `--destroy-storage`.

use orchestrate_sdk::prelude::*;

use super::{claim_on, hold_back};
use crate::kinds::{self, built_in_kind};
use crate::{claims, keep};

const RULE: &str = "stored-data";

const RETAIN: &str = "; to keep its claims, first apply it as it is but with `whenDeleted: Retain`";

/// Keeps the subject, which holds data as `reason` says, unless the user has agreed to lose that.
pub(super) fn guard(seen: &Observation, reason: &str) -> Option<Ruling> {
    let is_agreed = seen.subject().intent() == Intent::Absent || seen.facts().get("destroyStorage").is_true();
    (!is_agreed && seen.is_enabled(RULE))
        .then(|| hold_back(seen, RULE, format!("{reason}; --destroy-storage lets that go")))
}

/// A claim that lives only as long as its pod.
pub(super) fn is_scratch(claim: &Resource) -> bool {
    claim.live().all("metadata.ownerReferences[].kind").into_iter().any(|kind| kind.is("Pod"))
}

/// A claim or a volume.
pub(super) fn data(seen: &Observation) -> Result<Option<Ruling>> {
    let (subject, live) = (seen.subject(), seen.subject().live());
    if subject.intent() == Intent::Present
        && subject.kind() == "PersistentVolume"
        && live.at("status.phase").is("Bound")
    {
        // It would stay half deleted for as long as the claim exists, and nothing could be applied over it.
        let claim = key(
            "PersistentVolumeClaim",
            live.at("spec.claimRef.namespace").text(),
            live.at("spec.claimRef.name").scalar(),
        );
        return Ok(Some(Ruling::refuse(RULE, format!("{claim} is bound to it, and has to go first"))));
    }
    if let Some(keeping) = guard(seen, "it holds data") {
        return Ok(Some(keeping));
    }
    if subject.intent() == Intent::Present && subject.kind() == "PersistentVolumeClaim" {
        // It would stay half deleted, and lose its data whenever that pod next restarts.
        let pods = seen.lookup(Query::new("", "Pod").within(subject.namespace()))?.found();
        let mounts = |pod: &&Resource| {
            pod.live().all("spec.volumes[].persistentVolumeClaim.claimName").into_iter().any(|it| it.is(subject.name()))
        };
        if let Some(pod) = pods.iter().find(mounts) {
            return Ok(Some(Ruling::refuse(RULE, format!("{} mounts it, and has to go first", pod.id()))));
        }
    }
    let loss = match (subject.kind(), live.at("spec.volumeName").text()) {
        ("PersistentVolumeClaim", Some(volume)) => {
            format!("the data in volume {volume}, unless that is set to be retained")
        }
        _ if live.at("spec.persistentVolumeReclaimPolicy").is("Delete") => "the data in it".into(),
        _ => return Ok(None),
    };
    Ok(Some(Ruling::delete("data-loss", "it holds data").loss(loss)))
}

/// Amends `ruling` for a StatefulSet or a custom resource whose claims the garbage collector would take with it.
pub(super) fn with_claims(seen: &Observation, ruling: Option<Ruling>) -> Result<Option<Ruling>> {
    let subject = seen.subject();
    let spec = if subject.has_live() { subject.live() } else { subject.desired() }.get("spec");
    let is_set = built_in_kind(subject) == "StatefulSet";
    let templates = spec.all("volumeClaimTemplates[].metadata.name");
    let deletes_claims =
        is_set && !templates.is_empty() && spec.at("persistentVolumeClaimRetentionPolicy.whenDeleted").is("Delete");
    let may_own = subject.has_live() && subject.namespace().is_some() && (is_set || !kinds::is_built_in(subject));
    if ruling.as_ref().is_some_and(|it| it.decision == Decision::Delete(Some(Cascade::Orphan)))
        || !(deletes_claims || may_own)
    {
        return Ok(ruling);
    }
    let all = seen.lookup(Query::new("", "PersistentVolumeClaim").within(subject.namespace()))?;
    let owners = owners(seen, all.found())?;
    // The controller makes itself their owner only some time after the policy is set.
    let goes = |claim: &&Resource| {
        let is_owned =
            claim.live().all("metadata.ownerReferences[].uid").iter().any(|uid| owners.contains(&uid.scalar()));
        !kubernetes::is_terminating(claim)
            && (is_owned || (deletes_claims && claims::ordinal(subject, claim).is_some()))
    };
    let claims: Vec<_> = all.found().iter().filter(goes).collect();
    let lost: Vec<_> = match all.is_known() {
        true => claims.iter().map(|claim| format!("{} and its data", claim.id())).collect(),
        false => {
            let templates = templates.iter().filter(|_| deletes_claims);
            templates.map(|it| format!("the claims {}-{}-* and their data", it.scalar(), subject.name())).collect()
        }
    };
    let Some(first) = lost.first() else { return Ok(ruling) };

    let claim = claims.iter().find_map(|claim| claim_on(seen, claim).transpose()).transpose()?;
    let claimed = claim
        .filter(|_| seen.is_enabled("contents"))
        .map(|it| hold_back(seen, "contents", format!("it would take along {it}")));
    let advice = if deletes_claims { RETAIN } else { "" };
    let keeping = claimed.or_else(|| guard(seen, &format!("it would take along {first}{advice}")));
    // The new one adopts the pods and the claims, as long as it selects them and has a place for each.
    let is_succeeded = is_set
        && subject.desired().at("spec.selector").to_value() == spec.get("selector").to_value()
        && claims::scaled_away(subject).next().is_none();
    Ok(Some(match keeping {
        Some(_) if subject.intent() == Intent::Present && is_succeeded => {
            Ruling::delete_with(Cascade::Orphan, RULE, "its pods and claims stay, for the new one")
        }
        Some(keeping) => keeping,
        None if matches!(all, Lookup::Forbidden) && seen.is_enabled("unlisted-contents") => {
            Ruling::refuse("unlisted-contents", "you may not list the claims that would go with it, which may be kept")
        }
        None => {
            let ruling = ruling.unwrap_or_else(|| Ruling::delete("data-loss", "it owns claims"));
            lost.into_iter().fold(ruling.takes_along(claims), Ruling::loss)
        }
    }))
}

/// The update of a StatefulSet. A file that lowers the count asks for the loss, so that needs no flag.
pub(super) fn scale_down(seen: &Observation) -> Result<Option<Ruling>> {
    const CAUSE: &str = "it has fewer replicas and `whenScaled: Delete`";
    let set = seen.subject();
    if claims::scaled_away(set).next().is_none() || !seen.input_decides("/spec/replicas") {
        return Ok(None);
    }
    let all = seen.lookup(Query::new("", "PersistentVolumeClaim").within(set.namespace()))?;
    if matches!(all, Lookup::Forbidden) && seen.is_enabled("unlisted-contents") {
        let reason = format!("{CAUSE}, and you may not list the claims that would go, which may be kept");
        return Ok(Some(Ruling::refuse("unlisted-contents", reason)));
    }
    let goes = |claim: &&Resource| claims::is_scaled_away(set, claim) && !kubernetes::is_terminating(claim);
    let lost: Vec<_> = all.found().iter().filter(goes).collect();
    if let Some((claim, marker)) = lost.iter().find_map(|claim| Some((claim.id(), keep::any_marker(claim)?))) {
        let reason = format!(
            "{CAUSE}, which would destroy {claim}, which is marked {marker}; take the mark off, or use `whenScaled: Retain`"
        );
        return Ok(Some(Ruling::refuse("contents", reason)));
    }
    // An earlier revision that left the count to its default shows the loss only now.
    if !lost.is_empty() && claims::keeps_its_scale(seen, set) && seen.is_enabled("one-way-change") {
        let reason = format!("{CAUSE}, which would destroy claims; --destroy-storage lets a rollback do that");
        return Ok(Some(Ruling::refuse("one-way-change", reason)));
    }
    let ruling = Ruling::delete("contents", CAUSE).takes_along(lost.iter().copied());
    Ok(Some(lost.iter().fold(ruling, |ruling, claim| ruling.loss(format!("{} and its data", claim.id())))))
}

/// The uids of the subject and of its StatefulSets, through which many operators own their claims.
fn owners<'a>(seen: &'a Observation, claims: &[Resource]) -> Result<Vec<&'a str>> {
    let subject = seen.subject();
    let Some(uid) = kubernetes::uid(subject) else { return Ok(Vec::new()) };
    let has_set =
        |claim: &Resource| claim.live().all("metadata.ownerReferences[].kind").iter().any(|it| it.is("StatefulSet"));
    if kinds::is_built_in(subject) || !claims.iter().any(has_set) {
        return Ok(vec![uid]);
    }
    let sets = seen.lookup(Query::new("apps", "StatefulSet").within(subject.namespace()).owned_by(uid))?;
    Ok(sets.found().iter().filter_map(kubernetes::uid).chain([uid]).collect())
}
