//! Nulecule applications: a graph of items, each with parameters and a list of artifacts for every provider.

mod answers;
mod artifact;
mod params;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchestrate_core::{Gap, Origin, Problem, Reading, Source};
use orchestrate_input::included::{self, confine};
use orchestrate_input::{Document, Scalars, documents, files_in, load, locate};
use serde_json::Value;

use self::answers::{Answers, GENERAL};
use self::artifact::{Filler, Values};
use super::Reader;
use super::validate::items;
use crate::object::text_at;

const PROVIDERS: [&str; 2] = ["kubernetes", "openshift"];

/// Applications and artifacts read for one Nulecule file. Nesting multiplies them.
const MOST_FILES: usize = 10_000;
const DEEPEST: usize = 50;

pub(super) fn is_nulecule(document: &Value) -> bool {
    document.get("specversion").is_some() && document.get("graph").is_some()
}

pub(super) fn read(reader: &Reader, document: &Document, reading: &mut Reading) {
    let beside = Some(folder_of(&document.origin).join("answers.conf")).filter(|path| path.exists());
    let answers = match reader.options.answers.clone().or(beside).map(|path| load(&path)) {
        Some(Ok(source)) => Answers::parse(&source, &mut reading.problems),
        Some(Err(problem)) => return reading.problems.push(problem),
        None => Answers::default(),
    };
    reader.learnt().declared_parameters.insert("provider".into());
    // Every generated answers file says `default`, which is no choice of the user's.
    let is_chosen = |name: &&str| !matches!(*name, "" | "default") && !reader.options.namespace_is_given;
    let answered = answers.get(GENERAL, "namespace").filter(is_chosen);
    if let Some(name) = answered.filter(|name| !name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))) {
        let problem = Problem::error(format!("the answers give the namespace {name:?}, which cannot be one"));
        return reading.problems.push(problem.hint("a namespace has lower-case letters, digits and dashes"));
    }
    let namespace = answered.unwrap_or(&reader.options.namespace).to_owned();
    let values = Values::from([("namespace".into(), namespace.clone())]);
    let mut walk = Walk { reader, reading, answers, namespace, above: Vec::new(), folders: Vec::new(), files: 0 };
    match walk.given(GENERAL, "provider") {
        Some(provider) if !PROVIDERS.contains(&provider.as_str()) => {
            let problem = Problem::error(format!("the provider {provider:?} is not supported"));
            walk.fail(
                problem.hint("choose one with -p provider=kubernetes or -p provider=openshift"),
                &document.origin,
            );
        }
        _ => walk.application(&document.origin, "", &values),
    }
}

struct Walk<'a> {
    reader: &'a Reader<'a>,
    reading: &'a mut Reading,
    answers: Answers,
    namespace: String,
    /// The files of the applications that contain the current one.
    above: Vec<PathBuf>,
    /// The folders of those and of the current one, in which its artifacts must lie.
    folders: Vec<PathBuf>,
    files: usize,
}

impl Walk<'_> {
    fn fail(&mut self, problem: Problem, origin: &Origin) {
        self.reading.problems.push(problem.at(origin.clone()));
    }

    /// Past a limit, which has been reported.
    fn is_stopped(&self) -> bool {
        self.files > MOST_FILES || self.reader.expansion.is_spent()
    }

    fn load(&mut self, path: &Path) -> Result<Arc<Source>, Problem> {
        self.files += 1;
        if self.files > MOST_FILES {
            return Err(Problem::error(format!("this application takes in more than the limit of {MOST_FILES} files")));
        }
        // Reading a pipe or a terminal would never end.
        if path.exists() && !path.is_file() {
            return Err(Problem::error(format!("{} is not a plain file", path.display())));
        }
        load(path)
    }

    /// `prefix` is empty at the top, and else the path of the item that nests this application, with a colon.
    fn application(&mut self, origin: &Origin, prefix: &str, inherited: &Values) {
        if let Err(message) = self.reader.expansion.spend(origin.source.text.len()) {
            return self.fail(Problem::error(message).without_snippet(), origin);
        }
        // Defaults are text: `1.10` is a version, and `no` is a word.
        let (all, problems) = documents(&origin.source, Scalars::AsWritten);
        self.reading.problems.extend(problems.into_iter().filter(|_| !prefix.is_empty()));
        let Some(Document { value, origin, .. }) =
            all.iter().find(|d| d.origin.line >= origin.line && is_nulecule(&d.value))
        else {
            return self.fail(Problem::error("this is not a Nulecule file: it needs specversion and graph"), origin);
        };
        if !value["graph"].is_array() {
            return self.fail(Problem::error("graph must be a list").in_field("/graph"), origin);
        }
        let values = self.values(value, origin, prefix.strip_suffix(':').unwrap_or(GENERAL), inherited);
        self.above.push(origin.source.path.as_ref().and_then(|path| path.canonicalize().ok()).unwrap_or_default());
        self.folders.push(included::folder_of(origin.source.path.as_deref()));
        for (index, item) in items(&value["graph"]) {
            if self.is_stopped() {
                break;
            }
            let origin = locate(origin, &format!("/graph/{index}"));
            let section = format!("{prefix}{}", text_at(item, "/name"));
            let known = self.reading.problems.len();
            let values = self.values(item, &origin, &section, &values);
            if self.reading.problems[known..].iter().any(Problem::is_error) {
                continue;
            }
            let read = match item["source"].as_str() {
                Some(source) => self.nested(item, source, &origin, &section, &values),
                None => self.artifacts(item, &origin, &values),
            };
            read.unwrap_or_else(|problem| self.fail(problem, &origin));
        }
        self.above.pop();
        self.folders.pop();
    }

    /// Images are not pulled. The application is looked for where Atomic App unpacks it, and beside this one.
    fn nested(
        &mut self,
        item: &Value,
        source: &str,
        origin: &Origin,
        section: &str,
        values: &Values,
    ) -> Result<(), Problem> {
        let folder = folder_of(origin);
        let name = text_at(item, "/name");
        let image = source.rsplit('/').next().and_then(|last| last.split([':', '@']).next()).unwrap_or(name);
        let places = match source.strip_prefix("file://") {
            Some(path) => vec![folder.join(path)],
            None => {
                ["external", ".", ".."].iter().flat_map(|at| [name, image].map(|it| folder.join(at).join(it))).collect()
            }
        };
        let Some(path) = places.iter().map(|place| place.join("Nulecule")).find(|path| path.is_file()) else {
            let problem =
                Problem::error(format!("the application {source} is not on this machine, and images are not pulled"));
            return Err(problem.in_field("/source").hint(format!("unpack it into {}", places[0].display())));
        };
        if path.canonicalize().is_ok_and(|path| self.above.contains(&path)) {
            return Err(Problem::error(format!("the application {name} contains itself")).in_field("/source"));
        }
        if self.above.len() >= DEEPEST {
            let message = format!("applications nest more than the limit of {DEEPEST} deep");
            return Err(Problem::error(message).in_field("/source"));
        }
        let source = self.load(&path)?;
        self.application(&Origin { source, line: 1, column: 1 }, &format!("{section}:"), values);
        Ok(())
    }

    fn artifacts(&mut self, item: &Value, origin: &Origin, values: &Values) -> Result<(), Problem> {
        let wanted = self.given(GENERAL, "provider").or_else(|| values.get("provider").cloned());
        let mut providers =
            wanted.iter().map(String::as_str).filter(|wanted| PROVIDERS.contains(wanted)).chain(PROVIDERS);
        let Some(provider) = providers.find(|&provider| item["artifacts"][provider].is_array()) else {
            return Err(Problem::error(format!(
                "{} has no artifacts for kubernetes or openshift",
                text_at(item, "/name")
            )));
        };
        let mut entries = Vec::new();
        listed(&item["artifacts"], provider, &mut Vec::new(), &mut entries)?;
        for (pointer, entry) in entries {
            if !self.is_stopped()
                && let Err(problem) = self.artifact(entry, origin, values)
            {
                self.fail(problem.in_field(pointer), origin);
            }
        }
        Ok(())
    }

    fn artifact(&mut self, entry: &Value, origin: &Origin, values: &Values) -> Result<(), Problem> {
        let address = entry.as_str().or(entry["resource"].as_str());
        let address = address.ok_or_else(|| Problem::error("expected file://PATH, inherit or resource"))?;
        let path = address.strip_prefix("file://").or_else(|| address.strip_prefix("file:")).unwrap_or(address);
        if path.contains("://") {
            return Err(Problem::error(format!("{address} is not fetched")).hint("save it, and name it as file://PATH"));
        }
        let filler = Filler { values, expansion: &self.reader.expansion };
        let path = folder_of(origin).join(path);
        let files = files_at(path.clone())?;
        self.reading.gaps.extend(gaps_at(&path, &files));
        for file in files {
            confine(&file, self.folders.iter().chain(&self.reader.options.include_folders)).map_err(Problem::error)?;
            let source = self.load(&file)?;
            self.reading.gaps.extend(Gap::if_blank(&source));
            for mut document in filler.documents(&source, &mut self.reading.problems).map_err(Problem::error)? {
                filler.set_pointers(&mut document.value, &entry["params"]).map_err(Problem::error)?;
                self.reader.manifest(document, &self.namespace, self.reading);
            }
        }
        Ok(())
    }
}

/// The file itself, or the files that are directly in a folder and not hidden.
fn files_at(path: PathBuf) -> Result<Vec<PathBuf>, Problem> {
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    let entries = path.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| Problem::error(format!("cannot read {}: {error}", path.display())))?;
    let shown = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut files: Vec<_> = shown.map(|entry| entry.path()).filter(|path| !path.is_dir()).collect();
    files.sort();
    Ok(files)
}

/// What a folder of artifacts lacks or hides. `files` are those that are read.
fn gaps_at(folder: &Path, files: &[PathBuf]) -> Vec<Gap> {
    if files.is_empty() {
        let gap = Gap::new(format!("the folder {} has no artifacts", folder.display()));
        return vec![gap.hint("restore them, or take the folder out of the Nulecule file")];
    }
    let below = files_in(folder).0.into_iter().filter(|file| file != folder && file.parent() != Some(folder));
    let skipped = |source: Arc<Source>| {
        let gap = Gap::new(format!("{} is skipped because it is in a subfolder", source.name)).holding(source);
        gap.hint("list it in the Nulecule file, or move it out of the folder")
    };
    below.take(MOST_FILES).filter_map(|file| load(&file).ok()).map(skipped).collect()
}

/// A provider's entries with their pointers, and what it inherits spliced in.
fn listed<'a>(
    artifacts: &'a Value,
    provider: &'a str,
    seen: &mut Vec<&'a str>,
    entries: &mut Vec<(String, &'a Value)>,
) -> Result<(), Problem> {
    let wrong = |message: String| Err(Problem::error(message).in_field("/artifacts"));
    if seen.contains(&provider) || seen.len() > 100 {
        return wrong(format!("the artifacts of {provider} are inherited in a circle, or twice"));
    }
    if !artifacts[provider].is_array() {
        return wrong(format!("there are no artifacts of {provider} to inherit"));
    }
    seen.push(provider);
    for (index, entry) in items(&artifacts[provider]) {
        match entry.get("inherit") {
            Some(others) => {
                let others = others.as_array().map_or(std::slice::from_ref(others), Vec::as_slice);
                others.iter().try_for_each(|other| listed(artifacts, other.as_str().unwrap_or("?"), seen, entries))?;
            }
            None => entries.push((format!("/artifacts/{provider}/{index}"), entry)),
        }
    }
    Ok(())
}

fn folder_of(origin: &Origin) -> &Path {
    origin.source.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
