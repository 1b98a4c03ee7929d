//! All charts of a run. They are rendered together, since one may ask for the kinds that another brings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use orchestrate_core::{Problem, Reading, Resource, Secrets};

use super::helm::{CHART, Chart, ChartSettings, Release, Rendered, Values, is_archive};
use super::side_by_side;
use super::sops::Sops;
use crate::backend::api::ServedKind;
use crate::backend::{self, ClusterReader, lock, promised_kinds};

/// Helm's limit.
const LONGEST_NAME: usize = 53;

/// The chart that a path stands for by itself.
pub(crate) fn chart_at(path: &Path) -> Option<PathBuf> {
    if path.ends_with(CHART) {
        return Some(super::folder_of(path).into());
    }
    (path.join(CHART).is_file() || (is_archive(path) && !path.is_dir())).then(|| path.components().collect())
}

pub(crate) struct Charts {
    pub application: Option<String>,
    /// Each input's settings, and the charts that it names.
    pub inputs: Vec<(ChartSettings, Vec<PathBuf>)>,
    /// None where there is no real cluster.
    pub backend: Option<backend::Options>,
    pub secrets: Secrets,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    /// By context.
    clusters: BTreeMap<String, Arc<ClusterReader>>,
    coming: BTreeMap<String, Vec<Arc<ServedKind>>>,
    /// By input.
    values: BTreeMap<usize, Option<Arc<Values>>>,
    /// By input and path. It is None once it has been handed out, or has failed.
    rendered: BTreeMap<(usize, PathBuf), Option<(Release, Rendered)>>,
    /// The path of each release, by its context, namespace and name.
    releases: BTreeMap<[String; 3], PathBuf>,
}

impl Charts {
    pub fn has_rendered(&self) -> bool {
        !lock(&self.state).rendered.is_empty()
    }

    /// Later charts see the kinds that these define.
    pub fn note_kinds(&self, input: usize, resources: &[Resource]) {
        lock(&self.state)
            .coming
            .entry(self.inputs[input].0.context.clone())
            .or_default()
            .extend(promised_kinds(resources));
    }

    /// The charts of one input, which may have been found in its folders. The first call renders all that are named.
    pub(super) fn take(&self, input: usize, paths: &[PathBuf], reading: &mut Reading) -> Vec<(Release, Rendered)> {
        let state = &mut *lock(&self.state);
        let named = self.inputs.iter().enumerate().flat_map(|(at, (_, paths))| paths.iter().map(move |it| (at, it)));
        let (mut keys, mut releases) = (Vec::new(), Vec::new());
        for (input, path) in named.chain(paths.iter().map(|it| (input, it))) {
            if state.rendered.contains_key(&(input, path.clone())) {
                continue;
            }
            state.rendered.insert((input, path.clone()), None);
            match self.release(input, path, state, reading) {
                Ok(Some(release)) => drop((keys.push((input, path.clone())), releases.push(release))),
                Ok(None) => {}
                Err(problem) => reading.problems.push(problem),
            }
        }
        let results = render_all(&releases, state);
        for ((key, release), result) in keys.into_iter().zip(releases).zip(results) {
            match result {
                Ok(rendered) => drop(state.rendered.insert(key, Some((release, rendered)))),
                Err(problem) => reading.problems.push(problem),
            }
        }
        paths.iter().filter_map(|path| state.rendered.get_mut(&(input, path.clone()))?.take()).collect()
    }

    /// None for a library that only lies in a folder, and after a fault in the values.
    fn release(
        &self,
        input: usize,
        path: &Path,
        state: &mut State,
        reading: &mut Reading,
    ) -> Result<Option<Release>, Problem> {
        let ((settings, named), chart) = (&self.inputs[input], Chart::load(path)?);
        let is_named = named.iter().any(|it| it == path);
        if !is_named && chart.metadata["type"] == "library" {
            return Ok(None);
        }
        let values = state.values.entry(input).or_insert_with(|| {
            let (sops, before) =
                (Sops { secrets: &self.secrets, may_connect: settings.may_connect }, reading.problems.len());
            let values = Values::read(&settings.values, sops, reading);
            (!reading.problems[before..].iter().any(Problem::is_error)).then(|| Arc::new(values))
        });
        let Some(values) = values.clone() else { return Ok(None) };
        let is_only = is_named && self.inputs.iter().map(|(_, named)| named.len()).sum::<usize>() == 1;
        let own = settings.release.as_ref().filter(|_| is_named && named.len() == 1);
        let name =
            own.or(self.application.as_ref().filter(|_| is_only)).map_or(chart.name(), String::as_str).to_owned();
        check_name(&name)?;
        let place = [settings.context.clone(), settings.namespace.clone(), name.clone()];
        if let Some(other) = state.releases.insert(place, path.into()) {
            let message = format!("{} and {} would both be the release {name}", other.display(), path.display());
            return Err(Problem::error(message).hint("give each an [[input]] of its own, with `release = \"NAME\"`"));
        }
        if let Some(options) = self.backend.as_ref().filter(|_| !state.clusters.contains_key(&settings.context)) {
            let cluster = ClusterReader::connect(&settings.context, options, &self.secrets)?;
            state.clusters.insert(settings.context.clone(), cluster);
        }
        Ok(Some(Release { name, chart, values, settings: settings.clone() }))
    }
}

fn check_name(name: &str) -> Result<(), Problem> {
    if name.len() <= LONGEST_NAME && crate::object::is_subdomain(name) {
        return Ok(());
    }
    Err(Problem::error(format!("{name:?} cannot name a release"))
        .hint(format!("use up to {LONGEST_NAME} lower-case letters, digits, `-` and `.`, with --name or `release`")))
}

fn render_all(releases: &[Release], state: &mut State) -> Vec<Result<Rendered, Problem>> {
    let State { clusters, coming, .. } = state;
    let render = |release: &Release, coming: &BTreeMap<String, Vec<_>>| {
        let context = &release.settings.context;
        release.render(clusters.get(context), coming.get(context).map_or(&[], Vec::as_slice))
    };
    let mut results = side_by_side(releases, |release| render(release, coming));
    let mut news = Vec::new();
    for (index, (release, result)) in releases.iter().zip(&results).enumerate() {
        let context = &release.settings.context;
        let mut kinds = Vec::from_iter(result.iter().flat_map(|it| &it.kinds).cloned());
        let served = clusters.get(context).map(|it| it.kinds()).unwrap_or_default();
        kinds.retain(|kind| !served.contains(kind));
        news.extend(kinds.iter().map(|kind| (index, context, kind.group.clone())));
        coming.entry(context.clone()).or_default().extend(kinds);
    }
    news.dedup();
    let is_outdated = |at: &usize| {
        let release = &releases[*at];
        news.iter().any(|(from, context, group)| {
            from != at && **context == release.settings.context && release.mentions(group)
        })
    };
    let outdated: Vec<_> = (0..releases.len()).filter(is_outdated).collect();
    for (at, result) in outdated.iter().zip(side_by_side(&outdated, |at| render(&releases[*at], coming))) {
        results[*at] = result;
    }
    results
}
