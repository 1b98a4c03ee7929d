//! Recordings: what plugins were asked and what they answered, one call a line.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use orchestrate_core::Problem;
use orchestrate_core::rules::{
    Answer, Batch, Capability, Cause, Context, Descriptor, Instruction, Observation, Order, Plugin, Related, Remark,
    Reply, Ruling, Verdict, View,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answers::ToJson;
use super::question::{ContextForm, ObservationForm, RelatedForm, ResourceForm, query_json};
use crate::versions;

/// How every recording starts.
const OPENING: &[u8] = br#"{"version":1,"plugin":"#;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RecordedCall {
    /// On each line, since lines are copied into tests one by one.
    version: Option<u64>,
    pub plugin: String,
    pub capability: String,
    /// Before the question, which is long, so that it is easy to find and correct.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    context: ContextForm,
    #[serde(skip_serializing_if = "Option::is_none")]
    resources: Option<Vec<ResourceForm>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observation: Option<ObservationForm>,
    related: Vec<RelatedForm>,
}

impl RecordedCall {
    /// A question about a batch, not answered yet.
    fn about(plugin: &str, capability: Capability, context: &Context, batch: &Batch<'_>) -> Self {
        let resources = Some(batch.resources.iter().copied().map(ResourceForm::of).collect());
        Self { resources, ..Self::new(plugin, capability, context, batch.related) }
    }

    fn new(plugin: &str, capability: Capability, context: &Context, related: &[Related]) -> Self {
        Self {
            version: Some(versions::CURRENT),
            plugin: plugin.into(),
            capability: capability.name().into(),
            answer: None,
            error: None,
            context: ContextForm::of(context),
            resources: None,
            observation: None,
            related: related.iter().map(RelatedForm::of).collect(),
        }
    }

    pub fn subject(&self) -> Option<&str> {
        self.observation.as_ref().map(|observation| observation.subject.id.as_str())
    }

    /// Puts the same question to `plugin`, within the kinds that it asks for now.
    pub fn replay(&self, plugin: &dyn Plugin) -> Result<Value, String> {
        let descriptor = plugin.descriptor();
        let capability = descriptor.capabilities.iter().copied().find(|it| it.name() == self.capability);
        let capability = capability.ok_or_else(|| format!("the plugin has no capability `{}`", self.capability))?;
        let wanted = |view: &&View| descriptor.wants(capability, view.provider, &view.name.group, &view.name.kind);
        let context = &self.context.context();
        let related = &self.related.iter().map(RelatedForm::related).collect::<Result<Vec<_>, _>>()?;
        let views = self.resources.iter().flatten().map(ResourceForm::view).collect::<Result<Vec<_>, _>>()?;
        let batch = &Batch { resources: &views.iter().filter(wanted).collect::<Vec<_>>(), related };
        let observe = |ask: &dyn Fn(&Observation<'_>) -> Result<Value, String>| {
            let form = self.observation.as_ref().ok_or("the call has no `observation`")?;
            let (subject, last_seen) = (&form.subject.view()?, form.last_seen.as_ref().map(Value::to_string));
            if !wanted(&subject) {
                return Ok(None::<Verdict>.to_json());
            }
            let (written_generation, last_seen) = (form.written_generation, last_seen.as_deref());
            let before = form.before.as_ref().map(Value::to_string);
            let step = form.step(before.as_deref())?;
            ask(&Observation { subject, written_generation, last_seen, clock: form.clock()?, related, step })
        };
        match capability {
            Capability::Ordering => settled(plugin.order(context, batch)),
            Capability::Handling => settled(plugin.handle(context, batch)),
            Capability::Policy => settled(plugin.check(context, batch)),
            Capability::Readiness => observe(&|seen| settled(plugin.assess(context, seen))),
            Capability::Deletion => observe(&|seen| settled(plugin.review(context, seen))),
            Capability::Diagnosis => observe(&|seen| settled(plugin.diagnose(context, seen))),
        }
    }
}

fn settled(answer: Answer<impl ToJson>) -> Result<Value, String> {
    match answer.map_err(|error| error.to_string())? {
        Reply::Answer(answer) => Ok(answer.to_json()),
        Reply::Ask(queries) => {
            Err(format!("it looks up what `related` lacks: {}", queries.iter().map(query_json).collect::<Value>()))
        }
    }
}

/// Keeps what plugins are asked, for `apply --record FILE`.
pub(crate) struct Recorder {
    path: PathBuf,
    sink: Sink,
}

/// The file, or the first error in writing to it.
type Sink = Arc<Mutex<io::Result<File>>>;

impl Recorder {
    /// Fails before the run if the file cannot be written.
    pub fn create(path: &Path) -> Result<Self, Problem> {
        if path.exists() && !is_recording(path) {
            return Err(Problem::error(format!("{} exists and is not a recording", path.display()))
                .hint("give --record the name of a new file, such as run.jsonl"));
        }
        // A new file has mode 0600 from the start, whatever an old one had and whoever has that open.
        let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")));
        let file = file.and_then(|file| Ok(file.persist(path)?)).map_err(|error| unwritable(path, &error))?;
        Ok(Self { path: path.into(), sink: Arc::new(Mutex::new(Ok(file))) })
    }

    pub fn wrap(&self, plugin: Arc<dyn Plugin>) -> Arc<dyn Plugin> {
        Arc::new(Recorded { plugin, sink: self.sink.clone() })
    }

    /// Called however the run ended.
    pub fn finish(self) -> Result<(), Problem> {
        let sink = self.sink.lock().unwrap_or_else(PoisonError::into_inner);
        sink.as_ref().map(drop).map_err(|error| unwritable(&self.path, error))
    }
}

fn is_recording(path: &Path) -> bool {
    let mut start = Vec::new();
    let mut read = || File::open(path)?.take(OPENING.len() as u64).read_to_end(&mut start);
    path.is_file() && !path.is_symlink() && read().is_ok() && (start.is_empty() || start == OPENING)
}

fn unwritable(path: &Path, error: &io::Error) -> Problem {
    Problem::error(format!("cannot write the recording {}: {error}", path.display()))
}

struct Recorded {
    plugin: Arc<dyn Plugin>,
    sink: Sink,
}

impl Recorded {
    fn batch<T: ToJson>(&self, of: Capability, context: &Context, batch: &Batch<'_>, answer: Answer<T>) -> Answer<T> {
        self.keep(|| RecordedCall::about(&self.descriptor().name, of, context, batch), answer)
    }

    fn one<T: ToJson>(
        &self,
        of: Capability,
        context: &Context,
        seen: &Observation<'_>,
        answer: Answer<T>,
    ) -> Answer<T> {
        let question = || RecordedCall {
            observation: Some(ObservationForm::of(seen)),
            ..RecordedCall::new(&self.descriptor().name, of, context, seen.related)
        };
        self.keep(question, answer)
    }

    fn keep<T: ToJson>(&self, question: impl FnOnce() -> RecordedCall, answer: Answer<T>) -> Answer<T> {
        let call = match &answer {
            // The last round holds the answers to all the queries, and so stands for the earlier ones.
            Ok(Reply::Ask(_)) => return answer,
            Ok(Reply::Answer(answer)) => RecordedCall { answer: Some(answer.to_json()), ..question() },
            Err(error) => RecordedCall { error: Some(error.message.clone()), ..question() },
        };
        let line = serde_json::to_string(&call).expect("a call is plain data") + "\n";
        let mut sink = self.sink.lock().unwrap_or_else(PoisonError::into_inner);
        // Unbuffered, so that a run that is killed keeps its last calls.
        if let Ok(file) = &mut *sink
            && let Err(error) = file.write_all(line.as_bytes())
        {
            *sink = Err(error);
        }
        answer
    }
}

impl Plugin for Recorded {
    fn descriptor(&self) -> &Descriptor {
        self.plugin.descriptor()
    }

    fn order(&self, context: &Context, batch: &Batch<'_>) -> Answer<Order> {
        self.batch(Capability::Ordering, context, batch, self.plugin.order(context, batch))
    }

    fn handle(&self, context: &Context, batch: &Batch<'_>) -> Answer<Vec<Instruction>> {
        self.batch(Capability::Handling, context, batch, self.plugin.handle(context, batch))
    }

    fn check(&self, context: &Context, batch: &Batch<'_>) -> Answer<Vec<Remark>> {
        self.batch(Capability::Policy, context, batch, self.plugin.check(context, batch))
    }

    fn assess(&self, context: &Context, seen: &Observation<'_>) -> Answer<Option<Verdict>> {
        self.one(Capability::Readiness, context, seen, self.plugin.assess(context, seen))
    }

    fn review(&self, context: &Context, seen: &Observation<'_>) -> Answer<Option<Ruling>> {
        self.one(Capability::Deletion, context, seen, self.plugin.review(context, seen))
    }

    fn diagnose(&self, context: &Context, seen: &Observation<'_>) -> Answer<Option<Cause>> {
        self.one(Capability::Diagnosis, context, seen, self.plugin.diagnose(context, seen))
    }
}
