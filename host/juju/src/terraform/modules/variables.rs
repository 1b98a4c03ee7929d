//! The values of variables: where they come from, and what they must satisfy.

use std::collections::BTreeMap;
use std::path::Path;

use hcl_edit::parser::parse_expr;
use hcl_edit::structure::Block;
use orchestrate_core::{Gap, Origin, Problem};
use orchestrate_hcl::{Budget, Data, EvalError, File, Isolated, Result, Scope, Type, Value};

use super::config::{Config, Declared, files_of};
use super::{Module, json};
use crate::terraform::Settings;

fn isolated<'a>(budget: &'a Budget, file: Option<&'a File>) -> Scope<'a> {
    Scope { environment: &Isolated, budget, file, bindings: None }
}

/// An error for each `--var` that is malformed or that no plan declares.
pub(crate) fn unused_assignments(configs: &[Config], settings: Settings) -> Vec<Problem> {
    let is_declared = |name| configs.iter().any(|config| config.get(&format!("var.{name}")).is_some());
    let is_whole = configs.iter().all(|config| config.problems.is_empty());
    let problem = |assignment: &String| match assignment.split_once('=') {
        None => Some(Problem::error("--var takes NAME=VALUE")),
        Some((name, _)) if is_declared(name.to_owned()) || !is_whole => None,
        Some((name, _)) => Some(Problem::error(format!("--var sets `{name}`, which no Terraform plan here declares"))),
    };
    settings.variables.iter().filter_map(problem).collect()
}

/// The values given for the root's variables. As in Terraform, each source wins over the one before: the
/// environment, `terraform.tfvars`, `*.auto.tfvars`, `--var-file`, `--var`.
pub(super) fn given(
    config: &Config,
    settings: Settings,
    budget: &Budget,
    problems: &mut Vec<Problem>,
    gaps: &mut Vec<Gap>,
) -> BTreeMap<String, Result<Value>> {
    let from_text = |name: &str, text: &str| {
        let declared = config.get(&format!("var.{name}"))?;
        Some((name.to_owned(), parse_assigned(declared, text, isolated(budget, Some(&declared.file)))))
    };
    let mut values: BTreeMap<_, _> =
        settings.environment.iter().filter_map(|(name, text)| from_text(name, text)).collect();
    let files = files_of(&config.folder);
    let named = |test: fn(&str) -> bool| {
        files.iter().filter(move |path| {
            path.file_name().is_some_and(|name| test(name.to_string_lossy().to_lowercase().trim_end_matches(".json")))
        })
    };
    let automatic = named(|name| name == "terraform.tfvars").chain(named(|name| name.ends_with(".auto.tfvars")));
    for path in automatic.chain(settings.variable_files) {
        for (name, value, origin) in
            read_file(path, budget, gaps).map_err(|fault| problems.push(fault.problem())).unwrap_or_default()
        {
            // A file that could not be read may declare it.
            if config.get(&format!("var.{name}")).is_none() && config.problems.is_empty() {
                problems.push(
                    Problem::warning(format!("the plan declares no variable `{name}`")).at(origin).without_snippet(),
                );
            }
            values.insert(name, Ok(value));
        }
    }
    let assignments = settings.variables.iter().filter_map(|assignment| assignment.split_once('='));
    values.extend(assignments.filter_map(|(name, text)| from_text(name, text)));
    values
}

fn parse_assigned(declared: &Declared, text: &str, scope: Scope) -> Result<Value> {
    if declared.argument("type").map_or(Ok(true), |kind| Type::parse(scope, kind).map(|kind| kind.is_primitive()))? {
        return Ok(text.into());
    }
    let invalid = || EvalError::invalid("the value given is not a constant in HCL, such as [\"a\"] or {a = 1}");
    Scope { file: None, ..scope }.evaluate(&parse_expr(text.trim()).map_err(|_| invalid())?).map_err(|_| invalid())
}

fn read_file(path: &Path, budget: &Budget, gaps: &mut Vec<Gap>) -> Result<Vec<(String, Value, Origin)>> {
    let file = File::load(path, budget)?;
    gaps.extend(Gap::if_blank(&file.source));
    let hidden = |fault: EvalError| EvalError::from(fault.problem().without_snippet());
    if file.is_json() {
        let origin = Origin { source: file.source.clone(), line: 1, column: 1 };
        let values = Value::from(&json::value_of(&file).map_err(hidden)?);
        let entries = values.entries().map_err(|fault| hidden(fault.at(|| origin.clone())))?;
        return Ok(entries.iter().map(|(name, value)| (name.clone(), value.clone(), origin.clone())).collect());
    }
    let body = file.parse().map_err(hidden)?;
    if let Some(block) = body.blocks().next() {
        return Err(hidden(EvalError::fatal("a variable's value is written NAME = VALUE").at(|| file.origin(block))));
    }
    let value = |expression| isolated(budget, Some(&file)).evaluate(expression).map_err(hidden);
    body.attributes().map(|it| Ok((it.key.as_str().to_owned(), value(&it.value)?, file.origin(it)))).collect()
}

impl Module<'_> {
    pub(super) fn variable(self, declared: &Declared) -> Result<Value> {
        let scope = self.scope(declared);
        let switch = |name, default| declared.argument(name).map_or(Ok(default), |value| scope.condition(value));
        let given = match self.passed(&declared.name)? {
            Some(value) if !value.is_null() || switch("nullable", true)? => Some(value),
            _ => declared.argument("default").map(|default| scope.evaluate(default)).transpose()?,
        };
        let value = given.ok_or_else(|| self.no_value(declared))?;
        let kind = declared.argument("type").map_or(Ok(Type::Any), |kind| Type::parse(scope, kind))?;
        let value = kind.convert(&value).map_err(|fault| fault.within(self.address_of(declared)))?;
        let is_sensitive = switch("sensitive", false)?;
        value.any(&|part| {
            if let Data::Text(text) = &part.data
                && (is_sensitive || value.is_text() && orchestrate_core::is_credential(&declared.name, text))
            {
                self.plan.settings.secrets.add(text);
            }
            false
        });
        Ok(if is_sensitive { value.marked(true) } else { value })
    }

    fn passed(self, name: &str) -> Result<Option<Value>> {
        let Some(caller) = &self.instance.caller else {
            let given = self.plan.given.get(name).cloned().transpose();
            return given.map_err(|fault| fault.within(format_args!("var.{name}")));
        };
        let parent = self.plan.instance(caller.parent);
        let parent = Module { plan: self.plan, instance: &parent };
        let argument = caller.call.argument(name);
        argument.map(|value| caller.key.bind(parent.scope(&caller.call), |scope| scope.evaluate(value))).transpose()
    }

    fn no_value(self, declared: &Declared) -> EvalError {
        let name = &declared.name;
        if let Some(caller) = &self.instance.caller {
            let message = format!("{} needs a value for its variable `{name}`", caller.call.address);
            return EvalError::invalid(message).at(|| caller.call.origin.clone());
        }
        let message = format!("the variable `{name}` has no value");
        let fault = if self.plan.is_lenient { EvalError::unknown(message) } else { EvalError::invalid(message) };
        fault.hint(format!("give it with --var {name}=VALUE, --var-file or TF_VAR_{name}"))
    }

    /// Checks a variable's `validation` blocks. One that we cannot evaluate is left to Terraform.
    pub fn validate(self, declared: &Declared) -> Result<()> {
        self.value(declared)?;
        let subject = self.address_of(declared);
        let mut rules = declared.block.body.get_blocks("validation");
        self.plan.budget.nested(|| rules.try_for_each(|rule| require(self.scope(declared), rule, &subject)))
    }
}

/// Checks a block that has a `condition` and an `error_message`.
pub(super) fn require(scope: Scope, rule: &Block, subject: &str) -> Result<()> {
    let Some(condition) = rule.body.get_attribute("condition") else { return Ok(()) };
    match scope.condition(&condition.value) {
        Ok(false) => {
            let message = rule.body.get_attribute("error_message").and_then(|it| scope.evaluate(&it.value).ok());
            let message = message.filter(|text| !text.is_secret()).and_then(|text| text.text().ok());
            let message = format!("{subject}: {}", message.as_deref().unwrap_or("its condition does not hold").trim());
            Err(scope.place(EvalError::fatal(message), &condition.value))
        }
        Err(fault) if !fault.is_unknown() => Err(fault),
        _ => Ok(()),
    }
}
