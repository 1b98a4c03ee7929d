//! The live bodies that plugins see: one shape, whether from a controller or from a saved `juju status`.
//!
//! Their JSON is a public format, described in `docs/juju.md`. Keys are in kebab case, and a field that is
//! empty, false or unknown is left out.

use std::collections::BTreeMap;

use jiff::Timestamp;
use orchestrate_core::Body;
use serde::{Deserialize, Serialize};

use crate::desired::{Constraints, is_default};

/// Declares a body whose empty fields are left out.
macro_rules! body {
    ($(#[$about:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $kind:ty,)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub(crate) struct $name {
            $($(#[$note])* #[serde(skip_serializing_if = "is_default")] pub $field: $kind,)*
        }
    };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Life {
    #[default]
    Alive,
    Dying,
    Dead,
}

body! {
    Status {
        status: String,
        message: String,
        /// Only for a unit's agent, where it shows that a hook ran between two looks.
        since: String,
    }
}

body! {
    Model {
        name: String,
        uuid: String,
        /// `iaas` or `caas`.
        model_type: String,
        cloud: String,
        region: String,
        version: String,
        status: Status,
        error: String,
        applications: Vec<String>,
        machines: Vec<String>,
        /// In a run that removes it: what it holds that the run knows nothing of.
        foreign: Vec<String>,
        storage: Vec<Storage>,
    }
}

body! {
    Machine {
        id: String,
        life: Life,
        agent: Status,
        instance: Status,
        /// Why Juju could not report its status.
        error: String,
        base: String,
        /// Known once its instance runs.
        arch: String,
        constraints: Constraints,
        hostname: String,
        instance_id: String,
        /// The id of a container's host.
        parent: String,
        /// Principal units only.
        units: Vec<String>,
        containers: Vec<String>,
        /// The name of the resource that stands for it in this run.
        key: String,
        /// It was matched by where its units are, so it is not ours to delete.
        adopted: bool,
        /// `orchestrate/keep` is set, in the input or on the machine.
        keep: bool,
        /// The input has it, and does not mark it absent.
        wanted: bool,
        /// The input only refers to it.
        existing: bool,
        /// This run takes all its units away and brings none, so Juju removes it.
        emptied: bool,
        /// What units that have gone left on it.
        storage: Vec<Storage>,
    }
}

body! {
    Unit {
        /// As Juju numbers it.
        name: String,
        application: String,
        life: Life,
        agent: Status,
        workload: Status,
        error: String,
        leader: bool,
        /// Of its pod.
        address: String,
        /// It still runs the charm or the resources from before its application's last refresh.
        upgrading: bool,
        /// It has run no hook since its application's options were last changed.
        reconfiguring: bool,
        /// The unit that a subordinate unit is attached to.
        principal: String,
        subordinates: Vec<String>,
        /// Within an application's body, only the machine's id and statuses.
        machine: Option<Machine>,
        storage: Vec<Storage>,
        /// The input asks for a unit that cannot exist by itself: of a subordinate, or on Kubernetes.
        skipped: bool,
    }
}

body! {
    Storage {
        id: String,
        /// It can outlive its unit. Juju destroys any other storage with the unit.
        persistent: bool,
        /// Where it was left by a unit that has gone. It goes with that machine.
        machine: String,
    }
}

body! {
    Application {
        name: String,
        life: Life,
        status: Status,
        error: String,
        charm: Charm,
        /// Unknown in a saved status, for an application with no units and no principals.
        subordinate: Option<bool>,
        /// On Kubernetes.
        scale: Option<u64>,
        exposed: bool,
        /// Known only while planning, since status does not hold them.
        constraints: Option<Constraints>,
        /// A subordinate's are gathered from all its principals.
        units: Vec<Unit>,
        /// For a subordinate: the living units of each application that it has a container relation to.
        principals: BTreeMap<String, Vec<String>>,
        /// Peer relations aside.
        relations: Vec<Related>,
        offers: Vec<String>,
        /// How many relations it has through offers that the user may not see. Known only if the run removes it.
        hidden_connections: u64,
        /// Nothing that the user may see tells whether it has such relations.
        may_have_consumers: bool,
        /// The relations that the input wants, and that something else has removed since this run saw them.
        lost_relations: Vec<String>,
        /// The names of the input's actions on it that have just failed.
        failed_actions: Vec<String>,
        /// The applications whose relations a prune has moved away from it, without getting as far as removing it.
        served: Vec<String>,
        /// The controller's time when a unit's agent or a relation last changed, or a write could have set them going.
        changed: String,
    }
}

impl Application {
    pub fn note_change(&mut self, at: Option<Timestamp>) {
        if let Some(at) = at.filter(|at| Some(*at) > self.changed.parse().ok()) {
            self.changed = at.to_string();
        }
    }
}

body! {
    Charm {
        name: String,
        channel: String,
        revision: Option<u64>,
        base: String,
        local: bool,
    }
}

body! {
    /// A relation, seen from one of its applications.
    Related {
        endpoint: String,
        /// At the other end.
        application: String,
        /// Its own: `provider` or `requirer`. Unknown in a saved `juju status`.
        role: String,
        scope: String,
    }
}

body! {
    Relation {
        /// Unknown in a saved `juju status`, as the status is.
        id: Option<u64>,
        status: Status,
        interface: String,
        /// `global` or `container`.
        scope: String,
        /// In sorted order.
        ends: [End; 2],
        /// What Juju destroys with the subordinate units that go with it.
        storage: Vec<Storage>,
    }
}

body! {
    End {
        application: String,
        endpoint: String,
        /// `provider` or `requirer`. Unknown in a saved `juju status`.
        role: String,
        saas: bool,
    }
}

body! {
    Offer {
        name: String,
        application: String,
        endpoints: Vec<String>,
        /// How many relations from other models it has.
        connections: u64,
        /// Where those come from. Known only in a run that removes something.
        consumers: Vec<String>,
        error: String,
    }
}

body! {
    Saas {
        name: String,
        url: String,
        life: Life,
        status: Status,
        error: String,
    }
}

body! {
    Secret {
        /// Its label.
        name: String,
        id: String,
        revision: u64,
        /// The applications that are granted it.
        readers: Vec<String>,
        /// It keeps a random value.
        random: bool,
        /// No run of this input made it.
        foreign: bool,
    }
}

body! {
    Grant {
        secret_name: String,
        /// The secret's.
        id: String,
        application: String,
    }
}

body! {
    /// Its last run.
    Action {
        application: String,
        task: String,
        unit: String,
        status: String,
        message: String,
        /// An apply would run it: the input has changed, or an earlier run saw it fail or did not get to send it.
        due: bool,
    }
}

body! {
    Pool {
        name: String,
        provider: String,
        /// The input has another provider or other attributes.
        outdated: bool,
    }
}

body! {
    SshKey {
        fingerprint: String,
    }
}

/// The live body of any kind.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[allow(clippy::large_enum_variant, reason = "each is made to be compared once and dropped")]
pub(crate) enum Live {
    Model(Model),
    Machine(Machine),
    Application(Application),
    Unit(Unit),
    Relation(Relation),
    Offer(Offer),
    Saas(Saas),
    Secret(Secret),
    Grant(Grant),
    Action(Action),
    Pool(Pool),
    SshKey(SshKey),
}

impl Live {
    pub fn body(&self) -> Body {
        self.body_at(None)
    }

    /// With what moves with the clock alone, and so is no change. An application's `quiet-for` is the seconds from its
    /// `changed` until `time`.
    pub fn body_at(&self, time: Option<Timestamp>) -> Body {
        let mut value = serde_json::to_value(self).expect("live bodies have only strings as keys");
        if let (Self::Application(application), Some(time)) = (self, time)
            && let Some(changed) = application.changed.parse().ok().filter(|changed| *changed < time)
        {
            value["quiet-for"] = time.duration_since(changed).as_secs_f64().into();
        }
        Body::new(value)
    }
}
