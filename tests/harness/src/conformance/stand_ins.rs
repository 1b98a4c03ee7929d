//! Test charms in the place of those that a bundle or a plan names, with all that it uses of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use orchestrate_core::Resource;
use serde_json::{Map, Value, json};

use super::{Release, entries, items, text};

/// What is taken from a charm's real metadata.
const KEPT: [&str; 8] =
    ["subordinate", "provides", "requires", "peers", "extra-bindings", "storage", "resources", "containers"];
/// These settings are Juju's own, and no options of a charm.
const SETTINGS: [&str; 4] = ["trust", "juju-", "kubernetes-service-", "kubernetes-ingress-"];
const INFO: &str = "juju-info";

#[derive(Default)]
pub struct StandIns {
    /// Holds `NAME/metadata.yaml` or `NAME/charmcraft.yaml` for some charms.
    real: Option<PathBuf>,
    charms: BTreeMap<String, Release>,
    revisions: BTreeSet<(String, u64)>,
    /// The endpoints whose role and interface a relation relies on.
    settled: BTreeSet<End>,
}

/// A charm, and its endpoint if the input names one.
type End = (String, Option<String>);

impl StandIns {
    pub fn new(real: Option<PathBuf>) -> Self {
        Self { real, ..Self::default() }
    }

    /// Takes in one input. An offer that it consumes gets a charm of the offer's name, with an endpoint that fits.
    pub fn add(&mut self, resources: &[Resource]) {
        let bodies = |kind: &'static str| {
            let of_kind = resources.iter().filter(move |resource| resource.name.kind == kind);
            of_kind.filter_map(|resource| Some((resource.name.name.as_str(), resource.desired.as_ref()?.value())))
        };
        let mut charms = BTreeMap::new();
        for (name, application) in bodies("application").filter(|(_, body)| body["existing"] != true) {
            charms.insert(name, text(&application["charm"]["name"]));
            self.add_application(application);
        }
        for (name, saas) in bodies("saas") {
            let offer = text(&saas["url"]).rsplit('.').next().unwrap_or(name);
            charms.insert(name, offer);
            self.charm(offer, false);
        }
        let end = |end: &Value| {
            Some((charms.get(text(&end["application"]))?.to_string(), end["endpoint"].as_str().map(String::from)))
        };
        let ends = |(_, relation): (_, &Value)| Some([end(&relation["ends"][0])?, end(&relation["ends"][1])?]);
        let mut relations: Vec<[End; 2]> = bodies("relation").filter_map(ends).collect();
        // What is known spreads from relation to relation, so that an endpoint with several gets one role.
        while let Some(next) = (0..relations.len()).max_by_key(|at| self.certainty(&relations[*at])) {
            self.relate(relations.swap_remove(next));
        }
        for (_, offer) in bodies("offer") {
            let Some(charm) = charms.get(text(&offer["application"])) else { continue };
            for endpoint in items(&offer["endpoints"]).map(text) {
                if self.declared(charm, endpoint).is_none() {
                    self.declare(charm, endpoint, "provides", endpoint);
                }
            }
        }
        for (_, application) in bodies("application") {
            let charm = text(&application["charm"]["name"]);
            for (endpoint, _) in entries(&application["bindings"]).filter(|(name, _)| !name.is_empty()) {
                if self.declared(charm, endpoint).is_none() {
                    section(self.charm(charm, false), "extra-bindings").insert(endpoint.clone(), Value::Null);
                }
            }
        }
    }

    /// Each is in every channel.
    pub fn releases(&self) -> Vec<Release> {
        self.revisions
            .iter()
            .map(|(name, revision)| Release { revision: *revision, ..self.charms[name].clone() })
            .collect()
    }

    fn charm(&mut self, name: &str, seems_subordinate: bool) -> &mut Release {
        self.revisions.insert((name.into(), 1));
        let read = |file| std::fs::read_to_string(self.real.as_ref()?.join(name).join(file)).ok();
        self.charms.entry(name.into()).or_insert_with(|| {
            let real = ["metadata.yaml", "charmcraft.yaml"].into_iter().find_map(read);
            let metadata = match real {
                Some(real) => {
                    serde_saphyr::from_str(&real).unwrap_or_else(|error| panic!("{name}'s metadata: {error}"))
                }
                None if seems_subordinate => {
                    json!({"subordinate": true, "requires": {INFO: {"interface": INFO, "scope": "container"}}})
                }
                None => json!({}),
            };
            let kept = entries(&metadata).filter(|(key, value)| KEPT.contains(&key.as_str()) && !value.is_null());
            let metadata = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
            Release { name: name.into(), metadata, ..Release::default() }
        })
    }

    fn add_application(&mut self, application: &Value) {
        let (wanted, on_kubernetes) = (&application["charm"], application["kubernetes"] == true);
        let name = text(&wanted["name"]);
        self.revisions.extend(wanted["revision"].as_u64().map(|revision| (name.into(), revision)));
        let charm = self.charm(name, application["format"] == "bundle" && application["units"] == 0 && !on_kubernetes);
        if let Some(base) = wanted["base"].as_str().filter(|base| !charm.bases.iter().any(|it| it == base)) {
            charm.bases.push(base.into());
        }
        let options = entries(&application["options"]).chain(entries(&application["late-options"]));
        for (option, value) in options.filter(|(name, _)| !SETTINGS.iter().any(|start| name.starts_with(start))) {
            let kind = match value {
                Value::Bool(_) => "boolean",
                Value::Number(number) if number.is_f64() => "float",
                Value::Number(_) => "int",
                _ => "string",
            };
            charm.options.entry(option).or_insert(json!({"type": kind}));
        }
        for (resource, given) in entries(&application["resources"]) {
            charm.resource_revision = charm.resource_revision.max(given["revision"].as_u64().unwrap_or_default());
            let file = given["file"].as_str().and_then(|path| path.rsplit('/').next());
            let is_image = file.is_none() && (on_kubernetes || given["image"].is_object());
            let file = json!({"type": "file", "filename": file.unwrap_or(resource)});
            section(charm, "resources").entry(resource).or_insert(if is_image {
                json!({"type": "oci-image"})
            } else {
                file
            });
        }
        for (store, directive) in entries(&application["storage"]) {
            let several = json!({"type": "block", "multiple": {"range": "0-"}});
            let declared = if directive["count"].as_u64() > Some(1) { several } else { json!({"type": "filesystem"}) };
            section(charm, "storage").entry(store).or_insert(declared);
        }
    }

    /// The name, role and interface of each of a charm's endpoints.
    fn endpoints(&self, charm: &str) -> Vec<(String, &'static str, String)> {
        let mut all = Vec::new();
        for role in ["provides", "requires", "peers"] {
            let declared = self.charms.get(charm).and_then(|charm| charm.metadata.get(role));
            for (name, endpoint) in declared.into_iter().flat_map(entries) {
                all.push((name.clone(), role, endpoint.as_str().unwrap_or(text(&endpoint["interface"])).into()));
            }
        }
        all.push((INFO.into(), "provides", INFO.into()));
        all
    }

    fn declared(&self, charm: &str, endpoint: &str) -> Option<(String, &'static str, String)> {
        self.endpoints(charm).into_iter().find(|(name, ..)| name == endpoint)
    }

    fn declare(&mut self, charm: &str, endpoint: &str, role: &str, interface: &str) {
        let charm = self.charm(charm, false);
        section(charm, opposite(role)).remove(endpoint);
        section(charm, role).insert(endpoint.into(), json!({"interface": interface}));
    }

    fn standing(&self, end: &End) -> (bool, bool, bool) {
        let is_declared = end.1.as_ref().is_some_and(|endpoint| self.declared(&end.0, endpoint).is_some());
        (self.settled.contains(end), is_declared, end.1.is_some())
    }

    fn certainty(&self, [one, other]: &[End; 2]) -> (bool, (bool, bool, bool)) {
        (one.1.is_some() && other.1.is_some(), self.standing(one).max(self.standing(other)))
    }

    /// Where the ends do not fit, the one of which less is known is made to.
    fn relate(&mut self, mut ends: [End; 2]) {
        ends.sort_by_key(|end| self.standing(end));
        let [follower, leader] = &ends;
        let [ours, theirs] = [follower, leader].map(|(charm, endpoint)| {
            let mut all = self.endpoints(charm);
            all.retain(|(name, ..)| endpoint.as_ref().is_none_or(|endpoint| endpoint == name));
            all
        });
        if !ours.iter().any(|our| theirs.iter().any(|their| our.1 == opposite(their.1) && our.2 == their.2)) {
            let name = leader.1.clone().unwrap_or_else(|| format!("to-{}", follower.0));
            let (name, role, interface) = self.declared(&leader.0, &name).unwrap_or_else(|| {
                self.declare(&leader.0, &name, "provides", &name);
                (name.clone(), "provides", name.clone())
            });
            let name = if name == INFO { "host" } else { &name };
            self.declare(&follower.0, follower.1.as_deref().unwrap_or(name), opposite(role), &interface);
        }
        self.settled.extend(ends.into_iter().filter(|(_, endpoint)| endpoint.is_some()));
    }
}

fn opposite(role: &str) -> &'static str {
    if role == "provides" { "requires" } else { "provides" }
}

fn section<'a>(charm: &'a mut Release, name: &str) -> &'a mut Map<String, Value> {
    charm.metadata.entry(name).or_insert(json!({})).as_object_mut().expect("a section of metadata is a map")
}
