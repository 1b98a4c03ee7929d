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

use super::value::{HEAVIEST, too_large};
use super::{EvalError, Result, Scope, Value};

/// A name, how many arguments it takes, and what it does with them.
type Function = (&'static str, RangeInclusive<usize>, fn(&[Value]) -> Result<Value>);

const MANY: usize = usize::MAX;

/// What compiling a regular expression counts as.
const PATTERN_STEPS: usize = 300;

/// These compute something new, which is sensitive if an argument is. The others only move values about.
const COMPUTING: [&[Function]; 4] = [text::FUNCTIONS, numbers::FUNCTIONS, encoding::FUNCTIONS, network::FUNCTIONS];

pub(super) fn call(scope: Scope, call: &FuncCall) -> Result<Value> {
    let namespace = call.name.namespace.iter().map(|part| part.as_str()).filter(|part| *part != "core");
    let name = namespace.chain([call.name.name.as_str()]).collect::<Vec<_>>().join("::");
    match (name.as_str(), call.args.get(0)) {
        ("try", _) => return first_that_works(scope, call),
        ("can", Some(only)) if call.args.len() == 1 => {
            return match scope.evaluate(only) {
                Err(error) if error.is_catchable() => Ok(false.into()),
                other => other.map(|_| true.into()),
            };
        }
        _ => {}
    }
    let mut arguments = call.args.iter().map(|argument| scope.deferred(argument)).collect::<Result<Vec<_>>>()?;
    if let Some(last) = arguments.pop_if(|_| call.args.expand_final()) {
        arguments.extend(last.items()?);
    }
    // Most calls take time and memory by the size of their arguments, but picking an item takes next to none.
    let only_picks = ["lookup", "element", "length", "one", "coalesce"].contains(&name.as_str());
    let weight = |value: &Value| if only_picks { 0 } else { value.weight() };
    let given: usize = arguments.iter().map(weight).sum();
    let result = if given > HEAVIEST { Err(too_large()) } else { apply(scope, &name, &arguments) };
    scope.budget.scan(given + result.as_ref().map_or(0, weight))?;
    result.map_err(|error| error.within(format_args!("{name}()")))
}

fn apply(scope: Scope, name: &str, arguments: &[Value]) -> Result<Value> {
    let find = |table: &'static [Function]| table.iter().find(|(known, ..)| *known == name);
    let run = |(_, count, run): &Function| check_count(count, arguments).and_then(|()| run(arguments));
    if let Some(function) = find(collections::FUNCTIONS) {
        run(function)
    } else if let Some(function) = COMPUTING.into_iter().find_map(find) {
        scope.budget.spend(if text::compiles_a_pattern(name, arguments) { PATTERN_STEPS } else { 0 })?;
        Ok(run(function)?.derived_from(arguments))
    } else if let Some(result) = files::call(scope, name, arguments) {
        result
    } else if ["timestamp", "plantimestamp", "uuid", "bcrypt"].contains(&name) {
        Err(EvalError::unknown(format!("{name}() differs on every run, so no run would converge")))
    } else {
        // In `formatdate(..., timestamp())`, the function that we lack is the lesser obstacle.
        arguments.iter().try_for_each(|argument| argument.known().map(drop))?;
        Err(EvalError::unknown(format!("orchestrate has no function {name}()")))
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
    let mut last = EvalError::invalid("try() needs an argument");
    for argument in call.args.iter() {
        match scope.evaluate(argument) {
            Err(error) if error.is_catchable() => last = error,
            other => return other,
        }
    }
    Err(last)
}

#[cfg(test)]
pub(super) fn names() -> Vec<&'static str> {
    let tabled = COMPUTING.into_iter().chain([collections::FUNCTIONS]).flatten().map(|(name, ..)| *name);
    let others = "try can abspath pathexpand file filebase64 fileexists fileset filesha256 templatefile templatestring";
    tabled.chain(others.split(' ')).collect()
}
