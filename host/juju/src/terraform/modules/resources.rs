//! The instances of a block, and the arguments of each.

use std::fmt;
use std::rc::Rc;

use hcl_edit::structure::{Block, Body, Structure};
use orchestrate_hcl::{Data, EvalError, Result, Scope, Value, attribute_path};

use super::variables::require;
use super::{Declared, Module};
use crate::desired::naming::MOST_UNITS;
use crate::terraform::schema::{Arguments, Schema, TRIGGERS, is_value, nested_arguments};

const META_ARGUMENTS: [&str; 7] =
    ["count", "for_each", "depends_on", "provider", "lifecycle", "provisioner", "connection"];

#[derive(Clone)]
pub(crate) enum Key {
    Single,
    Count(usize),
    Each(String, Value),
}

impl Key {
    pub(super) fn bind<T>(&self, scope: Scope, work: impl FnOnce(Scope) -> T) -> T {
        let object =
            |entries: &[(&str, Value)]| entries.iter().map(|(key, value)| ((*key).to_owned(), value.clone())).collect();
        match self {
            Self::Single => work(scope),
            Self::Count(index) => scope.with("count", object(&[("index", (*index).into())]), work),
            Self::Each(key, value) => {
                scope.with("each", object(&[("key", key.as_str().into()), ("value", value.clone())]), work)
            }
        }
    }
}

/// As it ends an address.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Single => Ok(()),
            Self::Count(index) => write!(f, "[{index}]"),
            Self::Each(key, _) => write!(f, "[{}]", serde_json::Value::from(key.as_str())),
        }
    }
}

pub(crate) struct Expansion<T> {
    pub instances: Vec<(Key, T)>,
    is_keyed: bool,
}

impl<T> Expansion<T> {
    pub(super) fn is_single(&self) -> bool {
        matches!(self.instances[..], [(Key::Single, _)])
    }

    /// One value, a list for `count`, or a map for `for_each`.
    pub(super) fn shaped(&self, mut value: impl FnMut(&Key, &T) -> Result<Value>) -> Result<Value> {
        let mut values = Value::bounded(self.instances.iter().map(|(key, item)| value(key, item)))?;
        let names = self
            .instances
            .iter()
            .filter_map(|(key, _)| if let Key::Each(name, _) = key { Some(name.clone()) } else { None });
        Ok(match () {
            () if self.is_keyed => names.zip(values).collect(),
            () if self.is_single() => values.remove(0),
            () => values.into(),
        })
    }
}

impl Module<'_> {
    pub fn expand<T>(
        self,
        declared: &Declared,
        mut each: impl FnMut(Scope, &Key) -> Result<T>,
    ) -> Result<Expansion<T>> {
        let (scope, budget) = (self.scope(declared), self.plan.budget);
        let placed = |name: &'static str| move |fault: EvalError| fault.within(name).at(|| declared.origin_of(name));
        let keys = match (declared.argument("count"), declared.argument("for_each")) {
            (None, None) => vec![Key::Single],
            (Some(count), None) => counted(&scope.evaluate(count)?).map_err(placed("count"))?,
            (None, Some(collection)) => {
                let value = budget.nested(|| scope.evaluate(collection))?;
                budget.keep(value.weight()).map_err(placed("for_each"))?;
                // A choice between a set and a list in brackets gives a set.
                let is_set = collection.is_conditional() && value.is_sequence();
                keyed(&if is_set { Value::set(value.items()?) } else { value }).map_err(placed("for_each"))?
            }
            _ => return Err(format!("{} has both count and for_each", declared.address).into()),
        };
        let instance = |key: Key| budget.nested(|| key.bind(scope, |scope| each(scope, &key))).map(|item| (key, item));
        let instances = keys.into_iter().map(instance).collect::<Result<_>>()?;
        Ok(Expansion { instances, is_keyed: declared.argument("for_each").is_some() })
    }

    /// The arguments of each instance. It is unknown for a type that we cannot create, if there is any instance.
    pub fn arguments(self, declared: &Declared) -> Result<Rc<Expansion<Arguments>>> {
        self.once(&self.instance.resources, declared, || {
            let Some(schema) = Schema::of(&declared.kind) else {
                let verb = if declared.block.has_ident("resource") { "create" } else { "read" };
                let unsupported =
                    EvalError::unknown(format!("orchestrate cannot {verb} {}", self.address_of(declared)));
                let expansion = self.expand(declared, |_, _| Err(unsupported.clone()));
                return expansion.map(Rc::new).map_err(|fault| if fault.is_unknown() { unsupported } else { fault });
            };
            let expansion = self.expand(declared, |scope, key| {
                let rules =
                    declared.block.body.get_blocks("lifecycle").flat_map(|it| it.body.get_blocks("precondition"));
                rules
                    .into_iter()
                    .try_for_each(|rule| require(scope, rule, &format!("{}{key}", self.address_of(declared))))?;
                let body = &declared.block.body;
                let mut arguments = evaluate_body(scope, body, &declared.kind, schema.arguments, &META_ARGUMENTS)?;
                let triggers = body.get_blocks("lifecycle").find_map(|it| it.body.get_attribute(TRIGGERS));
                if let Some(triggers) = triggers.filter(|_| declared.kind == "juju_action") {
                    arguments.insert(TRIGGERS.into(), super::triggers::evaluate(self, scope, &triggers.value)?);
                }
                self.plan.budget.keep(Value::from(arguments.clone()).weight()).map(|()| arguments)
            });
            expansion.map(Rc::new)
        })
    }

    pub(super) fn resource(self, declared: &Declared) -> Result<Value> {
        let (address, schema) = (self.address_of(declared), Schema::of(&declared.kind));
        self.arguments(declared)?.shaped(|key, arguments| {
            let (model, state) = (self.plan.settings.model, self.plan.state.borrow());
            let (Some(schema), address) = (schema, format!("{address}{key}")) else { return Ok(Value::null()) };
            let mut attributes = schema.attributes(&address, arguments, model, &state);
            if is_value(&declared.kind) {
                let drawn = self.plan.draws.attributes(&declared.kind, &address, arguments, &state);
                attributes.extend(drawn.map_err(|error| error.within(&address))?);
            }
            Ok(attributes.into())
        })
    }
}

fn counted(count: &Value) -> Result<Vec<Key>> {
    let count = Some(count.count()?).filter(|count| *count <= MOST_UNITS);
    Ok((0..count.ok_or_else(|| format!("it is more than the limit of {MOST_UNITS}"))?).map(Key::Count).collect())
}

fn keyed(collection: &Value) -> Result<Vec<Key>> {
    let is_secret = matches!(collection.data, Data::Set(_)) && collection.is_secret();
    let key = |item: &Value| if item.is_text() { item.text() } else { Err(item.mismatch("a string")) };
    let keys: Vec<_> = match &collection.data {
        _ if is_secret => return Err("a sensitive value cannot be a key, since keys are shown".into()),
        Data::Map(entries) => entries.iter().map(|(key, value)| Key::Each(key.clone(), value.clone())).collect(),
        Data::Set(items) => {
            items.iter().map(|item| Ok(Key::Each(key(item)?.to_string(), item.clone()))).collect::<Result<_>>()?
        }
        Data::List(items) if items.is_empty() => Vec::new(),
        _ => return Err(collection.mismatch("a map or a set of strings")),
    };
    if keys.len() > MOST_UNITS {
        Err(format!("it has more than the limit of {MOST_UNITS} items").into())
    } else {
        Ok(keys)
    }
}

fn evaluate_body(scope: Scope, body: &Body, kind: &str, allowed: &[&str], skipped: &[&str]) -> Result<Arguments> {
    let mut arguments = Arguments::new();
    for part in body.iter() {
        let name = match part {
            Structure::Attribute(attribute) => attribute.key.as_str(),
            Structure::Block(block) if block.has_ident("dynamic") => {
                block.labels.first().map_or("", |label| label.as_str())
            }
            Structure::Block(block) => block.ident.as_str(),
        };
        let refused = |message: String| scope.place(EvalError::fatal(message), part);
        let value = match part {
            _ if skipped.contains(&name) => continue,
            _ if !allowed.contains(&name) => {
                return Err(refused(format!("{kind} has no argument `{name}` that orchestrate knows")));
            }
            Structure::Attribute(attribute) => scope.deferred(&attribute.value)?,
            Structure::Block(block) => {
                let inner = nested_arguments(name)
                    .ok_or_else(|| refused(format!("`{name}` is set with `=`, not as a block")))?;
                let earlier = arguments.get(name).map_or(Ok(Vec::new()), Value::items);
                scope.budget.spend(earlier.as_ref().map_or(0, Vec::len))?;
                Value::deferred(
                    blocks(scope, block, name, inner).and_then(|more| Ok([earlier?, more].concat().into())),
                )?
            }
        };
        arguments.insert(name.to_owned(), value);
    }
    Ok(arguments)
}

/// A nested block, or all that a `dynamic` one stands for.
fn blocks(scope: Scope, block: &Block, name: &str, allowed: &[&str]) -> Result<Vec<Value>> {
    let one = |scope: Scope, body: &Body| {
        let unset = allowed.iter().map(|name| ((*name).to_owned(), Value::null()));
        Ok::<Value, EvalError>(unset.chain(evaluate_body(scope, body, name, allowed, &[])?).collect())
    };
    if !block.has_ident("dynamic") {
        return Ok(vec![one(scope, &block.body)?]);
    }
    let parts = block.body.get_attribute("for_each").zip(block.body.get_blocks("content").next());
    let incomplete = || scope.place(EvalError::fatal("a dynamic block needs for_each and content"), block);
    let (collection, content) = parts.ok_or_else(incomplete)?;
    let iterator = block.body.get_attribute("iterator").and_then(|it| attribute_path(&it.value).pop()).unwrap_or(name);
    let pairs = scope.evaluate(&collection.value)?.pairs().map_err(|fault| scope.place(fault, &collection.value))?;
    let each = |(key, value)| {
        let item = [("key".to_owned(), key), ("value".to_owned(), value)].into_iter().collect();
        scope.with(iterator, item, |scope| one(scope, &content.body))
    };
    scope.budget.spend(pairs.len())?;
    Value::bounded(pairs.into_iter().map(each))
}
