//! The values of a graph item's parameters.

use orchestrate_core::{Origin, Problem};
use regex::Regex;
use serde_json::Value;

use super::answers::GENERAL;
use super::artifact::Values;
use super::{Walk, text_of};
use crate::object::{is_credential, text_at};
use crate::read::validate::items;

/// What a parameter takes in memory, apart from its text.
const ENTRY_BYTES: usize = 64;

impl Walk<'_> {
    /// `inherited` with the `params` of `owner` added. `section` is the item's path, as in `parent:child`.
    pub(super) fn values(&mut self, owner: &Value, origin: &Origin, section: &str, inherited: &Values) -> Values {
        let copied: usize = inherited.iter().map(|(name, value)| name.len() + value.len() + ENTRY_BYTES).sum();
        if let Err(message) = self.reader.expansion.spend(copied + section.len() * items(&owner["params"]).count()) {
            self.fail(Problem::error(message).without_snippet(), origin);
            return Values::new();
        }
        let mut values = inherited.clone();
        for (index, param) in items(&owner["params"]) {
            let name = text_at(param, "/name");
            self.reader.learnt().declared_parameters.extend([name.into(), format!("{section}.{name}")]);
            let value = self.given(section, name).or_else(|| text_of(&param["default"]));
            let value = value.or_else(|| inherited.get(name).cloned());
            if let Some(problem) = problem_with(param, value.as_deref(), section) {
                let problem = problem.at(origin.clone()).in_field(format!("/params/{index}"));
                self.reading.problems.push(problem.without_snippet());
            }
            let Some(value) = value else { continue };
            if text_of(&param["hidden"]).is_some_and(|hidden| hidden.eq_ignore_ascii_case("true"))
                || is_credential(name, &value)
            {
                self.reader.secrets.add(&value);
            }
            values.insert(name.into(), value);
        }
        values
    }

    /// The command line beats the answers, and in each the item's own value beats the general one.
    pub(super) fn given(&self, section: &str, name: &str) -> Option<String> {
        let flags = &self.reader.options.parameters;
        let flag = flags.get(&format!("{section}.{name}")).or_else(|| flags.get(name));
        let item = section.rsplit(':').next().unwrap_or(section);
        flag.or_else(|| [section, item, GENERAL].iter().find_map(|section| self.answers.get(section, name)))
            .map(Into::into)
    }
}

fn problem_with(param: &Value, value: Option<&str>, section: &str) -> Option<Problem> {
    let name = text_at(param, "/name");
    if name.is_empty() {
        return Some(Problem::error("this parameter has no name"));
    }
    let Some(value) = value else {
        let problem = Problem::error(format!("the parameter {name} of {section} has no value"));
        return Some(problem.hint(format!("give it with -p {name}=VALUE, or under [{section}] in answers.conf")));
    };
    let constraints = &param["constraints"];
    let constraints = constraints.as_array().map_or(std::slice::from_ref(constraints), Vec::as_slice);
    constraints.iter().find_map(|constraint| {
        let pattern = constraint["allowed_pattern"].as_str()?;
        match Regex::new(&format!("^(?:{pattern})$")) {
            Ok(allowed) if allowed.is_match(value) => None,
            Ok(_) => {
                let problem = Problem::error(format!("the value of {name} does not match {pattern}"));
                Some(Problem { hint: text_of(&constraint["description"]), ..problem })
            }
            Err(_) => Some(Problem::warning(format!("{name} is not checked: the pattern {pattern} is not supported"))),
        }
    })
}
