//! Which Juju is simulated, and how long things take in it.

use std::ops::RangeInclusive;
use std::time::Duration;

pub(super) const USER: &str = "admin";
/// Of a machine whose base is not given. A charm's is older, as in real life it often is.
pub(super) const MACHINE_BASE: &str = "ubuntu@24.04";
pub(super) const CHARM_BASE: &str = "ubuntu@22.04";

#[derive(Clone, Debug)]
pub struct Settings {
    pub version: Version,
    pub timing: Timing,
    /// With a seed, each delay is between half and three times its typical length.
    pub seed: Option<u64>,
    /// That of the user `admin`.
    pub password: String,
    /// The config of a new model.
    pub model_config: Vec<(String, String)>,
    /// The cloud has no instance of these types, so a machine that asks for one fails.
    pub exhausted_instance_types: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: Version::V3,
            timing: Timing::TYPICAL,
            seed: None,
            password: "simulated".into(),
            model_config: Vec::new(),
            exhausted_instance_types: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// Until a machine's instance runs.
    pub machine: Duration,
    /// Until a container's does, once its host has started.
    pub container: Duration,
    /// From a running instance to a started agent.
    pub agent: Duration,
    pub install: Duration,
    pub hook: Duration,
    /// From a principal unit's entering a relation to its subordinate's appearing.
    pub attach: Duration,
    pub removal: Duration,
}

impl Timing {
    pub const TYPICAL: Self = Self {
        machine: Duration::from_secs(90),
        container: Duration::from_secs(30),
        agent: Duration::from_secs(20),
        install: Duration::from_secs(60),
        hook: Duration::from_secs(10),
        attach: Duration::from_secs(20),
        removal: Duration::from_secs(10),
    };

    pub fn faster(self, factor: u32) -> Self {
        let [machine, container, agent, install, hook, attach, removal] =
            [self.machine, self.container, self.agent, self.install, self.hook, self.attach, self.removal]
                .map(|delay| delay / factor);
        Self { machine, container, agent, install, hook, attach, removal }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    V2,
    V3,
    V4,
}

type Versions = RangeInclusive<u64>;

/// Which sockets serve a facade.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Controller,
    Model,
    Both,
}

/// The versions in 2.9, 3.6 and 4.0. A range from 0 means that the facade is gone.
const FACADES: [(&str, Reach, [Versions; 3]); 12] = [
    ("AllWatcher", Reach::Model, [1..=3, 3..=3, 0..=0]),
    ("Annotations", Reach::Model, [2..=2, 2..=2, 2..=2]),
    ("Application", Reach::Model, [1..=15, 15..=22, 19..=22]),
    ("ApplicationOffers", Reach::Controller, [1..=4, 4..=5, 5..=6]),
    ("Charms", Reach::Model, [2..=5, 5..=7, 7..=7]),
    ("Client", Reach::Model, [1..=6, 6..=8, 8..=8]),
    ("MachineManager", Reach::Model, [2..=9, 9..=10, 11..=11]),
    ("ModelConfig", Reach::Both, [1..=3, 3..=3, 3..=4]),
    ("ModelManager", Reach::Controller, [2..=9, 9..=10, 10..=11]),
    ("Pinger", Reach::Both, [1..=1, 1..=1, 1..=1]),
    ("Resources", Reach::Model, [1..=3, 3..=3, 3..=3]),
    ("Storage", Reach::Model, [3..=6, 6..=7, 6..=7]),
];

impl Version {
    pub const ALL: [Self; 3] = [Self::V2, Self::V3, Self::V4];

    pub fn number(self) -> &'static str {
        match self {
            Self::V2 => "2.9.52",
            Self::V3 => "3.6.21",
            Self::V4 => "4.0.10",
        }
    }

    pub(super) fn facades(self) -> impl Iterator<Item = (&'static str, Reach, Versions)> {
        let facades = FACADES.into_iter().map(move |(name, reach, all)| (name, reach, all[self as usize].clone()));
        facades.filter(|(_, _, versions)| !versions.contains(&0))
    }
}
