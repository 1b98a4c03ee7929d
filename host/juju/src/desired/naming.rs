//! The names that Juju accepts, and those that we give to what has none.

use std::collections::{BTreeSet, HashMap};

use orchestrate_core::Resource;

use super::{Desired, End, Relation};

/// The most units and machines that one bundle or plan may ask for.
pub const MOST_UNITS: usize = 20_000;

pub fn check_application_name(name: &str) -> Result<(), String> {
    let is_word = |word: &str| {
        word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
            && word.bytes().any(|byte| byte.is_ascii_lowercase())
    };
    if name.starts_with(|c: char| c.is_ascii_lowercase()) && name.split('-').all(is_word) {
        return Ok(());
    }
    Err(format!(
        "Juju does not accept the name `{name}`: it takes lower-case letters, digits and dashes, with a letter \
         first and somewhere after each dash"
    ))
}

pub fn check_endpoint_name(name: &str) -> Result<(), String> {
    let fits = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '_');
    if name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(fits) {
        return Ok(());
    }
    Err(format!("`{name}` is not the name of an endpoint"))
}

/// A number as Juju writes it in ids: no sign and no leading zero.
pub fn id_number(text: &str) -> Option<usize> {
    text.parse().ok().filter(|number: &usize| number.to_string() == text)
}

/// The offer's name in `[controller:][owner/]model.offer[:endpoint]`, and the URL without the endpoint.
pub fn split_offer_url(url: &str) -> Result<(&str, &str), String> {
    let invalid = || format!("`{url}` is not the URL of an offer, such as `admin/model.offer`");
    let (model, rest) = url.rsplit_once('.').ok_or_else(invalid)?;
    let offer = rest.split(':').next().unwrap_or_default();
    if model.is_empty() || offer.is_empty() || offer.contains('/') || url.contains(char::is_whitespace) {
        return Err(invalid());
    }
    Ok((offer, &url[..model.len() + 1 + offer.len()]))
}

/// A name for each of one model's relations, whose ends are sorted.
pub fn relation_names(relations: &[&[End; 2]]) -> Vec<String> {
    let pair = |ends: &[End; 2]| format!("{}+{}", ends[0].application, ends[1].application);
    let mut uses = HashMap::<String, usize>::new();
    for ends in relations {
        *uses.entry(pair(ends)).or_default() += 1;
    }
    let name = |ends: &&[End; 2]| if uses[&pair(ends)] == 1 { pair(ends) } else { format!("{}+{}", ends[0], ends[1]) };
    relations.iter().map(name).collect()
}

/// Every way to write a relation with these applications and endpoints. Its name depends on the other relations of the
/// pair, and these do not, so an id that a user has written down keeps its meaning.
pub fn relation_aliases(ends: [(&str, Option<&str>); 2]) -> Vec<String> {
    let [first, second] = ends.map(|(application, endpoint)| {
        Vec::from_iter([application.to_owned()].into_iter().chain(endpoint.map(|it| format!("{application}:{it}"))))
    });
    let pairs = first.iter().flat_map(|left| second.iter().map(move |right| (left, right)));
    let aliases = pairs.flat_map(|(left, right)| [format!("{left}+{right}"), format!("{right}+{left}")]);
    BTreeSet::from_iter(aliases).into_iter().collect()
}

/// Gives each relation among a reader's resources its aliases.
pub(crate) fn add_relation_aliases(resources: &mut [Resource]) {
    for resource in resources {
        if let Some(Relation { ends, .. }) = Relation::of(resource) {
            resource.aliases = relation_aliases(ends.each_ref().map(|it| (&*it.application, it.endpoint.as_deref())));
        }
    }
}

/// Terraform takes `a` and `a[0]` for the same thing when a resource gains or loses its `count`.
pub(crate) fn with_count_toggled(address: &str) -> Option<String> {
    let gained = address.strip_suffix("[0]").map(String::from);
    gained.or_else(|| (!address.ends_with(']')).then(|| format!("{address}[0]")))
}
