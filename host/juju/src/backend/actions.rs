//! Runs each action once.
//!
//! Juju cannot tell a repeated request from a new one. So a run records that it is about to send the action, and which
//! tasks there are; then the task that it got; and at its end, how that task ended, since Juju forgets it in time.

use std::collections::BTreeSet;
use std::time::Duration;

use orchestrate_core::backend::{BackendError, BackendResult, Change, Written};
use orchestrate_core::{Intent, Problem, Resource};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::deployer::{Deployer, updated_if, written};
use super::ledger::Ledger;
use super::listings::Task;
use super::live;
use super::model_connection::OpenModel;
use super::records::{self, ActionRun, Notes};
use super::snapshot::Snapshot;
use crate::client::{Lenient, RpcError, RpcResult, lock, tags};
use crate::desired::{Action, Application, Desired, Options, Unresolved};

/// They are a second apart. The controller goes on with a call whose socket has dropped.
const LOOKS_FOR_LOST_TASK: u64 = 10;

/// An action with all its values filled in.
struct Invocation<'a> {
    wanted: &'a Action,
    args: Options,
    triggers: String,
}

impl Invocation<'_> {
    fn digest(&self, salt: &str) -> String {
        let all = json!([salt, self.wanted.unit, self.wanted.name, self.args, self.triggers]);
        format!("{:x}", Sha256::digest(all.to_string()))
    }

    fn is(&self, run: &ActionRun) -> bool {
        run.digest == self.digest(&run.salt) || self.wanted.common.ignores("/args")
    }

    fn record(&self) -> ActionRun {
        let salt = format!("{:032x}", rand::random::<u128>());
        ActionRun { digest: self.digest(&salt), salt, ..ActionRun::default() }
    }

    fn receiver(&self) -> String {
        let unit = &self.wanted.unit;
        if unit.ends_with("/leader") { unit.clone() } else { tags::unit(unit) }
    }

    /// Juju adds the defaults of the arguments that were left out.
    fn could_be(&self, listed: &Value) -> bool {
        let is_same = |given: &Value, held: &Value| {
            given == held || given.is_object() || (given.is_number() && given.as_f64() == held.as_f64())
        };
        (self.wanted.unit.ends_with("/leader") || listed["receiver"] == self.receiver())
            && self.args.iter().all(|(name, value)| is_same(value, &listed["parameters"][name]))
    }
}

impl ActionRun {
    fn has_failed(&self) -> bool {
        !["", Task::COMPLETED].contains(&self.outcome.as_str())
    }
}

fn invocation<'a>(ledger: &Ledger, wanted: &'a Action, snapshot: &Snapshot) -> Result<Invocation<'a>, Unresolved> {
    let mut args = wanted.args.clone();
    for (name, parts) in &wanted.late_args {
        args.insert(name.clone(), ledger.resolve(parts, snapshot)?.into());
    }
    Ok(Invocation { wanted, args, triggers: ledger.resolve(&wanted.triggers, snapshot)? })
}

/// The record under its key or a former one, or else what Terraform's state says.
fn last_run(ledger: &Ledger, name: &str, snapshot: &Snapshot) -> Option<ActionRun> {
    let (application, key) = Action::split_name(name).filter(|it| snapshot.has_living_application(it.0))?;
    let wanted = ledger.input.actions.get(name).map(|entry| &entry.body);
    let mut keys = [key].into_iter().chain(wanted.into_iter().flat_map(|it| &it.former_keys).map(String::as_str));
    keys.find_map(|key| ledger.record(&tags::application(application), &ActionRun::key(key))).or_else(|| {
        let (task, run) = (wanted?.task.clone()?, invocation(ledger, wanted?, snapshot).ok()?.record());
        Some(ActionRun { task, outcome: Task::COMPLETED.into(), ..run })
    })
}

pub(super) fn live(ledger: &Ledger, name: &str, snapshot: &Snapshot) -> Option<live::Action> {
    let (run, (application, _)) = (last_run(ledger, name, snapshot)?, Action::split_name(name)?);
    let task = snapshot.tasks.get(&run.task).cloned().unwrap_or_default();
    // One who only looks may have no right to read a random value.
    let differs = ledger.input.actions.get(name).is_some_and(|entry| {
        invocation(ledger, &entry.body, snapshot).map_or(!ledger.observing, |invocation| !invocation.is(&run))
    });
    Some(live::Action {
        application: application.into(),
        due: differs || run.task.is_empty() || run.has_failed(),
        status: if run.outcome.is_empty() { task.status } else { run.outcome },
        task: run.task,
        unit: task.unit,
        message: task.message,
    })
}

/// The input's actions on an application that have just failed.
pub(super) fn failed(ledger: &Ledger, application: &str, snapshot: &Snapshot) -> Vec<String> {
    let own = ledger.input.actions.range(format!("{application}/")..format!("{application}0"));
    let has_failed = |name: &&String| {
        live(ledger, name, snapshot).is_some_and(|it| {
            !it.due && it.status != Task::COMPLETED && Task { status: it.status, ..Task::default() }.has_ended()
        })
    };
    own.filter(|(_, entry)| entry.present).map(|(name, _)| name).filter(has_failed).cloned().collect()
}

/// Each recorded run of an action, after the tag of its application and the key of its record.
fn action_runs(ledger: &Ledger) -> impl Iterator<Item = (&String, &String, ActionRun)> {
    ledger.notes.iter().flat_map(|(tag, notes)| {
        let keys = notes.keys().filter(|key| key.starts_with(records::ACTION));
        keys.filter_map(move |key| Some((tag, key, records::decode(notes, key)?)))
    })
}

pub(super) fn open_tasks(ledger: &Ledger) -> impl Iterator<Item = String> {
    action_runs(ledger).map(|(.., run)| run).filter(|it| it.outcome.is_empty() && !it.task.is_empty()).map(|it| it.task)
}

/// An action that has been sent before is never sent again without a word.
pub(super) fn announce_repeats(ledger: &Ledger, resources: &[Resource], snapshot: &Snapshot) -> Vec<Problem> {
    let actions = resources.iter().filter(|it| it.name.kind == Action::KIND && it.intent == Intent::Present);
    let warning = |resource: &Resource| {
        let run = last_run(ledger, &resource.name.name, snapshot)?;
        let message = match &run {
            run if run.task.is_empty() => {
                "was about to be sent by a run that was cut short, and is sent only if Juju lacks it".into()
            }
            run if run.outcome == Task::FORGOTTEN => {
                format!("runs again, since nothing says how its task {} ended", run.task)
            }
            run if run.has_failed() => format!("runs again, since its task {} did not complete", run.task),
            _ => return None,
        };
        Some(Problem::warning(format!("{} {message}", resource.name)).at(resource.origin.clone()))
    };
    actions.filter_map(warning).collect()
}

pub(super) async fn apply(deployer: &Deployer, resource: &Resource, wanted: &Action) -> BackendResult<Written> {
    let (name, application) = (&resource.name.name, &wanted.application);
    // Among the application's tasks, a new one can then only be this action's.
    let _turn = deployer.turn("actions", application).await;
    let (model, snapshot) = (deployer.link.model().await?, deployer.monitor.current().await?);
    if !snapshot.has_living_application(application) {
        return Err(BackendError::retry(format!("application \"{application}\" not found")));
    }
    let (invocation, last) = {
        let ledger = lock(&deployer.ledger);
        (
            invocation(&ledger, wanted, &snapshot).map_err(|it| it.holds_up("an argument"))?,
            last_run(&ledger, name, &snapshot),
        )
    };
    let mut note = None;
    match last.clone().filter(|run| invocation.is(run) && !run.has_failed()) {
        Some(run) if !run.task.is_empty() => {
            record_run(deployer, name, &run).await?;
            return Ok(updated_if(false));
        }
        Some(run) => match find_lost_task(deployer, &model, &invocation, run.newest, LOOKS_FOR_LOST_TASK).await? {
            Some(task) => {
                return sent(deployer, name, ActionRun { task, ..run }, Some("an earlier request got through")).await;
            }
            None => note = Some("Juju has no task of an earlier request"),
        },
        None => {}
    }
    check_unit(wanted, &snapshot)?;
    let newest = tasks(&model, wanted).await?.into_iter().map(|(id, _)| id).max();
    let run = ActionRun { newest, ..invocation.record() };
    record_run(deployer, name, &run).await?;
    match enqueue(&model, &invocation).await {
        Ok(task) => sent(deployer, name, ActionRun { task, ..run }, note).await,
        // A refusal that passes may come after the task was made.
        Err(error) if error.is_passing() => Err(error.into()),
        Err(error) => {
            if let Some(task) = find_lost_task(deployer, &model, &invocation, newest, 1).await? {
                return sent(deployer, name, ActionRun { task, ..run }, None).await;
            }
            record_run(deployer, name, &last.filter(|run| !run.task.is_empty()).unwrap_or_default()).await?;
            let is_early = error.says("could not determine leader") || error.says("getting leader unit");
            Err(if is_early { BackendError::retry(error.to_string()) } else { error.into() })
        }
    }
}

/// Juju 3 goes on counting where an earlier application of that name left off.
fn check_unit(wanted: &Action, snapshot: &Snapshot) -> BackendResult<()> {
    let Action { unit, application, .. } = wanted;
    let units = Vec::from_iter(snapshot.units_of(application).iter().map(|it| it.name.as_str()));
    if unit.ends_with("/leader") || units.is_empty() || units.contains(&unit.as_str()) {
        return Ok(());
    }
    let units = units.join(", ");
    Err(BackendError::fatal(format!("there is no unit {unit}, only {units}; `{application}/leader` needs no number")))
}

async fn sent(deployer: &Deployer, name: &str, run: ActionRun, note: Option<&str>) -> BackendResult<Written> {
    deployer.link.listings.follow(&run.task);
    record_run(deployer, name, &run).await?;
    let note = note.map(|note| format!(" ({note})")).unwrap_or_default();
    Ok(written(Change::Created, Some(format!("task {}{note}", run.task))))
}

/// The task of a request whose reply never came, or was an error.
async fn find_lost_task(
    deployer: &Deployer,
    model: &OpenModel,
    sent: &Invocation<'_>,
    newest: Option<u64>,
    looks: u64,
) -> RpcResult<Option<String>> {
    let known: BTreeSet<String> = action_runs(&lock(&deployer.ledger)).map(|(.., run)| run.task).collect();
    for look in 0..looks {
        tokio::time::sleep(Duration::from_secs(look.min(1))).await;
        let later =
            tasks(model, sent.wanted).await?.into_iter().filter(|(id, it)| Some(*id) > newest && sent.could_be(it));
        if let Some(id) = later.map(|(id, _)| id).filter(|id| !known.contains(&id.to_string())).min() {
            return Ok(Some(id.to_string()));
        }
    }
    Ok(None)
}

/// An empty record drops it. Those under its former keys go too.
async fn record_run(deployer: &Deployer, name: &str, run: &ActionRun) -> RpcResult<()> {
    let Some((application, key)) = Action::split_name(name) else { return Ok(()) };
    let former = lock(&deployer.ledger).input.actions.get(name).map(|entry| entry.body.former_keys.clone());
    let mut notes: Notes = former.iter().flatten().map(|key| (ActionRun::key(key), String::new())).collect();
    notes.insert(ActionRun::key(key), records::encode(run));
    deployer.annotate(&tags::application(application), notes).await.map(drop)
}

/// What it did cannot be undone, so only the record goes. An action that has moved takes that along.
pub(super) async fn forget(deployer: &Deployer, name: &str, snapshot: &Snapshot) -> RpcResult<()> {
    let Some((application, key)) = Action::split_name(name) else { return Ok(()) };
    let _turn = deployer.turn("actions", application).await;
    let moved = {
        let ledger = lock(&deployer.ledger);
        let mut own = ledger.input.actions.iter().filter(|(_, it)| it.present && it.body.application == application);
        let successor = own.find(|(_, it)| it.body.former_keys.iter().any(|former| former == key));
        successor.and_then(|(name, _)| Some((name.clone(), last_run(&ledger, name, snapshot)?)))
    };
    let (name, run) = moved.unwrap_or_else(|| (name.into(), ActionRun::default()));
    record_run(deployer, &name, &run).await
}

/// Records how the input's tasks ended. So a failure is reported by one run before another may repeat the action.
pub(super) async fn close(deployer: &Deployer) -> RpcResult<()> {
    let input = lock(&deployer.ledger).input.clone();
    for name in input.actions.iter().filter(|(_, entry)| entry.present).map(|(name, _)| name) {
        let Some((application, key)) = Action::split_name(name) else { continue };
        let run: Option<ActionRun> =
            lock(&deployer.ledger).record(&tags::application(application), &ActionRun::key(key));
        let Some(run) = run.filter(|run| run.outcome.is_empty()) else { continue };
        let task = deployer.link.listings.task(&run.task);
        if task.has_ended() && !lock(&deployer.ledger).doomed.contains(&Application::name(application)) {
            record_run(deployer, name, &ActionRun { outcome: task.status, ..run }).await?;
        }
    }
    Ok(())
}

/// Returns the id of its task.
async fn enqueue(model: &OpenModel, invocation: &Invocation<'_>) -> RpcResult<String> {
    let (receiver, name) = (invocation.receiver(), &invocation.wanted.name);
    let action = json!({"tag": "", "receiver": receiver, "name": name, "parameters": invocation.args});
    let reply = model.connection.call("Action", "EnqueueOperation", json!({"actions": [action]})).await?;
    RpcError::check(&reply["actions"][0]["error"])?;
    let id = reply["actions"][0]["action"]["tag"].text().strip_prefix("action-");
    id.map(Into::into).ok_or_else(|| RpcError::Lost("the controller did not name the action's task".into()))
}

/// The application's tasks of this action, each after its id. Later ones have higher ids.
async fn tasks(model: &OpenModel, action: &Action) -> RpcResult<Vec<(u64, Value)>> {
    let (mut tasks, mut offset) = (Vec::new(), 0);
    loop {
        let query =
            json!({"applications": [action.application], "actions": [action.name], "offset": offset, "limit": 50});
        let reply = model.connection.repeatable("Action", "ListOperations", query).await?;
        let page = reply["results"].items();
        let numbered = |it: &Value| {
            Some((it["action"]["tag"].text().strip_prefix("action-")?.parse().ok()?, it["action"].clone()))
        };
        tasks.extend(page.iter().flat_map(|operation| operation["actions"].items()).filter_map(numbered));
        offset += page.len();
        if page.is_empty() || !reply["truncated"].is_true() {
            return Ok(tasks);
        }
    }
}
