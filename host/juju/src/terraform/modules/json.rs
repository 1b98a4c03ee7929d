//! Terraform's JSON syntax, as the blocks that it stands for.

use hcl_edit::Ident;
use hcl_edit::expr::{Array, Expression, Object, ObjectKey};
use hcl_edit::parser::{parse_expr, parse_template};
use hcl_edit::structure::{Attribute, Block, Body};
use hcl_edit::template::{Element, StringTemplate};
use orchestrate_core::{Origin, Problem};
use orchestrate_hcl::{EvalError, File, Result};
use serde_json::Value;

use crate::terraform::schema::nested_arguments;

pub(super) fn value_of(file: &File) -> Result<Value> {
    serde_json::from_str(&file.source.text).map_err(|error| {
        let origin = Origin { source: file.source.clone(), line: error.line().max(1) as u32, column: 1 };
        Problem::error(format!("this is not valid JSON: {error}")).at(origin).into()
    })
}

pub(super) fn parse(file: &File) -> Result<Body> {
    body(&value_of(file)?, "").map_err(|fault| fault.uncatchable().at(|| file.origin(&Body::new())))
}

/// How many labels `name` has as a block inside `parent`. None where it is an argument.
fn labels(parent: &str, name: &str) -> Option<usize> {
    match (parent, name) {
        ("", "resource" | "data" | "ephemeral") => Some(2),
        ("", "variable" | "output" | "module" | "provider" | "check") | ("resource", "dynamic" | "provisioner") => {
            Some(1)
        }
        ("", _) | ("dynamic", "content") | ("variable", "validation") | ("resource" | "data", "lifecycle") => Some(0),
        ("lifecycle" | "output", "precondition" | "postcondition") => Some(0),
        ("resource", _) => nested_arguments(name).map(|_| 0),
        _ => None,
    }
}

fn body(json: &Value, parent: &str) -> Result<Body> {
    let mut body = Body::new();
    for (name, value) in
        json.as_object().ok_or("a block must be a JSON object")?.iter().filter(|(name, _)| *name != "//")
    {
        let ident = Ident::try_new(name.as_str()).map_err(|_| format!("{name:?} is not a valid name"))?;
        match labels(parent, name) {
            Some(count) => add_blocks(&mut body, Block::new(ident), count, value)?,
            None => {
                let is_bare = ["depends_on", "ignore_changes", "provider", "iterator"].contains(&name.as_str());
                let strings = match parent {
                    "variable" if name == "type" => Strings::Expressions,
                    "variable" => Strings::Literal,
                    "moved" => Strings::Expressions,
                    _ if is_bare => Strings::Expressions,
                    _ => Strings::Templates,
                };
                body.push(Attribute::new(ident, expression(value, strings)?));
            }
        }
    }
    Ok(body)
}

fn add_blocks(to: &mut Body, mut block: Block, labels: usize, json: &Value) -> Result<()> {
    match json {
        Value::Null => {}
        Value::Array(items) => items.iter().try_for_each(|item| add_blocks(to, block.clone(), labels, item))?,
        Value::Object(entries) if labels > 0 => {
            for (label, inner) in entries.iter().filter(|(label, _)| *label != "//") {
                let mut labelled = block.clone();
                labelled.labels.push(label.as_str().into());
                add_blocks(to, labelled, labels - 1, inner)?;
            }
        }
        _ => {
            block.body = body(json, block.ident.as_str())?;
            to.push(block);
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Strings {
    Literal,
    Templates,
    Expressions,
}

fn expression(json: &Value, strings: Strings) -> Result<Expression> {
    Ok(match json {
        Value::String(text) => string(text, strings)?,
        Value::Array(items) => items.iter().map(|item| expression(item, strings)).collect::<Result<Array>>()?.into(),
        Value::Object(entries) => {
            let entry =
                |(key, item): (&String, _)| Ok((ObjectKey::from(string(key, strings)?), expression(item, strings)?));
            entries.iter().map(entry).collect::<Result<Object>>()?.into()
        }
        scalar => string(&scalar.to_string(), Strings::Expressions)?,
    })
}

fn string(text: &str, strings: Strings) -> Result<Expression> {
    let invalid =
        |error: hcl_edit::parser::Error| EvalError::invalid(format!("a string is not valid: {}", error.message()));
    match strings {
        Strings::Literal => Ok(text.into()),
        Strings::Expressions => parse_expr(text).map_err(invalid),
        Strings::Templates => {
            let template = parse_template(text).map_err(invalid)?;
            Ok(match template.as_single_element() {
                Some(Element::Literal(literal)) => literal.as_str().into(),
                _ => template.into_iter().collect::<StringTemplate>().into(),
            })
        }
    }
}
