//! A toy provider, which makes folders. It is all that a third backend with a format of its own needs.
//!
//! Each line of a `.folders` file is `NAME` or `NAME after ID`.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use clap::Args;
use futures::StreamExt;
use futures::stream::BoxStream;
use orchestrate_core::backend::{
    Application, Backend, BackendError, BackendResult, Change, Connector, Deletion, Handling, Preview, Request, Survey,
    Written,
};
use orchestrate_core::directives::AFTER;
use orchestrate_core::rules::{Gate, LogSource, Lookup, Query};
use orchestrate_core::simulation::{Refusal, Simulation, SimulationReport, Simulator};
use orchestrate_core::{Body, Name, Origin, Problem, Reading, Resource, Target};
use orchestrate_provider::{Choice, FileRole, FlagGroup, Input, Invocation, Own, Provider, Reader, Setup, Syntax};
use serde_json::json;

const PROVIDER: &str = "folders";

pub struct Folders;

#[derive(Args, Default)]
#[command(next_help_heading = "Target")]
struct TargetFlags {
    /// Where to make the folders
    #[arg(long)]
    root: Option<String>,
}

impl Provider for Folders {
    fn name(&self) -> &'static str {
        PROVIDER
    }

    fn syntax(&self) -> Syntax {
        Syntax { languages: &[("folder list", "folders")], ..Syntax::default() }
    }

    fn add_flags(&self, group: FlagGroup, command: clap::Command) -> clap::Command {
        if group == FlagGroup::Target { TargetFlags::augment_args(command) } else { command }
    }

    fn file_role(&self, path: &Path) -> Option<FileRole> {
        (path.extension()? == "folders").then_some(FileRole::Own)
    }

    fn set_up(&self, invocation: &Invocation<'_>, inputs: &mut [Input]) -> Result<Box<dyn Setup>, Problem> {
        let TargetFlags { root } = invocation.flags.get(FlagGroup::Target)?;
        Ok(Box::new(Roots(Choice::take("root", &root, inputs)?.each)))
    }
}

/// One for each input.
struct Roots(Vec<Option<String>>);

impl Setup for Roots {
    fn reader<'a>(&'a self, index: usize, _: &'a Input, _: &mut Reading) -> Box<dyn Reader + 'a> {
        Box::new(Lines(Target::new(PROVIDER, self.0[index].as_deref().unwrap_or_default())))
    }

    fn connector(&self) -> Arc<dyn Connector> {
        Arc::new(Disk)
    }

    fn simulator(&self, _: Simulation) -> Arc<dyn Simulator> {
        Arc::new(Memory::default())
    }
}

struct Lines(Target);

impl Reader for Lines {
    fn finish(self: Box<Self>, own: Own, reading: &mut Reading) {
        for loaded in own.files.iter().map(|file| file.load()) {
            let Ok(source) = loaded.map_err(|problem| reading.problems.push(problem)) else { continue };
            for (text, line) in source.text.lines().zip(1..) {
                let (name, after) = text.split_once(" after ").map_or((text, None), |(name, id)| (name, Some(id)));
                reading.resources.push(Resource {
                    annotations: after.map(|id| (AFTER.into(), id.into())).into_iter().collect(),
                    desired: Some(Body::new(json!({}))),
                    origin: Some(Origin { source: source.clone(), line, column: 1 }),
                    ..Resource::new(self.0.clone(), folder(name))
                });
            }
        }
    }
}

fn folder(name: &str) -> Name {
    Name::new("", "folder", None, name)
}

/// The seam between the one backend and the real or the simulated server.
trait FileSystem: Clone + Send + Sync + 'static {
    fn exists(&self, path: &Path) -> bool;
    fn create(&self, root: &str, name: &str) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
}

#[derive(Clone)]
struct Disk;

impl FileSystem for Disk {
    fn exists(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn create(&self, root: &str, name: &str) -> io::Result<()> {
        std::fs::create_dir(Path::new(root).join(name))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        std::fs::remove_dir(path)
    }
}

#[derive(Clone, Default)]
struct Memory {
    folders: Arc<Mutex<BTreeSet<PathBuf>>>,
    refusals: Arc<Mutex<Vec<Refusal>>>,
}

impl FileSystem for Memory {
    fn exists(&self, path: &Path) -> bool {
        self.folders.lock().unwrap().contains(path)
    }

    fn create(&self, root: &str, name: &str) -> io::Result<()> {
        if let Some((parent, _)) = name.rsplit_once('/').filter(|(it, _)| !self.exists(&Path::new(root).join(it))) {
            let [subject, awaited] = [name, parent].map(|name| (Target::new(PROVIDER, root), folder(name)));
            let message = format!("there is no {parent}");
            self.refusals.lock().unwrap().push(Refusal { subject, awaited, gate: Gate::Exists, message });
            return Err(io::ErrorKind::NotFound.into());
        }
        self.folders.lock().unwrap().insert(Path::new(root).join(name));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.folders.lock().unwrap().remove(path);
        Ok(())
    }
}

#[async_trait]
impl Connector for Disk {
    async fn connect(&self, target: &str) -> Result<Arc<dyn Backend>, Problem> {
        Ok(Arc::new(Root(Disk, target.into())))
    }
}

#[async_trait]
impl Connector for Memory {
    async fn connect(&self, target: &str) -> Result<Arc<dyn Backend>, Problem> {
        Ok(Arc::new(Root(self.clone(), target.into())))
    }
}

impl Simulator for Memory {
    fn report(&self) -> SimulationReport {
        SimulationReport { assumed: 0, refusals: self.refusals.lock().unwrap().clone() }
    }
}

#[derive(Clone)]
struct Root<F>(F, String);

impl<F: FileSystem> Root<F> {
    fn live(&self, name: &Name) -> Option<Body> {
        self.0.exists(&Path::new(&self.1).join(&name.name)).then(|| Body::new(json!({})))
    }
}

#[async_trait]
impl<F: FileSystem> Backend for Root<F> {
    fn describe(&self) -> String {
        format!("the folder {}", self.1)
    }

    async fn survey(&self, resources: Vec<Resource>, _: &Request) -> BackendResult<Survey> {
        let resources = resources.into_iter().map(|it| Resource { live: self.live(&it.name), ..it }).collect();
        Ok(Survey { resources, ..Survey::default() })
    }

    async fn apply(&self, resource: &Resource, _: &Handling) -> BackendResult<Written> {
        let change = if self.live(&resource.name).is_some() { Change::Unchanged } else { Change::Created };
        if change == Change::Created {
            self.0.create(&self.1, &resource.name.name).map_err(|error| BackendError::retry(error.to_string()))?;
        }
        Ok(Written { change, live: self.live(&resource.name), generation: None, note: None })
    }

    async fn delete(&self, resource: &Resource, _: Deletion<'_>) -> BackendResult<()> {
        let removed = self.live(&resource.name).map(|_| self.0.remove(&Path::new(&self.1).join(&resource.name.name)));
        removed.unwrap_or(Ok(())).map_err(|error| BackendError::fatal(error.to_string()))
    }

    fn watch(&self, resource: &Resource) -> BoxStream<'static, BackendResult<Option<Body>>> {
        let look = |(root, name, pause): (Self, Name, Duration)| async move {
            tokio::time::sleep(pause).await;
            Some((Ok(root.live(&name)), (root, name, Duration::from_secs(1))))
        };
        futures::stream::unfold((self.clone(), resource.name.clone(), Duration::ZERO), look).boxed()
    }

    async fn preview(&self, resource: &Resource, _: &Handling) -> BackendResult<Preview> {
        Ok(Preview { before: self.live(&resource.name), after: Body::new(json!({})), rejection: None })
    }

    async fn resolve(&self, _: &str) -> BackendResult<Option<Resource>> {
        Ok(None)
    }

    async fn lookup(&self, _: &Query) -> BackendResult<Lookup<Resource>> {
        Ok(Lookup::NotFound)
    }

    fn watch_related(&self, _: &Query) -> BoxStream<'static, BackendResult<Lookup<Resource>>> {
        futures::stream::iter([Ok(Lookup::NotFound)]).chain(futures::stream::pending()).boxed()
    }

    async fn logs(&self, _: &LogSource) -> BackendResult<String> {
        Ok(String::new())
    }

    // It keeps no record of applications, so there is nothing to lock, write down or forget.

    async fn lock(&self, _: Option<&str>) -> BackendResult<()> {
        Ok(())
    }

    async fn unlock(&self) -> BackendResult<()> {
        Ok(())
    }

    async fn begin(&self, _: &[&Resource], _: &[&Resource]) -> BackendResult<()> {
        Ok(())
    }

    async fn finish(&self, _: &[&Resource]) -> BackendResult<()> {
        Ok(())
    }

    fn keeps(&self, _: &Resource, _: &Body) -> Option<String> {
        None
    }

    async fn forget(&self, _: &str) -> BackendResult<Option<usize>> {
        Ok(None)
    }

    async fn applications(&self) -> BackendResult<Vec<Application>> {
        Ok(Vec::new())
    }
}
