//! Tells the formats apart, and hands each to its provider's reader.

mod args;
mod files;
mod gaps;
mod juju;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use orchestrate_core::{Problem, Reading, Secrets, Source};
use orchestrate_input::limits::drop_excess;
use orchestrate_input::{Document, Scalars, map_documents};
use orchestrate_juju::backend::read_status;
use orchestrate_kubernetes::read::{EMPTY_LIST, Reader, is_meant};
use rayon::prelude::*;

pub(crate) use self::args::ReadArgs;
use self::files::{File, Found};
pub(crate) use self::gaps::Gaps;
use self::gaps::content;
pub(crate) use self::juju::TerraformArgs;

/// Files that go to one cluster and one model.
pub(crate) struct Input {
    pub paths: Vec<PathBuf>,
    /// The Kubernetes target; empty for the current context.
    pub context: String,
    /// For objects that name none: `-n`, else the context's when there is a backend, else `default`.
    pub namespace: String,
    /// The Juju target for what names none; empty for the current model.
    pub model: String,
    pub args: ReadArgs,
}

pub(crate) fn read(inputs: &[Input], secrets: &Secrets) -> Reading {
    let mut all = Reading::default();
    let (mut given, mut declared) = (BTreeSet::new(), BTreeSet::new());
    for input in inputs {
        let Found { files, terraform, mut reading } = files::find(&input.paths);
        let options = args::options(input, &mut reading);
        if !input.args.ignore_unknown_parameters {
            given.extend(options.parameters.names().map(str::to_owned));
        }
        let reader = Reader::new(options, secrets);
        let bundles = read_files(&files, &mut reading, |document| match document {
            _ if juju::is_bundle(&document.value) => Part::Bundle,
            _ => {
                let (is_meant, gap) = (is_meant(&document.value), content::of_document(&document));
                let mut reading = reader.desired(document);
                reading.gaps.extend(gap);
                Part::Read { is_meant, reading }
            }
        });
        declared.extend(reader.finish(&mut reading));
        reading.extend(juju::read_bundles(&bundles, input, secrets));
        reading.extend(juju::read_terraform(&terraform, input, secrets));
        append(&mut all, reading);
    }
    // After an error, the Template that declares a parameter may not have been read.
    let is_complete = !all.problems.iter().any(Problem::is_error);
    if is_complete || !declared.is_empty() {
        all.problems.extend(given.difference(&declared).map(|name| args::unknown_parameter(name, &declared)));
    }
    all
}

/// Reads saved objects or a saved `juju status`, as resources that have a live body.
pub(crate) fn read_observed(inputs: &[Input], secrets: &Secrets) -> Reading {
    let (mut all, has_document) = (Reading::default(), AtomicBool::new(false));
    for input in inputs {
        let Found { files, terraform, reading } = files::find(&input.paths);
        all.extend(reading);
        let has_no_status = |path: &PathBuf| format!("{} is Terraform, which holds no status", path.display());
        all.problems.extend(terraform.iter().map(has_no_status).map(Problem::error));
        let reader = Reader::new(args::options(input, &mut all), secrets);
        read_files(&files, &mut all, |document| {
            has_document.store(true, Ordering::Relaxed);
            if let Some(resources) = read_status(&document.value, &document.origin) {
                return Part::Read { is_meant: true, reading: Reading { resources, ..Reading::default() } };
            }
            let is_meant = is_meant(&document.value) || document.value.get("status").is_some();
            Part::Read { is_meant, reading: reader.observed(document) }
        });
    }
    if !has_document.into_inner() && !all.problems.iter().any(Problem::is_error) {
        // A command that failed before a pipe looks just like this, and must not pass for all being ready.
        all.problems.push(Problem::error("the input is empty: it holds no saved objects and no status"));
    }
    all
}

/// What one document turned out to be.
enum Part {
    Read { reading: Reading, is_meant: bool },
    Bundle,
}

/// Returns the files that are bundles, which are read whole and together.
fn read_files(files: &[File], reading: &mut Reading, read: impl Fn(Document) -> Part + Sync) -> Vec<Arc<Source>> {
    let results: Vec<_> = files.par_iter().map(|file| read_file(file, &read)).collect();
    let mut bundles = Vec::new();
    for (more, bundle) in results {
        append(reading, more);
        bundles.extend(bundle);
    }
    bundles
}

fn read_file(file: &File, read: impl Fn(Document) -> Part + Sync) -> (Reading, Option<Arc<Source>>) {
    let only = |problem| (Reading { problems: vec![problem], ..Reading::default() }, None);
    let source = match file.load() {
        Ok(source) => source,
        Err(problem) => return only(problem),
    };
    let parts = map_documents(&source, Scalars::Typed, read);
    let is_meant = |part: &Result<Part, Problem>| matches!(part, Ok(Part::Read { is_meant: true, .. }));
    if parts.iter().any(|part| matches!(part, Ok(Part::Bundle))) {
        if parts.iter().any(is_meant) {
            let problem = Problem::error(format!("{} holds both a bundle and Kubernetes objects", source.name));
            return only(problem.hint("put them in separate files"));
        }
        return (Reading::default(), Some(source));
    }
    if !parts.is_empty()
        && !parts.iter().any(is_meant)
        && files::is_stray(file, &source, parts.iter().all(Result::is_ok))
    {
        let skipped = Problem::warning(format!("skipped {}: it is neither a manifest nor a bundle", source.name));
        let gaps = content::of_stray(&source).into_iter().collect();
        return (Reading { problems: vec![skipped], gaps, ..Reading::default() }, None);
    }
    let mut reading = Reading { resources: Vec::with_capacity(parts.len()), ..Reading::default() };
    for part in parts {
        match part {
            Ok(Part::Read { reading: more, .. }) => reading.extend(more),
            Ok(Part::Bundle) => {}
            Err(problem) => reading.problems.push(problem),
        }
    }
    // A template may render to a list with no items.
    if !reading.gaps.is_empty() && content::is_from_helm(&source) {
        reading.gaps.retain(|gap| gap.problem.message != EMPTY_LIST);
    }
    reading.gaps.extend(content::of_file(&source, file.is_named));
    if let Some(left_out) = drop_excess(&mut reading.problems) {
        reading.problems.push(Problem::warning(format!("{} has {left_out} more problems", source.name)));
    }
    (reading, None)
}

/// Spares a copy of the first, and often the only, large reading.
fn append(reading: &mut Reading, mut more: Reading) {
    if reading.resources.is_empty() {
        std::mem::swap(&mut reading.resources, &mut more.resources);
    }
    reading.extend(more);
}
