//! Things by name: hashed for look-ups, which are most of a simulation's work, and sorted for lists.

use std::collections::{BTreeSet, HashMap};
use std::ops::Index;

use orchestrate_core::Name;

use super::fields::is;
use super::input::Key;

pub(super) struct Table<T> {
    entries: HashMap<Key, T>,
    /// One list of names for each kind that there has been. A cluster has few kinds.
    kinds: Vec<(Key, BTreeSet<Key>)>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: HashMap::new(), kinds: Vec::new() }
    }
}

impl<T> Table<T> {
    pub fn contains_key(&self, name: &Name) -> bool {
        self.entries.contains_key(name)
    }

    pub fn get(&self, name: &Name) -> Option<&T> {
        self.entries.get(name)
    }

    pub fn get_mut(&mut self, name: &Name) -> Option<&mut T> {
        self.entries.get_mut(name)
    }

    pub fn get_key_value(&self, name: &Name) -> Option<(&Key, &T)> {
        self.entries.get_key_value(name)
    }

    pub fn insert(&mut self, key: Key, value: T) {
        match self.kinds.iter_mut().find(|(kind, _)| is(kind, &key.group, &key.kind)) {
            Some((_, names)) => drop(names.insert(key.clone())),
            None => self.kinds.push((key.clone(), BTreeSet::from([key.clone()]))),
        }
        self.entries.insert(key, value);
    }

    pub fn remove(&mut self, name: &Name) -> Option<T> {
        self.kinds.iter_mut().find(|(kind, _)| is(kind, &name.group, &name.kind))?.1.remove(name);
        self.entries.remove(name)
    }

    pub fn retain(&mut self, is_kept: impl Fn(&Key) -> bool) {
        let entries = &mut self.entries;
        self.kinds.iter_mut().for_each(|(_, names)| names.retain(|key| is_kept(key) || entries.remove(key).is_none()));
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.kinds.iter().flat_map(|(_, names)| names)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &T)> {
        self.keys().map(|key| (key, &self.entries[key]))
    }

    pub fn of_kind<'a>(&'a self, group: &str, kind: &str) -> impl Iterator<Item = (&'a Key, &'a T)> + use<'a, T> {
        self.in_scope(group, kind, None)
    }

    /// The entries of one kind in one namespace, or in all.
    pub fn in_scope<'a>(
        &'a self,
        group: &str,
        kind: &str,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = (&'a Key, &'a T)> + use<'a, T> {
        let names = self.kinds.iter().find(|(known, _)| is(known, group, kind));
        let names = names.map(|(_, names)| names.range(Name::new(group, kind, namespace, "")..)).unwrap_or_default();
        let inside = names.take_while(move |key| namespace.is_none() || key.namespace.as_deref() == namespace);
        inside.map(|key| (key, &self.entries[key]))
    }
}

impl<T> Index<&Name> for Table<T> {
    type Output = T;

    fn index(&self, name: &Name) -> &T {
        &self.entries[name]
    }
}

impl<T> Index<&Key> for Table<T> {
    type Output = T;

    fn index(&self, key: &Key) -> &T {
        &self.entries[key]
    }
}
