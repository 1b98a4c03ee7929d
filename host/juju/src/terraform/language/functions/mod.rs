//! Terraform's built-in functions.

mod collections;
mod encoding;
mod files;
mod format;
mod network;
mod numbers;
mod text;
mod yaml;

use std::ops::RangeInclusive;

use hcl_edit::expr::FuncCall;

use super::value::ITEM_WEIGHT;
use super::{Fault, Result, Scope, Value};

/// A name, how many arguments it takes, and what it does with them.
type Function = (&'static str, RangeInclusive<usize>, fn(&[Value]) -> Result<Value>);

const MANY: usize = usize::MAX;

/// These compute something new, which is sensitive if an argument is. The others only move values about.
const COMPUTING: [&[Function]; 4] = [text::FUNCTIONS, numbers::FUNCTIONS, encoding::FUNCTIONS, network::FUNCTIONS];

pub(super) fn call(scope: Scope, call: &FuncCall) -> Result<Value> {
    let namespace = call.name.namespace.iter().map(|part| part.as_str()).filter(|part| *part != "core");
    let name = namespace.chain([call.name.name.as_str()]).collect::<Vec<_>>().join("::");
    match (name.as_str(), call.args.get(0)) {
        ("try", _) => return first_that_works(scope, call),
        ("can", Some(only)) if call.args.len() == 1 => {
            return match scope.evaluate(only) {
                Err(fault) if fault.is_catchable() => Ok(false.into()),
                other => other.map(|_| true.into()),
            };
        }
        _ => {}
    }
    let mut arguments = call.args.iter().map(|argument| scope.deferred(argument)).collect::<Result<Vec<_>>>()?;
    if let Some(last) = arguments.pop_if(|_| call.args.expand_final()) {
        arguments.extend(last.items()?);
    }
    let result = apply(scope, &name, &arguments).map_err(|fault| fault.within(format_args!("{name}()")))?;
    // Most calls take time by the size of their arguments, but picking an item takes next to none.
    if !["lookup", "element", "length", "one", "coalesce"].contains(&name.as_str()) {
        scope.budget.spend(arguments.iter().chain([&result]).map(|value| value.weight() / (8 * ITEM_WEIGHT)).sum())?;
    }
    Ok(result)
}

fn apply(scope: Scope, name: &str, arguments: &[Value]) -> Result<Value> {
    let find = |table: &'static [Function]| table.iter().find(|(known, ..)| *known == name);
    let run = |(_, count, run): &Function| check_count(count, arguments).and_then(|()| run(arguments));
    if let Some(function) = find(collections::FUNCTIONS) {
        run(function)
    } else if let Some(function) = COMPUTING.into_iter().find_map(find) {
        Ok(run(function)?.derived_from(arguments))
    } else if let Some(result) = files::call(scope, name, arguments) {
        result
    } else if ["timestamp", "plantimestamp", "uuid", "bcrypt"].contains(&name) {
        Err(Fault::unknown(format!("{name}() differs on every run, so no run would converge")))
    } else {
        Err(Fault::unknown(format!("orchestrate has no function {name}()")))
    }
}

fn check_count(count: &RangeInclusive<usize>, arguments: &[Value]) -> Result<()> {
    let wanted = match (*count.start(), *count.end()) {
        _ if count.contains(&arguments.len()) => return Ok(()),
        (least, MANY) => format!("at least {least}"),
        (least, most) if least == most => least.to_string(),
        (least, most) => format!("{least} to {most}"),
    };
    Err(format!("it takes {wanted} arguments, not {}", arguments.len()).into())
}

fn first_that_works(scope: Scope, call: &FuncCall) -> Result<Value> {
    let mut last = Fault::invalid("try() needs an argument");
    for argument in call.args.iter() {
        match scope.evaluate(argument) {
            Err(fault) if fault.is_catchable() => last = fault,
            other => return other,
        }
    }
    Err(last)
}

#[cfg(test)]
pub(super) fn names() -> Vec<&'static str> {
    COMPUTING.into_iter().chain([collections::FUNCTIONS]).flatten().map(|(name, ..)| *name).collect()
}
