//! The calls that add and remove relations, and Juju's inference of endpoints.

use serde_json::{Value, json};

use super::{Call, terms};
use crate::client::Lenient;
use crate::simulator::charm::{Endpoint, EndpointRole};
use crate::simulator::model::{Life, Model, Relation};
use crate::simulator::settings::Version;
use crate::simulator::workers::removal;
use crate::simulator::workers::scopes;
use crate::simulator::{Answer, done, not_found, refuse};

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
    let no_candidates = || refuse("", format!("no candidates for {text}: relation endpoint not found"));
    let mut endpoints = match (model.saas.get(application), model.application(application)) {
        (Some(saas), _) => saas.endpoints.clone(),
        (None, Err(_)) if model.version() == Version::V4 => return no_candidates(),
        (None, application) => application?.charm.relatable(),
    };
    if let (Some(endpoints), Some(named)) = (&mut endpoints, named) {
        endpoints.retain(|endpoint| endpoint.name == named);
        if endpoints.is_empty() && model.version() == Version::V4 {
            return no_candidates();
        } else if endpoints.is_empty() {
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
        .filter(|[left, right]| left.role != EndpointRole::Peer && left.role == right.role.counterpart())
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
    let mut declared = other.endpoints.iter().flatten().filter(|endpoint| endpoint.role != EndpointRole::Peer);
    let is_likely = |it: &&Endpoint| {
        let attaches = other.subordinate && it.container && it.role == EndpointRole::Requirer;
        other.named.is_some() || unknown.named == Some(&it.name) || attaches
    };
    let name = other.named.or(unknown.named).unwrap_or(unknown.application);
    let mut near = declared.find(is_likely).cloned().unwrap_or_else(|| {
        let requires = other.subordinate || (!unknown.subordinate && other.application < unknown.application);
        Endpoint::new(name, if requires { EndpointRole::Requirer } else { EndpointRole::Provider }, name)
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
    Relation { ends, container, ..Relation::default() }
}

fn requested(model: &Model, first: &str, second: &str) -> Answer<Relation> {
    let (first, second) = (side(model, first)?, side(model, second)?);
    Ok(relation(&first, &second, infer(model, &first, &second)?))
}

fn check(model: &Model, wanted: &Relation) -> Answer<()> {
    let (key, is_v4) = (wanted.key(), model.version() == Version::V4);
    if let Some((_, existing)) = model.relations_of(&wanted.ends[0].0).find(|(_, it)| it.key() == key) {
        return match existing.life {
            _ if is_v4 => refuse("", format!("relation {key}: already exists")),
            Life::Alive => refuse("already exists", format!("relation {key}")),
            _ => refuse("already exists", format!("relation {key} is dying, but not yet removed")),
        };
    }
    for (name, endpoint) in &wanted.ends {
        let saas = model.saas.get(name);
        if model.applications.get(name).map(|it| it.life).or(saas.map(|it| it.life)) != Some(Life::Alive) {
            return refuse("", format!("application \"{name}\" is not alive"));
        }
        if saas.is_some_and(|it| it.terminated.is_some()) {
            return refuse("", format!("remote offer {name} is terminated"));
        }
        let uses = model.relations_of(name).filter(|(_, it)| it.endpoint(name) == endpoint.name);
        if endpoint.limit > 0 && uses.count() as u64 >= endpoint.limit {
            let excess = format!(
                "establishing a new relation for {name}:{} would exceed its maximum relation limit of {}",
                endpoint.name, endpoint.limit
            );
            return if is_v4 {
                refuse("", format!("relation {key}: {excess}"))
            } else {
                refuse("quota limit exceeded", excess)
            };
        }
    }
    Ok(())
}

pub(super) fn add(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    let [first, second] = params["endpoints"].items() else { return refuse("", "relation must have two endpoints") };
    let requested = requested(model, first.text(), second.text());
    let wanted = if model.version() == Version::V4 {
        let adding = format!("adding relation between endpoints {first} and {second}");
        let wanted =
            requested.map_err(|it| it.during(format!("{adding}: cannot relate endpoints {first} and {second}")))?;
        let ends = wanted.key().replace(' ', "\", \"");
        check(model, &wanted).map_err(|it| it.during(format!("{adding}: cannot add relation \"{ends}\"")))?;
        wanted
    } else {
        let wanted = requested?;
        check(model, &wanted).map_err(|it| it.during(format!("cannot add relation \"{}\"", wanted.key())))?;
        wanted
    };
    let endpoints: Value = wanted.ends.iter().map(|(name, endpoint)| (name.clone(), endpoint.to_json())).collect();
    let source = wanted.ends.iter().find_map(|(name, _)| model.saas.get(name)).map(|it| it.source_model.clone());
    let id = scopes::add_relation(model, wanted.ends, wanted.container);
    if let Some(far_id) = source.and_then(|uuid| Some(call.world.models.get_mut(&uuid)?.next("relation"))) {
        call.model()?.relations.entry(id).and_modify(|relation| relation.far_id = far_id);
    }
    Ok(json!({"endpoints": endpoints}))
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
    let found = match named.first().and_then(|end| end.split(':').next()) {
        Some(application) => model.relations_of(application).find(|(_, it)| is_named(it)),
        None => params["relation-id"].as_u64().and_then(|id| Some((id, model.relations.get(&id)?))),
    };
    let (id, relation) = found.ok_or_else(|| match model.version() {
        Version::V4 => not_found(format!("relation with endpoints [{}] or id 0", named.join(" "))),
        _ => not_found(format!("relation matching \"{}\"", named.join(" "))),
    })?;
    if relation.ends.len() == 1 {
        return refuse("", format!("cannot destroy relation \"{}\": is a peer relation", relation.key()));
    }
    removal::destroy_relation(model, id, terms(model, params));
    done()
}
