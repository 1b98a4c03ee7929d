//! Type constraints, and conversion to them.

use std::collections::BTreeMap;

use hcl_edit::expr::{Expression, FuncCall, ObjectKey};

use super::{Data, EvalError, Result, Scope, Value};

#[derive(Clone, Debug)]
pub enum Type {
    Any,
    String,
    Number,
    Bool,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    /// An optional attribute has a default, which may be null.
    Object(BTreeMap<String, (Type, Option<Value>)>),
}

impl Type {
    pub fn parse(scope: Scope, expression: &Expression) -> Result<Self> {
        let any = || Box::new(Self::Any);
        let parsed = match expression {
            Expression::FuncCall(call) => Self::constructed(scope, call)?,
            Expression::Parenthesis(inner) => Some(Self::parse(scope, inner.inner())?),
            other => match other.as_variable().map(|name| name.as_str()).or(other.as_str()) {
                Some("any") => Some(Self::Any),
                Some("string") => Some(Self::String),
                Some("number") => Some(Self::Number),
                Some("bool") => Some(Self::Bool),
                Some("list") => Some(Self::List(any())),
                Some("map") => Some(Self::Map(any())),
                _ => None,
            },
        };
        parsed.ok_or_else(|| scope.place(EvalError::fatal("this is not a type, such as `list(string)`"), expression))
    }

    fn constructed(scope: Scope, call: &FuncCall) -> Result<Option<Self>> {
        let Some(inner) = call.args.get(0).filter(|_| call.args.len() == 1) else { return Ok(None) };
        Ok(Some(match (call.name.name.as_str(), inner) {
            ("list", _) => Self::List(Self::parse(scope, inner)?.into()),
            ("set", _) => Self::Set(Self::parse(scope, inner)?.into()),
            ("map", _) => Self::Map(Self::parse(scope, inner)?.into()),
            ("tuple", Expression::Array(items)) => {
                Self::Tuple(items.iter().map(|item| Self::parse(scope, item)).collect::<Result<_>>()?)
            }
            ("object", Expression::Object(entries)) => {
                let mut attributes = BTreeMap::new();
                for (key, item) in entries.iter() {
                    let name = match key {
                        ObjectKey::Ident(name) => name.as_str().to_owned(),
                        ObjectKey::Expression(name) => scope.evaluate(name)?.text()?.to_string(),
                    };
                    attributes.insert(name, Self::attribute(scope, item.expr())?);
                }
                Self::Object(attributes)
            }
            _ => return Ok(None),
        }))
    }

    fn attribute(scope: Scope, expression: &Expression) -> Result<(Self, Option<Value>)> {
        let optional = expression.as_func_call().filter(|call| call.name.name.as_str() == "optional");
        let Some((inner, default)) = optional.and_then(|call| Some((call.args.get(0)?, call.args.get(1)))) else {
            return Ok((Self::parse(scope, expression)?, None));
        };
        let default = default.map_or(Ok(Value::null()), |default| scope.evaluate(default))?;
        Ok((Self::parse(scope, inner)?, Some(default)))
    }

    /// Text from the command line or the environment is taken as it is for these, and parsed for the others.
    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::String | Self::Number | Self::Bool)
    }

    pub fn convert(&self, value: &Value) -> Result<Value> {
        if matches!(value.data, Data::Null | Data::Unknown(_)) {
            return Ok(value.clone());
        }
        match self {
            Self::Any => Ok(value.clone()),
            Self::String => value.stringified(),
            // A machine's id passes through as a number, only to become text again.
            Self::Number if value.is_late() => Ok(value.clone()),
            Self::Number => Ok(Value::from(value.number()?).derived_from([value])),
            Self::Bool => Ok(Value::from(value.boolean()?).derived_from([value])),
            Self::List(item) => item.convert_all(&value.items()?).map(Value::from),
            Self::Set(item) => item.convert_all(value.members()?).map(Value::set),
            Self::Map(item) => {
                let entries = value.entries()?;
                let items = item.convert_all(&entries.values().cloned().collect::<Vec<_>>())?;
                Ok(entries.keys().cloned().zip(items).collect())
            }
            Self::Tuple(types) if types.len() == value.members()?.len() => {
                types.iter().zip(value.items()?).map(|(kind, item)| kind.convert(&item)).collect()
            }
            Self::Tuple(types) => Err(format!("a list of exactly {} items is required", types.len()).into()),
            Self::Object(attributes) => convert_object(attributes, value.entries()?),
        }
    }

    /// The items of one collection share a type, so numbers and bools beside a string become strings.
    fn convert_all(&self, items: &[Value]) -> Result<Vec<Value>> {
        let is_scalar = |item: &Value| !item.is_sequence() && !matches!(item.data, Data::Map(_));
        let is_mixed = matches!(self, Self::Any) && items.iter().any(Value::is_text) && items.iter().all(is_scalar);
        // Defaults can make each item far larger than it was.
        Value::bounded(items.iter().map(|item| if is_mixed { &Self::String } else { self }.convert(item)))
    }
}

fn convert_object(
    attributes: &BTreeMap<String, (Type, Option<Value>)>,
    given: &BTreeMap<String, Value>,
) -> Result<Value> {
    let attribute = |(name, (kind, default)): (&String, &(Type, Option<Value>))| {
        let value = given.get(name).filter(|value| !value.is_null()).or(default.as_ref()).or(given.get(name));
        let value = value.ok_or_else(|| format!("the attribute `{name}` is required"))?;
        kind.convert(value).map_err(|error| error.within(format_args!("`{name}`")))
    };
    Ok(attributes.keys().cloned().zip(Value::bounded(attributes.iter().map(attribute))?).collect())
}
