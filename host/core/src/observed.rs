//! Objects that were saved from backends, as the state from which an offline command or a simulation starts.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value};

use crate::dependents::{Dependents, Descent, Ownerships, Search};
use crate::rules::Query;
use crate::{Body, Name, Resource, Target};

/// What only its provider knows of a saved object.
#[derive(Clone, Copy, Debug)]
pub struct Matching {
    /// Whether it passes a query's filters on labels and owner.
    pub passes: fn(&Query, &Resource) -> bool,
    /// Whether an input that has this name means the saved object of the same name.
    pub goes_by_name: fn(&Name) -> bool,
    /// What a backend that holds these objects would say of itself.
    pub facts: fn(&Saved) -> Map<String, Value>,
    pub descent: fn(&Body) -> Descent,
}

impl Default for Matching {
    fn default() -> Self {
        Self { passes: |_, _| true, goes_by_name: |_| true, facts: |_| Map::new(), descent: |_| Descent::default() }
    }
}

/// The objects of one cluster or model. Each has a live body.
#[derive(Debug, Default)]
pub struct Saved {
    objects: BTreeMap<Name, Resource>,
    /// The name that each alias stands for.
    aliases: BTreeMap<Name, Name>,
    matching: Matching,
    ownerships: OnceLock<Ownerships<Name>>,
}

impl Saved {
    pub fn all(&self) -> impl Iterator<Item = &Resource> + Clone {
        self.objects.values()
    }

    /// Those of one kind, in one namespace or in all.
    pub fn of_kind<'a>(
        &'a self,
        group: &'a str,
        kind: &'a str,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Resource> + use<'a> {
        let is_inside = move |it: &&Resource| {
            (it.name.group == group && it.name.kind == kind)
                && (namespace.is_none() || it.name.namespace.as_deref() == namespace)
        };
        self.objects.range(Name::new(group, kind, namespace, "")..).map(|(_, it)| it).take_while(is_inside)
    }

    /// The one that a resource of an input is.
    pub fn counterpart(&self, resource: &Resource) -> Option<&Resource> {
        let name = Some(&resource.name).filter(|name| (self.matching.goes_by_name)(name))?;
        let aliases = resource.aliases.iter().map(|alias| Name { name: alias.clone(), ..name.clone() });
        // With no definition to go by, a reader may have given a namespace to what has none.
        let mut others = aliases.chain([Name { namespace: None, ..name.clone() }]);
        self.named(name).or_else(|| others.find_map(|other| self.named(&other)))
    }

    pub fn lookup<'a>(&'a self, query: &'a Query) -> Vec<&'a Resource> {
        let Query { group, kind, name, .. } = query;
        let namespace = query.namespace.as_deref();
        let exact = name.as_ref().and_then(|name| self.named(&Name::new(group, kind, namespace, name)));
        let is_named = |it: &&Resource| name.as_ref().is_none_or(|name| *name == it.name.name);
        let mut found: Vec<_> = match exact {
            Some(exact) => vec![exact],
            None if kind == "*" => {
                self.all().filter(|it| it.name.namespace.as_deref() == namespace).filter(is_named).collect()
            }
            None if name.is_some() && namespace.is_some() => Vec::new(),
            None => self.of_kind(group, kind, namespace).filter(is_named).collect(),
        };
        found.retain(|it| (self.matching.passes)(query, it));
        found
    }

    pub fn dependents(&self, search: Search<'_>) -> Dependents {
        let descent = self.matching.descent;
        let entry = |it: &Resource| Some((descent(it.live.as_ref()?), it.name.clone()));
        let ownerships = self.ownerships.get_or_init(|| self.all().filter_map(entry).collect());
        let uids: Vec<_> = search.owners.iter().map(|owner| descent(owner).uid).collect();
        let is_wanted = |Resource { target, name, .. }: &&Resource| {
            search.kinds.iter().any(|it| it.matches(target.provider, &name.group, &name.kind))
        };
        let owned = ownerships.below(uids.iter().map(String::as_str)).into_iter().map(|name| &self.objects[name]);
        Dependents { found: owned.filter(is_wanted).cloned().collect(), ..Dependents::default() }
    }

    pub fn facts(&self) -> Map<String, Value> {
        (self.matching.facts)(self)
    }

    fn named(&self, name: &Name) -> Option<&Resource> {
        self.objects.get(name).or_else(|| self.objects.get(self.aliases.get(name)?))
    }
}

/// All that was saved, by the target that it was saved from.
#[derive(Debug, Default)]
pub struct Observed(BTreeMap<Target, Arc<Saved>>);

impl Observed {
    /// Of two objects with one name, the later counts.
    pub fn new(resources: Vec<Resource>, matching: impl Fn(&str) -> Matching) -> Self {
        let mut targets = BTreeMap::<Target, Saved>::new();
        for resource in resources {
            let empty = || Saved { matching: matching(resource.target.provider), ..Saved::default() };
            let saved = targets.entry(resource.target.clone()).or_insert_with(empty);
            for alias in &resource.aliases {
                saved.aliases.insert(Name { name: alias.clone(), ..resource.name.clone() }, resource.name.clone());
            }
            saved.objects.insert(resource.name.clone(), resource);
        }
        Self(targets.into_iter().map(|(target, saved)| (target, Arc::new(saved))).collect())
    }

    /// What `target` holds. None if nothing was saved from it, although something was from another.
    pub fn on(&self, target: &Target) -> Option<Arc<Saved>> {
        if self.0.is_empty() {
            return Some(Arc::default());
        }
        let own: Vec<_> = self.0.iter().filter(|(other, _)| other.provider == target.provider).collect();
        // A target's name may start with where it is, and a saved one's does not.
        let is_named = |name: &str| {
            target.name.strip_suffix(name).is_some_and(|place| place.is_empty() || place.ends_with([':', '/']))
        };
        let found = match own[..] {
            [only] if only.0.name.is_empty() || target.name.is_empty() => only,
            _ => *own.iter().find(|(other, _)| is_named(&other.name))?,
        };
        Some(found.1.clone())
    }
}
