//! A replica count on its way to an autoscaler, in its care, and on its way back.

use std::collections::HashMap;

use orchestrate_sdk::prelude::*;

use crate::kinds;

const RULE: &str = "autoscaled-replicas";
const REPLICAS: &str = "/spec/replicas";

const HORIZONTAL: (&str, &str) = ("autoscaling", "HorizontalPodAutoscaler");
const KEDA: (&str, &str) = ("keda.sh", "ScaledObject");

/// The kind, namespace and name of something that an autoscaler scales.
type Scaled<'a> = (&'a str, Option<&'a str>, &'a str);

pub(super) fn handle(batch: &Batch, handling: &mut Handling) {
    let applied = || batch.resources().iter().filter(|resource| resource.intent() == Intent::Present);
    let mut declared = HashMap::<Scaled, bool>::new();
    for (scaler, target) in applied().filter_map(|scaler| Some((scaler, scale_target(scaler)?))) {
        *declared.entry(target).or_default() |= acts_at_zero(scaler);
    }
    for resource in applied() {
        let scaler = match declared.get(&identity(resource)) {
            Some(&acts_at_zero) => Some(acts_at_zero),
            None => match outside_scaler(batch, resource) {
                Ok(scaler) => scaler,
                Err(Unknown) => continue,
            },
        };
        let (fields, count) = (vec![REPLICAS.into()], resource.live().at("spec.replicas").integer());
        let (treatment, reason) = match scaler {
            Some(acts_at_zero) if acts_at_zero || count != Some(0) => {
                (Treatment::LeaveFields(fields), "an autoscaler sets it")
            }
            Some(_) => (Treatment::fields(&FieldRule::Reclaim, fields), "its autoscaler does nothing at zero"),
            None if holders(resource).any(is_autoscaler) => {
                (Treatment::fields(&FieldRule::Reclaim, fields), "the autoscaler that set it has gone")
            }
            None => continue,
        };
        handling.add(resource, treatment, RULE, reason);
    }
}

fn identity(resource: &Resource) -> Scaled<'_> {
    (resource.kind(), resource.namespace(), resource.name())
}

pub(crate) fn scale_target(scaler: &Resource) -> Option<Scaled<'_>> {
    let scales = [HORIZONTAL, KEDA].iter().any(|(group, kind)| scaler.is(group, kind));
    let target = scales.then(|| scaler.body().at("spec.scaleTargetRef"))?;
    Some((target.get("kind").text().unwrap_or("Deployment"), scaler.namespace(), target.get("name").text()?))
}

/// Whether zero replicas are its own choice. KEDA makes an autoscaler for all counts but that one.
fn acts_at_zero(scaler: &Resource) -> bool {
    scaler.is(KEDA.0, KEDA.1)
        || scaler.label("scaledobject.keda.sh/name").is_some()
        || scaler.body().at("spec.minReplicas").integer() == Some(0)
}

/// The field managers of the live count.
fn holders(resource: &Resource) -> impl Iterator<Item = Field<'_>> {
    let entries = resource.live().at("metadata.managedFields").items();
    entries.filter(|entry| entry.get("fieldsV1").get("f:spec").get("f:replicas").exists())
}

fn is_autoscaler(entry: Field) -> bool {
    entry.get("manager").is("kube-controller-manager") || is_keda(entry)
}

fn is_keda(entry: Field) -> bool {
    entry.get("manager").scalar().starts_with("keda")
}

/// There is no need to know, or no way.
struct Unknown;

/// An autoscaler that the input does not hold, as `oc autoscale` makes, and whether it acts at zero.
fn outside_scaler(batch: &Batch, resource: &Resource) -> Result<Option<bool>, Unknown> {
    if !resource.has_live() || !(kinds::is_workload(resource) || resource.mentions("\"subresource\":\"scale\"")) {
        return Err(Unknown);
    }
    let [wanted, count] = [resource.desired(), resource.live()].map(|body| body.at("spec.replicas").integer());
    // A count that has left the input would be reset.
    let is_dropped = || holders(resource).any(|entry| !entry.get("subresource").exists());
    if count.is_none() || wanted == count || (wanted.is_none() && !is_dropped()) {
        return Err(Unknown);
    }
    let mut found = None;
    for (group, kind) in [Some(HORIZONTAL), holders(resource).any(is_keda).then_some(KEDA)].into_iter().flatten() {
        let scalers = batch.lookup(Query::new(group, kind).within(resource.namespace()));
        let scalers = scalers.ok().filter(|scalers| scalers.is_known()).ok_or(Unknown)?;
        let is_in_run = |group, kind, name: &str| {
            batch.of_kind(group, kind).any(|own| own.namespace() == resource.namespace() && own.name() == name)
        };
        for scaler in scalers.found().iter().filter(|it| scale_target(it) == Some(identity(resource))) {
            // The run removes it or points it elsewhere, itself or through the ScaledObject that made it.
            let maker = scaler.label("scaledobject.keda.sh/name");
            if !is_in_run(group, kind, scaler.name()) && !maker.is_some_and(|name| is_in_run(KEDA.0, KEDA.1, name)) {
                found = found.max(Some(acts_at_zero(scaler)));
            }
        }
    }
    Ok(found)
}
