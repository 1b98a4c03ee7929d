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
        "machine" => machine(seen),
        "application" => Some(application(seen)?),
        "unit" => Some(unit(seen)),
        "offer" => connected(live),
        "storage-pool" => crate::pools::review(seen),
        "relation" if live.get("storage").exists() => Some(with_storage(seen, live.get("storage").items(), true)),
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
    let is_ours = !["wanted", "adopted", "existing"].iter().any(|field| machine.get(field).is_true());
    let has_own_step = machine.get("key").exists() && is_ours;
    // Where several units leave it together, the first of them says so.
    let is_first = texts(machine.get("units")).next() == live.get("name").text();
    if machine.get("emptied").is_true() && is_first && !has_own_step {
        return ruling.loss(format!("machine {}, which Juju removes with its last unit", machine.get("id").scalar()));
    }
    ruling
}

fn application<'a>(seen: &'a Observation) -> Result<Ruling> {
    let live = seen.subject().live();
    if let Some(count) = live.get("hidden-connections").integer() {
        let reason = format!(
            "it has {} from another model, through an offer that only an admin of this one can see",
            relations(count)
        );
        return Ok(Ruling::refuse("hidden-offer", reason));
    }
    if live.get("may-have-consumers").is_true() {
        let reason =
            "another model may be related to it, which only an admin of this one can see while it has no units";
        return Ok(Ruling::refuse("hidden-offer", reason));
    }
    let storage = |unit: Field<'a>| unit.get("storage").items();
    let ruling = with_storage(seen, live.get("units").items().flat_map(storage), true);
    if matches!(ruling.decision, Decision::Refuse) {
        return Ok(ruling);
    }
    // A principal unit on a machine has a step of its own, which names what is lost with it.
    let stepless = live.get("units").items().filter(|it| !it.get("machine").exists() || it.get("principal").exists());
    let ruling = with_storage(seen, stepless.flat_map(storage), true);
    if !live.get("offers").exists() {
        return Ok(ruling);
    }
    let offers = seen.lookup(Query::new("", "offer"))?.found().iter().map(Resource::live);
    let waiting = offers.filter(|offer| offer.get("application").is(seen.subject().name())).find_map(connected);
    Ok(waiting.map_or(ruling.clone(), |waiting| Ruling { losses: ruling.losses, ..waiting }))
}

fn relations(count: i64) -> String {
    if count == 1 { "a relation".into() } else { format!("{count} relations") }
}

fn connected(offer: Field) -> Option<Ruling> {
    let count = offer.get("connections").integer().filter(|count| *count > 0)?;
    let (name, relations) = (offer.get("name").scalar(), relations(count));
    let consumers = Some(listed(texts(offer.get("consumers")))).filter(|names| !names.is_empty());
    let consumers = consumers.unwrap_or("another model".into());
    Some(Ruling::not_yet("in-use", format!("the offer {name} still has {relations} from {consumers}")))
}

fn machine(seen: &Observation) -> Option<Ruling> {
    let machine = seen.subject().live();
    // One that Juju removes with its last unit is awaited, since calling it kept would be untrue.
    let goes_anyway =
        machine.get("life").exists() || (machine.get("emptied").is_true() && machine.get("units").exists());
    if machine.get("adopted").is_true() && !goes_anyway {
        return Some(Ruling::keep("adopted-machine", "it was there before, and was matched only by its units"));
    }
    let tenants: Vec<_> = texts(machine.get("units")).chain(texts(machine.get("containers"))).collect();
    let storage = machine.get("storage").exists().then(|| with_storage(seen, machine.get("storage").items(), false));
    if tenants.is_empty() || storage.as_ref().is_some_and(|it| matches!(it.decision, Decision::Refuse)) {
        return storage;
    }
    Some(Ruling::not_yet("in-use", format!("it still holds {}", listed(tenants))))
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
    let live = seen.subject().live();
    if live.get("foreign").exists() {
        let foreign = listed(texts(live.get("foreign")));
        return Ok(Ruling::refuse("model-contents", format!("it holds {foreign}, which this run does not remove")));
    }
    let ruling = with_storage(seen, live.get("storage").items(), false);
    let waiting = contents().filter(|it| it.kind() == "offer").map(Resource::live).find_map(connected);
    Ok(match waiting.filter(|_| !matches!(ruling.decision, Decision::Refuse)) {
        Some(waiting) => Ruling { losses: ruling.losses, ..waiting },
        None => ruling,
    })
}
