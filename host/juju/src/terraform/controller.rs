//! Holds a run to the controller and the models that its plan is written for.

use std::collections::BTreeSet;

use orchestrate_core::{Problem, Secrets};

use crate::client::{Configuration, ModelName, is_uuid};

/// Each target of a plan whose provider has `controller_addresses`, with those or with "unknown".
pub type Wanted = BTreeSet<(String, String)>;

pub(super) const UNKNOWN: &str = "unknown";
pub(super) const VARIABLE: &str = "JUJU_CONTROLLER_ADDRESSES";

/// Compares the controller that `target` reaches with the `wanted` one, and with the one that `-m` names.
/// It makes no request.
pub fn check(target: &str, wanted: Option<&str>, model: Option<&str>, secrets: &Secrets) -> Result<(), Problem> {
    let flagged = model.and_then(|model| ModelName::parse(model).controller);
    if wanted.is_none() && flagged.is_none() {
        return Ok(());
    }
    let configuration = Configuration::of_process(secrets.clone());
    let name = configuration.complete(ModelName::parse(target))?.controller;
    let addresses = configuration.addresses(name.as_deref())?;
    let reaches = |others: &[String]| others.iter().any(|it| addresses.iter().any(|own| socket(own) == socket(it)));
    let reached = format!("{} at {}", name.as_deref().unwrap_or("the one"), addresses.join(", "));
    if let Some(flagged) =
        flagged.as_deref().filter(|flagged| name.as_deref() != Some(flagged) && !target.contains(':'))
        && !reaches(&configuration.addresses(Some(flagged))?)
    {
        let problem =
            format!("-m names the controller {flagged}, but the model {target} would be looked for on {reached}");
        return Err(Problem::error(problem).hint(format!("choose the controller with JUJU_CONTROLLER={flagged}")));
    }
    let choose = format!("choose the controller with JUJU_CONTROLLER=NAME, or with {VARIABLE}");
    let is_chosen =
        name.is_none() || flagged.is_some() || std::env::var_os("JUJU_CONTROLLER").is_some_and(|it| !it.is_empty());
    match wanted {
        Some(UNKNOWN) if !is_chosen => {
            let problem = format!("the provider's controller_addresses cannot be worked out, and may not be {reached}");
            Err(Problem::error(problem).hint(choose))
        }
        Some(wanted) if wanted != UNKNOWN && !reaches(&wanted.split(',').map(Into::into).collect::<Vec<_>>()) => {
            let problem =
                format!("the Terraform provider is set to the controller at {wanted}, but this run reaches {reached}");
            Err(Problem::error(problem).hint(choose))
        }
        _ => Ok(()),
    }
}

/// Refuses a `-m` that has no effect, since the plan's resources name other models, which are `targets`.
pub fn check_model(model: &str, targets: &BTreeSet<&str>) -> Result<(), Problem> {
    let given = ModelName::parse(model).name;
    // Only the controller knows which name a uuid stands for.
    let may_be_given = |name: String| name == given || is_uuid(&name) || is_uuid(&given) || given.is_empty();
    if targets.is_empty() || targets.iter().any(|target| may_be_given(ModelName::parse(target).name)) {
        return Ok(());
    }
    let targets = targets.iter().copied().collect::<Vec<_>>().join(", ");
    Err(Problem::error(format!("the model {model} is given, but the input's resources name others: {targets}"))
        .hint("set the plan's own variable for the model, or leave out -m"))
}

/// An address in one spelling.
fn socket(address: &str) -> (String, &str) {
    let address = address.trim().trim_start_matches("wss://").trim_end_matches('/');
    let (host, port) = address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((address, "17070"));
    let host = host.to_lowercase();
    (if matches!(host.as_str(), "127.0.0.1" | "[::1]") { "localhost".into() } else { host }, port)
}
