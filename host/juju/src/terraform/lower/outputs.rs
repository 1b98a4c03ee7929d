//! The root's outputs, as they are shown after an apply.

use orchestrate_core::MASK;
use orchestrate_hcl::{Data, Piece, Result, Value};
use orchestrate_input::is_credential_name;

use crate::terraform::late::Late;
use crate::terraform::modules::{Declared, Module};

/// None for null, which Terraform does not show either.
pub(super) fn line(module: Module, output: &Declared) -> Result<Option<String>> {
    let value = Value::deferred(module.value(output))?;
    // It is copied a few times on its way into the line.
    module.plan.budget.keep(2 * value.weight()).map_err(|fault| fault.at(|| output.origin.clone()))?;
    Ok((!value.is_null()).then(|| entry(&output.name, &value)))
}

fn entry(name: &str, value: &Value) -> String {
    let is_hidden = value.is_text() && is_credential_name(name);
    format!("{name} = {}", if is_hidden { MASK.into() } else { shown(value) })
}

fn shown(value: &Value) -> String {
    match &value.data {
        Data::List(items) | Data::Set(items) => format!("[{}]", items.iter().map(shown).collect::<Vec<_>>().join(", ")),
        Data::Map(entries) => {
            let entries = entries.iter().filter(|(_, item)| !item.is_null() && item.known().is_ok());
            format!("{{{}}}", entries.map(|(key, item)| entry(key, item)).collect::<Vec<_>>().join(", "))
        }
        _ if value.is_secret() => MASK.into(),
        Data::Null => "null".into(),
        Data::Bool(value) => value.to_string(),
        Data::Number(number) => number.to_string(),
        Data::Text(text) => serde_json::Value::from(&**text).to_string(),
        Data::Late(pieces) => {
            let piece = |piece: &Piece| match (piece, piece.placeholder()) {
                (Piece::Text(text), _) => text.to_string(),
                (_, Some(Late::OfferUrl { model, name })) => format!("{model}.{name}"),
                _ => format!("({})", piece.describe()),
            };
            serde_json::Value::from(pieces.iter().map(piece).collect::<String>()).to_string()
        }
        Data::Unknown(fault) => format!("(unknown: {})", fault.message()),
    }
}
