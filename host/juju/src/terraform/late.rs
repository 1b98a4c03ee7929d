//! The strings of a plan that Juju has yet to choose.

use std::rc::Rc;

use orchestrate_hcl::Placeholder;

use crate::desired::MachineField;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Late {
    /// `known` is the field's value in Terraform's state.
    Machine {
        model: Rc<str>,
        key: Rc<str>,
        field: MachineField,
        known: Option<Rc<str>>,
    },
    /// Each of these holds the model's target.
    ModelUuid(Rc<str>),
    ModelName(Rc<str>),
    OfferUrl {
        model: Rc<str>,
        name: Rc<str>,
    },
    /// `name` is that of the secret's resource.
    SecretId {
        model: Rc<str>,
        name: Rc<str>,
    },
    /// `recipe` is a [`Random`](crate::desired::Random) in JSON.
    Random {
        address: Rc<str>,
        attribute: &'static str,
        recipe: Rc<str>,
    },
    /// What `data.juju_charm` would find in Charmhub.
    NewestRevision {
        charm: Rc<str>,
        channel: Rc<str>,
    },
}

impl Placeholder for Late {
    fn describe(&self) -> String {
        match self {
            Self::Machine { key, field: MachineField::Id, .. } => format!("the id of machine/{key}"),
            Self::Machine { key, field: MachineField::InstanceId, .. } => format!("the instance id of machine/{key}"),
            Self::Machine { key, field: MachineField::Hostname, .. } => format!("the host name of machine/{key}"),
            Self::ModelUuid(model) => format!("the uuid of the model {model}"),
            Self::ModelName(model) => format!("the name of the model {model}"),
            Self::OfferUrl { model, name } => format!("the URL of the offer {model}.{name}"),
            Self::SecretId { name, .. } => format!("the id of secret/{name}"),
            Self::Random { address, .. } => format!("the value of {address}"),
            Self::NewestRevision { charm, .. } => format!("the newest revision of {charm}"),
        }
    }

    fn foreseen(&self) -> Option<&str> {
        let Self::Machine { known, .. } = self else { return None };
        known.as_deref()
    }

    fn may_hold_colon(&self) -> bool {
        matches!(self, Self::Machine { field: MachineField::InstanceId, .. } | Self::Random { .. })
    }
}
