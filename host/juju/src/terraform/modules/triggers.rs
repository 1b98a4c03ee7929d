//! `replace_triggered_by`: the values whose change runs an action again.

use hcl_edit::expr::Expression;
use orchestrate_hcl::{Data, Result, Scope, Value, attribute_path};

use super::{Declared, Module};

/// Leaves out what Terraform would not update the resource for.
pub(super) fn evaluate(module: Module, scope: Scope, list: &Expression) -> Result<Value> {
    let Expression::Array(references) = list else { return scope.deferred(list) };
    let trigger = |reference: &Expression| {
        let (value, path) = (scope.deferred(reference)?, attribute_path(reference));
        let declared = path.get(..2).and_then(|address| module.instance.config.get(&address.join(".")));
        Ok(match declared.map(|declared| ignored(declared)) {
            None => value,
            Some(Some(paths)) if !paths.iter().any(|it| path[2..].windows(it.len()).any(|part| part == it)) => {
                of_instances(&value, &paths)
            }
            Some(_) => Value::null(),
        })
    };
    references.iter().map(trigger).collect::<Result<Vec<_>>>().map(Value::from)
}

/// None for `ignore_changes = all`.
fn ignored(declared: &Declared) -> Option<Vec<Vec<&str>>> {
    let mut paths = vec![vec!["value_wo"]];
    if let Some(list) =
        declared.block.body.get_blocks("lifecycle").find_map(|it| it.body.get_attribute("ignore_changes"))
    {
        paths.extend(list.value.as_array()?.iter().map(attribute_path).filter(|path| !path.is_empty()));
    }
    Some(paths)
}

/// An instance has an `id`, and those of a `count` or a `for_each` are one level down.
fn of_instances(value: &Value, ignored: &[Vec<&str>]) -> Value {
    let one = |instance: &Value| ignored.iter().fold(instance.clone(), |rest, path| without(&rest, path));
    match &value.data {
        Data::Map(entries) if entries.contains_key("id") => one(value),
        Data::Map(entries) => entries.iter().map(|(key, item)| (key.clone(), one(item))).collect(),
        Data::List(items) => Vec::from_iter(items.iter().map(one)).into(),
        _ => value.clone(),
    }
    .derived_from([value])
}

fn without(value: &Value, path: &[&str]) -> Value {
    let (Data::Map(entries), [first, rest @ ..]) = (&value.data, path) else { return value.clone() };
    let entry = |(key, item): (&String, &Value)| match key == first {
        true => (!rest.is_empty()).then(|| (key.clone(), without(item, rest))),
        false => Some((key.clone(), item.clone())),
    };
    entries.iter().filter_map(entry).collect::<Value>().derived_from([value])
}
