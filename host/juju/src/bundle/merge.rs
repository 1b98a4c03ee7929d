//! Lays overlays over a bundle, by Juju's rules.

use std::collections::{BTreeMap, HashMap, HashSet};

use orchestrate_core::{Gap, Problem};

use super::node::{Layer, Node, Report};

/// An application's keys whose entries merge one by one.
const MAPS: [&str; 8] =
    ["options", "annotations", "bindings", "storage", "devices", "resources", "offers", "exposed-endpoints"];
const SCALARS: [&str; 13] = [
    "charm",
    "channel",
    "revision",
    "series",
    "base",
    "num_units",
    "scale",
    "to",
    "placement",
    "constraints",
    "expose",
    "trust",
    "plan",
];

#[derive(Default)]
pub(super) struct Merged<'a> {
    pub kind: Option<Node<'a>>,
    pub series: Option<Node<'a>>,
    pub base: Option<Node<'a>>,
    pub applications: Vec<MergedApplication<'a>>,
    pub machines: Vec<(&'a str, Node<'a>)>,
    pub saas: Vec<(&'a str, Node<'a>)>,
    pub relations: Vec<Node<'a>>,
    pub gaps: Vec<Gap>,
}

/// An application, with each key from the last document that set it.
pub(super) struct MergedApplication<'a> {
    pub name: &'a str,
    pub at: Node<'a>,
    scalars: BTreeMap<&'a str, Node<'a>>,
    maps: BTreeMap<&'a str, BTreeMap<&'a str, Node<'a>>>,
}

impl<'a> MergedApplication<'a> {
    /// None where it is missing, null or empty text.
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.scalars.get(key).filter(|node| !node.value.is_null() && node.value != "")
    }

    pub fn map(&self, key: &str) -> impl Iterator<Item = (&'a str, &Node<'a>)> {
        self.maps.get(key).into_iter().flatten().map(|(key, node)| (*key, node))
    }

    fn overlay(&mut self, body: &Node<'a>, problems: &mut Vec<Problem>) {
        if body.get("num_units").is_some() && body.get("scale").is_some() {
            problems.push(body.error(format!("the application {} has both `scale` and `num_units`", self.name)));
        }
        for (key, node) in body.entries().or_report(problems).unwrap_or_default() {
            if MAPS.contains(&key) {
                self.overlay_map(key, &node, problems);
            } else if SCALARS.contains(&key) {
                match key {
                    "series" => self.scalars.remove("base"),
                    "base" => self.scalars.remove("series"),
                    _ => None,
                };
                self.scalars.insert(if key == "scale" { "num_units" } else { key }, node);
            } else if let Some(meant) = misspelt(key, MAPS.iter().chain(&SCALARS)) {
                problems.push(node.warning(format!("Juju ignores the key `{key}`")).hint(format!("write `{meant}`")));
            }
        }
    }

    fn overlay_map(&mut self, key: &'a str, node: &Node<'a>, problems: &mut Vec<Problem>) {
        let map = self.maps.entry(key).or_default();
        if node.is_empty() {
            map.clear();
        }
        for (name, value) in node.entries().or_report(problems).unwrap_or_default() {
            if value.value.is_null() && !matches!(key, "bindings" | "annotations" | "exposed-endpoints") {
                map.remove(name);
            } else {
                map.insert(name, value);
            }
        }
    }
}

/// The known key that an unknown one differs from only in case, punctuation or a plural.
fn misspelt<'k>(key: &str, known: impl IntoIterator<Item = &'k &'k str>) -> Option<&'k str> {
    let plain = |key: &str| key.to_lowercase().replace(['-', '_'], "").trim_end_matches('s').to_owned();
    let synonym = match key {
        "units" => Some("num_units"),
        "config" => Some("options"),
        _ => None,
    };
    known.into_iter().copied().find(|known| plain(known) == plain(key) || Some(*known) == synonym)
}

pub(super) fn merge<'a>(layers: &'a [Layer], problems: &mut Vec<Problem>) -> Merged<'a> {
    let mut merged = Merged::default();
    for (index, layer) in layers.iter().enumerate() {
        merged.overlay(&layer.root(), index == 0, problems);
    }
    merged
}

impl<'a> Merged<'a> {
    fn overlay(&mut self, root: &Node<'a>, is_base: bool, problems: &mut Vec<Problem>) {
        if root.get("applications").is_some() && root.get("services").is_some() {
            problems.push(root.error("a bundle has `applications` or the older `services`, not both"));
        }
        if root.get("series").is_some() || root.get("default-base").is_some() {
            (self.series, self.base) = (root.get("series"), root.get("default-base"));
        }
        // Relations come last: deleting an application takes only the earlier documents' relations along.
        let mut relations = Vec::new();
        for (key, node) in root.entries().or_report(problems).unwrap_or_default() {
            match key {
                "bundle" => self.kind = Some(node),
                "applications" | "services" => self.overlay_applications(&node, is_base, problems),
                "saas" => self.overlay_saas(&node, is_base, problems),
                "machines" => self.machines = node.entries().or_report(problems).unwrap_or_default(),
                "relations" => relations = node.items().or_report(problems).unwrap_or_default(),
                "series" | "default-base" => {}
                _ => {
                    let meant = misspelt(key, &["applications", "machines", "relations", "saas", "default-base"]);
                    if let Some(meant) = meant {
                        let (message, hint) = (format!("Juju ignores the key `{key}`"), format!("write `{meant}`"));
                        self.gaps.push(Gap::new(&message).at(node.origin()).hint(&hint));
                        problems.push(node.warning(message).hint(hint));
                    }
                }
            }
        }
        self.relations.extend(relations);
    }

    fn overlay_applications(&mut self, section: &Node<'a>, is_base: bool, problems: &mut Vec<Problem>) {
        let (entries, deleted) = self.entries_and_deletions(section, is_base, problems);
        self.applications.retain(|entry| !deleted.contains(entry.name));
        let known: HashMap<_, _> = self.applications.iter().map(|entry| entry.name).zip(0..).collect();
        for (name, body) in entries {
            let index = known.get(name).copied().unwrap_or_else(|| {
                let (scalars, maps) = Default::default();
                self.applications.push(MergedApplication { name, at: body.clone(), scalars, maps });
                self.applications.len() - 1
            });
            self.applications[index].overlay(&body, problems);
        }
    }

    fn overlay_saas(&mut self, section: &Node<'a>, is_base: bool, problems: &mut Vec<Problem>) {
        let (entries, mut replaced) = self.entries_and_deletions(section, is_base, problems);
        replaced.extend(entries.iter().map(|(name, _)| *name));
        self.saas.retain(|(known, _)| !replaced.contains(known));
        self.saas.extend(entries);
    }

    /// In an overlay, an empty entry deletes what has that name. Its relations are taken out here.
    fn entries_and_deletions(
        &mut self,
        section: &Node<'a>,
        is_base: bool,
        problems: &mut Vec<Problem>,
    ) -> (Vec<(&'a str, Node<'a>)>, HashSet<&'a str>) {
        let mut entries = section.entries().or_report(problems).unwrap_or_default();
        let deleted: HashSet<_> =
            entries.extract_if(.., |(_, body)| body.is_empty() && !is_base).map(|(name, _)| name).collect();
        let is_deleted = |end: &serde_json::Value| {
            end.as_str().and_then(|end| end.split(':').next()).is_some_and(|name| deleted.contains(name))
        };
        self.relations.retain(|relation| !relation.value.as_array().is_some_and(|ends| ends.iter().any(is_deleted)));
        (entries, deleted)
    }
}
