//! Which Juju is simulated, and how long things take in it.

use std::ops::RangeInclusive;
use std::time::Duration;

pub(super) const USER: &str = "admin";
/// The base of a charm that names none. It is older than Juju's default, as in real life it often is.
pub(super) const CHARM_BASE: &str = "ubuntu@22.04";
pub(super) const ARCHITECTURE: &str = "amd64";
/// The cloud that the controller runs on.
pub(super) const CLOUD: &str = "cloud";
pub(super) const KUBERNETES: &str = "kubernetes";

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
    /// A pod that asks for more memory, in MiB, is never scheduled.
    pub largest_pod: u64,
    /// An image whose name has one of these words cannot be pulled.
    pub missing_images: Vec<String>,
    /// A new model on one of these clouds must name a credential.
    pub added_clouds: Vec<String>,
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
            largest_pod: 100 << 10,
            missing_images: vec!["missing".into()],
            added_clouds: vec![KUBERNETES.into()],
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
    /// Until a pod runs.
    pub pod: Duration,
    /// From a change of an application to the replacement of its first pod.
    pub rollout: Duration,
    pub install: Duration,
    /// Of all the hooks that a unit has to run at one time.
    pub hook: Duration,
    /// From a principal unit's entering a relation to its subordinate's appearing.
    pub attach: Duration,
    /// Of the hooks that leave a relation or end a unit, of a machine's stopping, and between 4.0's removals.
    pub removal: Duration,
    /// What stands for the minute of Juju's usual `max-wait`.
    pub force: Duration,
    /// How long a write is open to collisions.
    pub write: Duration,
}

impl Timing {
    pub const TYPICAL: Self = Self {
        machine: Duration::from_secs(90),
        container: Duration::from_secs(30),
        agent: Duration::from_secs(20),
        pod: Duration::from_secs(10),
        rollout: Duration::from_secs(30),
        install: Duration::from_secs(60),
        hook: Duration::from_secs(10),
        attach: Duration::from_secs(20),
        removal: Duration::from_secs(10),
        force: Duration::from_secs(60),
        write: Duration::from_millis(20),
    };

    /// Writes stay as they are, since a client is no faster for it.
    pub fn faster(self, factor: u32) -> Self {
        Self {
            machine: self.machine / factor,
            container: self.container / factor,
            agent: self.agent / factor,
            pod: self.pod / factor,
            rollout: self.rollout / factor,
            install: self.install / factor,
            hook: self.hook / factor,
            attach: self.attach / factor,
            removal: self.removal / factor,
            force: self.force / factor,
            write: self.write,
        }
    }

    /// How long an agent takes to notice a change.
    pub(super) fn notice(&self) -> Duration {
        self.hook / 10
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
const FACADES: [(&str, Reach, [Versions; 3]); 20] = [
    ("Action", Reach::Model, [2..=7, 7..=7, 7..=7]),
    ("AllWatcher", Reach::Model, [1..=3, 3..=3, 0..=0]),
    ("Annotations", Reach::Model, [2..=2, 2..=2, 2..=2]),
    ("Application", Reach::Model, [1..=15, 15..=22, 19..=22]),
    ("ApplicationOffers", Reach::Controller, [1..=4, 4..=5, 5..=6]),
    ("Block", Reach::Model, [2..=2, 2..=2, 2..=2]),
    ("Charms", Reach::Model, [2..=5, 5..=7, 7..=7]),
    ("Client", Reach::Model, [1..=6, 6..=8, 8..=8]),
    ("Cloud", Reach::Controller, [1..=7, 7..=7, 7..=7]),
    ("Controller", Reach::Controller, [3..=11, 11..=12, 12..=14]),
    ("KeyManager", Reach::Model, [1..=1, 1..=1, 1..=1]),
    ("MachineManager", Reach::Model, [2..=9, 9..=10, 11..=11]),
    ("ModelConfig", Reach::Both, [1..=3, 3..=3, 3..=4]),
    ("ModelManager", Reach::Controller, [2..=9, 9..=10, 10..=11]),
    ("Pinger", Reach::Both, [1..=1, 1..=1, 1..=1]),
    ("Resources", Reach::Model, [1..=3, 3..=3, 3..=3]),
    ("Secrets", Reach::Model, [0..=0, 1..=2, 1..=2]),
    ("Spaces", Reach::Model, [2..=6, 6..=6, 6..=6]),
    ("Storage", Reach::Model, [3..=6, 6..=7, 6..=7]),
    ("UserManager", Reach::Controller, [1..=3, 3..=3, 3..=3]),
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

    /// The long-term release that Juju takes where nothing names a base.
    pub(super) fn default_base(self) -> &'static str {
        if self == Self::V2 { "ubuntu@20.04" } else { "ubuntu@24.04" }
    }

    pub(super) fn facades(self) -> impl Iterator<Item = (&'static str, Reach, Versions)> {
        let facades = FACADES.into_iter().map(move |(name, reach, all)| (name, reach, all[self as usize].clone()));
        facades.filter(|(_, _, versions)| !versions.contains(&0))
    }
}
