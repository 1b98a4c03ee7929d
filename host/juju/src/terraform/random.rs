//! The `random` provider and `terraform_data`, whose values Terraform keeps in its state.
//!
//! Any text might be a password. So it is late: the backend draws it once, and keeps it in a secret. Only what the
//! plan must know beforehand is derived from the resource's address and arguments, which anybody with the plan can do:
//! numbers, pet names, shuffled lists, and text that becomes part of a name.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::Problem;
use orchestrate_hcl::{Data, Piece, Result, TextBuilder, Value};
use sha2::{Digest, Sha256};

use super::late::Late;
use super::modules::Plan;
use super::schema::{Arguments, Schema, given, is_value, joined};
use super::state::State;
use crate::desired::{Dice, Drawn, Random, Shape, shuffle};

const LONGEST: usize = 4096;
const SPECIAL: &str = "!@#$%&*()-_=+[]{}<>:?";
/// A name often has only the start of a value.
const START: usize = 8;
const ADJECTIVES: &str = "able amber bold brave brisk calm clear cosy deft eager fair fine fond glad grand hardy \
    keen kind light lucky merry mild neat noble plain proud quick rapid sharp steady sunny wise";
const ANIMALS: &str = "ant bat bear bee cod crab crow deer dove eel elk finch fox frog goat hare \
    hawk heron ibis koala lark lynx mole moth newt otter owl quail seal swan toad wren";

#[derive(Default)]
pub(super) struct Draws {
    /// The addresses of the texts that are derived. None while that is being found out, when all are.
    in_names: Option<BTreeSet<String>>,
    /// The texts that have been derived so far, by address.
    derived: RefCell<BTreeMap<String, Drawn>>,
    /// The addresses of the values that would have been derived, but for Terraform's state.
    from_state: RefCell<BTreeSet<String>>,
}

/// Evaluates `probe` to see which of its random texts end up in names. None if it has no random text.
pub(super) fn in_names(probe: &Plan) -> Option<Draws> {
    let mut has_any = false;
    probe.walk(0, &mut |_, declared| {
        has_any |= ["random_string", "random_id", "random_uuid"].contains(&&*declared.kind)
    });
    if !has_any {
        return None;
    }
    let mut names = BTreeSet::new();
    probe.walk(0, &mut |module, declared| {
        let is_jujus = declared.is_resource() && Schema::of(&declared.kind).is_some() && !is_value(&declared.kind);
        let Some(Ok(expansion)) = is_jujus.then(|| module.arguments(declared)) else { return };
        let given = expansion.instances.iter().flat_map(|(_, it)| ["name", "model"].map(|name| given(it, name)));
        names.extend(given.flatten().filter_map(|name| Some(name.text().ok()?.to_lowercase())));
    });
    let names = Vec::from_iter(names).join("\n");
    let is_named = |text: &String| names.contains(&String::from_iter(text.to_lowercase().chars().take(START)));
    let derived = probe.draws.derived.take().into_iter().filter(|(_, drawn)| drawn.values().any(is_named));
    Some(Draws { in_names: Some(derived.map(|(address, _)| address).collect()), ..Draws::default() })
}

impl Draws {
    /// What the resource adds to its arguments.
    pub fn attributes(&self, kind: &str, address: &str, arguments: &Arguments, state: &State) -> Result<Arguments> {
        let first_address = state.former_addresses(address).pop().unwrap_or(address.into());
        let held = state.unchanged(address, arguments);
        let from_state = |name: &str| {
            let value = held?.get(name).filter(|value| !value.is_null())?;
            self.from_state.borrow_mut().insert(address.into());
            Some(Value::from(value))
        };
        let mut inputs = arguments.clone();
        inputs.retain(|name, _| kind != "terraform_data" || name != "input");
        let inputs = Value::from(inputs);
        let dice = &mut dice(first_address.trim_end_matches("[0]"), &inputs)?;
        let derived = |name, value: Value| from_state(name).unwrap_or(value).derived_from([&inputs]);
        let attributes = match kind {
            "terraform_data" => {
                let id = Value::from(Shape::Uuid.draw(dice)["result"].as_str()).derived_from([&inputs]);
                vec![("id", id), ("output", arguments.get("input").cloned().unwrap_or(Value::null()))]
            }
            "random_integer" => {
                let result = derived("result", integer(arguments, dice)?);
                vec![("id", result.stringified()?), ("result", result)]
            }
            "random_pet" => vec![("id", derived("id", pet(arguments, dice)?))],
            "random_shuffle" => vec![("id", "-".into()), ("result", derived("result", shuffled(arguments, dice)?))],
            _ => {
                let (shape, is_secret) =
                    (shape(kind, arguments)?, kind.ends_with("password") || kind == "random_bytes");
                let prefix = given(arguments, "prefix").map(Value::text).transpose()?.unwrap_or_default();
                let names =
                    |attribute| if (kind, attribute) == ("random_bytes", "b64_std") { "base64" } else { attribute };
                let in_state = shape.attributes().iter().filter_map(|attribute| {
                    let text = held?[names(*attribute)].as_str()?.strip_prefix(&*prefix)?;
                    Some(((*attribute).to_owned(), text.to_owned()))
                });
                let mut drawn: Drawn = in_state.collect();
                let is_derived = !is_secret && self.in_names.as_ref().is_none_or(|all| all.contains(address));
                if is_derived {
                    self.from_state.borrow_mut().extend((!drawn.is_empty()).then(|| address.into()));
                    drawn = if drawn.is_empty() { shape.draw(dice) } else { drawn };
                    self.derived.borrow_mut().insert(address.into(), drawn.clone());
                }
                let keepers = given(arguments, "keepers").map(Value::entries).transpose()?.into_iter().flatten();
                let keepers =
                    keepers.map(|(key, value)| Ok((key.clone(), described(value)?))).collect::<Result<_>>()?;
                let random = Random { shape, keepers, drawn, former_names: state.earlier_addresses(address) };
                let recipe: std::rc::Rc<str> = serde_json::json!(random).to_string().into();
                let text = |attribute: &'static str| match random.drawn.get(attribute).filter(|_| is_derived) {
                    Some(text) => Value::from(text.as_str()),
                    None => Value::from(Late::Random { address: address.into(), attribute, recipe: recipe.clone() })
                        .marked(is_secret),
                };
                let id = if is_secret {
                    "none".into()
                } else {
                    text(if kind == "random_id" { "b64_url" } else { "result" })
                };
                let spelt = random
                    .shape
                    .attributes()
                    .iter()
                    .map(|it| Ok((names(*it), joined([Ok((*prefix).into()), Ok(text(it))])?)));
                spelt.chain([Ok(("id", id))]).collect::<Result<_>>()?
            }
        };
        Ok(attributes.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    pub fn warnings(&self) -> impl Iterator<Item = Problem> {
        self.from_state.take().into_iter().map(|address| {
            Problem::warning(format!(
                "{address} has its value from Terraform's state, and would have another without it"
            ))
            .hint("go on giving --state, or write the value into the plan")
        })
    }
}

/// Gives the same numbers in every run and release, for the same resource in the same workspace.
fn dice(address: &str, inputs: &Value) -> Result<impl FnMut(usize) -> usize + use<>> {
    let workspace = std::env::var("TF_WORKSPACE").unwrap_or_else(|_| "default".into());
    let mut digest = Sha256::digest(format!("{workspace}\n{address}\n{}", described(inputs)?));
    Ok(move |bound: usize| {
        digest = Sha256::digest(digest);
        (digest[..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte)) % bound as u64) as usize
    })
}

/// Any value as one string, which changes when that does. What is unknown is left out.
pub(super) fn flattened(value: &Value) -> Result<Value> {
    fn write(value: &Value, text: &mut TextBuilder) -> Result<()> {
        match &value.data {
            Data::List(items) | Data::Set(items) => items.iter().try_for_each(|item| write(item, text))?,
            Data::Map(entries) => {
                for (key, item) in entries.iter().filter(|(_, item)| !item.is_null() && item.known().is_ok()) {
                    text.push_str(&format!("{key}="));
                    write(item, text)?;
                }
            }
            Data::Null | Data::Unknown(_) => {}
            _ => text.push(value)?,
        }
        text.push_str(";");
        Ok(())
    }
    let mut text = TextBuilder::default();
    write(value, &mut text).map(|()| text.finish())
}

/// The same, with words in place of what is late.
fn described(value: &Value) -> Result<String> {
    Ok(flattened(value)?.pieces()?.iter().map(Piece::describe).collect())
}

fn count(arguments: &Arguments, name: &str, default: Option<usize>) -> Result<usize> {
    let count = given(arguments, name).map(Value::count).transpose().map_err(|error| error.within(name))?.or(default);
    let count = count.ok_or(format!("`{name}` is required"))?;
    let least = usize::from(default.is_none());
    if (least..=LONGEST).contains(&count) {
        Ok(count)
    } else {
        Err(format!("`{name}` must be from {least} to {LONGEST}").into())
    }
}

fn shape(kind: &str, arguments: &Arguments) -> Result<Shape> {
    match kind {
        "random_uuid" => return Ok(Shape::Uuid),
        "random_id" => return count(arguments, "byte_length", None).map(Shape::Bytes),
        "random_bytes" => return count(arguments, "length", None).map(Shape::Bytes),
        _ => {}
    }
    let special = given(arguments, "override_special").map(Value::text).transpose()?.filter(|text| !text.is_empty());
    let sets = [
        ("upper", String::from_iter('A'..='Z')),
        ("lower", String::from_iter('a'..='z')),
        ("numeric", String::from_iter('0'..='9')),
        ("special", special.as_deref().unwrap_or(SPECIAL).into()),
    ];
    let (length, mut alphabet, mut least) = (count(arguments, "length", None)?, String::new(), Vec::new());
    for (name, set) in sets {
        let switch = given(arguments, name).or(given(arguments, "number").filter(|_| name == "numeric"));
        if switch.map_or(Ok(true), Value::boolean)? {
            alphabet += &set;
        }
        least.extend(Some((set, count(arguments, &format!("min_{name}"), Some(0))?)).filter(|(_, count)| *count > 0));
    }
    match () {
        () if alphabet.is_empty() => Err("one of `upper`, `lower`, `numeric` and `special` must be true".into()),
        () if least.iter().map(|(_, count)| count).sum::<usize>() > length => {
            Err("`length` is less than the sum of the `min_` arguments".into())
        }
        () => Ok(Shape::Text { length, alphabet, least }),
    }
}

fn integer(arguments: &Arguments, below: Dice) -> Result<Value> {
    let bound = |name| given(arguments, name).ok_or(format!("`{name}` is required"))?.integer();
    let (min, max) = (bound("min")?, bound("max")?);
    let span = max.checked_sub(min).and_then(|span| usize::try_from(span).ok()).ok_or("`max` is less than `min`")?;
    Ok(((min + below(span + 1) as i64) as f64).into())
}

fn pet(arguments: &Arguments, below: Dice) -> Result<Value> {
    let text = |name| given(arguments, name).map(Value::text).transpose();
    let lists = [ADJECTIVES, ANIMALS].map(|list| Vec::from_iter(list.split(' ')));
    let words = (0..count(arguments, "length", Some(2))?).rev().map(|left| &lists[usize::from(left == 0)]);
    let prefix = text("prefix")?.filter(|prefix| !prefix.is_empty());
    let words = prefix.as_deref().into_iter().chain(words.map(|list| list[below(list.len())]));
    Ok(Vec::from_iter(words).join(text("separator")?.as_deref().unwrap_or("-")).into())
}

/// No item is repeated before all have been used.
fn shuffled(arguments: &Arguments, below: Dice) -> Result<Value> {
    let mut items = given(arguments, "input").ok_or("`input` is required")?.items()?;
    let (length, mut result) = (count(arguments, "result_count", Some(items.len()))?, Vec::new());
    while result.len() < length && !items.is_empty() {
        shuffle(&mut items, below);
        result.extend(items.iter().take(length - result.len()).cloned());
    }
    Ok(result.into())
}
