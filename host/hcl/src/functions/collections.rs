//! Functions on lists, sets and maps, and conversions.

use std::collections::{BTreeMap, BTreeSet};

use super::{Function, MANY};
use crate::value::too_large;
use crate::{Data, Result, Type, Value, late};

pub(super) const FUNCTIONS: &[Function] = &[
    ("alltrue", 1..=1, |args| Ok(truths(&args[0])?.iter().all(|truth| *truth).into())),
    ("anytrue", 1..=1, |args| Ok(truths(&args[0])?.contains(&true).into())),
    ("chunklist", 2..=2, chunklist),
    ("coalesce", 1..=MANY, coalesce),
    ("coalescelist", 1..=MANY, coalescelist),
    ("compact", 1..=1, compact),
    ("concat", 1..=MANY, concat),
    ("contains", 2..=2, |args| Ok(position(&args[0], &args[1])?.is_some().into())),
    ("distinct", 1..=1, distinct),
    ("element", 2..=2, element),
    ("ephemeralasnull", 1..=1, |args| Ok(args[0].clone())),
    ("flatten", 1..=1, |args| flattened(&args[0]).map(Value::from)),
    ("index", 2..=2, |args| Ok(position(&args[0], &args[1])?.ok_or("the item is not in the list")?.into())),
    ("issensitive", 1..=1, |args| Ok(args[0].known()?.is_secret().into())),
    ("keys", 1..=1, |args| Ok(args[0].entries()?.keys().map(|key| Value::from(key.as_str())).collect())),
    ("length", 1..=1, length),
    ("lookup", 2..=3, lookup),
    ("matchkeys", 3..=3, matchkeys),
    ("merge", 0..=MANY, merge),
    ("nonsensitive", 1..=1, |args| Ok(args[0].marked(false))),
    ("one", 1..=1, one),
    ("reverse", 1..=1, |args| Ok(args[0].items()?.into_iter().rev().collect())),
    ("sensitive", 1..=1, |args| Ok(args[0].marked(true))),
    ("setintersection", 1..=MANY, |args| filtered(args, true)),
    ("setproduct", 2..=MANY, setproduct),
    ("setsubtract", 2..=2, |args| filtered(args, false)),
    ("setunion", 1..=MANY, |args| to_set(concat(args)?.wholly_known()?)),
    ("slice", 3..=3, slice),
    ("sort", 1..=1, |args| Ok(late::sorted(&strings(&args[0])?).into())),
    ("tobool", 1..=1, |args| Type::Bool.convert(&args[0])),
    ("tolist", 1..=1, |args| Type::List(Type::Any.into()).convert(&args[0])),
    ("tomap", 1..=1, |args| Type::Map(Type::Any.into()).convert(&args[0])),
    ("tonumber", 1..=1, |args| Type::Number.convert(&args[0])),
    ("toset", 1..=1, |args| to_set(&args[0])),
    ("tostring", 1..=1, |args| Type::String.convert(&args[0])),
    ("transpose", 1..=1, transpose),
    ("values", 1..=1, |args| Ok(args[0].entries()?.values().cloned().collect())),
    ("zipmap", 2..=2, zipmap),
];

fn to_set(value: &Value) -> Result<Value> {
    // How many members a set has depends on what they are.
    value.members().unwrap_or_default().iter().try_for_each(|item| item.known().map(drop))?;
    Type::Set(Type::Any.into()).convert(value)
}

fn truths(list: &Value) -> Result<Vec<bool>> {
    list.members()?.iter().map(|item| if item.is_null() { Ok(false) } else { item.boolean() }).collect()
}

fn strings(list: &Value) -> Result<Vec<Value>> {
    list.members()?.iter().map(Value::stringified).collect()
}

fn is_blank(value: &Value) -> Result<bool> {
    Ok(value.known()?.is_null() || matches!(&value.data, Data::Text(text) if text.is_empty()))
}

fn chunklist(args: &[Value]) -> Result<Value> {
    let size = Some(args[1].count()?).filter(|size| *size > 0).unwrap_or(usize::MAX);
    Ok(args[0].items()?.chunks(size).map(|chunk| Value::from(chunk.to_vec())).collect())
}

fn coalesce(args: &[Value]) -> Result<Value> {
    for argument in args {
        if !is_blank(argument)? {
            let is_scalar = matches!(argument.data, Data::Number(_) | Data::Bool(_));
            return if is_scalar && args.iter().any(Value::is_text) {
                argument.stringified()
            } else {
                Ok(argument.clone())
            };
        }
    }
    Err("every argument is null or empty".into())
}

fn coalescelist(args: &[Value]) -> Result<Value> {
    for argument in args.iter().filter(|argument| !argument.is_null()) {
        if !argument.members()?.is_empty() {
            return Ok(argument.clone());
        }
    }
    Err("every list is empty".into())
}

fn compact(args: &[Value]) -> Result<Value> {
    let items = args[0].items()?;
    items.iter().filter(|item| !is_blank(item).unwrap_or(false)).map(Value::stringified).collect()
}

fn concat(args: &[Value]) -> Result<Value> {
    Ok(args.iter().map(Value::items).collect::<Result<Vec<_>>>()?.concat().into())
}

fn position(list: &Value, wanted: &Value) -> Result<Option<usize>> {
    let answers: Vec<_> = list.members()?.iter().map(|item| item.equals(wanted)).collect();
    match answers.iter().position(|answer| matches!(answer, Ok(true))) {
        None => answers.into_iter().try_for_each(|answer| answer.map(drop)).map(|()| None),
        found => Ok(found),
    }
}

fn distinct(args: &[Value]) -> Result<Value> {
    let mut seen = BTreeSet::new();
    let items = Type::List(Type::Any.into()).convert(args[0].wholly_known()?)?.items()?;
    Ok(items.into_iter().filter(|item| seen.insert(late::unsorted(item))).collect())
}

fn element(args: &[Value]) -> Result<Value> {
    let Data::List(items) = &args[0].data else { return Err(args[0].mismatch("a list")) };
    let index = args[1].integer()?.checked_rem_euclid(items.len() as i64).ok_or("the list is empty")?;
    Ok(items[index as usize].clone())
}

fn flattened(list: &Value) -> Result<Vec<Value>> {
    let mut flat = Vec::new();
    for item in list.items()? {
        if item.known()?.is_sequence() {
            flat.extend(flattened(&item)?);
        } else {
            flat.push(item);
        }
    }
    Ok(flat)
}

fn length(args: &[Value]) -> Result<Value> {
    Ok(Value::from(match &args[0].data {
        Data::Map(entries) => entries.len(),
        Data::Text(_) | Data::Late(_) => args[0].text()?.chars().count(),
        _ => args[0].members()?.len(),
    }))
}

fn lookup(args: &[Value]) -> Result<Value> {
    match (args[0].entries()?.get(&*args[1].text()?), args.get(2)) {
        (Some(found), _) | (None, Some(found)) => Ok(found.clone()),
        (None, None) => args[0].index(&args[1]),
    }
}

fn matchkeys(args: &[Value]) -> Result<Value> {
    let (values, keys) = (args[0].items()?, args[1].wholly_known()?.items()?);
    if values.len() != keys.len() {
        return Err("there must be as many keys as values".into());
    }
    let wanted: BTreeSet<_> = args[2].wholly_known()?.members()?.iter().collect();
    Ok(values.into_iter().zip(keys).filter(|(_, key)| wanted.contains(key)).map(|(value, _)| value).collect())
}

fn merge(args: &[Value]) -> Result<Value> {
    let mut merged = BTreeMap::new();
    for argument in args.iter().filter(|argument| !argument.is_null()) {
        merged.extend(argument.entries()?.clone());
    }
    Ok(merged.into())
}

fn one(args: &[Value]) -> Result<Value> {
    match args[0].members()? {
        [] => Ok(Value::null()),
        [only] => Ok(only.clone()),
        more => Err(format!("it takes at most one item, and there are {}", more.len()).into()),
    }
}

/// The members of the first set that are in all the others, or in none.
fn filtered(args: &[Value], is_in_others: bool) -> Result<Value> {
    let mut kept = to_set(args[0].wholly_known()?)?.members()?.to_vec();
    for other in &args[1..] {
        let other = to_set(other.wholly_known()?)?;
        let members: BTreeSet<_> = other.members()?.iter().collect();
        kept.retain(|item| members.contains(item) == is_in_others);
    }
    Ok(Value::set(kept))
}

fn setproduct(args: &[Value]) -> Result<Value> {
    let mut rows = vec![Vec::new()];
    for argument in args {
        let items = argument.items()?;
        if rows.len().saturating_mul(items.len()).saturating_mul(args.len()) > 1_000_000 {
            return Err(too_large());
        }
        let longer = |row: &Vec<Value>| {
            items.iter().map(|item| [&row[..], std::slice::from_ref(item)].concat()).collect::<Vec<_>>()
        };
        rows = rows.iter().flat_map(longer).collect();
    }
    let rows = Value::bounded(rows.into_iter().map(|row| Ok(row.into())))?;
    let has_set = args.iter().any(|argument| matches!(argument.data, Data::Set(_)));
    Ok(if has_set { Value::set(rows) } else { rows.into() })
}

fn slice(args: &[Value]) -> Result<Value> {
    let items = args[0].items()?;
    Ok(items.get(args[1].count()?..args[2].count()?).ok_or("the indexes are out of range")?.to_vec().into())
}

fn transpose(args: &[Value]) -> Result<Value> {
    let mut transposed = BTreeMap::<String, Vec<Value>>::new();
    for (key, items) in args[0].entries()? {
        let key = Value::from(key.as_str());
        for item in items.members()? {
            transposed.entry(item.text()?.to_string()).or_default().push(key.clone());
        }
    }
    Ok(transposed.into_iter().map(|(key, items)| (key, Value::from(items))).collect())
}

fn zipmap(args: &[Value]) -> Result<Value> {
    let (keys, values) = (args[0].items()?, args[1].items()?);
    if keys.len() != values.len() {
        return Err("there must be as many keys as values".into());
    }
    keys.iter().zip(values).map(|(key, value)| Ok((key.text()?.to_string(), value))).collect()
}
