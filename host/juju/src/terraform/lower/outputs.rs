//! The root's outputs.

use orchestrate_core::Target;
use orchestrate_core::output::{Fragment, LateValue, Output};
use orchestrate_hcl::{Data, EvalError, Piece, Result, Value};
use orchestrate_input::is_credential_name;

use crate::desired::{Part, Query};
use crate::terraform::late::Late;
use crate::terraform::modules::{Declared, Module};

/// None for null, which Terraform does not show either.
pub(super) fn of(module: Module, output: &Declared) -> Result<Option<(String, Output)>> {
    let value = Value::deferred(module.value(output))?;
    // It is copied a few times on its way to the user.
    module.plan.budget.keep(2 * value.weight()).map_err(|fault| fault.at(|| output.origin.clone()))?;
    // Terraform hides the whole of such an output, with its keys and its length.
    let is_hidden = output.argument("sensitive").is_some_and(|it| module.scope(output).condition(it).unwrap_or(true));
    let shown = || if is_hidden { (output.name.clone(), Output::Sensitive) } else { entry(&output.name, &value) };
    Ok((!value.is_null()).then(shown))
}

fn entry(name: &str, value: &Value) -> (String, Output) {
    (name.into(), if value.is_text() && is_credential_name(name) { Output::Sensitive } else { convert(value) })
}

fn convert(value: &Value) -> Output {
    match &value.data {
        Data::List(items) | Data::Set(items) => Output::List(items.iter().map(convert).collect()),
        Data::Map(entries) => {
            // A whole resource has many attributes that only Terraform's provider would fill in.
            let entries = entries.iter().filter(|(_, item)| !item.is_null() && item.known().is_ok());
            Output::Map(entries.map(|(key, item)| entry(key, item)).collect())
        }
        _ if value.is_secret() || holds_random(value) => Output::Sensitive,
        Data::Null => Output::Known(serde_json::Value::Null),
        Data::Bool(value) => Output::Known((*value).into()),
        Data::Number(number) => Output::Known(number.to_string().parse().unwrap_or_default()),
        Data::Text(text) => Output::Known((**text).into()),
        Data::Late(_) => fragments(value).map_or_else(|fault| Output::Unknown(fault.message().into()), Output::Late),
        Data::Unknown(fault) => Output::Unknown(fault.message().into()),
    }
}

/// Any random text that is kept in a secret might be a password.
fn holds_random(value: &Value) -> bool {
    value.is_late()
        && value
            .pieces()
            .unwrap_or_default()
            .iter()
            .any(|piece| matches!(piece.placeholder(), Some(Late::Random { .. })))
}

fn fragments(value: &Value) -> Result<Vec<Fragment>> {
    let fragment = |piece: &Piece| {
        let (model, query) = match (piece, piece.placeholder()) {
            (Piece::Text(text), _) => return Ok(Fragment::Text(text.to_string())),
            (Piece::Sorted { items, index }, _) => {
                return Ok(Fragment::Sorted {
                    items: items.iter().map(fragments).collect::<Result<_>>()?,
                    index: *index,
                });
            }
            (_, Some(Late::Machine { model, key, field, .. })) => {
                (model, Query::Part(Part::Machine { key: key.to_string(), field: *field }))
            }
            (_, Some(Late::ModelUuid(model))) => (model, Query::Part(Part::ModelUuid)),
            (_, Some(Late::SecretId { model, name })) => {
                (model, Query::Part(Part::SecretId { name: name.to_string() }))
            }
            (_, Some(Late::ModelName(model))) => (model, Query::ModelName),
            (_, Some(Late::OfferUrl { model, name })) => (model, Query::OfferUrl(name.to_string())),
            _ => return Err(EvalError::unknown(format!("orchestrate cannot put {} in an output", piece.describe()))),
        };
        let (target, query) = (Target::new(crate::PROVIDER, model), serde_json::json!(query).to_string());
        Ok(Fragment::Late(LateValue { target, query, description: piece.describe() }))
    };
    value.pieces()?.iter().map(fragment).collect()
}
