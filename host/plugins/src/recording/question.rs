//! What a plugin is asked, in the JSON form that recordings and `plugin inspect --input` have.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use orchestrate_core::rules::{
    Batch, Clock, Context, Lookup, Observation, Operation, Query, Related, StepFacts, Strength, View,
};
use orchestrate_core::{Intent, Name};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Serialize, Deserialize)]
#[serde(remote = "Operation", rename_all = "kebab-case")]
enum OperationForm {
    Apply,
    Delete,
    Observe,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Intent", rename_all = "kebab-case")]
enum IntentForm {
    Present,
    Absent,
    Pruned,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Query", deny_unknown_fields)]
struct QueryForm {
    group: String,
    kind: String,
    namespace: Option<String>,
    name: Option<String>,
    labels: Option<String>,
    owner: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    optional_kinds: Vec<String>,
}

pub fn batch_json(context: &Context, batch: &Batch<'_>) -> Value {
    let resources: Vec<_> = batch.resources.iter().copied().map(ResourceForm::of).collect();
    json!({"context": ContextForm::of(context), "resources": resources})
}

pub(super) fn query_json(query: &Query) -> Value {
    QueryForm::serialize(query, serde_json::value::Serializer).expect("a query is plain data")
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ContextForm {
    #[serde(with = "OperationForm")]
    operation: Operation,
    target: String,
    application: Option<String>,
    offline: bool,
    first_run: bool,
    settings: Value,
    facts: Value,
    disabled_rules: Vec<String>,
    /// Where a recording lacks it, the clock stood at 1970.
    #[serde(default, with = "timestamp")]
    now: Option<SystemTime>,
}

/// A time in RFC 3339.
mod timestamp {
    use std::time::SystemTime;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(time: &Option<SystemTime>, serializer: S) -> Result<S::Ok, S::Error> {
        time.map(|time| humantime::format_rfc3339_seconds(time).to_string()).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SystemTime>, D::Error> {
        let text = Option::<String>::deserialize(deserializer)?;
        text.as_deref().map(humantime::parse_rfc3339).transpose().map_err(serde::de::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ResourceForm {
    pub id: String,
    provider: String,
    group: String,
    kind: String,
    namespace: Option<String>,
    name: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    #[serde(with = "IntentForm")]
    intent: Intent,
    desired: Option<Value>,
    live: Option<Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RelatedForm {
    #[serde(with = "QueryForm")]
    query: Query,
    lookup: LookupForm,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum LookupForm {
    Found(Vec<ResourceForm>),
    NotFound,
    Forbidden,
    Offline,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ObservationForm {
    pub subject: ResourceForm,
    pub written_generation: Option<i64>,
    pub last_seen: Option<Value>,
    elapsed: f64,
    left: Option<f64>,
    unchanged: f64,
    #[serde(default, deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    awaited: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    left_fields: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    may_request: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    blocked: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    update: bool,
}

fn even_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

fn text(value: &Value) -> Arc<str> {
    value.to_string().into()
}

impl ContextForm {
    pub fn of(context: &Context) -> Self {
        let Context { operation, target, application, offline, first_run, settings, facts, disabled_rules, now } =
            context.clone();
        let (settings, facts) = (parse(&settings), parse(&facts));
        Self { operation, target, application, offline, first_run, settings, facts, disabled_rules, now: Some(now) }
    }

    pub fn context(&self) -> Context {
        Context {
            operation: self.operation,
            target: self.target.clone(),
            application: self.application.clone(),
            offline: self.offline,
            first_run: self.first_run,
            settings: text(&self.settings),
            facts: text(&self.facts),
            disabled_rules: self.disabled_rules.clone(),
            now: self.now.unwrap_or(UNIX_EPOCH),
        }
    }
}

impl ResourceForm {
    pub fn of(view: &View) -> Self {
        let Name { group, kind, namespace, name } = view.name.clone();
        Self {
            id: view.id.clone(),
            provider: view.provider.into(),
            group,
            kind,
            namespace,
            name,
            labels: view.labels.iter().cloned().collect(),
            annotations: view.annotations.iter().cloned().collect(),
            intent: view.intent,
            desired: view.desired.as_deref().map(parse),
            live: view.live.as_deref().map(parse),
        }
    }

    pub fn view(&self, providers: &[&'static str]) -> Result<View, String> {
        Ok(View {
            id: self.id.clone(),
            provider: providers
                .iter()
                .copied()
                .find(|provider| *provider == self.provider)
                .ok_or_else(|| format!("{} has the unknown provider `{}`", self.id, self.provider))?,
            name: Name::new(&self.group, &self.kind, self.namespace.as_deref(), &self.name),
            labels: self.labels.clone().into_iter().collect(),
            annotations: self.annotations.clone().into_iter().collect(),
            intent: self.intent,
            desired: self.desired.as_ref().map(text),
            live: self.live.as_ref().map(text),
        })
    }
}

impl RelatedForm {
    pub fn of(related: &Related) -> Self {
        let lookup = match &related.lookup {
            Lookup::Found(views) => LookupForm::Found(views.iter().map(ResourceForm::of).collect()),
            Lookup::NotFound => LookupForm::NotFound,
            Lookup::Forbidden => LookupForm::Forbidden,
            Lookup::Offline => LookupForm::Offline,
        };
        Self { query: related.query.clone(), lookup }
    }

    pub fn related(&self, providers: &[&'static str]) -> Result<Related, String> {
        let lookup = match &self.lookup {
            LookupForm::Found(found) => {
                Lookup::of(found.iter().map(|it| it.view(providers)).collect::<Result<_, _>>()?)
            }
            LookupForm::NotFound => Lookup::NotFound,
            LookupForm::Forbidden => Lookup::Forbidden,
            LookupForm::Offline => Lookup::Offline,
        };
        Ok(Related { query: self.query.clone(), lookup })
    }
}

impl ObservationForm {
    pub fn of(observation: &Observation<'_>) -> Self {
        let Clock { elapsed, left, unchanged } = observation.clock;
        Self {
            subject: ResourceForm::of(observation.subject),
            written_generation: observation.written_generation,
            last_seen: observation.last_seen.map(parse),
            elapsed: elapsed.as_secs_f64(),
            left: left.map(|left| left.as_secs_f64()),
            unchanged: unchanged.as_secs_f64(),
            before: observation.step.before.map(parse),
            awaited: observation.step.awaited.map(|strength| strength.to_string()),
            left_fields: observation.step.left_fields.to_vec(),
            may_request: observation.step.may_request,
            blocked: observation.step.is_blocked,
            update: observation.step.is_update,
        }
    }

    /// `before` is the text of [`Self::before`].
    pub fn step<'a>(&'a self, before: Option<&'a str>) -> Result<StepFacts<'a>, String> {
        let strength = |name: &String| {
            let mut all = [Strength::Preferred, Strength::Declared, Strength::Required].into_iter();
            all.find(|it| it.to_string() == *name).ok_or_else(|| format!("`{name}` is not the strength of an edge"))
        };
        Ok(StepFacts {
            before,
            awaited: self.awaited.as_ref().map(strength).transpose()?,
            left_fields: &self.left_fields,
            may_request: self.may_request,
            is_blocked: self.blocked,
            is_update: self.update,
        })
    }

    pub fn clock(&self) -> Result<Clock, String> {
        let time =
            |seconds| Duration::try_from_secs_f64(seconds).map_err(|_| format!("{seconds} is not a time in seconds"));
        Ok(Clock {
            elapsed: time(self.elapsed)?,
            left: self.left.map(time).transpose()?,
            unchanged: time(self.unchanged)?,
        })
    }
}
