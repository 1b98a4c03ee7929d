//! The random edits that lead from one input to the next. Each leaves an input that could be deployed afresh.

use std::collections::BTreeSet;

use orchestrate_harness::conformance::Site;
use orchestrate_harness::juju::Version;
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::input::{Application, HOST, Input, Offer, Placement, REMOTE, Relation};

/// Each model of machines is given this space, with the site's second `subnet` if it has one.
pub const SPACE: &str = "inner";
const CHANNELS: [&str; 2] = ["latest/stable", "latest/edge"];
const MOST_APPLICATIONS: usize = 6;
const MACHINES: u8 = 3;

/// None when the input has nothing that the edit applies to.
type Edit = fn(&mut Editor) -> Option<()>;

/// Each with its weight.
const EDITS: [(&str, usize, Edit); 19] = [
    ("add an application", 2, |it| it.add_any()),
    ("remove an application", 2, Editor::remove_any),
    ("rename an application", 2, Editor::rename),
    ("relate", 2, Editor::relate),
    ("unrelate", 2, Editor::unrelate),
    ("move a relation", 4, Editor::move_relation),
    ("rename the saas", 4, Editor::rename_saas),
    ("refresh", 4, Editor::refresh),
    ("set or drop an option", 4, Editor::configure),
    ("pin or drop a resource", 3, Editor::pin),
    ("scale", 3, Editor::scale),
    ("move a unit", 2, Editor::move_unit),
    ("constrain", 1, Editor::constrain),
    ("bind", 4, Editor::bind),
    ("expose", 2, Editor::expose),
    ("trust", 1, Editor::trust),
    ("add an offer", 2, Editor::offer),
    ("remove or rename an offer", 3, Editor::withdraw),
    ("change an offer's endpoints", 2, Editor::change_offer),
];

pub struct Editor {
    pub input: Input,
    pub random: StdRng,
    /// Juju 4 and Terraform would have to replace an offer to change it, so that is refused.
    offers_change: bool,
    /// Whether machines have an address in [`SPACE`]. If not, only an application with no units can be bound to it.
    binds_units: bool,
    names: u32,
}

impl Editor {
    /// Fills `input` with a few related applications.
    pub fn new(seed: u64, input: Input, site: &Site) -> Self {
        let offers_change = site.version < Version::V4 && !input.is_terraform;
        let binds_units = (site.has("subnet").is_some() || !Site::is_real()) && !input.is_kubernetes;
        let mut editor = Self { input, random: StdRng::seed_from_u64(seed), offers_change, binds_units, names: 0 };
        (editor.input.is_terse, editor.input.saas) = (editor.random.random_bool(0.3), REMOTE.into());
        let first = if editor.input.is_kubernetes { &["kplain"][..] } else { &["web", "web", "renames"] };
        let first = editor.pick(first).expect("a charm");
        editor.add(first);
        editor.add_any();
        for edit in [Self::relate, Self::relate, Self::configure, Self::configure, Self::bind, Self::pin, Self::offer] {
            edit(&mut editor);
        }
        editor
    }

    /// Makes one edit, and names it.
    pub fn edit(&mut self) -> &'static str {
        loop {
            let weighted = EDITS.iter().flat_map(|(name, weight, edit)| std::iter::repeat_n((*name, edit), *weight));
            let ((name, edit), before) = (self.pick(weighted).expect("an edit"), self.input.clone());
            if edit(self).is_some() && self.input != before {
                return name;
            }
            self.input = before;
        }
    }

    /// Constraints that a file drops are left as they are, so this one keeps them.
    pub fn go_back(&mut self, mut earlier: Input) {
        for (name, it) in &mut earlier.applications {
            it.memory = it.memory.or(self.input.applications.get(name).and_then(|now| now.memory));
        }
        self.input = earlier;
    }

    fn pick<T>(&mut self, among: impl IntoIterator<Item = T>) -> Option<T> {
        among.into_iter().choose(&mut self.random)
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn any(&mut self, fits: impl Fn(&Application) -> bool) -> Option<String> {
        self.input.applications.iter().filter(|(_, it)| fits(it)).map(|it| it.0.clone()).choose(&mut self.random)
    }

    fn change(
        &mut self,
        fits: impl Fn(&Application) -> bool,
        change: impl FnOnce(&mut Application, &mut StdRng) -> Option<()>,
    ) -> Option<()> {
        let name = self.any(fits)?;
        change(self.input.applications.get_mut(&name)?, &mut self.random)
    }

    fn add(&mut self, charm: &'static str) -> Option<String> {
        use Placement::*;
        let mut it = Application {
            charm,
            channel: self.pick([CHANNELS[0], CHANNELS[0], CHANNELS[1]])?,
            ..Application::default()
        };
        it.placement = match () {
            () if it.is_subordinate() => Nowhere,
            () if self.input.is_kubernetes => Anywhere,
            () => self.pick([Anywhere, Anywhere, Machines, Machines, Machines, Containers, Nowhere, Nowhere])?,
        };
        let units = if it.placement == Nowhere { 0 } else { self.pick([1, 1, 1, 2])? };
        it.hosts = (0..units).map(|_| self.random.random_range(0..MACHINES)).collect();
        let name = self.name(charm);
        (self.input.applications.len() < MOST_APPLICATIONS)
            .then(|| self.input.applications.insert(name.clone(), it))?;
        Some(name)
    }

    fn add_any(&mut self) -> Option<()> {
        let on_machines = ["web", "db", "cache", "renames", "notes", "agent", "agent"];
        let charm = self.pick(if self.input.is_kubernetes { &["kplain", "kdb"][..] } else { &on_machines })?;
        let name = self.add(charm)?;
        self.relate_from(name);
        Some(())
    }

    fn remove(&mut self, name: &str) {
        self.input.applications.remove(name);
        self.input.relations.retain(|it| it.requirer != name && it.provider != name);
        self.input.offers.retain(|_, it| it.application != name);
    }

    fn remove_any(&mut self) -> Option<()> {
        let name = self.any(|_| true).filter(|_| self.input.applications.len() > 1)?;
        self.remove(&name);
        Some(())
    }

    fn rename(&mut self) -> Option<()> {
        let old = self.any(|_| true)?;
        let application = self.input.applications.remove(&old)?;
        let new = self.name(application.charm);
        self.input.applications.insert(new.clone(), application);
        let renamed = |name: String| if name == old { new.clone() } else { name };
        let follow = |it: Relation| Relation { requirer: renamed(it.requirer), provider: renamed(it.provider), ..it };
        self.input.relations = std::mem::take(&mut self.input.relations).into_iter().map(follow).collect();
        for (name, offer) in std::mem::take(&mut self.input.offers) {
            let keeps_name = offer.application != old || (self.offers_change && self.random.random());
            let name = if keeps_name { name } else { self.name("offer") };
            self.input.offers.insert(name, Offer { application: renamed(offer.application), ..offer });
        }
        Some(())
    }

    /// One that is there, a new one or the neighbour's offer, but not `other`.
    fn provider(&mut self, interface: &str, other: &str) -> Option<String> {
        let all = self
            .input
            .applications
            .iter()
            .filter(|(name, it)| *name != other && it.interfaces("provides").contains(&interface));
        let known = all.map(|(name, _)| name.clone()).choose(&mut self.random);
        match interface {
            HOST => known,
            "sql" if other != REMOTE && !self.input.is_kubernetes && self.random.random_bool(0.25) => {
                Some(REMOTE.into())
            }
            _ if known.is_some() && self.random.random_bool(0.7) => known,
            "sql" => self.add(if self.input.is_kubernetes { "kdb" } else { "db" }),
            _ => self.add("cache"),
        }
    }

    fn relate(&mut self) -> Option<()> {
        let requirer = self.any(|it| !it.interfaces("requires").is_empty())?;
        self.relate_from(requirer)
    }

    /// Only a subordinate has several relations on an endpoint that it requires.
    fn relate_from(&mut self, requirer: String) -> Option<()> {
        let is_taken =
            |interface| self.input.relations.iter().any(|it| it.requirer == requirer && it.interface == interface);
        let mut free = self.input.applications[&requirer].interfaces("requires");
        free.retain(|interface| *interface == HOST || !is_taken(*interface));
        let interface = self.pick(free)?;
        let provider = self.provider(interface, "")?;
        self.input.relations.insert(Relation { requirer, interface: interface.into(), provider });
        Some(())
    }

    fn take_relation(&mut self) -> Option<Relation> {
        let relation = self.pick(self.input.relations.clone())?;
        self.input.relations.take(&relation)
    }

    fn unrelate(&mut self) -> Option<()> {
        self.take_relation().map(drop)
    }

    fn move_relation(&mut self) -> Option<()> {
        let old = self.take_relation()?;
        let provider = self.provider(&old.interface, &old.provider)?;
        if self.random.random_bool(0.3) {
            self.remove(&old.provider);
        }
        self.input.relations.insert(Relation { provider, ..old });
        Some(())
    }

    /// In a plan it has the offer's own name.
    fn rename_saas(&mut self) -> Option<()> {
        (self.input.consumes() && !self.input.is_terraform).then(|| self.input.saas = self.name("saas"))
    }

    fn refresh(&mut self) -> Option<()> {
        let other = |channel| CHANNELS.into_iter().find(|it| *it != channel);
        self.change(|_| true, |it, _| other(it.channel).map(|channel| it.channel = channel))
    }

    fn configure(&mut self) -> Option<()> {
        // The counts are the defaults of two releases of `web`, and a third value.
        let values = [
            ("motd", json!("hello")),
            ("motd", json!("5")),
            ("count", json!(1)),
            ("count", json!(5)),
            ("count", json!(7)),
        ];
        let (option, value) = self.pick(values)?;
        self.change(
            |it| it.release().options.contains_key(option),
            |it, random| {
                if it.options.remove(option).is_none() || random.random() {
                    it.options.insert(option.into(), value);
                }
                Some(())
            },
        )
    }

    /// Only the first resource, which every release of its charm has.
    fn pin(&mut self) -> Option<()> {
        self.change(
            |it| it.declared("resources").next().is_some(),
            |it, random| {
                let (name, _) = it.declared("resources").next()?;
                if it.resources.remove(name).is_none() || random.random_bool(0.3) {
                    it.resources.insert(name.clone(), random.random_range(1..=it.release().resource_revision.min(2)));
                }
                Some(())
            },
        )
    }

    fn scale(&mut self) -> Option<()> {
        let key = BTreeSet::from([self.random.random_range(0..MACHINES)]);
        self.change(
            |it| it.placement != Placement::Nowhere,
            |it, _| {
                it.hosts = &it.hosts ^ &key;
                Some(())
            },
        )
    }

    fn move_unit(&mut self) -> Option<()> {
        self.change(
            |it| matches!(it.placement, Placement::Machines | Placement::Containers),
            |it, random| {
                let (from, to) = (
                    *it.hosts.iter().choose(random)?,
                    (0..MACHINES).filter(|key| !it.hosts.contains(key)).choose(random)?,
                );
                it.hosts = &it.hosts ^ &BTreeSet::from([from, to]);
                Some(())
            },
        )
    }

    /// A plan may not change them, nor may running pods take them.
    fn constrain(&mut self) -> Option<()> {
        let memory = self.pick([256, 512]).filter(|_| !self.input.is_terraform && !self.input.is_kubernetes)?;
        self.change(
            |it| !it.is_subordinate(),
            |it, _| {
                it.memory = Some(memory);
                Some(())
            },
        )
    }

    fn bind(&mut self) -> Option<()> {
        let binds_units = self.binds_units;
        self.change(
            |it| binds_units || (it.placement == Placement::Nowhere && !it.is_subordinate()),
            |it, random| {
                let all = [it.interfaces("requires"), it.interfaces("provides"), vec!["", ""]].concat();
                let interface = all.into_iter().filter(|it| *it != HOST).choose(random)?;
                if it.bindings.remove(interface).is_none() || random.random_bool(0.3) {
                    it.bindings.insert(interface.into(), [SPACE, SPACE, "alpha"].into_iter().choose(random)?);
                }
                Some(())
            },
        )
    }

    fn expose(&mut self) -> Option<()> {
        let exposure = self.pick([None, None, Some(""), Some("192.0.2.0/24")]).filter(|_| !self.input.is_kubernetes)?;
        self.change(
            |_| true,
            |it, _| {
                it.exposure = exposure;
                Some(())
            },
        )
    }

    fn trust(&mut self) -> Option<()> {
        self.change(
            |_| true,
            |it, _| {
                it.trust = !it.trust;
                Some(())
            },
        )
    }

    fn endpoints_to_offer(&mut self, application: &str) -> BTreeSet<String> {
        let provided = || self.input.applications[application].declared("provides").map(|(name, _)| name.clone());
        (0..2).filter_map(|_| provided().choose(&mut self.random)).collect()
    }

    fn offer(&mut self) -> Option<()> {
        let application = self.any(|it| it.declared("provides").next().is_some())?;
        let (name, endpoints) = (self.name("offer"), self.endpoints_to_offer(&application));
        self.input.offers.insert(name, Offer { application, endpoints });
        Some(())
    }

    fn withdraw(&mut self) -> Option<()> {
        let (old, new) = (self.pick(self.input.offers.clone().into_keys())?, self.name("offer"));
        let offer = self.input.offers.remove(&old)?;
        self.input.offers.extend(self.random.random_bool(0.6).then_some((new, offer)));
        Some(())
    }

    fn change_offer(&mut self) -> Option<()> {
        let (name, offer) = self.pick(self.input.offers.clone()).filter(|_| self.offers_change)?;
        let endpoints = self.endpoints_to_offer(&offer.application);
        self.input.offers.insert(name, Offer { endpoints, ..offer }).map(drop)
    }
}
