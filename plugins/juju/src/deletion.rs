//! Whether one resource may be deleted now, and what is lost with it.

use orchestrate_sdk::prelude::*;

use crate::inventory::{is_kept, listed, texts};

pub(crate) fn review(seen: &Observation) -> Result<Option<Ruling>> {
    let live = seen.subject().live();
    if !seen.subject().has_live() {
        return Ok(None);
    }
    Ok(match seen.subject().kind() {
        "model" => Some(model(seen)?),
        "machine" => machine(live),
        "application" => Some(application(seen)?),
        "unit" => Some(unit(seen)),
        "offer" => connected(live),
        _ => None,
    })
}

/// `volumes` go with the resource. Removing one that is persistent from a unit only detaches it.
fn with_storage<'a>(seen: &Observation, volumes: impl IntoIterator<Item = Field<'a>>, can_detach: bool) -> Ruling {
    let may_destroy = seen.facts().get("destroy-storage").is_true();
    let is_lost = |volume: &Field| may_destroy || !can_detach || !volume.get("persistent").is_true();
    let lost: Vec<_> = volumes.into_iter().filter(is_lost).map(|volume| volume.get("id").scalar()).collect();
    if !may_destroy && !lost.is_empty() {
        let reason = format!("Juju would destroy the storage {} with it; --destroy-storage allows that", listed(lost));
        return Ruling::refuse("storage", reason);
    }
    let ruling = Ruling::delete("storage", "no storage is destroyed unasked");
    lost.into_iter().fold(ruling, |ruling, id| ruling.loss(format!("storage {id}")))
}

fn unit(seen: &Observation) -> Ruling {
    let live = seen.subject().live();
    let ruling = with_storage(seen, live.get("storage").items(), true);
    let machine = live.get("machine");
    let is_last = machine.get("units").items().count() == 1 && !machine.get("containers").exists();
    let has_own_step =
        machine.get("key").exists() && !machine.get("wanted").is_true() && !machine.get("adopted").is_true();
    if is_last && !has_own_step {
        return ruling.loss(format!("machine {}, which Juju removes with its last unit", machine.get("id").scalar()));
    }
    ruling
}

fn application(seen: &Observation) -> Result<Ruling> {
    let live = seen.subject().live();
    // On machines, each unit has a step that answers for its storage.
    let units = live.get("units").items().filter(|unit| !unit.get("machine").exists());
    let ruling = with_storage(seen, units.flat_map(|unit| unit.get("storage").items()), true);
    if matches!(ruling.decision, Decision::Refuse) || !live.get("offers").exists() {
        return Ok(ruling);
    }
    let offers = seen.lookup(Query::new("", "offer"))?.found().iter().map(Resource::live);
    let waiting = offers.filter(|offer| offer.get("application").is(seen.subject().name())).find_map(connected);
    Ok(waiting.map_or(ruling.clone(), |waiting| Ruling { losses: ruling.losses, ..waiting }))
}

fn connected(offer: Field) -> Option<Ruling> {
    let count = offer.get("connections").integer().filter(|count| *count > 0)?;
    let relations = if count == 1 { "a relation".into() } else { format!("{count} relations") };
    let name = offer.get("name").scalar();
    Some(Ruling::not_yet("in-use", format!("the offer {name} still has {relations} from another model")))
}

fn machine(machine: Field) -> Option<Ruling> {
    if machine.get("adopted").is_true() {
        return Some(Ruling::keep("adopted-machine", "it was there before, and was matched only by its units"));
    }
    let tenants: Vec<_> = texts(machine.get("units")).chain(texts(machine.get("containers"))).collect();
    (!tenants.is_empty()).then(|| Ruling::not_yet("in-use", format!("it still holds {}", listed(tenants))))
}

fn model(seen: &Observation) -> Result<Ruling> {
    let contents = seen.lookup(Query::new("", "*"))?;
    if !contents.is_known() {
        return Ok(Ruling::refuse("model-contents", "what is in it cannot be listed"));
    }
    let contents = || contents.found().iter().filter(|resource| resource.kind() != "model");
    if let Some(kept) = contents().find(|resource| is_kept(resource)) {
        return Ok(Ruling::keep("model-contents", format!("it holds {}, which is kept", kept.key())));
    }
    let owner = |resource: &Resource| resource.annotation("orchestrate/application").map(str::to_owned);
    let mut owned = contents().filter_map(|resource| Some((resource.key(), owner(resource)?)));
    if let Some((id, other)) = owned.find(|(_, owner)| Some(owner.as_str()) != seen.application()) {
        return Ok(Ruling::refuse("model-contents", format!("it holds {id}, which belongs to {other}")));
    }
    let ruling = with_storage(seen, seen.subject().live().get("storage").items(), false);
    let unowned = contents().filter(|resource| resource.kind() == "application" && owner(resource).is_none());
    let names: Vec<_> = unowned.map(Resource::name).collect();
    Ok(if names.is_empty() { ruling } else { ruling.loss(format!("every application in it: {}", names.join(", "))) })
}
