//! A backend and a plugin that do what each resource's body tells them to.

use std::collections::HashMap;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::BoxStream;
use orchestrate_core::backend::{Connectors, *};
use orchestrate_core::rules::*;
use orchestrate_core::{Body, EventKind, Level, Name, Plan, Problem, Resource, Secrets, Target};
use orchestrate_engine::{RuleOptions, Ruleset, RunOptions, Scope, Session, Summary};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;

pub fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A resource `T/name`. Keys of `script` that start with `orchestrate/` become annotations.
pub fn thing(name: &str, script: Value) -> Resource {
    let mut resource = Resource::new(Target::new("test", ""), Name::new("", "T", None, name));
    let annotations = script.as_object().unwrap().iter().filter(|(key, _)| key.starts_with("orchestrate/"));
    resource.annotations = annotations.map(|(key, value)| (key.clone(), value.as_str().unwrap().into())).collect();
    Resource { desired: Some(Body::new(script)), ..resource }
}

#[derive(Clone, Default)]
pub struct World {
    objects: Arc<Mutex<HashMap<String, watch::Sender<Option<Body>>>>>,
    requests: Arc<Mutex<Vec<String>>>,
    pub secrets: Secrets,
    pub rule_options: RuleOptions,
    pub recreates: bool,
    /// How late the watch of a query reports each change.
    pub lag: Duration,
}

pub struct Run {
    pub summary: Summary,
    /// The whole second, the resource's name, the kind and the message.
    pub events: Vec<(u64, String, EventKind, String)>,
}

impl Run {
    #[track_caller]
    pub fn event(&self, name: &str, kind: EventKind) -> (u64, &str) {
        let found = self.events.iter().rfind(|event| event.1 == name && event.2 == kind);
        found.map(|event| (event.0, &*event.3)).unwrap_or_else(|| panic!("no {kind:?} of {name} in {:#?}", self.events))
    }

    #[track_caller]
    pub fn time(&self, name: &str, kind: EventKind) -> u64 {
        self.event(name, kind).0
    }
}

impl World {
    fn object(&self, name: &str) -> watch::Sender<Option<Body>> {
        self.objects.lock().unwrap().entry(name.into()).or_default().clone()
    }

    pub fn put(&self, name: &str, body: Value) {
        self.object(name).send_replace(Some(Body::new(body)));
    }

    pub fn put_after(&self, delay: u64, name: &str, body: Option<Value>) {
        let object = self.object(name);
        tokio::spawn(async move {
            sleep(seconds(delay)).await;
            object.send_replace(body.map(Body::new));
        });
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    /// Returns how many such requests there were before.
    fn note(&self, request: String) -> u64 {
        let mut requests = self.requests.lock().unwrap();
        requests.push(request.clone());
        requests.iter().filter(|earlier| **earlier == request).count() as u64 - 1
    }

    pub async fn plan(&self, scope: Scope, resources: Vec<Resource>) -> Result<(Session, Plan), Vec<Problem>> {
        let rules = Arc::new(Ruleset::new(vec![Arc::new(Script::new())], &self.rule_options)?);
        let connectors = Connectors::from([("test", Arc::new(self.clone()) as Arc<dyn Connector>)]);
        let mut session = Session::open(rules, self.secrets.clone(), scope, resources, Some(&connectors)).await?;
        let plan = session.plan().await?;
        Ok((session, plan))
    }

    pub async fn apply(&self, resources: Vec<Resource>) -> Run {
        self.run(Operation::Apply, resources, RunOptions::default()).await
    }

    pub async fn run(&self, operation: Operation, resources: Vec<Resource>, options: RunOptions) -> Run {
        self.run_until(pending(), operation, resources, options).await
    }

    pub async fn run_until(
        &self,
        stop: impl Future<Output = ()>,
        operation: Operation,
        resources: Vec<Resource>,
        options: RunOptions,
    ) -> Run {
        let (session, plan) =
            self.plan(Scope { recreate: self.recreates, ..Scope::new(operation) }, resources).await.unwrap();
        let mut events = Vec::new();
        let on_event = |event: orchestrate_core::Event| {
            events.push((event.at.as_secs(), plan.steps[event.step].id[2..].to_owned(), event.kind, event.message));
        };
        Run { summary: session.run(&plan, &options, on_event, stop).await.unwrap(), events }
    }

    fn found(&self, name: &str, live: Option<Body>) -> Lookup<Resource> {
        Lookup::of(
            live.map(|live| Resource { live: Some(live), desired: None, ..thing(name, json!({})) })
                .into_iter()
                .collect(),
        )
    }

    fn updates(&self, name: &str) -> BoxStream<'static, Option<Body>> {
        let mut updates = self.object(name).subscribe();
        updates.mark_changed();
        let next = |mut updates: watch::Receiver<Option<Body>>| async {
            updates.changed().await.ok()?;
            let live = updates.borrow_and_update().clone();
            Some((live, updates))
        };
        futures::stream::unfold(updates, next).boxed()
    }
}

#[async_trait]
impl Connector for World {
    async fn connect(&self, _: &str) -> Result<Arc<dyn Backend>, Problem> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Backend for World {
    fn describe(&self) -> String {
        "the test world".into()
    }

    async fn lock(&self, _: Option<&str>) -> BackendResult<()> {
        Ok(())
    }

    async fn unlock(&self) -> BackendResult<()> {
        Ok(())
    }

    fn keeps(&self, _: &Resource, _: &Body) -> Option<String> {
        None
    }

    async fn survey(&self, mut resources: Vec<Resource>, _: &Request) -> BackendResult<Survey> {
        resources.iter_mut().for_each(|each| each.live = self.object(&each.name.name).borrow().clone());
        Ok(Survey { resources, ..Survey::default() })
    }

    async fn resolve(&self, id: &str) -> BackendResult<Option<Resource>> {
        Ok(id.strip_prefix("T/").map(|name| Resource { desired: None, ..thing(name, json!({})) }))
    }

    async fn begin(&self, _: &[&Resource], _: &[&Resource]) -> BackendResult<()> {
        self.note("begin".into());
        Ok(())
    }

    /// `slow`: seconds until it answers. `early`: how often it refuses. `then`: seconds and the fields that it gains.
    async fn apply(&self, resource: &Resource, _: &Handling) -> BackendResult<Written> {
        let (name, script) = (&resource.name.name, resource.desired.as_ref().unwrap().value());
        let attempt = self.note(format!("apply {name}"));
        sleep(seconds(script["slow"].as_u64().unwrap_or(0))).await;
        if attempt < script["early"].as_u64().unwrap_or(0) {
            return Err(BackendError::retry("too early"));
        }
        if let Some(message) = script["wrong"].as_str() {
            return Err(BackendError::fatal(message));
        }
        if script["immutable"] == true && self.object(name).borrow().is_some() {
            return Err(BackendError { kind: ErrorKind::Immutable, message: "size is immutable".into() });
        }
        self.put(name, script.clone());
        for change in script["then"].as_array().into_iter().flatten() {
            self.put_after(change[0].as_u64().unwrap(), name, Some(change[1].clone()).filter(|body| !body.is_null()));
        }
        Ok(Written { change: Change::Created, live: resource.desired.clone(), generation: None, note: None })
    }

    /// `replies`: what becomes of each request in turn. Those that are `done` or `lost` make it ready.
    async fn request(&self, subject: &Resource, _: &WorkRequest) -> BackendResult<()> {
        let name = &subject.name.name;
        let attempt = self.note(format!("request {name}")) as usize;
        let reply = subject.desired.as_ref().unwrap().value()["replies"][attempt].as_str().unwrap();
        if matches!(reply, "done" | "lost") {
            self.put(name, json!({"state": "ready"}));
        }
        match reply {
            "lost" | "busy" => Err(BackendError::retry(reply)),
            "refused" => Err(BackendError::fatal(reply)),
            _ => Ok(()),
        }
    }

    /// `lingers`: seconds until it is gone. `becomes`: what somebody makes of it just before the request arrives.
    async fn delete(&self, resource: &Resource, _: Deletion<'_>) -> BackendResult<()> {
        let name = &resource.name.name;
        self.note(format!("delete {name}"));
        let changed = self.object(name).borrow().as_ref().map(|live| live.value()["becomes"].clone());
        if let Some(changed) = changed.filter(Value::is_object) {
            self.put(name, changed);
            return Err(BackendError { kind: ErrorKind::Changed, message: "it has just changed".into() });
        }
        let lingers = self.object(name).borrow().as_ref().and_then(|live| live.value()["lingers"].as_u64());
        self.put_after(lingers.unwrap_or(0), name, None);
        Ok(())
    }

    fn watch(&self, resource: &Resource) -> BoxStream<'static, BackendResult<Option<Body>>> {
        self.updates(&resource.name.name).map(Ok).boxed()
    }

    async fn lookup(&self, query: &Query) -> BackendResult<Lookup<Resource>> {
        let name = query.name.as_ref().unwrap();
        Ok(self.found(name, self.object(name).borrow().clone()))
    }

    fn watch_related(&self, query: &Query) -> BoxStream<'static, BackendResult<Lookup<Resource>>> {
        let (world, name) = (self.clone(), query.name.clone().unwrap());
        let lag = self.lag;
        let late = move |(count, live)| async move {
            if count > 0 && !lag.is_zero() {
                sleep(lag).await;
            }
            live
        };
        self.updates(&name).enumerate().then(late).map(move |live| Ok(world.found(&name, live))).boxed()
    }

    async fn logs(&self, _: &LogSource) -> BackendResult<String> {
        Ok("starting\nthe password top-secret is wrong".into())
    }

    async fn preview(&self, resource: &Resource, _: &Handling) -> BackendResult<Preview> {
        Ok(Preview { before: resource.live.clone(), after: resource.desired.clone().unwrap(), rejection: None })
    }

    async fn finish(&self, released: &[&Resource]) -> BackendResult<()> {
        self.note(released.iter().fold("finish".to_owned(), |text, each| format!("{text} {}", each.name.name)));
        Ok(())
    }

    async fn forget(&self, _: &str) -> BackendResult<Option<usize>> {
        Err(BackendError::fatal("its records cannot be dropped"))
    }

    async fn applications(&self) -> BackendResult<Vec<Application>> {
        Ok(Vec::new())
    }
}

struct Script(Descriptor);

impl Script {
    fn new() -> Self {
        let kinds =
            vec![KindPattern { provider: "*".into(), group: "*".into(), kind: "T".into(), capabilities: Vec::new() }];
        let rules = vec![Rule { id: "r".into(), summary: String::new(), protective: true }];
        Self(Descriptor {
            name: "p".into(),
            capabilities: Capability::ALL.into(),
            kinds,
            rules,
            ..Descriptor::default()
        })
    }
}

fn script(view: &View) -> Value {
    view.desired.as_ref().or(view.live.as_ref()).map_or(Value::Null, |json| serde_json::from_str(json).unwrap())
}

fn live(view: &View) -> Value {
    view.live.as_ref().map_or(Value::Null, |json| serde_json::from_str(json).unwrap())
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}

impl Plugin for Script {
    fn descriptor(&self) -> &Descriptor {
        &self.0
    }

    fn ask(&self, _: &Context, question: Question<'_>) -> Replied<Answer> {
        Ok(match &question {
            Question::Ordering(batch) => Self::order(batch)?.map(Answer::Ordering),
            Question::Handling(batch) => Self::handle(batch)?.map(Answer::Handling),
            Question::Policy(batch) => Self::check(batch)?.map(Answer::Policy),
            Question::Readiness(seen) => Self::assess(seen)?.map(Answer::Readiness),
            Question::Deletion(seen) => Self::review(seen)?.map(Answer::Deletion),
            Question::Diagnosis(seen) => Self::diagnose(seen)?.map(Answer::Diagnosis),
        })
    }
}

type Replied<T> = Result<Reply<T>, PluginError>;

impl Script {
    fn order(batch: &Batch<'_>) -> Replied<Order> {
        let mut edges = Vec::new();
        for (view, script) in batch.resources.iter().map(|view| (view, script(view))) {
            for (key, gate, holds) in
                [("uses", Gate::Exists, Moment::Start), ("ready-after", Gate::Ready, Moment::Readiness)]
            {
                edges.extend(text(&script[key]).map(|needs| Edge {
                    dependent: Node::Step(view.id.clone()),
                    needs: Node::Step(format!("T/{needs}")),
                    gate,
                    holds,
                    strength: Strength::Required,
                    uses: true,
                    phase: Phase::Both,
                    rule: text(&script["rule"]).unwrap_or("r".into()),
                    reason: key.into(),
                    field: None,
                }));
            }
        }
        Ok(Reply::Answer(Order { edges, ..Order::default() }))
    }

    fn handle(batch: &Batch<'_>) -> Replied<Vec<Instruction>> {
        let of = |view: &&View| {
            let treatments = match script(view)["hook"].as_str() {
                Some("each-run") => vec![Treatment::Recreate, Treatment::RemoveOnSuccess],
                Some("on-delete") => vec![Treatment::OnDelete],
                _ if script(view)["may-request"] == true => vec![Treatment::MayRequest],
                _ => Vec::new(),
            };
            let id = view.id.clone();
            treatments.into_iter().map(move |treatment| Instruction {
                id: id.clone(),
                treatment,
                rule: "r".into(),
                reason: String::new(),
            })
        };
        Ok(Reply::Answer(batch.resources.iter().flat_map(of).collect()))
    }

    fn check(batch: &Batch<'_>) -> Replied<Vec<Remark>> {
        let remark = |view: &&View| {
            let message = text(&script(view)["deny"])?;
            Some(Remark { id: view.id.clone(), level: Level::Error, rule: "r".into(), message, field: None })
        };
        Ok(Reply::Answer(batch.resources.iter().filter_map(remark).collect()))
    }

    /// `state` is the verdict, which `follows` takes from another object. With neither there is no opinion.
    fn assess(seen: &Observation<'_>) -> Replied<Option<Verdict>> {
        let mut body = seen.last_seen.map_or_else(|| live(seen.subject), |json| serde_json::from_str(json).unwrap());
        match (text(&body["follows"]), seen.related.first().map(|related| &related.lookup)) {
            (Some(name), None) => {
                let kind = text(&body["kind"]).unwrap_or("T".into());
                return Ok(Reply::Ask(vec![Query { kind, name: Some(name), ..Query::default() }]));
            }
            (Some(_), Some(Lookup::Found(found))) => body = live(&found[0]),
            (Some(_), Some(_)) => body = json!({"state": "alone"}),
            (None, _) => {}
        }
        let Some(state) = text(&body["state"]) else { return Ok(Reply::Answer(None)) };
        let health = match &*state {
            "panic" => {
                return Err(PluginError { plugin: "p".into(), function: "readiness", message: "it panicked".into() });
            }
            "ready" => Health::Ready,
            "silent" if seen.clock.elapsed >= seconds(10) => Health::Ready,
            "failed" => Health::Failed,
            _ => Health::Progressing,
        };
        let (hold, states) = (script(seen.subject)["hold"].as_u64().map(seconds), vec![state.clone()]);
        Ok(Reply::Answer(Some(Verdict {
            health,
            generic: false,
            rule: "r".into(),
            reason: state,
            states,
            hold,
            recheck: None,
            suggestion: None,
            gives_way: false,
            request: (health == Health::Failed && script(seen.subject)["replies"].is_array()).then(|| WorkRequest {
                to: Recipient::Post { subresource: "again".into() },
                body: Value::Null,
                note: "another try".into(),
            }),
        })))
    }

    fn review(seen: &Observation<'_>) -> Replied<Option<Ruling>> {
        let body = live(seen.subject);
        let decision = match body["deletion"].as_str() {
            Some("keep") => Decision::Keep,
            Some("refuse") => Decision::Refuse,
            Some("not-yet") => Decision::NotYet,
            _ => Decision::Delete(None),
        };
        let companion =
            |name: String| Companion { name: Name::new("", "T", None, &name), reason: "it came with it".into() };
        let companions = text(&body["companion"]).map(companion).into_iter().collect();
        Ok(Reply::Answer(Some(Ruling {
            decision,
            rule: "r".into(),
            reason: "so it says".into(),
            companions,
            losses: Vec::new(),
            is_restorable: false,
            takes_along: Vec::new(),
            stays_member: body["stays"] == true,
        })))
    }

    fn diagnose(seen: &Observation<'_>) -> Replied<Option<Cause>> {
        let body = live(seen.subject);
        let logs =
            vec![LogSource { kind: "T".into(), namespace: None, name: "a".into(), container: None, previous: false }];
        let cause = |message| Cause { rule: "r".into(), message, hopeless: body["hopeless"] == true, logs };
        Ok(Reply::Answer(text(&body["cause"]).map(cause)))
    }
}
