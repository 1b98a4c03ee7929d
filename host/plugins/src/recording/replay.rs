//! Puts a recording's questions to the plugins again, and compares the answers.

use std::path::Path;
use std::sync::Arc;

use orchestrate_core::Problem;
use orchestrate_core::rules::Plugin;
use serde_json::Value;

use super::RecordedCall;
use crate::versions::Versioned;

/// Returns the calls that are answered differently now.
pub fn replay(path: &Path, plugins: &[Arc<dyn Plugin>], providers: &[&'static str]) -> Result<Vec<String>, Problem> {
    let unreadable = |reason: String| Problem::error(format!("cannot read the recording {}: {reason}", path.display()));
    let source = orchestrate_input::load(path)?;
    let text = &source.text;
    let mut calls = serde_json::Deserializer::from_str(text).into_iter::<RecordedCall>();
    let (mut faults, mut start, mut line) = (Vec::new(), 0, 1);
    loop {
        let next = text.len() - text[calls.byte_offset()..].trim_start().len();
        line += text[start..next].matches('\n').count();
        start = next;
        let first = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Versioned>().next();
        if let Some(Ok(versioned)) = first {
            versioned.check(format_args!("{}:{line}", path.display()))?;
        }
        let Some(call) = calls.next().transpose().map_err(|error| unreadable(error.to_string()))? else { break };
        if let Err(fault) = check(&call, plugins, providers) {
            let subject = call.subject().map(|id| format!(" of {id}")).unwrap_or_default();
            faults.push(format!(
                "{}:{line}: {} {}{subject}\n    {fault}",
                path.display(),
                call.plugin,
                call.capability
            ));
        }
    }
    if text.trim().is_empty() {
        return Err(unreadable("it holds no call".into()));
    }
    Ok(faults)
}

/// A call that was recorded as failing has no answer, and passes once it gets any.
fn check(call: &RecordedCall, plugins: &[Arc<dyn Plugin>], providers: &[&'static str]) -> Result<(), String> {
    let plugin = plugins.iter().find(|plugin| plugin.descriptor().name == call.plugin);
    let actual = call.replay(&**plugin.ok_or("that plugin is not loaded: name it with --plugin")?, providers)?;
    call.answer.as_ref().map_or(Ok(()), |expected| compare("answer", expected, &actual))
}

/// Fields that `expected` leaves out may be anything, so a test can be cut down to what matters.
fn compare(place: &str, expected: &Value, actual: &Value) -> Result<(), String> {
    match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => expected.iter().try_for_each(|(key, value)| {
            let actual = actual.get(key).ok_or_else(|| format!("{place} has no field {key}"))?;
            compare(&format!("{place}.{key}"), value, actual)
        }),
        (Value::Array(expected), Value::Array(actual)) => {
            let mut pairs = expected.iter().zip(actual).enumerate();
            pairs
                .try_for_each(|(index, (expected, actual))| compare(&format!("{place}[{index}]"), expected, actual))?;
            match (expected.get(actual.len()), actual.get(expected.len())) {
                (Some(lost), _) => Err(format!("{place} lacks {lost}")),
                (_, Some(gained)) => Err(format!("{place} also has {gained}")),
                _ => Ok(()),
            }
        }
        (Value::Number(one), Value::Number(other)) if one.as_f64() == other.as_f64() => Ok(()),
        _ if expected == actual => Ok(()),
        _ => Err(format!("{place} is {actual}, and {expected} was expected")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_fields_that_are_expected_count_and_lists_count_whole() {
        let actual = json!({"health": "ready", "hold": 5.0, "states": ["a", "b"]});
        for (expected, outcome) in [
            (json!({"hold": 5}), Ok(())),
            (json!({"health": "failed"}), Err(r#"answer.health is "ready", and "failed" was expected"#)),
            (json!({"helth": "ready"}), Err("answer has no field helth")),
            (json!({"states": ["a"]}), Err(r#"answer.states also has "b""#)),
            (json!({"states": ["a", "b", "c"]}), Err(r#"answer.states lacks "c""#)),
        ] {
            assert_eq!(compare("answer", &expected, &actual), outcome.map_err(String::from));
        }
    }
}
