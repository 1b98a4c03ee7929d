//! The meta-arguments, and what else concerns Terraform more than Juju.

use hcl_edit::expr::Expression;
use orchestrate_core::{Gap, pointer_to};
use orchestrate_hcl::{EvalError, Result, attribute_path};

use super::arguments::Instance;
use crate::terraform::modules::{Declared, Module};
use crate::terraform::schema::{Schema, TRIGGERS, given};

#[derive(Default)]
pub(super) struct Lifecycle {
    pub keep: bool,
    /// JSON pointers into the body.
    pub ignore_changes: Vec<String>,
}

pub(super) fn read(module: Module, declared: &Declared) -> Result<Lifecycle> {
    let Some(block) = declared.block.body.get_blocks("lifecycle").next() else { return Ok(Lifecycle::default()) };
    let argument = |name| block.body.get_attribute(name).map(|attribute| &attribute.value);
    let keep = argument("prevent_destroy").map_or(Ok(false), |switch| module.scope(declared).condition(switch))?;
    let ignore_changes = match argument("ignore_changes") {
        Some(Expression::Array(paths)) => paths.iter().flat_map(|path| pointers(&attribute_path(path))).collect(),
        Some(_all) => CHANGEABLE.iter().flat_map(|name| pointers(&[name])).collect(),
        None => Vec::new(),
    };
    Ok(Lifecycle { keep, ignore_changes })
}

const CHANGEABLE: [&str; 19] = [
    "value",
    "info",
    "args",
    "attributes",
    "storage_provider",
    "charm",
    "config",
    "constraints",
    "units",
    "trust",
    "expose",
    "endpoint_bindings",
    "resources",
    "storage_directives",
    "annotations",
    "base",
    "placement",
    "endpoints",
    "cloud",
];

/// Where an argument ends up, in any kind of body that has it.
fn pointers(path: &[&str]) -> Vec<String> {
    let Some((first, rest)) = path.split_first() else { return Vec::new() };
    let fields: &[&str] = match *first {
        "config" => &["options", "late-options", "config"],
        "value_wo" | "value_wo_version" => &["value"],
        "info" => &["description"],
        "storage_provider" => &["provider"],
        "machines" => &["units"],
        "placement" => &["host"],
        "endpoint_bindings" => &["bindings"],
        "storage_directives" => &["storage"],
        "local_charm" => &["charm"],
        "series" => &["base"],
        "endpoint" => &["endpoints"],
        "cloud" => return vec!["/cloud".into(), "/region".into()],
        _ => std::slice::from_ref(first),
    };
    fields.iter().map(|field| rest.iter().fold(format!("/{field}"), |parent, key| pointer_to(&parent, key))).collect()
}

/// For a top-level block that asks for something that we do not do.
pub(super) fn ignored_block(declared: &Declared) -> Option<EvalError> {
    ["import", "removed", "check", "action"].contains(&declared.kind.as_str()).then(|| {
        EvalError::unknown(format!("orchestrate has no `{}` blocks", declared.kind)).at(|| declared.origin.clone())
    })
}

/// For a block that is left out, and so would have something pruned that Terraform leaves standing.
pub(super) fn gap(module: Module, declared: &Declared) -> Option<Gap> {
    let mut switches = declared.block.body.get_blocks("lifecycle").filter_map(|it| it.body.get_attribute("destroy"));
    let gap = if declared.kind == "removed" {
        switches.find(|switch| !module.scope(declared).condition(&switch.value).unwrap_or(false))?;
        Gap::new("a `removed` block that spares its resource is left out")
            .hint("to keep the resource, apply it once with `prevent_destroy`; then remove it and this block")
    } else {
        let is_near =
            |kind: &&str| Schema::of(&declared.kind).is_none() && strsim::levenshtein(kind, &declared.kind) <= 2;
        let kinds = [
            "juju_model",
            "juju_machine",
            "juju_application",
            "juju_integration",
            "juju_offer",
            "juju_secret",
            "juju_access_secret",
            "juju_action",
            "juju_storage_pool",
            "juju_ssh_key",
        ];
        let meant = kinds.into_iter().filter(|_| declared.block.has_ident("resource")).find(is_near)?;
        Gap::new(format!("{} is left out", module.address_of(declared))).hint(format!("write `{meant}`"))
    };
    Some(gap.at(declared.origin.clone()))
}

/// The same for an instance's arguments.
pub(super) fn ignored_arguments(instance: &Instance) -> impl Iterator<Item = EvalError> {
    let is_set = |name: &&str| given(instance.arguments, name).is_some_and(|value| *value != false.into());
    let arguments = ["agent_version", "secret_backend", "allow_force_destroy", "storage"].into_iter().filter(is_set);
    let arguments = arguments.map(|name| (name, name));
    let lifecycles = instance.declared.block.body.get_blocks("lifecycle").map(|block| &block.body);
    let in_lifecycle = lifecycles.flat_map(|body| {
        let names = [TRIGGERS, "postcondition"].into_iter().filter(|name| !instance.arguments.contains_key(*name));
        names.filter(|name| body.has_attribute(name) || body.has_blocks(name)).map(|name| (name, "lifecycle"))
    });
    arguments.chain(in_lifecycle).map(|(name, place)| {
        EvalError::unknown(format!("orchestrate does not honour `{name}`")).at(|| instance.declared.origin_of(place))
    })
}
