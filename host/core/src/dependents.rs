//! What a backend removes by itself when an owner goes.

use std::collections::{HashMap, HashSet};

use crate::rules::KindPattern;
use crate::{Body, Resource};

/// A request for what some resources own, directly or through others.
#[derive(Clone, Copy, Debug)]
pub struct Search<'a> {
    /// Their live bodies.
    pub owners: &'a [&'a Body],
    /// The namespace that they are all in, if there is one.
    pub namespace: Option<&'a str>,
    /// Only these are of interest. They are the same throughout a run.
    pub kinds: &'a [&'a KindPattern],
    /// As `Kind.group` or `*.group`: those that a pattern for every kind can do without.
    pub optional_kinds: &'a [&'a str],
}

#[derive(Debug, Default)]
pub struct Dependents {
    pub found: Vec<Resource>,
    /// Those with an owner that cannot be traced further, each with why not.
    pub doubtful: Vec<(Resource, String)>,
    pub unlisted: Vec<Unlisted>,
}

/// A kind of interest that could not be looked through.
#[derive(Clone, Debug)]
pub struct Unlisted {
    pub group: String,
    pub kind: String,
    /// Such as "you may not list secrets in namespace shop".
    pub reason: String,
}

/// An object's uid, and those of its owners.
#[derive(Debug, Default)]
pub struct Descent {
    pub uid: String,
    pub owners: Vec<String>,
}

/// Who owns what.
#[derive(Debug)]
pub struct Ownerships<T> {
    items: Vec<(String, T)>,
    /// The positions of what each uid owns.
    owned: HashMap<String, Vec<usize>>,
}

impl<T> FromIterator<(Descent, T)> for Ownerships<T> {
    fn from_iter<I: IntoIterator<Item = (Descent, T)>>(all: I) -> Self {
        let (mut items, mut owned) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (Descent { uid, owners }, item) in all.into_iter().filter(|(descent, _)| !descent.owners.is_empty()) {
            owners.into_iter().for_each(|owner| owned.entry(owner).or_default().push(items.len()));
            items.push((uid, item));
        }
        Self { items, owned }
    }
}

impl<T> Ownerships<T> {
    /// What these uids own at any depth, less themselves. One with several owners counts for each.
    pub fn below<'a>(&'a self, uids: impl IntoIterator<Item = &'a str>) -> Vec<&'a T> {
        let mut open: Vec<_> = uids.into_iter().filter(|uid| !uid.is_empty()).collect();
        let roots: HashSet<_> = open.iter().copied().collect();
        let (mut seen, mut found) = (HashSet::new(), Vec::new());
        while let Some(owner) = open.pop() {
            for &at in self.owned.get(owner).into_iter().flatten() {
                let (uid, item) = &self.items[at];
                if !roots.contains(uid.as_str()) && seen.insert(at) {
                    found.push(item);
                    open.push(uid);
                }
            }
        }
        found
    }
}
