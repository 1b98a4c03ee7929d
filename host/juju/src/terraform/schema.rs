//! The provider's resource types and data sources, in all the versions that plans are written for.

use std::collections::BTreeMap;
use std::rc::Rc;

use orchestrate_hcl::{Data, EvalError, Result, TextBuilder, Value};

use super::state::State;
use crate::desired::MachineField;
use crate::desired::naming::split_offer_url;
use crate::terraform::late::Late;

pub(super) struct Schema {
    /// As in an address: `juju_model`, or `data.juju_model`.
    pub kind: &'static str,
    pub arguments: &'static [&'static str],
    /// Attributes that only Juju can give.
    computed: &'static [&'static str],
}

/// Of `lifecycle`. An action has its value among its arguments.
pub(super) const TRIGGERS: &str = "replace_triggered_by";

const RANDOM_TEXT: &[&str] = &[
    "length",
    "lower",
    "upper",
    "numeric",
    "number",
    "special",
    "override_special",
    "min_lower",
    "min_upper",
    "min_numeric",
    "min_special",
    "keepers",
];

const SCHEMAS: &[Schema] = &[
    Schema {
        kind: "juju_model",
        arguments: &[
            "name",
            "cloud",
            "config",
            "constraints",
            "credential",
            "annotations",
            "agent_version",
            "secret_backend",
            "target_controller",
            "timeouts",
        ],
        computed: &["type", "credential", "agent_version"],
    },
    Schema {
        kind: "juju_machine",
        arguments: &[
            "model",
            "model_uuid",
            "name",
            "base",
            "series",
            "constraints",
            "disks",
            "placement",
            "annotations",
            "ssh_address",
            "public_key_file",
            "private_key_file",
            "wait_for_hostname",
            "timeouts",
        ],
        computed: &["base", "series"],
    },
    Schema {
        kind: "juju_application",
        arguments: &[
            "model",
            "model_uuid",
            "name",
            "charm",
            "local_charm",
            "units",
            "machines",
            "placement",
            "config",
            "constraints",
            "trust",
            "expose",
            "endpoint_bindings",
            "resources",
            "storage_directives",
            "storage",
            "registry_credentials",
            "principal",
            "timeouts",
        ],
        computed: &["id", "model_type", "unit_numbers", "machines", "placement", "principal", "storage", "constraints"],
    },
    Schema {
        kind: "juju_integration",
        arguments: &["model", "model_uuid", "via", "application", "timeouts"],
        computed: &["id"],
    },
    Schema {
        kind: "juju_offer",
        arguments: &[
            "model",
            "model_uuid",
            "name",
            "application_name",
            "endpoint",
            "endpoints",
            "allow_force_destroy",
            "timeouts",
        ],
        computed: &[],
    },
    Schema {
        kind: "juju_secret",
        arguments: &["model", "model_uuid", "name", "info", "value", "value_wo", "value_wo_version"],
        computed: &["id"],
    },
    Schema {
        kind: "juju_access_secret",
        arguments: &["model", "model_uuid", "secret_id", "applications"],
        computed: &["id"],
    },
    Schema {
        kind: "juju_action",
        arguments: &["model_uuid", "application_name", "action_name", "unit", "args"],
        computed: &["id", "action_id", "output"],
    },
    Schema {
        kind: "juju_storage_pool",
        arguments: &["model", "model_uuid", "name", "storage_provider", "attributes"],
        computed: &["id"],
    },
    Schema { kind: "juju_ssh_key", arguments: &["model", "model_uuid", "payload"], computed: &["id"] },
    Schema { kind: "terraform_data", arguments: &["input", "triggers_replace"], computed: &[] },
    Schema { kind: "random_password", arguments: RANDOM_TEXT, computed: &["bcrypt_hash"] },
    Schema { kind: "ephemeral.random_password", arguments: RANDOM_TEXT, computed: &["bcrypt_hash"] },
    Schema { kind: "random_string", arguments: RANDOM_TEXT, computed: &[] },
    Schema { kind: "random_bytes", arguments: &["length", "keepers"], computed: &[] },
    Schema { kind: "random_id", arguments: &["byte_length", "prefix", "keepers"], computed: &[] },
    Schema { kind: "random_uuid", arguments: &["keepers"], computed: &[] },
    Schema { kind: "random_pet", arguments: &["length", "prefix", "separator", "keepers"], computed: &[] },
    Schema { kind: "random_integer", arguments: &["min", "max", "seed", "keepers"], computed: &[] },
    Schema { kind: "random_shuffle", arguments: &["input", "result_count", "seed", "keepers"], computed: &[] },
    Schema { kind: "data.juju_secret", arguments: &["model", "model_uuid", "name"], computed: &[] },
    Schema { kind: "data.juju_storage_pool", arguments: &["model", "model_uuid", "name"], computed: &[] },
    Schema { kind: "data.juju_model", arguments: &["name", "owner", "uuid"], computed: &["owner", "type"] },
    Schema { kind: "data.juju_application", arguments: &["model", "model_uuid", "name"], computed: &["id"] },
    Schema { kind: "data.juju_machine", arguments: &["model", "model_uuid", "machine_id"], computed: &["id"] },
    Schema {
        kind: "data.juju_offer",
        arguments: &["url", "offering_controller"],
        computed: &["application_name", "endpoint", "endpoints"],
    },
    Schema {
        kind: "data.juju_charm",
        arguments: &["charm", "channel", "revision", "base", "architecture", "store_url"],
        computed: &["provides", "requires", "resources"],
    },
];

/// The arguments of a nested block, or of an object that stands in for one.
pub(super) fn nested_arguments(block: &str) -> Option<&'static [&'static str]> {
    Some(match block {
        "charm" => &["name", "channel", "revision", "base", "series"],
        "local_charm" => &["name", "path", "base"],
        "cloud" => &["name", "region"],
        "expose" => &["endpoints", "spaces", "cidrs"],
        "application" => &["name", "endpoint", "offer_url", "offering_controller"],
        "timeouts" => &["create", "read", "update", "delete"],
        _ => return None,
    })
}

/// A resource's arguments as the plan gives them.
pub(super) type Arguments = BTreeMap<String, Value>;

pub(super) fn given<'a>(arguments: &'a Arguments, name: &str) -> Option<&'a Value> {
    arguments.get(name).filter(|value| !value.is_null())
}

/// The target that `model` or `model_uuid` names.
pub(super) fn model_of(arguments: &Arguments, default: &str) -> Result<Rc<str>> {
    given(arguments, "model_uuid").or(given(arguments, "model")).map_or(Ok(default.into()), |it| target(it, default))
}

/// Modules often default their model to empty text, for which `-m` may stand in.
fn target(model: &Value, default: &str) -> Result<Rc<str>> {
    if let Some(Late::ModelUuid(target) | Late::ModelName(target)) = model.placeholder() {
        return Ok(target.clone());
    }
    match &model.pieces()?[..] {
        [] if default.is_empty() => {
            Err(EvalError::invalid("it is empty").hint("set its variable, or name a model with -m"))
        }
        [] => Ok(default.into()),
        _ => model.text(),
    }
}

/// The target of a `juju_model` resource or data source.
pub(super) fn model_itself(arguments: &Arguments, default: &str) -> Result<Rc<str>> {
    let model = target(given(arguments, "uuid").or(given(arguments, "name")).ok_or("`name` is required")?, default)?;
    match given(arguments, "owner").filter(|_| given(arguments, "uuid").is_none()) {
        Some(owner) => Ok(format!("{}/{model}", owner.text()?).into()),
        None => Ok(model),
    }
}

/// The single nested block of that name.
pub(super) fn block<'a>(arguments: &'a Arguments, name: &str) -> Result<Option<&'a Arguments>> {
    match given(arguments, name).map(|value| (value, &value.data)) {
        None => Ok(None),
        Some((_, Data::List(blocks))) if blocks.len() > 1 => Err(format!("only one `{name}` block is allowed").into()),
        Some((_, Data::List(blocks))) => blocks.first().map(Value::entries).transpose(),
        Some((object, _)) => object.entries().map(Some),
    }
}

/// An application is named after its charm by default, and an offer after its application.
pub(super) fn name_of(arguments: &Arguments) -> Result<Value> {
    let is_named = |name: &&Value| **name != "".into();
    if let Some(name) = given(arguments, "name").filter(is_named).or(given(arguments, "application_name")) {
        return name.stringified();
    }
    let charm = block(arguments, "charm")?.or(block(arguments, "local_charm")?);
    charm.and_then(|charm| given(charm, "name")).ok_or("`name` is required")?.stringified()
}

/// `juju_machine.host[0]` is `host[0]`, and `module.db.juju_machine.host` is `module.db.host`.
pub(super) fn machine_key(address: &str) -> String {
    address.replacen("juju_machine.", "", 1)
}

/// With no state file, only a label finds a secret again. So one with no name has its address.
pub(super) fn secret_label(address: &str, arguments: &Arguments) -> Result<Rc<str>> {
    let name = given(arguments, "name").map(Value::text).transpose()?;
    Ok(name.filter(|name| !name.is_empty()).unwrap_or(address.into()))
}

/// Whether a resource of this type is only a value of the plan, and nothing in Juju.
pub(super) fn is_value(kind: &str) -> bool {
    Schema::of(kind).is_some() && !kind.contains("juju_")
}

impl Schema {
    pub fn of(kind: &str) -> Option<&'static Self> {
        SCHEMAS.iter().find(|schema| schema.kind == kind)
    }

    /// What a reference to one instance sees: its arguments, and what the provider adds to them.
    pub fn attributes(&self, address: &str, arguments: &Arguments, default_model: &str, state: &State) -> Arguments {
        let mut attributes: Arguments = self.arguments.iter().map(|name| ((*name).to_owned(), Value::null())).collect();
        for name in self.computed {
            let fault = EvalError::unknown(format!("only Juju knows the {name} of {address}"));
            attributes.insert((*name).to_owned(), fault.into());
        }
        attributes.extend(
            arguments.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.clone(), value.clone())),
        );
        for (name, value) in self.derived(address, arguments, default_model, state) {
            attributes.insert(name.into(), value.unwrap_or_else(Value::from));
        }
        attributes
    }

    fn derived(
        &self,
        address: &str,
        arguments: &Arguments,
        default_model: &str,
        state: &State,
    ) -> Vec<(&'static str, Result<Value>)> {
        let model = model_of(arguments, default_model);
        let or_else = |name, default: Result<Value>| (name, given(arguments, name).cloned().map_or(default, Ok));
        match self.kind {
            "juju_model" | "data.juju_model" => {
                let late = |piece: fn(Rc<str>) -> Late| {
                    model_itself(arguments, default_model).map(|model| piece(model).into())
                };
                let uuid = or_else("uuid", late(Late::ModelUuid));
                vec![("id", uuid.1.clone()), uuid, or_else("name", late(Late::ModelName))]
            }
            "juju_machine" => {
                let field = |name, field| {
                    let (key, known) = (machine_key(address).into(), state.attribute(address, name).map(Into::into));
                    (name, model.clone().map(|model| Late::Machine { model, key, field, known }.into()))
                };
                use MachineField::*;
                let id = field("machine_id", Id);
                let name = or_else("name", joined([Ok("machine-".into()), id.1.clone()]));
                // `split(":", juju_machine.NAME.id)[1]` is how older plans get at the machine's id.
                let model = given(arguments, "model_uuid").or(given(arguments, "model")).cloned();
                let colon = || Ok(":".into());
                let whole = joined([Ok(model.unwrap_or("".into())), colon(), id.1.clone(), colon(), name.1.clone()]);
                vec![id, name, ("id", whole), field("instance_id", InstanceId), field("hostname", Hostname)]
            }
            "juju_application" => {
                let machines =
                    given(arguments, "machines").map(|all| Ok::<_, EvalError>(Value::set(all.members()?.to_vec())));
                let count = machines.clone().map_or(Ok(1), |set| Ok(set?.members()?.len().max(1)));
                let mut derived = vec![("name", name_of(arguments)), or_else("units", count.map(Value::from))];
                derived.push(or_else("trust", Ok(false.into())));
                derived.extend(machines.map(|machines| ("machines", machines)));
                derived
            }
            "juju_offer" => {
                let url = || Ok(Late::OfferUrl { model: model.clone()?, name: name_of(arguments)?.text()? }.into());
                vec![("name", name_of(arguments)), ("url", url()), ("id", url())]
            }
            "juju_secret" | "data.juju_secret" => {
                let id =
                    || Ok(Late::SecretId { model: model.clone()?, name: secret_label(address, arguments)? }.into());
                let mut derived = vec![("secret_id", id()), ("secret_uri", joined([Ok("secret:".into()), id()]))];
                derived.extend(given(arguments, "value").map(|value| ("value", Ok(value.marked(true)))));
                derived
            }
            "data.juju_offer" => {
                let url = given(arguments, "url").cloned().ok_or(EvalError::invalid("`url` is required"));
                vec![("name", url.clone().and_then(|url| Ok(offer_at(&url)?.0.into()))), ("id", url)]
            }
            "data.juju_charm" => {
                let text = |name| given(arguments, name).map_or(Ok("".into()), Value::text);
                let newest = || Ok(Late::NewestRevision { charm: text("charm")?, channel: text("channel")? }.into());
                vec![or_else("revision", newest())]
            }
            _ => Vec::new(),
        }
    }
}

pub(super) fn joined<const N: usize>(parts: [Result<Value>; N]) -> Result<Value> {
    let mut text = TextBuilder::default();
    parts.into_iter().try_for_each(|part| text.push(&part?))?;
    Ok(text.finish())
}

/// The name and the URL of an offer.
pub(super) fn offer_at(url: &Value) -> Result<(String, String)> {
    if let Some(Late::OfferUrl { model, name }) = url.placeholder() {
        return Ok((name.to_string(), format!("{model}.{name}")));
    }
    Ok(split_offer_url(&url.text()?).map(|(name, url)| (name.to_owned(), url.to_owned()))?)
}
