//! Recordings: what plugins were asked and what they answered, one call a line.

mod answers;
mod question;
mod replay;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use orchestrate_core::Problem;
use orchestrate_core::rules::{
    Answer, Batch, Capability, Context, Descriptor, Observation, Plugin, PluginError, Question, Reply, View,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::answers::ToJson;
pub use self::question::batch_json;
use self::question::{ContextForm, ObservationForm, RelatedForm, ResourceForm, query_json};
pub use self::replay::replay;
use crate::versions;

/// How every recording starts.
const OPENING: &[u8] = br#"{"version":1,"plugin":"#;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordedCall {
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
    /// Not answered yet.
    fn new(plugin: &str, context: &Context, question: Question<'_>) -> Self {
        let (resources, observation, related) = match &question {
            Question::Ordering(batch) | Question::Handling(batch) | Question::Policy(batch) => {
                (Some(batch.resources.iter().copied().map(ResourceForm::of).collect()), None, batch.related)
            }
            Question::Readiness(seen) | Question::Deletion(seen) | Question::Diagnosis(seen) => {
                (None, Some(ObservationForm::of(seen)), seen.related)
            }
        };
        Self {
            version: Some(versions::CURRENT),
            plugin: plugin.into(),
            capability: question.capability().name().into(),
            answer: None,
            error: None,
            context: ContextForm::of(context),
            resources,
            observation,
            related: related.iter().map(RelatedForm::of).collect(),
        }
    }

    pub fn subject(&self) -> Option<&str> {
        self.observation.as_ref().map(|observation| observation.subject.id.as_str())
    }

    /// Puts the same question to `plugin`, within the kinds that it asks for now.
    pub fn replay(&self, plugin: &dyn Plugin, providers: &[&'static str]) -> Result<Value, String> {
        let descriptor = plugin.descriptor();
        let capability = descriptor.capabilities.iter().copied().find(|it| it.name() == self.capability);
        let capability = capability.ok_or_else(|| format!("the plugin has no capability `{}`", self.capability))?;
        let wanted = |view: &&View| descriptor.wants(capability, view.provider, &view.name.group, &view.name.kind);
        let context = &self.context.context();
        let related = &self.related.iter().map(|it| it.related(providers)).collect::<Result<Vec<_>, _>>()?;
        let views = self.resources.iter().flatten().map(|it| it.view(providers)).collect::<Result<Vec<_>, _>>()?;
        let batch = Batch { resources: &views.iter().filter(wanted).collect::<Vec<_>>(), related };
        let ask = |question: Question<'_>| match plugin.ask(context, question).map_err(|error| error.to_string())? {
            Reply::Answer(answer) => Ok(answer.to_json()),
            Reply::Ask(queries) => {
                Err(format!("it looks up what `related` lacks: {}", queries.iter().map(query_json).collect::<Value>()))
            }
        };
        let observe = |question: &dyn Fn(Observation<'_>) -> Question<'_>| {
            let form = self.observation.as_ref().ok_or("the call has no `observation`")?;
            let (subject, last_seen) = (&form.subject.view(providers)?, form.last_seen.as_ref().map(Value::to_string));
            if !wanted(&subject) {
                return Ok(Answer::Readiness(None).to_json());
            }
            let (written_generation, last_seen) = (form.written_generation, last_seen.as_deref());
            let before = form.before.as_ref().map(Value::to_string);
            let step = form.step(before.as_deref())?;
            ask(question(Observation { subject, written_generation, last_seen, clock: form.clock()?, related, step }))
        };
        match capability {
            Capability::Ordering => ask(Question::Ordering(batch)),
            Capability::Handling => ask(Question::Handling(batch)),
            Capability::Policy => ask(Question::Policy(batch)),
            Capability::Readiness => observe(&|seen| Question::Readiness(seen)),
            Capability::Deletion => observe(&|seen| Question::Deletion(seen)),
            Capability::Diagnosis => observe(&|seen| Question::Diagnosis(seen)),
        }
    }
}

/// Keeps what plugins are asked, for `apply --record FILE`.
pub struct Recorder {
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

impl Plugin for Recorded {
    fn descriptor(&self) -> &Descriptor {
        self.plugin.descriptor()
    }

    fn ask(&self, context: &Context, question: Question<'_>) -> Result<Reply<Answer>, PluginError> {
        let reply = self.plugin.ask(context, question);
        let asked = || RecordedCall::new(&self.descriptor().name, context, question);
        let call = match &reply {
            // The last round holds the answers to all the queries, and so stands for the earlier ones.
            Ok(Reply::Ask(_)) => return reply,
            Ok(Reply::Answer(answer)) => RecordedCall { answer: Some(answer.to_json()), ..asked() },
            Err(error) => RecordedCall { error: Some(error.message.clone()), ..asked() },
        };
        let line = serde_json::to_string(&call).expect("a call is plain data") + "\n";
        let mut sink = self.sink.lock().unwrap_or_else(PoisonError::into_inner);
        // Unbuffered, so that a run that is killed keeps its last calls.
        if let Ok(file) = &mut *sink
            && let Err(error) = file.write_all(line.as_bytes())
        {
            *sink = Err(error);
        }
        reply
    }
}
