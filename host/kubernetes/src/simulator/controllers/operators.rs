//! Custom resources of kinds that there is no model of, and the operators that look after them.

use std::collections::BTreeMap;
use std::sync::Arc;

use orchestrate_core::Name;
use orchestrate_core::rules::Gate;
use serde_json::{Value, json};

use super::{Next, Progress, Subject, olm, referent};
use crate::simulator::blame::Obstacle;
use crate::simulator::cluster::Cluster;
use crate::simulator::fields::{condition, covers, items, set, text};
use crate::simulator::input::{Declarations, Key, KindSource};
use crate::simulator::kinds::{OLM, RBAC};
use crate::simulator::pods;
use crate::simulator::timing::Work;
use crate::simulator::writes::role_of;

pub(super) const FINALIZER: &str = "simulated.invalid/operator";

/// One way in which a workload may update a kind.
struct Grant {
    workload: Name,
    /// The account, the binding and the role.
    rights: Vec<Name>,
    /// None for all.
    namespace: Option<String>,
    /// The role names the kind's group, rather than all groups.
    explicit: bool,
}

/// The grants for each group and kind that has been asked about.
#[derive(Default)]
pub(in crate::simulator) struct Grants(BTreeMap<(String, String), Arc<[Grant]>>);

/// The status of an object that is taken to be ready.
pub(in crate::simulator) fn assumed_status(generation: i64) -> Value {
    let ready = condition("Ready", true, "Assumed", "the simulator has no model of this kind");
    json!({"assumed": true, "observedGeneration": generation, "conditions": [ready]})
}

pub(super) fn assume(cluster: &mut Cluster, subject: &Subject) -> Progress {
    if subject.stage > 0 {
        return subject.settle(cluster, assumed_status(subject.generation));
    }
    cluster.assumed.insert(subject.key.clone());
    adopt(cluster, &subject.key)?;
    Ok(Next::After(Work::Operate))
}

/// Waits for an operator of the kind, if the input has one, which then puts its finalizer on the object.
pub(super) fn adopt(cluster: &mut Cluster, key: &Key) -> Result<(), Obstacle> {
    let grants = grants(cluster, key);
    let mut grants = grants.iter().filter(|grant| grant.reaches(key)).peekable();
    let Some(first) = grants.peek().copied() else { return Ok(()) };
    if grants.any(|grant| grant.missing(cluster).is_none()) {
        cluster.object_mut(key).adopted = true;
        cluster.edit(key, |object| set(object, &["metadata"], "finalizers", json!([FINALIZER])));
    } else if first.explicit {
        let needed = first.missing(cluster).unwrap_or(&first.workload);
        return Err(Obstacle::until(needed, format!("its operator is not at work without {needed}")));
    }
    Ok(())
}

/// Only a running operator that still has its rights takes its finalizer off.
pub(super) fn release(cluster: &mut Cluster, key: &Key) -> Result<(), Obstacle> {
    if !cluster.objects[key].adopted {
        return Ok(());
    }
    let grants = grants(cluster, key);
    let missing: Option<Vec<&Name>> =
        grants.iter().filter(|grant| grant.reaches(key)).map(|grant| grant.missing(cluster)).collect();
    match missing.as_ref().and_then(|missing| missing.first()) {
        Some(needed) => {
            let message = format!("no operator is left that may take its finalizer off {key}");
            Err(Obstacle::order(needed, Gate::Ready, message))
        }
        None => Ok(()),
    }
}

impl Grant {
    fn reaches(&self, object: &Name) -> bool {
        self.namespace.is_none() || self.namespace == object.namespace
    }

    fn missing(&self, cluster: &Cluster) -> Option<&Name> {
        if cluster.works(&self.workload) {
            self.rights.iter().find(|it| cluster.lacks(it))
        } else {
            Some(&self.workload)
        }
    }
}

fn grants(cluster: &mut Cluster, name: &Name) -> Arc<[Grant]> {
    let known = cluster.grants.0.entry((name.group.clone(), name.kind.clone()));
    known.or_insert_with(|| find_grants(&cluster.input, name).into()).clone()
}

fn find_grants(input: &Declarations, name: &Name) -> Vec<Grant> {
    match input.custom_kind(name).map(|custom| &custom.provider) {
        Some(KindSource::Definition(_)) => {
            let mut grants = grants_by_role(input, name);
            // A workload that may update everything is the operator only where no other is.
            if grants.iter().any(|grant| grant.explicit) {
                grants.retain(|grant| grant.explicit);
            }
            grants
        }
        Some(KindSource::Subscription(_)) => {
            let subscriptions = input.held.of_kind(OLM, "Subscription");
            let operators = subscriptions.map(|(key, body)| olm::installed_by(key, &body.value()["spec"]));
            operators.map(|workload| Grant { workload, rights: Vec::new(), namespace: None, explicit: true }).collect()
        }
        _ => Vec::new(),
    }
}

fn grants_by_role(input: &Declarations, name: &Name) -> Vec<Grant> {
    let plural = input.plural(name);
    let may_update = |rule: &&Value| {
        covers(&rule["apiGroups"], &name.group)
            && covers(&rule["resources"], &plural)
            && (covers(&rule["verbs"], "update") || covers(&rule["verbs"], "patch"))
    };
    let mut grants = Vec::new();
    for (binding, body) in ["ClusterRoleBinding", "RoleBinding"].iter().flat_map(|it| input.held.of_kind(RBAC, it)) {
        let role = role_of(binding, body.value());
        let rules = input.held.get(&role).map_or(&[][..], |role| items(&role.value()["rules"]));
        let groups: Vec<&Value> = rules.iter().filter(may_update).flat_map(|rule| items(&rule["apiGroups"])).collect();
        let subjects = items(&body.value()["subjects"]).iter().filter(|it| it["kind"] == "ServiceAccount");
        for subject in subjects.filter(|_| !groups.is_empty()) {
            let account = referent(binding, "", "ServiceAccount", subject);
            for (workload, body) in pods::servers(&input.held, account.namespace.as_deref()) {
                if pods::account(workload, pods::template(workload, body.value())) == account {
                    grants.push(Grant {
                        workload: Name::clone(workload),
                        rights: vec![account.clone(), Name::clone(binding), role.clone()],
                        namespace: binding.namespace.clone(),
                        explicit: groups.iter().any(|group| text(group) == name.group),
                    });
                }
            }
        }
    }
    grants
}
