//! Cases: folders with an input and an `expect.txt`.

mod expectation;

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchestrate_core::rules::{Operation, Plugin};
use orchestrate_core::{Plan, Problem, Reading, Resource, Secrets};
use orchestrate_engine::simulation::virtual_runtime;
use orchestrate_engine::{RuleOptions, Ruleset, Scope, Session, Status};

use self::expectation::{GRAMMAR, Line, Unmet, summarise};
use crate::authoring::Project;

const EXPECTATIONS: &str = "expect.txt";

/// The files of a case whose names start with this hold saved objects, and the others its input.
const OBSERVED: &str = "observed";

/// Reads files with default settings: as saved objects if the flag is set, and else as an input.
pub type ReadFiles<'a> = &'a dyn Fn(Vec<PathBuf>, bool, &Secrets) -> Result<Reading, Problem>;

/// The cases and recordings at `path`.
pub fn find_tests(path: &Path) -> Result<Vec<PathBuf>, Problem> {
    if path.is_file() {
        let case = path.parent().filter(|_| path.ends_with(EXPECTATIONS)).map(|folder| Path::new(".").join(folder));
        return Ok(vec![case.unwrap_or_else(|| path.into())]);
    }
    let top = Project::at(path).map_or_else(|| path.into(), |project| project.folder.join("tests"));
    let mut tests = Vec::new();
    for entry in walkdir::WalkDir::new(&top).sort_by_file_name() {
        let entry = entry.map_err(|error| Problem::error(format!("cannot look for tests: {error}")))?;
        if entry.path().join(EXPECTATIONS).is_file() || entry.path().extension().is_some_and(|it| it == "jsonl") {
            tests.push(entry.into_path());
        }
    }
    if tests.is_empty() {
        return Err(Problem::error(format!("{} holds no test", top.display()))
            .hint("a test is a folder with input files and an expect.txt, or a .jsonl file from `apply --record`"));
    }
    Ok(tests)
}

/// Returns what does not hold. A case that cannot be read is an error instead.
pub fn run_case(folder: &Path, plugins: &[Arc<dyn Plugin>], read: ReadFiles<'_>) -> Result<Vec<String>, Vec<Problem>> {
    let source = orchestrate_input::load(&folder.join(EXPECTATIONS))?;
    let mut lines = Vec::new();
    let mut options = RuleOptions::default();
    for (text, number) in source.text.lines().map(str::trim).zip(1..) {
        let place = format!("{}:{number}", source.name);
        match Line::parse(text) {
            _ if text.is_empty() || text.starts_with('#') => {}
            None => return Err(Problem::error(format!("{place}: not an expectation: {text}")).hint(GRAMMAR).into()),
            Some(Line::Set { plugin, key, value }) => {
                options.settings.entry(plugin.into()).or_default().insert(key.into(), value.into());
            }
            Some(line) => lines.push((format!("{place}: {text}"), line)),
        }
    }
    if lines.is_empty() {
        return Err(Problem::error(format!("{} expects nothing", source.name)).hint(GRAMMAR).into());
    }
    let case = Case { folder, read, rules: Arc::new(Ruleset::new(plugins.to_vec(), &options)?) };
    let (apply, delete) =
        (LazyCell::new(|| case.plan(Operation::Apply)), LazyCell::new(|| case.plan(Operation::Delete)));
    let statuses = LazyCell::new(|| case.statuses());
    let check = |line: &Line| match *line {
        Line::Apply(ref order) => order.check(planned(&apply)?),
        Line::Delete(ref order) => order.check(planned(&delete)?),
        Line::Status { id, health, rule } => expectation::check_status(planned(&statuses)?, id, health, rule),
        Line::Finding { id, level, rule } => {
            expectation::check_findings(planned(&apply)?, Some(id), Some((level, rule)))
        }
        Line::NoFinding(id) => expectation::check_findings(planned(&apply)?, id, None),
        Line::Reject(ref words) => expectation::check_refusal(apply.as_ref().map_err(Vec::as_slice), words),
        Line::Set { .. } => Ok(()),
    };
    Ok(lines.iter().filter_map(|(shown, line)| Some(format!("{shown}\n    {}", check(line).err()?))).collect())
}

fn planned<T>(outcome: &Result<T, Vec<Problem>>) -> Result<&T, Unmet> {
    outcome.as_ref().map_err(|problems| summarise(problems))
}

struct Case<'a> {
    folder: &'a Path,
    read: ReadFiles<'a>,
    rules: Arc<Ruleset>,
}

impl Case<'_> {
    fn plan(&self, operation: Operation) -> Result<Plan, Vec<Problem>> {
        let secrets = Secrets::default();
        let resources = self.resources(false, &secrets)?;
        let session = Session::open(self.rules.clone(), secrets.clone(), Scope::new(operation), resources, None);
        at_once(async { session.await?.plan().await })
    }

    fn statuses(&self) -> Result<Vec<Status>, Vec<Problem>> {
        let secrets = Secrets::default();
        let resources = self.resources(true, &secrets)?;
        at_once(Session::of_saved(self.rules.clone(), secrets, Scope::new(Operation::Observe), resources).statuses())
    }

    fn resources(&self, observed: bool, secrets: &Secrets) -> Result<Vec<Resource>, Vec<Problem>> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let is_wanted = |name: &str| {
            let is_input =
                name != EXPECTATIONS && !name.starts_with('.') && !name.ends_with(".md") && !name.ends_with(".jsonl");
            is_input && name.starts_with(OBSERVED) == observed
        };
        let mut paths: Vec<_> =
            entries.filter(|it| is_wanted(&it.file_name().to_string_lossy())).map(|it| it.path()).collect();
        paths.sort();
        if paths.is_empty() {
            let wanted = if observed { "file whose name starts with `observed`" } else { "input file" };
            return Err(vec![Problem::error(format!("the case has no {wanted}"))]);
        }
        let Reading { resources, problems, .. } = (self.read)(paths, observed, secrets)?;
        if problems.iter().any(Problem::is_error) { Err(problems) } else { Ok(resources) }
    }
}

fn at_once<T>(work: impl Future<Output = Result<T, Vec<Problem>>>) -> Result<T, Vec<Problem>> {
    virtual_runtime().map_err(|problem| vec![problem])?.block_on(work)
}
