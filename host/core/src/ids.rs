//! The ids of a run: the shortest that tell its resources apart, and how a user's id finds one.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::{Problem, Resource, Target};

/// Leaves one of each set of identical resources. Two different bodies for one name are an error, unless their
/// annotations differ too: one may then be a hook, which is for the rules to say.
pub fn merge_duplicates(resources: &mut Vec<Resource>) -> Vec<Problem> {
    let mut problems = Vec::new();
    let (mut first, mut twins) = (HashMap::with_capacity(resources.len()), HashMap::new());
    let mut is_first = Vec::with_capacity(resources.len());
    for resource in resources.iter() {
        let (target, name, annotations) = (&resource.target, &resource.name, &resource.annotations);
        let earlier = match *first.entry((target, name)).or_insert(resource) {
            first if std::ptr::eq(first, resource) => None,
            first if first.annotations == *annotations || first.desired == resource.desired => Some(first),
            _ => twins.insert((target, name, annotations), resource),
        };
        is_first.push(earlier.is_none());
        problems.extend(earlier.filter(|it| it.desired != resource.desired).map(|it| defined_twice(resource, it)));
    }
    let mut is_first = is_first.into_iter();
    resources.retain(|_| is_first.next().unwrap_or(true));
    problems
}

pub fn defined_twice(resource: &Resource, earlier: &Resource) -> Problem {
    let other = Problem::error("the other definition").at(earlier.origin.clone());
    let problem = Problem::error(format!("{} is defined twice, with different content", resource.name));
    problem.at(resource.origin.clone()).with_details(vec![other])
}

/// The id of the `number`th resource of one name, counting from 1. Only the first is found by that name.
pub fn twin_id(id: &str, number: usize) -> String {
    if number == 1 { id.into() } else { format!("{id}#{number}") }
}

/// A twin's id without its number.
pub fn shared_id(resource: &Resource) -> &str {
    let head = resource.id.rsplit_once('#').filter(|(head, _)| head.ends_with(&resource.name.name));
    head.map_or(&resource.id, |(head, _)| head)
}

/// Adds the group to kinds that two groups share, the target to ids that two targets share, and a number to twins.
pub fn assign_ids(resources: &mut [Resource]) {
    let mut only_group: HashMap<&str, Option<&str>> = HashMap::new();
    for Resource { name, .. } in resources.iter() {
        let group = only_group.entry(&name.kind).or_insert(Some(&name.group));
        group.take_if(|group| *group != name.group);
    }
    let ids: Vec<String> = (resources.iter().map(|resource| &resource.name))
        .map(|name| if only_group[name.kind.as_str()].is_some() { name.to_string() } else { name.qualified() })
        .collect();
    let mut uses: HashMap<&str, Vec<(Target, usize)>> = HashMap::with_capacity(ids.len());
    let mut numbers = Vec::with_capacity(ids.len());
    for (Resource { target, .. }, id) in resources.iter().zip(&ids) {
        let targets = uses.entry(id).or_default();
        let known = targets.iter().position(|(other, _)| other == target);
        let at = known.unwrap_or(targets.len());
        targets.extend(known.is_none().then(|| (target.clone(), 0)));
        targets[at].1 += 1;
        numbers.push(targets[at].1);
    }
    for ((resource, id), number) in resources.iter_mut().zip(&ids).zip(numbers) {
        let id = if uses[id.as_str()].len() > 1 { on_target(&resource.target, id) } else { id.clone() };
        resource.id = if number == 1 { id } else { twin_id(&id, number) };
    }
}

pub(crate) fn on_target(target: &Target, id: &str) -> String {
    if target.name.is_empty() { id.to_owned() } else { format!("{}:{id}", target.name) }
}

/// Finds resources by any spelling of their names.
pub struct Directory<'a> {
    resources: Vec<&'a Resource>,
    by_id: HashMap<&'a str, usize>,
    /// By the last part of the name, which every spelling shares and which needs no allocation.
    by_tail: HashMap<(&'a str, &'a str), Vec<usize>>,
}

impl<'a> Directory<'a> {
    pub fn new(resources: impl IntoIterator<Item = &'a Resource>) -> Self {
        let resources: Vec<_> = resources.into_iter().collect();
        let by_id = resources.iter().enumerate().map(|(index, resource)| (resource.id.as_str(), index)).collect();
        let mut by_tail: HashMap<_, Vec<usize>> = HashMap::with_capacity(resources.len());
        let firsts = resources.iter().enumerate().filter(|(_, resource)| shared_id(resource) == resource.id);
        for (index, Resource { name, aliases, .. }) in firsts {
            let tail = match &name.namespace {
                Some(namespace) => (namespace.as_str(), name.name.as_str()),
                None => split_tail(&name.name),
            };
            match by_tail.entry(tail) {
                Entry::Occupied(mut found) => found.get_mut().push(index),
                Entry::Vacant(free) => drop(free.insert(vec![index])),
            }
            for alias in aliases.iter().filter(|alias| **alias != name.name) {
                by_tail.entry((tail.0, alias)).or_default().push(index);
            }
        }
        Self { resources, by_id, by_tail }
    }

    /// The position of the resource with exactly this id.
    pub fn by_id(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    /// The resource at `index`, and the others of its name.
    pub fn with_twins(&self, index: usize) -> impl Iterator<Item = usize> {
        (1..).map_while(move |number| self.by_id(&twin_id(&self.resources[index].id, number)))
    }

    /// The resources of `target` that provide `key` by being named so.
    pub fn by_key(&self, target: &Target, key: &str) -> Vec<usize> {
        self.spelled(key, |other| other == target)
    }

    /// What a user means by `id`: a resource on the target `near` if there is one, else those anywhere.
    pub fn named(&self, id: &str, near: Option<&Target>) -> Vec<usize> {
        let nearby = near.map(|target| self.by_key(target, id)).unwrap_or_default();
        if !nearby.is_empty() {
            return nearby;
        }
        if let Some(exact) = self.by_id(id).filter(|&exact| self.resources[exact].aliases.is_empty()) {
            return vec![exact];
        }
        // Both a target's name and a resource's may hold colons, so each is tried as the separator.
        let prefixed = id.match_indices(':').map(|(at, _)| self.spelled(&id[at + 1..], |t| *t.name == id[..at]));
        std::iter::once(self.spelled(id, |_| true)).chain(prefixed).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// Two of what [`Self::named`] found, if the id leaves the choice between them open. An alias means them all.
    pub fn rivals(&self, found: &[usize]) -> Option<[usize; 2]> {
        let place = |index: usize| (&self.resources[index].target, &self.resources[index].name.group);
        let (&first, others) = found.split_first()?;
        Some([first, *others.iter().find(|&&other| place(other) != place(first))?])
    }

    fn spelled(&self, spelling: &str, wanted: impl Fn(&Target) -> bool) -> Vec<usize> {
        let Some((qualified_kind, tail)) = spelling.split_once('/') else { return Vec::new() };
        let (kind, group) = qualified_kind.split_once('.').unwrap_or((qualified_kind, ""));
        let candidates = self.by_tail.get(&split_tail(tail)).into_iter().flatten().copied();
        let of_kind = candidates.filter(|&i| self.resources[i].name.kind == kind && wanted(&self.resources[i].target));
        let (exact, others): (Vec<_>, Vec<_>) = of_kind.partition(|&i| self.resources[i].name.group == group);
        if exact.is_empty() && group.is_empty() { others } else { exact }
    }
}

fn split_tail(tail: &str) -> (&str, &str) {
    tail.split_once('/').unwrap_or(("", tail))
}

/// The few of `known` that `mistyped` most likely stands for, the likeliest first.
pub fn similar_ids<'a>(mistyped: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mistyped = mistyped.to_lowercase();
    let mut scored: Vec<(usize, &str)> = (known.into_iter())
        .filter_map(|id| {
            let lower = id.to_lowercase();
            let mut parts = lower.split(['/', ':']);
            let has_every_part = mistyped.split(['/', ':']).all(|wanted| parts.any(|part| part == wanted));
            let distance = strsim::damerau_levenshtein(&mistyped, &lower);
            (has_every_part || distance <= (mistyped.len() / 5).clamp(1, 3)).then_some((distance, id))
        })
        .collect();
    scored.sort_unstable();
    scored.into_iter().take(3).map(|(_, id)| id).collect()
}

/// Names the one of `known` that a mistyped word is nearest to, or that it shortens or lengthens.
pub fn nearest_hint<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let (known, lower) = (Vec::from_iter(known), word.to_lowercase());
    let shared = |other: &str| other.chars().zip(lower.chars()).take_while(|(a, b)| a == b).count();
    let by_start = || known.iter().copied().filter(|other| shared(other) >= 3).max_by_key(|other| shared(other));
    let nearest = similar_ids(word, known.iter().copied()).first().copied().or_else(by_start)?;
    Some(format!("did you mean `{nearest}`?"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Body, Name};

    fn resource(target: &str, group: &str, kind: &str, name: &str) -> Resource {
        Resource::new(Target::new("test", target), Name::new(group, kind, Some("ns"), name))
    }

    fn sample() -> Vec<Resource> {
        let mut resources = vec![
            resource("east", "", "Door", "a"),
            resource("east", "x.io", "Door", "b"),
            resource("east", "x.io", "Lamp", "c:1"),
            resource("ctl:west", "x.io", "Lamp", "c:1"),
        ];
        assign_ids(&mut resources);
        resources
    }

    #[test]
    fn ids_grow_only_where_they_would_be_ambiguous() {
        let ids: Vec<_> = sample().into_iter().map(|resource| resource.id).collect();
        assert_eq!(ids, ["Door/ns/a", "Door.x.io/ns/b", "east:Lamp/ns/c:1", "ctl:west:Lamp/ns/c:1"]);
    }

    #[test]
    fn every_spelling_finds_its_resource() {
        let resources = sample();
        let directory = Directory::new(&resources);
        assert_eq!(directory.named("Door/ns/b", None), [1]);
        assert_eq!(directory.named("east:Door/ns/a", None), [0]);
        assert_eq!(directory.named("ctl:west:Lamp.x.io/ns/c:1", None), [3]);
        assert_eq!(directory.named("Lamp/ns/c:1", Some(&resources[3].target)), [3]);
        assert_eq!(directory.named("Lamp/ns/c:1", None), [2, 3]);
        assert!(directory.named("Door.y.io/ns/b", None).is_empty());
    }

    #[test]
    fn identical_duplicates_merge_and_different_ones_are_refused() {
        let with = |value| Resource { desired: Some(Body::new(json!(value))), ..resource("", "", "Door", "a") };
        let mut same = vec![with(1), with(1)];
        assert!(merge_duplicates(&mut same).is_empty());
        assert_eq!(same.len(), 1);
        let problems = merge_duplicates(&mut vec![with(1), with(2)]);
        assert_eq!(problems[0].message, "Door/ns/a is defined twice, with different content");
    }

    #[test]
    fn slips_and_partial_ids_get_suggestions() {
        let known = ["Door/ns/front", "Lamp/ns/porch"];
        for mistyped in ["door/ns/fornt", "Door/front", "front"] {
            assert_eq!(similar_ids(mistyped, known), ["Door/ns/front"]);
        }
        assert!(similar_ids("Window/other/attic", known).is_empty());
    }
}
