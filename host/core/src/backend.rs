//! What the driver needs from a cluster, a model or a simulation of either.
//!
//! A run calls [`Backend::lock`] and [`Backend::survey`], plans, calls [`Backend::begin`], drives its steps
//! concurrently, and calls [`Backend::finish`] and [`Backend::unlock`]. A backend decides nothing about order or
//! readiness. All waiting in one goes through `tokio::time`, so that a simulation runs in virtual time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dependents::{Dependents, Search};
use crate::revision::{Bequest, Revision, Revisions};
use crate::rules::{Cascade, LogSource, Lookup, Operation, Query, WorkRequest};
use crate::{Body, Name, Problem, Resource};

/// Opens the targets of one provider.
#[async_trait]
pub trait Connector: Send + Sync {
    /// `target` is a [`Target::name`]. A backend serves one run; a simulation's state outlives it.
    async fn connect(&self, target: &str) -> Result<Arc<dyn Backend>, Problem>;
}

/// By provider.
pub type Connectors = BTreeMap<&'static str, Arc<dyn Connector>>;

#[async_trait]
pub trait Backend: Send + Sync {
    /// Names the cluster or model for the user, without credentials.
    fn describe(&self) -> String;

    /// Keeps other runs of the application away. A run that may write calls it before it reads anything.
    /// It is called for a run with no name too, since a backend may lock what a run declares.
    /// While one is alive, the answer is [`ErrorKind::Locked`].
    async fn lock(&self, application: Option<&str>) -> BackendResult<()>;

    /// Lets other runs in again. It does nothing where no lock is held.
    async fn unlock(&self) -> BackendResult<()>;

    /// Reads all that planning needs, and changes nothing.
    ///
    /// It returns `resources` in their order, corrected by what only the backend knows, with their live
    /// bodies and a live `orchestrate/keep` annotation, followed by what is to be pruned. A delete or an
    /// observation with no resources, or with [`Request::is_recalled`], also gets the application's members.
    async fn survey(&self, resources: Vec<Resource>, request: &Request) -> BackendResult<Survey>;

    /// The resource that a user means by an id outside the input, whether or not it exists yet. None when
    /// the id is of no kind that this backend has.
    async fn resolve(&self, id: &str) -> BackendResult<Option<Resource>>;

    /// Learns what the rules say that steps bring about, and returns what the input needs beyond that and the backend
    /// lacks. It is called for an apply, once the plan is linked and again before it is run.
    fn check_provided(&self, _provided: &Provided) -> Vec<Problem> {
        Vec::new()
    }

    /// Records membership and intent, so that a killed run can be finished by another.
    async fn begin(&self, applied: &[&Resource], removed: &[&Resource]) -> BackendResult<()>;

    /// Creates or updates. It returns once the write is accepted, and is safe to repeat after any error.
    async fn apply(&self, resource: &Resource, handling: &Handling) -> BackendResult<Written>;

    /// Sends a rule's request once. Whatever the outcome, a new [`Self::watch`] shows the subject as it is afterwards.
    async fn request(&self, _subject: &Resource, _request: &WorkRequest) -> BackendResult<()> {
        Err(BackendError::fatal("this backend takes no requests from rules"))
    }

    /// Says that the run has changed something or waited. What was read before is then no reason to skip a write.
    fn expire_reads(&self) {}

    /// Why the resource must stay, by what `live` says: it is marked to be kept, or another application declares
    /// it. Asked while planning, and again of a fresh body just before each deletion.
    fn keeps(&self, resource: &Resource, live: &Body) -> Option<String>;

    /// Starts the deletion. It succeeds when the resource is already gone, and is safe to repeat.
    async fn delete(&self, resource: &Resource, deletion: Deletion<'_>) -> BackendResult<()>;

    /// The live body now and after each change, None while there is none.
    ///
    /// No item is older than this run's last write to the resource, nor, where the body tells of other
    /// resources, than the writes to those before this call. Items may be skipped, but for the last
    /// one before it vanishes. The stream mends its own connection, and may go on after an error.
    fn watch(&self, resource: &Resource) -> BoxStream<'static, BackendResult<Option<Body>>>;

    /// Answers a plugin's query once. Each resource found has a live body.
    async fn lookup(&self, query: &Query) -> BackendResult<Lookup<Resource>>;

    /// What it would remove by itself with the search's owners. Guards are asked about that.
    async fn dependents(&self, _search: Search<'_>) -> BackendResult<Dependents> {
        Ok(Dependents::default())
    }

    /// [`Self::lookup`] now and after each change.
    fn watch_related(&self, query: &Query) -> BoxStream<'static, BackendResult<Lookup<Resource>>>;

    /// A string that an output awaits, as [`LateValue::query`](crate::output::LateValue::query) describes it. None
    /// while what it comes from does not exist, and in a simulation.
    async fn late_value(&self, _query: &str) -> BackendResult<Option<String>> {
        Ok(None)
    }

    /// The last few log lines.
    async fn logs(&self, source: &LogSource) -> BackendResult<String>;

    /// What [`Self::apply`] would change, even where what the resource needs does not exist yet.
    /// With [`Handling::recreate`], a rejection means that the resource would be refused as a new one.
    async fn preview(&self, resource: &Resource, handling: &Handling) -> BackendResult<Preview>;

    /// Whether [`Self::apply`] would send a write that [`Self::preview`] can try first. It sends no request.
    async fn needs_dry_run(&self, _resource: &Resource, _handling: &Handling) -> bool {
        false
    }

    /// Creates a resource again as `old` shows it, after it was deleted for a successor that was then refused.
    async fn restore(&self, _resource: &Resource, _old: &Body) -> BackendResult<()> {
        Err(BackendError::fatal("this backend cannot put a resource back"))
    }

    /// Drops `released` (gone, or kept for good) from the records. Called after every [`Self::begin`] that
    /// succeeded, however the run ended.
    async fn finish(&self, released: &[&Resource]) -> BackendResult<()>;

    /// Says that the whole input has been applied, or that a deletion has run to its end, with no failure. The lock is still held.
    async fn confirm(&self) -> BackendResult<()> {
        Ok(())
    }

    /// Drops the application's record and leaves its members, whose number it returns. None where there is no
    /// such record. The lock is held.
    async fn forget(&self, application: &str) -> BackendResult<Option<usize>>;

    /// The applications that are recorded here.
    async fn applications(&self) -> BackendResult<Vec<Application>>;

    /// None for a backend that keeps no revisions.
    fn revisions(&self) -> Option<&dyn Revisions> {
        None
    }
}

/// The resources of one target that provide each key.
pub type Provided = BTreeMap<String, Vec<Name>>;

#[derive(Clone, Debug)]
pub struct Request {
    pub operation: Operation,
    pub application: Option<String>,
    pub prune: bool,
    /// Take resources over from other applications and tools.
    pub adopt: bool,
    /// The resources come from the application's own revisions. For an apply, that is a rollback.
    pub is_recalled: bool,
    /// Only some of the steps will run.
    pub is_partial: bool,
}

impl Request {
    pub fn new(operation: Operation) -> Self {
        Self { operation, application: None, prune: false, adopt: false, is_recalled: false, is_partial: false }
    }
}

#[derive(Debug, Default)]
pub struct Survey {
    pub resources: Vec<Resource>,
    /// Given to plugins with every call, so keep it small.
    pub facts: serde_json::Map<String, Value>,
    /// The application's installation has not finished.
    pub first_run: bool,
    /// The application's, oldest first.
    pub revisions: Vec<Revision>,
    /// The applications that own some of the resources, where the run adopts those or has no name of its own.
    pub owners: Vec<Owner>,
    /// The guards that other applications left on resources, as they let go of them.
    pub bequests: Vec<(Name, Bequest)>,
    /// Why some members of the application could not be listed. None of the others is then removed unless the
    /// input names it, since an unseen one may use it, and the run fails.
    pub unlisted: Option<String>,
    /// An error here stops the run before anything changes.
    pub problems: Vec<Problem>,
}

/// Another application, whose guards hold for its members in any run.
#[derive(Clone, Debug)]
pub struct Owner {
    pub application: String,
    pub newest: Revision,
    pub members: BTreeSet<Name>,
}

/// The plugins' exceptions to a plain apply, for one resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Handling {
    pub create_only: bool,
    /// JSON pointers into the desired body. In a list, a key may also be an item's name. `*` stands for any key.
    pub leave_fields: Vec<String>,
    /// Each with the pointer of its field.
    pub field_rules: Vec<(String, FieldRule)>,
    /// The driver deletes it before it is applied.
    pub recreate: bool,
    /// The input lets the driver delete it and create it again, where it cannot be updated in place.
    pub replaceable: bool,
    pub remove_on_success: bool,
    pub remove_on_failure: bool,
    pub no_wait: bool,
    /// The driver sends the requests that verdicts on it carry.
    pub may_request: bool,
    /// The plugins that review its update, since that may destroy other things.
    pub update_reviewers: Vec<String>,
    pub ownership: Ownership,
}

/// What an update does with a field, where that differs from giving it the value of a first deployment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FieldRule {
    /// Where the input lacks it, what a person has set stays.
    ByHand,
    /// Where the input lacks it, what a person or an earlier deployer has set stays.
    Inherited,
    /// The input's value is only to begin with. Once a controller has replaced it, that stays.
    StartValue,
    /// Whoever set it has no more say, so the input's value is taken without a conflict, or the field goes.
    Reclaim,
    /// When the input drops it, the backend would keep the old value. This is the one to send.
    Reset(Value),
    /// The backend would keep a value that a new resource would not have, so only a replacement will do.
    Immutable,
    /// A controller adds an item with such a name to this list, and takes the whole list as it does so. An update keeps
    /// that item behind the input's. In the name, `?` stands for any one character.
    AddedItem(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ownership {
    #[default]
    Ours,
    /// Another tool's. It does not join the application, and a change to it is refused unless it is forced.
    Foreign,
    /// Taken from another tool, whose marks at these JSON pointers are removed.
    Adopted(Vec<String>),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Deletion<'a> {
    /// With none, the backend chooses.
    pub cascade: Option<Cascade>,
    /// The live body that the rules agreed to delete. If the resource has been marked or claimed since, the
    /// answer is [`ErrorKind::Changed`].
    pub reviewed: Option<&'a Body>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Created,
    Updated,
    Unchanged,
}

#[derive(Debug)]
pub struct Written {
    pub change: Change,
    /// The resource as the write left it, where the reply says. Often that spares a watch.
    pub live: Option<Body>,
    pub generation: Option<i64>,
    /// Something to tell the user, such as the name that the backend chose or a server's warning.
    pub note: Option<String>,
}

/// A resource before and after an apply, without the fields that change by themselves.
#[derive(Debug)]
pub struct Preview {
    pub before: Option<Body>,
    /// The input's version, where the backend cannot say what it would make of that.
    pub after: Body,
    pub rejection: Option<Rejection>,
}

/// The refusal of a dry run.
#[derive(Debug)]
pub struct Rejection {
    /// With [`ErrorKind::Retry`], the backend could not judge the resource yet.
    pub error: BackendError,
    /// A JSON pointer to the field at fault.
    pub field: Option<String>,
    /// The changes to other resources that may lift it. None where the resource's content is the whole cause.
    pub remedies: Vec<Remedy>,
}

impl Rejection {
    /// Whether the same write would be refused again, with nothing else changed.
    pub fn is_final(&self) -> bool {
        !matches!(self.error.kind, ErrorKind::Retry(_))
    }
}

/// A kind of change after which a refused write may be accepted.
pub struct Remedy {
    pub is_made_by: Box<dyn Fn(&Pending<'_>) -> bool + Send + Sync>,
    /// It counts only if the refused step waits for it. Otherwise it is enough that it can come first.
    pub must_be_awaited: bool,
}

impl std::fmt::Debug for Remedy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Remedy").field("must_be_awaited", &self.must_be_awaited).finish_non_exhaustive()
    }
}

/// A change that the run is going to make. A side on which the resource does not exist is null.
#[derive(Clone, Copy)]
pub struct Pending<'a> {
    pub name: &'a Name,
    pub before: &'a Value,
    pub after: &'a Value,
}

#[derive(Clone, Debug)]
pub struct Application {
    pub name: String,
    /// The namespace or model that holds the record.
    pub location: String,
    /// One line on what it consists of.
    pub contents: String,
    pub newest: Option<Revision>,
}

pub type BackendResult<T> = Result<T, BackendError>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct BackendError {
    pub kind: ErrorKind,
    /// In the backend's own words.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Only early, or a passing fault. The driver retries until the step's deadline, and no sooner than
    /// the time given.
    Retry(Option<Duration>),
    /// The update is refused, but the backend has said that it would accept the resource as a new one.
    Immutable,
    /// The resource is no longer as it was reviewed, and was not deleted.
    Changed,
    /// Another run holds the application's lock.
    Locked,
    /// Trying again will not help.
    Final,
}

impl BackendError {
    pub fn retry(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Retry(None), message: message.into() }
    }

    pub fn fatal(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Final, message: message.into() }
    }
}
