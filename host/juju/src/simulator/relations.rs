//! The calls that add and remove relations, and Juju's inference of endpoints.

use serde_json::{Value, json};

use super::charm::{Endpoint, Role};
use super::conversation::Call;
use super::lifecycle::Event;
use super::model::{Entity, Model, Relation};
use super::{Answer, done, not_found, refuse};
use crate::client::Lenient;

/// One end of a request.
struct Side<'a> {
    application: &'a str,
    named: Option<&'a str>,
    subordinate: bool,
    /// Those that fit the request. None when the charm is unknown.
    endpoints: Option<Vec<Endpoint>>,
}

fn side<'a>(model: &Model, text: &'a str) -> Answer<Side<'a>> {
    let (application, named) = text.split_once(':').map_or((text, None), |(left, right)| (left, Some(right)));
    let mut endpoints = match model.saas.get(application) {
        Some(saas) => saas.endpoints.clone(),
        None => {
            let declared = model.application(application)?.charm.endpoints.clone();
            declared.map(|mut declared| {
                let has_own = declared.iter().any(|it| it.name == "juju-info" && it.role == Role::Provider);
                declared.extend((!has_own).then(Endpoint::implicit));
                declared
            })
        }
    };
    if let (Some(endpoints), Some(named)) = (&mut endpoints, named) {
        endpoints.retain(|endpoint| endpoint.name == named);
        if endpoints.is_empty() {
            return refuse("", format!("application \"{application}\" has no \"{named}\" relation"));
        }
    }
    Ok(Side { application, named, subordinate: model.is_subordinate(application), endpoints })
}

fn infer(model: &Model, first: &Side, second: &Side) -> Answer<[Endpoint; 2]> {
    let (Some(firsts), Some(seconds)) = (&first.endpoints, &second.endpoints) else {
        return Ok(if second.endpoints.is_some() {
            let [second, first] = presume(model, second, first);
            [first, second]
        } else {
            presume(model, first, second)
        });
    };
    let pairs = firsts.iter().flat_map(|left| seconds.iter().map(move |right| [left.clone(), right.clone()]));
    let mut pairs: Vec<_> = pairs
        .filter(|[left, right]| left.role != Role::Peer && left.role == right.role.counterpart())
        .filter(|[left, right]| left.interface == right.interface)
        .filter(|[left, right]| !(left.container || right.container) || first.subordinate || second.subordinate)
        .collect();
    let is_explicit = |pair: &[Endpoint; 2]| !pair.contains(&Endpoint::implicit());
    if pairs.len() > 1 && pairs.iter().filter(|pair| is_explicit(pair)).count() == 1 {
        pairs.retain(is_explicit);
    }
    if pairs.len() > 1 {
        let key = |pair: &[Endpoint; 2]| format!("\"{}\"", relation(first, second, pair.clone()).key());
        let keys = pairs.iter().map(key).collect::<Vec<_>>().join("; ");
        let request = format!("{} {}", first.application, second.application);
        return refuse("", format!("ambiguous relation: \"{request}\" could refer to {keys}"));
    }
    pairs.pop().map_or_else(|| refuse("", "no relations found"), Ok)
}

/// Makes up what fits, for an `unknown` charm and another that may be known.
fn presume(model: &Model, other: &Side, unknown: &Side) -> [Endpoint; 2] {
    let mut declared = other.endpoints.iter().flatten().filter(|endpoint| endpoint.role != Role::Peer);
    let is_likely = |it: &&Endpoint| {
        let attaches = other.subordinate && it.container && it.role == Role::Requirer;
        other.named.is_some() || unknown.named == Some(&it.name) || attaches
    };
    let name = other.named.or(unknown.named).unwrap_or(unknown.application);
    let mut near = declared.find(is_likely).cloned().unwrap_or_else(|| {
        let requires = other.subordinate || (!unknown.subordinate && other.application < unknown.application);
        Endpoint::new(name, if requires { Role::Requirer } else { Role::Provider }, name)
    });
    let attaches =
        |it: &Side, to: &Side| model.presumed_attachments.contains(&(it.application.into(), to.application.into()));
    let is_presumed = attaches(other, unknown) || attaches(unknown, other);
    near.container = is_presumed || (near.container && (other.subordinate || unknown.subordinate));
    let far = Endpoint::new(unknown.named.unwrap_or(&near.name), near.role.counterpart(), &near.interface);
    [near, far]
}

fn relation(first: &Side, second: &Side, [left, right]: [Endpoint; 2]) -> Relation {
    let container = left.container || right.container;
    let mut ends = vec![(first.application.to_owned(), left), (second.application.to_owned(), right)];
    ends.sort_by_key(|(_, endpoint)| endpoint.role);
    Relation { ends, container, joined: false, dying: false }
}

fn requested(model: &Model, params: &Value) -> Answer<Relation> {
    let [first, second] = params["endpoints"].items() else { return refuse("", "relation must have two endpoints") };
    let (first, second) = (side(model, first.text())?, side(model, second.text())?);
    Ok(relation(&first, &second, infer(model, &first, &second)?))
}

pub(super) fn add(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    let wanted = requested(model, params)?;
    let (key, cannot) = (wanted.key(), format!("cannot add relation \"{}\"", wanted.key()));
    if let Some(existing) = model.relations.values().find(|it| it.key() == key) {
        let state = if existing.dying { " is dying, but not yet removed" } else { "" };
        return refuse("already exists", format!("{cannot}: relation {key}{state}"));
    }
    for (name, endpoint) in &wanted.ends {
        if model.applications.get(name).is_some_and(|it| it.dying) || model.saas.get(name).is_some_and(|it| it.dying) {
            return refuse("", format!("{cannot}: application \"{name}\" is not alive"));
        }
        let uses = |it: &&Relation| it.ends.iter().any(|(other, used)| other == name && used.name == endpoint.name);
        if endpoint.limit > 0 && model.relations.values().filter(uses).count() as u64 >= endpoint.limit {
            let excess =
                format!("{name}:{} would exceed its maximum relation limit of {}", endpoint.name, endpoint.limit);
            return refuse("quota limit exceeded", format!("{cannot}: establishing a new relation for {excess}"));
        }
    }
    let endpoints: Value = wanted.ends.iter().map(|(name, endpoint)| (name.clone(), endpoint.to_json())).collect();
    create(model, wanted.ends, wanted.container);
    Ok(json!({"endpoints": endpoints}))
}

pub(super) fn create(model: &mut Model, ends: Vec<(String, Endpoint)>, container: bool) {
    let (id, relation) = (model.next("relation"), Relation { ends, container, joined: false, dying: false });
    let units = relation.ends.iter().flat_map(|(application, _)| model.units_of(application));
    let units: Vec<String> = units.map(|(name, _)| name.clone()).collect();
    model.relations.insert(id, relation);
    model.journal.push(Entity::Relation(id));
    model.clock.schedule(model.timing().hook, Event::Joins(id));
    units.iter().for_each(|unit| model.enter(unit, id));
}

pub(super) fn destroy(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    let named: Vec<&str> = params["endpoints"].items().iter().map(Lenient::text).collect();
    let is_named = |relation: &Relation| {
        let names = |(application, endpoint): &(String, Endpoint)| {
            named.contains(&application.as_str())
                || named.contains(&format!("{application}:{}", endpoint.name).as_str())
        };
        relation.ends.len() == named.len() && relation.ends.iter().all(names)
    };
    let found = model
        .relations
        .iter()
        .find(|(id, it)| if named.is_empty() { params["relation-id"] == **id } else { is_named(it) });
    let (id, relation) = found.ok_or_else(|| not_found(format!("relation \"{}\"", named.join(" "))))?;
    if relation.ends.len() == 1 {
        return refuse("", format!("cannot destroy relation \"{}\": is a peer relation", relation.key()));
    }
    model.destroy_relation(*id);
    done()
}
