//! Cases: folders with an input and an `expect.txt`.

mod expectation;
mod slips;

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use orchestrate_core::observed::Observed;
use orchestrate_core::rules::{Operation, Plugin};
use orchestrate_core::{Level, Plan, Problem, Reading, Resource, Secrets};
use orchestrate_engine::simulation::virtual_runtime;
use orchestrate_engine::{Objection, OnRefusal, RuleOptions, Ruleset, Scope, Session};

use self::expectation::{GRAMMAR, Line, Order, Unmet, summarise};
use crate::authoring::Project;

const EXPECTATIONS: &str = "expect.txt";

/// The files of a case whose names start with this hold saved objects, and the others its input.
const OBSERVED: &str = "observed";

/// Reads a case's files with default settings.
pub trait ReadFiles {
    fn input(&self, paths: Vec<PathBuf>, secrets: &Secrets) -> Result<Reading, Problem>;
    /// Returns the objects to judge, and the same as a backend.
    fn saved(&self, paths: Vec<PathBuf>, secrets: &Secrets) -> Result<(Vec<Resource>, Observed), Vec<Problem>>;
}

/// The cases and recordings at `path`.
pub fn find_tests(path: &Path) -> Result<Vec<PathBuf>, Problem> {
    if path.is_file() {
        let case = path.parent().filter(|_| path.ends_with(EXPECTATIONS)).map(|folder| Path::new(".").join(folder));
        return Ok(vec![case.unwrap_or_else(|| path.into())]);
    }
    let top = Project::at(path).map_or_else(|| path.into(), |project| project.folder.join("tests"));
    let (mut tests, mut folders) = (Vec::new(), Vec::new());
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    for entry in walkdir::WalkDir::new(&top).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let entry = entry.map_err(|error| Problem::error(format!("cannot look for tests: {error}")))?;
        if entry.path().join(EXPECTATIONS).is_file() || entry.path().extension().is_some_and(|it| it == "jsonl") {
            tests.push(entry.into_path());
        } else if entry.file_type().is_dir() {
            folders.push(entry.into_path());
        }
    }
    slips::check_folders(&folders, &tests)?;
    if tests.is_empty() {
        return Err(Problem::error(format!("{} holds no test", top.display()))
            .hint("a test is a folder with input files and an expect.txt, or a .jsonl file from `apply --record`"));
    }
    Ok(tests)
}

/// Returns what does not hold. A case that cannot be read is an error instead.
pub fn run_case(folder: &Path, plugins: &[Arc<dyn Plugin>], read: &dyn ReadFiles) -> Result<Vec<String>, Vec<Problem>> {
    let source = orchestrate_input::load(&folder.join(EXPECTATIONS))?;
    let (mut lines, mut start) = (Vec::new(), None);
    let mut options = RuleOptions::default();
    for (text, number) in source.text.lines().map(str::trim).zip(1..) {
        let place = format!("{}:{number}", source.name);
        match Line::parse(text) {
            _ if text.is_empty() || text.starts_with('#') => {}
            None => return Err(Problem::error(format!("{place}: not an expectation: {text}")).hint(GRAMMAR).into()),
            Some(Line::Set { plugin, key, value }) => {
                options.settings.entry(plugin.into()).or_default().insert(key.into(), value.into());
            }
            Some(Line::Now(time)) => start = Some(time),
            Some(line) => lines.push((format!("{place}: {text}"), line)),
        }
    }
    if lines.is_empty() {
        return Err(Problem::error(format!("{} expects nothing", source.name)).hint(GRAMMAR).into());
    }
    let case = Case { folder, read, start, rules: Arc::new(Ruleset::new(plugins.to_vec(), &options)?) };
    let plan = |operation| {
        let expects_refusal = lines.iter().any(|(_, line)| match (line, operation) {
            (Line::Apply(order), Operation::Apply) | (Line::Delete(order), Operation::Delete) => {
                order.expects_refusal()
            }
            _ => false,
        });
        case.plan(operation, if expects_refusal { OnRefusal::Defer } else { OnRefusal::Fail })
    };
    let (apply, delete) = (LazyCell::new(|| plan(Operation::Apply)), LazyCell::new(|| plan(Operation::Delete)));
    let statuses = LazyCell::new(|| at_once(async { case.of_saved()?.statuses().await }));
    let check = |line: &Line| match *line {
        Line::Apply(ref order) => case.check(order, planned(&apply)?),
        Line::Delete(ref order) => case.check(order, planned(&delete)?),
        Line::Status { id, health, rule } => expectation::check_status(planned(&statuses)?, id, health, rule),
        Line::Finding { id, level, rule } => {
            expectation::check_findings(&planned(&apply)?.0, Some(id), Some((level, rule)))
        }
        Line::Cause { id, rule } => {
            let causes = at_once(async { case.of_saved()?.causes(id).await });
            expectation::check_causes(planned(&causes)?.as_deref(), id, rule)
        }
        Line::NoFinding(id) => expectation::check_findings(&planned(&apply)?.0, id, None),
        Line::Reject(ref words) => {
            expectation::check_refusal(apply.as_ref().map(|(plan, _)| plan).map_err(Vec::as_slice), words)
        }
        Line::Set { .. } | Line::Now(_) => Ok(()),
    };
    Ok(lines.iter().filter_map(|(shown, line)| Some(format!("{shown}\n    {}", check(line).err()?))).collect())
}

fn planned<T>(outcome: &Result<T, Vec<Problem>>) -> Result<&T, Unmet> {
    outcome.as_ref().map_err(|problems| summarise(problems))
}

struct Case<'a> {
    folder: &'a Path,
    read: &'a dyn ReadFiles,
    start: Option<SystemTime>,
    rules: Arc<Ruleset>,
}

impl Case<'_> {
    fn check(&self, order: &Order, (plan, objections): &(Plan, Vec<Objection>)) -> Result<(), Unmet> {
        order.check(plan, objections)?;
        match order {
            Order::Lacks(id) => slips::check_lacked(id, plan, self.folder),
            Order::NotBefore { first, gate, .. } => {
                slips::check_gate(gate, &plan.steps[expectation::position(plan, first)?], plan, &self.rules)
            }
            _ => Ok(()),
        }
    }

    fn plan(&self, operation: Operation, on_refusal: OnRefusal) -> Result<(Plan, Vec<Objection>), Vec<Problem>> {
        let (secrets, paths) = (Secrets::default(), self.files(false));
        if paths.is_empty() {
            return Err(vec![Problem::error("the case has no input file")]);
        }
        let Reading { resources, problems, .. } = self.read.input(paths, &secrets)?;
        if problems.iter().any(Problem::is_error) {
            return Err(problems);
        }
        let observed = self.saved(&secrets)?.map(|(_, observed)| Arc::new(observed));
        let scope = Scope { observed, on_refusal, start: self.start, ..Scope::new(operation) };
        at_once(async {
            let mut session = Session::open(self.rules.clone(), secrets, scope, resources, None).await?;
            let plan = session.plan().await?;
            // No line is about a deletion's findings, and these would stop it.
            let denials = plan.findings.iter().filter(|it| operation == Operation::Delete && it.level == Level::Error);
            let denials: Vec<_> = denials.map(Problem::from).collect();
            if denials.is_empty() { Ok((plan, session.take_objections())) } else { Err(denials) }
        })
    }

    /// A session whose resources are the saved objects.
    fn of_saved(&self) -> Result<Session, Vec<Problem>> {
        let secrets = Secrets::default();
        let missing = || Problem::error("the case has no file whose name starts with `observed`");
        let (resources, observed) = self.saved(&secrets)?.ok_or_else(missing)?;
        let scope = Scope { observed: Some(Arc::new(observed)), start: self.start, ..Scope::new(Operation::Observe) };
        Ok(Session::of_saved(self.rules.clone(), secrets, scope, resources))
    }

    fn saved(&self, secrets: &Secrets) -> Result<Option<(Vec<Resource>, Observed)>, Vec<Problem>> {
        let paths = Some(self.files(true)).filter(|paths| !paths.is_empty());
        paths.map(|paths| self.read.saved(paths, secrets)).transpose()
    }

    fn files(&self, observed: bool) -> Vec<PathBuf> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let is_wanted = |name: &str| {
            let is_aside = [".md", ".jsonl", ".toml", ".lock", ".wasm"].iter().any(|ending| name.ends_with(ending));
            name != EXPECTATIONS && !name.starts_with('.') && !is_aside && name.starts_with(OBSERVED) == observed
        };
        let mut paths: Vec<_> =
            entries.filter(|it| is_wanted(&it.file_name().to_string_lossy())).map(|it| it.path()).collect();
        paths.sort();
        paths
    }
}

fn at_once<T>(work: impl Future<Output = Result<T, Vec<Problem>>>) -> Result<T, Vec<Problem>> {
    virtual_runtime().map_err(|problem| vec![problem])?.block_on(work)
}
