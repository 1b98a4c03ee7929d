//! Functions on numbers.

use super::{Function, MANY};
use crate::expression::decimal;
use crate::{Result, Value};

/// Terraform's own limit.
const LONGEST_RANGE: usize = 1024;

pub(super) const FUNCTIONS: &[Function] = &[
    ("abs", 1..=1, |args| decimal(args[0].number()?.abs())),
    ("ceil", 1..=1, |args| decimal(args[0].number()?.ceil())),
    ("floor", 1..=1, |args| decimal(args[0].number()?.floor())),
    ("log", 2..=2, |args| decimal(args[0].number()?.ln() / args[1].number()?.ln())),
    ("max", 1..=MANY, |args| folded(args, f64::max)),
    ("min", 1..=MANY, |args| folded(args, f64::min)),
    ("parseint", 2..=2, parseint),
    ("pow", 2..=2, |args| decimal(args[0].number()?.powf(args[1].number()?))),
    ("range", 1..=3, range),
    ("signum", 1..=1, |args| decimal(args[0].integer()?.signum() as f64)),
    ("sum", 1..=1, |args| folded(args[0].members()?, |total, number| total + number)),
];

fn numbers(values: &[Value]) -> Result<Vec<f64>> {
    values.iter().map(Value::number).collect()
}

fn folded(values: &[Value], combine: fn(f64, f64) -> f64) -> Result<Value> {
    decimal(numbers(values)?.into_iter().reduce(combine).ok_or("the list is empty")?)
}

fn parseint(args: &[Value]) -> Result<Value> {
    let base = u32::try_from(args[1].integer()?).ok().filter(|base| (2..=36).contains(base));
    let number = i128::from_str_radix(&args[0].text()?, base.ok_or("the base must be from 2 to 36")?);
    decimal(number.map_err(|_| "this is not a whole number in that base")? as f64)
}

fn range(args: &[Value]) -> Result<Value> {
    let given = numbers(args)?;
    let (start, limit) = if let [start, limit, ..] = given[..] { (start, limit) } else { (0.0, given[0]) };
    let step = given.get(2).copied().unwrap_or(if limit < start { -1.0 } else { 1.0 });
    if (limit - start) * step < 0.0 {
        return Err("the step leads away from the limit".into());
    }
    let count = ((limit - start) / step).ceil();
    if step == 0.0 || count > LONGEST_RANGE as f64 {
        return Err(format!("it would give more than {LONGEST_RANGE} numbers").into());
    }
    (0..count as usize).map(|index| decimal(start + step * index as f64)).collect()
}
