//! Finds an application by its name alone, and says what a rollback of it leaves out.

use std::collections::BTreeSet;
use std::sync::Arc;

use orchestrate_core::backend::{Application, Backend, Simulation};
use orchestrate_core::revision::{Outcome, Revision};
use orchestrate_core::{Problem, Target};
use orchestrate_engine::{Connectors, History};

use crate::app::App;
use crate::args::{BackendArgs, InputArgs, TargetArgs};
use crate::connect::{self, JUJU, KUBERNETES};
use crate::failure::Failure;
use crate::inputs;
use crate::read::Input;

const NO_DOWNGRADE: &str = "a charm cannot be downgraded safely";

/// The clusters and models that the flags or the project point to.
pub(crate) struct Places(pub Vec<(Target, Arc<dyn Backend>)>);

impl Places {
    pub async fn open(
        app: &App,
        connectors: &Connectors,
        flags: &TargetArgs,
        inputs: &[Input],
    ) -> Result<Self, Vec<Problem>> {
        connect::named_targets(connectors, flags, inputs, &app.console).await.map(Self)
    }

    /// For a command that has no files and runs no rule.
    pub async fn of_flags(app: &App, target: &TargetArgs, backend: &BackendArgs) -> Result<Self, Failure> {
        let input = InputArgs { target: target.clone(), ..InputArgs::default() };
        let inputs = inputs::resolve(&app.config, &[], &input, Some(backend))?;
        let simulation = backend.simulate.then(Simulation::default);
        let connectors = connect::connectors(backend, inputs.namespace.as_deref(), simulation, &app.secrets);
        Ok(Self::open(app, &connectors, target, &inputs.each).await?)
    }

    pub async fn applications(&self) -> Result<Vec<(&Target, Application)>, Problem> {
        let mut all = Vec::new();
        for (target, backend) in &self.0 {
            let unreadable = |error| Problem::error(format!("cannot read {}: {error}", backend.describe()));
            all.extend(backend.applications().await.map_err(unreadable)?.into_iter().map(|each| (target, each)));
        }
        Ok(all)
    }

    /// Also returns the targets that have a record of `name`. Failing that, the clusters: a deletion that was killed
    /// may have taken the record with its namespace, and left members that only their label gives away.
    pub async fn to_delete_from(&self, name: &str) -> Result<(History, Vec<Target>), Problem> {
        let history = History::on(self.0.clone(), name).await?;
        let clusters = self.0.iter().map(|(target, _)| target.clone()).filter(|target| target.provider == KUBERNETES);
        let targets = Some(history.targets()).filter(|holders| !holders.is_empty());
        Ok((history, targets.unwrap_or_else(|| clusters.collect())))
    }

    pub async fn history(&self, name: &str) -> Result<History, Problem> {
        let history = History::on(self.0.clone(), name).await?;
        if !history.targets().is_empty() {
            return Ok(history);
        }
        let namesakes = self.applications().await.unwrap_or_default().into_iter().filter(|(_, each)| each.name == name);
        let places: Vec<_> = namesakes.map(|(_, each)| each.location).collect();
        Err(match places[..] {
            [] => not_recorded(name),
            _ => not_recorded(name).hint(format!("there is one of that name in {}; -n chooses", places.join(", "))),
        })
    }
}

pub(crate) fn not_recorded(name: &str) -> Problem {
    Problem::error(format!("no application named {name} is recorded here"))
        .hint("`orchestrate list` shows those that are; -n and -m say where to look")
}

/// Leaves the targets that can be rolled back, and returns the revision to go to, with warnings about the rest.
pub(crate) fn choose_rollback(
    history: &mut History,
    name: &str,
    to: Option<u64>,
) -> Result<(Revision, Vec<Problem>), Problem> {
    let mut models: BTreeSet<_> = history.leave_out(|target| target.provider == JUJU).into_iter().collect();
    if history.targets().is_empty() {
        let problem = Problem::error(format!("application {name} is on Juju, and is not rolled back: {NO_DOWNGRADE}"));
        return Err(problem.hint("apply the earlier files, if you know their charms to allow that"));
    }
    let revision = history.choose(to)?;
    let (number, reached, mut warnings) = (revision.number, history.destinations(), Vec::new());
    let later = history.revisions().into_iter().filter(|each| each.number >= number);
    for (provider, place) in later.flat_map(|each| each.also_on).collect::<BTreeSet<_>>() {
        if provider == JUJU {
            models.insert(place);
        } else if !reached.contains(&place) {
            let problem =
                Problem::warning(format!("application {name} is also on {place}, which this run leaves as it is"));
            warnings.push(problem.hint(format!("roll that back with its --context and --to {number}")));
        }
    }
    let unmoved = |place| Problem::warning(format!("the members on {place} are not rolled back: {NO_DOWNGRADE}"));
    warnings.extend(models.into_iter().map(unmoved));
    let was_ready = revision.outcome == Outcome::Ready;
    warnings.extend((!was_ready).then(|| Problem::warning(format!("revision {number} was never seen to be ready"))));
    Ok((revision, warnings))
}
