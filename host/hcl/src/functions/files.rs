//! Functions that read files, and templates.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hcl_edit::parser::parse_template;
use orchestrate_core::{Gap, Problem};
use orchestrate_input::included::read_plain;
use regex::Regex;

use super::{PATTERN_STEPS, check_count, encoding};
use crate::syntax::{parsing_steps, tree_weight};
use crate::{Environment, EvalError, Result, Scope, Value};

/// What opening or listing a file counts as.
const FILE_STEPS: usize = 100;

/// None where `name` is none of these functions.
pub(super) fn call(scope: Scope, name: &str, args: &[Value]) -> Option<Result<Value>> {
    let environment = scope.environment;
    let path = || Ok::<_, EvalError>(environment.folder().join(expanded(&args[0].text()?)));
    let bytes = || {
        let bytes = read_plain(&environment.confine(&path()?)?)?;
        if bytes.trim_ascii().is_empty() {
            let gap = Gap::new(format!("{} is empty", path()?.display()));
            environment.note_gap(gap.hint("restore it; if it is meant to hold nothing, put a comment in it"));
        }
        scope.budget.spend(FILE_STEPS).and_then(|()| scope.budget.scan(bytes.len())).map(|()| bytes)
    };
    let text = || String::from_utf8(bytes()?).map_err(|_| EvalError::invalid("the file is not text; use filebase64()"));
    let included = |text: String| {
        environment.note_included(&text);
        Value::from(text)
    };
    let taking = |count, run: &dyn Fn() -> Result<Value>| check_count(&(count..=count), args).and_then(|()| run());
    Some(match name {
        "abspath" => taking(1, &|| {
            let absolute = std::path::absolute(path()?).map_err(|error| error.to_string())?;
            Ok(cleaned(&absolute.to_string_lossy()).into())
        }),
        "pathexpand" => taking(1, &|| Ok(expanded(&args[0].text()?).to_string_lossy().as_ref().into())),
        "file" => taking(1, &|| text().map(included)),
        "filebase64" => taking(1, &|| Ok(included(STANDARD.encode(bytes()?)))),
        "fileexists" => taking(1, &|| Ok(path()?.is_file().into())),
        "fileset" => taking(2, &|| fileset(scope, &path()?, &args[1].text()?)),
        "templatefile" => taking(2, &|| render(scope, &text()?, &args[1])),
        "templatestring" => taking(2, &|| Ok(render(scope, &args[0].text()?, &args[1])?.derived_from([&args[0]]))),
        _ => {
            let digest = encoding::digest(name.strip_prefix("file")?)?;
            taking(1, &|| Ok(digest(&bytes()?).into()))
        }
    })
}

fn expanded(path: &str) -> PathBuf {
    let below_home = path.strip_prefix("~/").or((path == "~").then_some(""));
    below_home.and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or(path.into())
}

/// Without `.`, `..` and repeated slashes, as far as the text alone allows.
pub(super) fn cleaned(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !["", "."].contains(part)) {
        if part != ".." || (parts.pop_if(|last| *last != "..").is_none() && !path.starts_with('/')) {
            parts.push(part);
        }
    }
    match parts.join("/") {
        joined if path.starts_with('/') => format!("/{joined}"),
        joined if joined.is_empty() => ".".into(),
        joined => joined,
    }
}

fn fileset(scope: Scope, folder: &Path, pattern: &str) -> Result<Value> {
    if !folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        let gap = Gap::new(format!("the folder {} is missing or empty", folder.display()));
        scope.environment.note_gap(gap.hint("restore it; if it is meant to hold nothing, put a .gitkeep in it"));
        return Ok(Value::set([]));
    }
    let folder = scope.environment.confine(folder)?;
    // The glob libraries match bytes or lack `{a,}`, and a file that drops out of the set would be pruned.
    let wildcards =
        [(r"\*\*/", "(.*/)?"), (r"\*\*", ".*"), (r"\*", "[^/]*"), (r"\?", "[^/]"), (r"\{", "("), (r"\}", ")")];
    let classes = [
        (r"\[", "["),
        (r"\]", "]"),
        (r"\-", "-"),
        (r"[\^", "[^"),
        (",", if pattern.contains('{') { "|" } else { "," }),
    ];
    let escaped = regex::escape(&cleaned(pattern));
    let translated = wildcards.iter().chain(&classes).fold(escaped, |text, (glob, regex)| text.replace(glob, regex));
    let matcher = Regex::new(&format!("^{translated}$")).map_err(|_| "the pattern is not valid")?;
    let (files, problems) = orchestrate_input::files_in(&folder);
    if let Some(unreadable) = problems.into_iter().find(Problem::is_error) {
        return Err(unreadable.into());
    }
    scope.budget.spend(PATTERN_STEPS + FILE_STEPS * files.len())?;
    let names = files.iter().filter_map(|file| file.strip_prefix(&folder).ok()?.to_str());
    Ok(Value::set(names.filter(|name| matcher.is_match(name)).map(Value::from)))
}

/// A template sees only the variables that it is given.
struct Variables<'a> {
    values: &'a Value,
    outer: &'a dyn Environment,
}

impl Environment for Variables<'_> {
    fn resolve(&self, names: &[&str], _: Option<&str>) -> Result<(Value, usize)> {
        let value = self.values.entries()?.get(names[0]);
        Ok((value.ok_or_else(|| format!("the template is given no variable `{}`", names[0]))?.clone(), 1))
    }

    fn folder(&self) -> &Path {
        self.outer.folder()
    }

    fn confine(&self, path: &Path) -> Result<PathBuf> {
        self.outer.confine(path)
    }

    fn note_gap(&self, gap: Gap) {
        self.outer.note_gap(gap);
    }

    fn note_included(&self, text: &str) {
        self.outer.note_included(text);
    }
}

fn render(scope: Scope, text: &str, values: &Value) -> Result<Value> {
    values.entries()?;
    let weight = tree_weight(text);
    scope.budget.hold(weight)?;
    scope.budget.scan(weight)?;
    scope.budget.spend(parsing_steps(text))?;
    let template = parse_template(text).map_err(|error| {
        format!("line {} of the template is not valid: {}", error.location().line(), error.message())
    })?;
    let environment = &Variables { values, outer: scope.environment };
    Scope { environment, file: None, bindings: None, ..scope }.template(&template)
}
