//! The `provider` blocks.

use std::rc::Rc;

use hcl_edit::expr::{Expression, ObjectKey};
use orchestrate_hcl::{EvalError, attribute_path};

use crate::terraform::controller::{UNKNOWN, VARIABLE};
use crate::terraform::modules::{Declared, Module};

/// The configuration of the provider that a resource uses.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ProviderBlock {
    /// The root's name for it.
    name: String,
    pub addresses: Option<String>,
}

impl ProviderBlock {
    pub fn of(module: Module, declared: &Declared) -> Self {
        let mut name = declared.argument("provider").map_or("juju".to_owned(), name_in);
        let mut addresses = addresses_in(module, &name);
        for (parent, call) in module.callers() {
            let mut passed =
                call.argument("providers").and_then(Expression::as_object).into_iter().flat_map(|all| all.iter());
            let is_inner = |key: &ObjectKey| match key {
                ObjectKey::Ident(key) => key.as_str() == name,
                ObjectKey::Expression(key) => name_in(key) == name,
            };
            if let Some((_, outer)) = passed.find(|(key, _)| is_inner(key)) {
                name = name_in(outer.expr());
            }
            addresses =
                addresses.or_else(|| addresses_in(Module { instance: &module.plan.instance(parent), ..module }, &name));
        }
        Self { name, addresses: addresses.or_else(|| std::env::var(VARIABLE).ok().filter(|it| !it.is_empty())) }
    }
}

fn name_in(expression: &Expression) -> String {
    attribute_path(expression).join(".")
}

/// What the module's own block of that name says. Override files come last, and win.
fn addresses_in(module: Module, name: &str) -> Option<String> {
    let (provider, alias) = name.split_once('.').map_or((name, None), |(provider, alias)| (provider, Some(alias)));
    let is_it = |block: &&Rc<Declared>| {
        let own = block.argument("alias").and_then(|it| module.scope(block).evaluate(it).ok()?.text().ok());
        block.block.has_exact_labels(&[provider]) && own.as_deref() == alias
    };
    let blocks = module.instance.config.all("provider").filter(is_it);
    let (block, addresses) =
        blocks.filter_map(|block| Some((block, block.argument("controller_addresses")?))).last()?;
    match module.scope(block).evaluate(addresses) {
        Ok(value) if value.is_null() => None,
        value => match value.and_then(|value| value.text()) {
            Ok(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            Err(_) => Some(UNKNOWN.into()),
        },
    }
}

/// Has a block's credentials masked, and says so if it has a login.
pub(super) fn unused_login(module: Module, block: &Declared) -> Option<EvalError> {
    if !block.block.has_exact_labels(&["juju"]) {
        return None;
    }
    for expression in ["password", "client_secret"].into_iter().filter_map(|name| block.argument(name)) {
        if let Ok(secret) = module.scope(block).evaluate(expression).and_then(|value| value.text()) {
            module.plan.settings.secrets.add(&secret);
        }
    }
    let mut names = block.block.body.attributes().map(|attribute| attribute.key.as_str());
    names.any(|name| !["alias", "controller_addresses"].contains(&name)).then(|| {
        EvalError::unknown("orchestrate does not use the provider's login")
            .hint("it logs in as the juju command does, or with JUJU_USERNAME and JUJU_PASSWORD")
            .at(|| block.origin.clone())
    })
}
