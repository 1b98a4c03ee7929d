//! The meta-arguments, and what else concerns Terraform more than Juju.

use hcl_edit::expr::{Expression, ObjectKey};
use orchestrate_core::pointer_to;

use super::arguments::Instance;
use crate::terraform::language::{Fault, Result, attribute_path};
use crate::terraform::modules::{Declared, Module};
use crate::terraform::schema::given;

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

const CHANGEABLE: [&str; 14] = [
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

/// The root's name for the provider configuration that a resource uses.
pub(super) fn provider(module: Module, declared: &Declared) -> String {
    let name = |expression: &Expression| attribute_path(expression).join(".");
    let own = declared.argument("provider").map_or("juju".to_owned(), name);
    module.callers().iter().fold(own, |inner, (_, call)| {
        let mut passed =
            call.argument("providers").and_then(Expression::as_object).into_iter().flat_map(|all| all.iter());
        let is_inner = |key: &ObjectKey| match key {
            ObjectKey::Ident(key) => key.as_str() == inner,
            ObjectKey::Expression(key) => name(key) == inner,
        };
        passed.find(|(key, _)| is_inner(key)).map_or(inner.clone(), |(_, outer)| name(outer.expr()))
    })
}

/// For a top-level block that asks for something that we do not do.
pub(super) fn ignored_block(declared: &Declared) -> Option<Fault> {
    let fault = match declared.kind.as_str() {
        "import" | "removed" | "check" | "action" => {
            Fault::unknown(format!("orchestrate has no `{}` blocks", declared.kind))
        }
        "provider"
            if declared.block.has_exact_labels(&["juju"])
                && declared.block.body.attributes().any(|it| !it.has_key("alias")) =>
        {
            let fault = Fault::unknown("orchestrate does not read the provider's configuration");
            let fault = fault.hint("the controller is that of the juju command, or of JUJU_CONTROLLER_ADDRESSES");
            return Some(fault.at(|| declared.origin.clone()));
        }
        _ => return None,
    };
    Some(fault.at(|| declared.origin.clone()))
}

/// The same for an instance's arguments.
pub(super) fn ignored_arguments(instance: &Instance) -> impl Iterator<Item = Fault> {
    let is_set = |name: &&str| given(instance.arguments, name).is_some_and(|value| *value != false.into());
    let arguments = ["agent_version", "secret_backend", "allow_force_destroy", "storage"].into_iter().filter(is_set);
    let arguments = arguments.map(|name| (name, name));
    let lifecycles = instance.declared.block.body.get_blocks("lifecycle").map(|block| &block.body);
    let in_lifecycle = lifecycles.flat_map(|body| {
        let names = ["replace_triggered_by", "postcondition"].into_iter();
        names.filter(|name| body.has_attribute(name) || body.has_blocks(name)).map(|name| (name, "lifecycle"))
    });
    arguments.chain(in_lifecycle).map(|(name, place)| {
        Fault::unknown(format!("orchestrate does not honour `{name}`")).at(|| instance.declared.origin_of(place))
    })
}
