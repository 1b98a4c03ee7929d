//! Building verdicts, rulings, causes, findings and instructions.

use crate::{
    Cascade, Cause, Companion, Decision, Extension, Field, Finding, Health, Instruction, Level, LogSource, Resource,
    Ruling, Treatment, Value, Verdict,
};

impl Verdict {
    /// A verdict of any health.
    pub fn new(health: Health, rule: &str, reason: impl Into<String>) -> Self {
        Self {
            health,
            generic: false,
            rule: rule.into(),
            reason: reason.into(),
            states: Vec::new(),
            hold: None,
            recheck: None,
            extensions: Vec::new(),
        }
    }

    /// It works.
    pub fn ready(rule: &str, reason: impl Into<String>) -> Self {
        Self::new(Health::Ready, rule, reason)
    }

    /// Not yet. The user sees the reason while waiting.
    pub fn progressing(rule: &str, reason: impl Into<String>) -> Self {
        Self::new(Health::Progressing, rule, reason)
    }

    /// Waiting longer will not help.
    pub fn failed(rule: &str, reason: impl Into<String>) -> Self {
        Self::new(Health::Failed, rule, reason)
    }

    /// It counts only where no plugin has a specific verdict.
    pub fn generic(self) -> Self {
        Self { generic: true, ..self }
    }

    /// Adds a named state that the resource is in, for edges with a [`Gate::State`](crate::Gate::State).
    pub fn state(mut self, state: impl Into<String>) -> Self {
        self.states.push(state.into());
        self
    }

    /// Ready or failed counts only once it has been the verdict for this many seconds on end.
    pub fn hold(self, seconds: f64) -> Self {
        Self { hold: Some(seconds), ..self }
    }

    /// Ask again after this many seconds, even if nothing changes.
    pub fn recheck(self, seconds: f64) -> Self {
        Self { recheck: Some(seconds), ..self }
    }

    /// Offers the user a `[[rule]]`, in TOML, where this verdict goes only by convention.
    pub fn suggest(mut self, rule: impl Into<String>) -> Self {
        self.extensions.push(Extension::new("suggested-rule", rule.into()));
        self
    }

    /// The same for a rule in which the user has something left to fill in. The host prefers one that is complete.
    pub fn suggest_draft(mut self, rule: impl Into<String>) -> Self {
        self.extensions.push(Extension::new("suggestion-is-draft", true));
        self.suggest(rule)
    }

    /// It only presumes, so it does not count where a rule of the user's project file has a verdict.
    pub fn gives_way(mut self) -> Self {
        self.extensions.push(Extension::new("gives-way", true));
        self
    }
}

impl Extension {
    pub(crate) fn new(name: &str, value: impl Into<Value>) -> Self {
        Self { name: name.into(), value: value.into().to_string() }
    }
}

impl Treatment {
    /// Another tool manages it, as the labels or annotations at the JSON pointers `marks` say. The run does not
    /// change it, unless `--adopt` takes it over and removes those marks.
    pub fn foreign(marks: Vec<String>) -> Self {
        Self::Other(Extension::new("foreign", marks))
    }

    /// Where it cannot be updated in place, it may be deleted and created again. The deletion rules are still asked.
    pub fn replaceable() -> Self {
        Self::Other(Extension::new("replaceable", true))
    }

    /// Its update may destroy other things. The plugin's `review` is asked before the write, with
    /// [`Observation::is_update`](crate::Observation::is_update).
    pub fn review_update() -> Self {
        Self::Other(Extension::new("review-update", true))
    }

    /// It runs on occasions, or is left over from one. It may share its name with another resource of the input,
    /// and the plugin then orders the two. Deleting a leftover needs no question.
    pub fn hook() -> Self {
        Self::Other(Extension::new("hook", true))
    }

    /// The instruction's reason is shown as a warning, even if the resource is skipped.
    pub fn warn() -> Self {
        Self::Other(Extension::new("warn", true))
    }

    /// What an update does with the fields at the JSON pointers `fields`. In those, `*` stands for any key or item.
    pub fn fields(rule: &FieldRule, fields: Vec<String>) -> Self {
        let rule = match rule {
            FieldRule::ByHand => "by-hand".into(),
            FieldRule::Inherited => "inherited".into(),
            FieldRule::StartValue => "start-value".into(),
            FieldRule::Reclaim => "reclaim".into(),
            FieldRule::Reset(value) => serde_json::json!({"reset": value}),
            FieldRule::Immutable => "immutable".into(),
            FieldRule::AddedItem(name) => serde_json::json!({"added-item": name}),
        };
        let rules: Vec<_> = fields.into_iter().map(|field| serde_json::json!([field, rule])).collect();
        Self::Other(Extension::new("field-rules", rules))
    }
}

/// An exception to the promise that an update gives what a first deployment would. See [`Treatment::fields`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum FieldRule {
    /// Where the input lacks it, what a person has set stays.
    ByHand,
    /// Where the input lacks it, what a person or an earlier deployer has set stays.
    Inherited,
    /// The input's value is only to begin with. Once a controller has replaced it, that stays.
    StartValue,
    /// Whoever set it has no more say, so the input's value is taken without a conflict, or the field goes.
    Reclaim,
    /// When the input drops it, the server would keep the old value. This is the one to send.
    Reset(serde_json::Value),
    /// The server would keep a value that a new object would not have, so only a replacement will do.
    Immutable,
    /// A controller adds an item with such a name to this list, and takes the whole list as it does so. An update keeps
    /// that item behind the input's. In the name, `?` stands for any one character.
    AddedItem(String),
}

impl Ruling {
    fn new(decision: Decision, rule: &str, reason: String) -> Self {
        Self { decision, rule: rule.into(), reason, companions: vec![], losses: vec![], extensions: vec![] }
    }

    /// It may go. The backend chooses what becomes of the things that it owns.
    pub fn delete(rule: &str, reason: impl Into<String>) -> Self {
        Self::new(Decision::Delete(None), rule, reason.into())
    }

    /// It may go, in this way.
    pub fn delete_with(cascade: Cascade, rule: &str, reason: impl Into<String>) -> Self {
        Self::new(Decision::Delete(Some(cascade)), rule, reason.into())
    }

    /// Ask again when something changes.
    pub fn not_yet(rule: &str, reason: impl Into<String>) -> Self {
        Self::new(Decision::NotYet, rule, reason.into())
    }

    /// Deleting it would do harm, so the run fails.
    pub fn refuse(rule: &str, reason: impl Into<String>) -> Self {
        Self::new(Decision::Refuse, rule, reason.into())
    }

    /// It stays, and so does everything that it uses.
    pub fn keep(rule: &str, reason: impl Into<String>) -> Self {
        Self::new(Decision::Keep, rule, reason.into())
    }

    /// It stays for now and remains a member of its application, so a later prune asks again. What is kept by
    /// [`Self::keep`] leaves the application.
    pub fn keep_for_now(rule: &str, reason: impl Into<String>) -> Self {
        Self { extensions: vec![Extension::new("stays-member", true)], ..Self::keep(rule, reason) }
    }

    /// If its successor is refused in a replacement, creating it again brings it back and has no other effect.
    pub fn restorable(mut self) -> Self {
        self.extensions.push(Extension::new("restorable", true));
        self
    }

    /// Names what a lookup found and its deletion would destroy too, so that the user's rules for those have a say.
    pub fn takes_along<'a>(mut self, taken: impl IntoIterator<Item = &'a Resource>) -> Self {
        let ids: Vec<_> = taken.into_iter().map(Resource::id).collect();
        self.extensions.extend((!ids.is_empty()).then(|| Extension::new("takes-along", ids)));
        self
    }

    /// Adds something outside the input that must go once this has.
    pub fn companion(mut self, companion: Companion) -> Self {
        self.companions.push(companion);
        self
    }

    /// Adds something else that is lost with it, for the user to confirm.
    pub fn loss(mut self, line: impl Into<String>) -> Self {
        self.losses.push(line.into());
        self
    }
}

impl Companion {
    /// An object on the same target, and why it must go too.
    pub fn new(group: &str, kind: &str, namespace: Option<&str>, name: &str, reason: impl Into<String>) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.map(Into::into),
            name: name.into(),
            reason: reason.into(),
            extensions: Vec::new(),
        }
    }
}

impl Cause {
    /// The likely cause of a stall or a failure.
    pub fn new(rule: &str, message: impl Into<String>) -> Self {
        Self { rule: rule.into(), message: message.into(), hopeless: false, logs: vec![], extensions: vec![] }
    }

    /// Waiting longer will not help, so the step fails now.
    pub fn hopeless(self) -> Self {
        Self { hopeless: true, ..self }
    }

    /// Adds log lines to show. The host fetches them.
    pub fn logs(mut self, source: LogSource) -> Self {
        self.logs.push(source);
        self
    }
}

impl LogSource {
    /// The log of a pod or a unit.
    pub fn new(kind: &str, namespace: Option<&str>, name: &str) -> Self {
        let namespace = namespace.map(Into::into);
        Self { kind: kind.into(), namespace, name: name.into(), container: None, previous: false }
    }

    /// That of one container.
    pub fn container(self, name: &str) -> Self {
        Self { container: Some(name.into()), ..self }
    }

    /// That of the run that ended last, for something that keeps restarting.
    pub fn previous(self) -> Self {
        Self { previous: true, ..self }
    }
}

impl Finding {
    fn new(level: Level, resource: &Resource, rule: &str, message: String) -> Self {
        Self { id: resource.id().into(), level, rule: rule.into(), message, field: None, extensions: Vec::new() }
    }

    /// The user should know, and the run goes on.
    pub fn warn(resource: &Resource, rule: &str, message: impl Into<String>) -> Self {
        Self::new(Level::Warn, resource, rule, message.into())
    }

    /// Stops the run before anything changes.
    pub fn deny(resource: &Resource, rule: &str, message: impl Into<String>) -> Self {
        Self::new(Level::Deny, resource, rule, message.into())
    }

    /// The field at fault. The host shows the file and line.
    pub fn at(self, field: Field) -> Self {
        Self { field: field.exists().then(|| field.pointer()), ..self }
    }

    /// The same, as a JSON pointer.
    pub fn at_pointer(self, pointer: impl Into<String>) -> Self {
        Self { field: Some(pointer.into()), ..self }
    }
}

/// The answer to [`Plugin::check`](crate::Plugin::check).
#[derive(Debug, Default)]
pub struct Findings(pub(crate) Vec<Finding>);

impl Findings {
    /// Reports one.
    pub fn add(&mut self, finding: Finding) {
        self.0.push(finding);
    }
}

/// The answer to [`Plugin::handle`](crate::Plugin::handle).
#[derive(Debug, Default)]
pub struct Handling(pub(crate) Vec<Instruction>);

impl Handling {
    /// Asks for an exception to a plain apply. A resource may have several.
    pub fn add(&mut self, resource: &Resource, treatment: Treatment, rule: &str, reason: impl Into<String>) {
        let (id, rule, reason) = (resource.id().into(), rule.into(), reason.into());
        self.0.push(Instruction { id, treatment, rule, reason, extensions: Vec::new() });
    }
}
