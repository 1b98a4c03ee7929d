//! The rules that a project states in `orchestrate.toml`, as the plugin `project`.

mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use orchestrate_core::rules::{
    Answer, Batch, Capability, Context, Descriptor, KindPattern, Operation, Plugin, PluginError, Question, Remark,
    Reply, Rule, View,
};
use orchestrate_core::{Intent, Name, Origin, Positions, Problem, Resource, Source, similar_ids};
use orchestrate_sandbox::SandboxedPlugin;
use serde::Deserialize;
use serde_json::json;

use self::table::{Table, WrittenRule};

/// The plugin's name, with which the ids of the rules start.
pub const PROJECT: &str = "project";

/// A project file that has rules.
pub struct ProjectFile<'a> {
    pub source: Arc<Source>,
    /// The offsets at which the tables of this run's rules start. Other environments may have more.
    pub starts: BTreeSet<usize>,
    /// The providers that a rule may name.
    pub providers: Vec<&'static str>,
    /// The fields of a kind, where a provider knows them with no backend.
    pub shape: &'a dyn Fn(&KindPattern) -> Option<serde_json::Value>,
    /// The component that evaluates the rules.
    pub evaluator: &'static [u8],
}

/// The file once more, with the positions of the rules' keys.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Tables {
    rule: Vec<Table>,
    env: BTreeMap<String, Tables>,
}

/// The rules as they are written. Their expressions have not been looked at.
pub struct ProjectRules {
    rules: Vec<WrittenRule>,
    pub(crate) file_name: String,
    pub(crate) evaluator: &'static [u8],
}

impl ProjectRules {
    pub fn read(file: &ProjectFile) -> Result<Self, Vec<Problem>> {
        let ProjectFile { source, starts, evaluator, .. } = file;
        let positions = Positions::of(source);
        let Tables { rule: shared, env } = toml::from_str(&source.text).map_err(|error| {
            Problem::error(error.message()).at(positions.at(error.span().map_or(0, |span| span.start)))
        })?;
        let tables = shared.iter().chain(env.values().flat_map(|it| &it.rule));
        let tables = tables.filter(|table| starts.contains(&table.span().start));
        let mut problems = Vec::new();
        let rules: Vec<_> = tables.map(|it| WrittenRule::read(it, &positions, file, &mut problems)).collect();
        let mut firsts = BTreeMap::new();
        for rule in rules.iter().filter(|rule| !rule.id.is_empty()) {
            if let Some(first) = firsts.insert(&rule.id, &rule.origin) {
                let problem = Problem::error(format!("two rules have the id `{}`", rule.id)).at(rule.place("id", 0));
                problems.push(problem.hint(format!("the other is at {first}")));
            }
        }
        problems.sort_by_key(|problem| problem.origin.as_ref().map(|origin| origin.line));
        if problems.is_empty() { Ok(Self { rules, file_name: source.name.clone(), evaluator }) } else { Err(problems) }
    }

    /// Where each is written, by its full id.
    pub fn origins(&self) -> BTreeMap<String, Origin> {
        self.rules.iter().map(|rule| (format!("{PROJECT}/{}", rule.id), rule.origin.clone())).collect()
    }

    /// The kinds that no resource is of, while one is of nearly that kind. Such a rule would pass for working.
    pub fn misspelt_kinds(&self, resources: &[Resource]) -> Vec<Problem> {
        let present: BTreeSet<_> =
            resources.iter().map(|it| (it.target.provider, &*it.name.kind, &*it.name.group)).collect();
        let slip = |rule: &WrittenRule, pattern: &KindPattern| {
            let spell = |kind: &str, group: &str| match (&*pattern.kind, &*pattern.group) {
                (_, "*" | "") => kind.to_owned(),
                ("*", _) => format!("*.{group}"),
                _ => format!("{kind}.{group}"),
            };
            let of_provider = present.iter().filter(|(provider, ..)| ["*", provider].contains(&&*pattern.provider));
            // A long group that they share does not make TCPRoute a slip for HTTPRoute.
            let is_near = |kind: &str| pattern.kind == "*" || !similar_ids(&pattern.kind, [kind]).is_empty();
            let spellings: BTreeSet<_> =
                of_provider.filter(|(_, kind, _)| is_near(kind)).map(|(_, kind, group)| spell(kind, group)).collect();
            let written = spell(&pattern.kind, &pattern.group);
            if pattern.group.starts_with("*.") || written == "*" || spellings.contains(&written) {
                return None;
            }
            let right = *similar_ids(&written, spellings.iter().map(String::as_str)).first()?;
            let message = format!("{PROJECT}/{} is about `{written}`, but the input has `{right}`", rule.id);
            // Two kinds may be a letter apart, but only those of two providers differ in nothing but case.
            let problem = match right.eq_ignore_ascii_case(&written) {
                true => {
                    Problem::error(message).hint(format!("did you mean `{right}`? If not, give the rule a `provider`"))
                }
                false => Problem::warning(message).hint(format!("did you mean `{right}`?")),
            };
            Some(problem.at(rule.place("kind", 0)))
        };
        self.rules.iter().flat_map(|rule| rule.kinds.iter().filter_map(|pattern| slip(rule, pattern))).collect()
    }

    /// Has `evaluator` check every expression, and then answer for these rules.
    pub(crate) fn evaluated_by(&self, evaluator: &SandboxedPlugin) -> Result<ProjectPlugin, Vec<Problem>> {
        let rules = &self.rules;
        let mut kinds: Vec<_> = rules.iter().flat_map(|rule| rule.kinds.clone()).collect();
        // What defines a kind may come with the input, where no query would find it.
        if rules.iter().any(WrittenRule::needs_definitions) {
            let definitions = evaluator.descriptor().related_kinds.iter().cloned();
            kinds.extend(definitions.map(|it| KindPattern { capabilities: vec![Capability::Ordering], ..it }));
        }
        let is_used = |capability: &Capability| kinds.iter().any(|kind| kind.capabilities.contains(capability));
        let declare = |rule: &WrittenRule| Rule {
            id: rule.id.clone(),
            summary: rule.summary(),
            protective: rule.has(Capability::Deletion),
        };
        let declared: Vec<_> = rules.iter().map(declare).collect();
        let guards = rules.iter().filter(|rule| rule.has(Capability::Deletion));
        let descriptor = Descriptor {
            capabilities: Capability::ALL.into_iter().filter(is_used).collect(),
            guards: Some(guards.map(|rule| (rule.id.clone(), rule.kinds.clone())).collect()),
            kinds,
            rules: declared,
            settings: Vec::new(),
            states: Some(Vec::new()),
            provenance: None,
            ..evaluator.descriptor().clone()
        };
        let settings =
            json!({"rules": rules.iter().map(|rule| rule.json(true)).collect::<Vec<_>>()}).to_string().into();
        // It keeps nothing between calls but compiled expressions.
        let evaluator = evaluator.reusing_instances();
        self.check(&evaluator).map(|()| ProjectPlugin { evaluator, descriptor, settings })
    }

    /// The evaluator takes the rules themselves as the resources of a policy call.
    fn check(&self, evaluator: &dyn Plugin) -> Result<(), Vec<Problem>> {
        let view = |rule: &WrittenRule| View {
            id: rule.id.clone(),
            provider: PROJECT,
            name: Name { group: String::new(), kind: "rule".into(), namespace: None, name: rule.id.clone() },
            labels: Vec::new(),
            annotations: Vec::new(),
            intent: Intent::Present,
            desired: Some(rule.json(false).to_string().into()),
            live: None,
        };
        let views: Vec<_> = self.rules.iter().map(view).collect();
        let context = Context {
            operation: Operation::Observe,
            target: String::new(),
            application: None,
            offline: true,
            first_run: true,
            settings: "{}".into(),
            facts: "{}".into(),
            disabled_rules: Vec::new(),
            now: UNIX_EPOCH,
        };
        let question = Question::Policy(Batch { resources: &views.iter().collect::<Vec<_>>(), related: &[] });
        let reply = evaluator.ask(&context, question).map_err(|error| Problem::error(error.to_string()))?;
        let Reply::Answer(Answer::Policy(remarks)) = reply else {
            return Err(Problem::error(format!("plugin {PROJECT} did not check the rules")).into());
        };
        let problem = |Remark { id, message, field, .. }: Remark| {
            let (key, line) =
                field.as_deref().and_then(|field| field.strip_prefix('/')?.split_once('/')).unwrap_or_default();
            let origin =
                self.rules.iter().find(|rule| rule.id == id).map(|rule| rule.place(key, line.parse().unwrap_or(0)));
            Problem::error(format!("{PROJECT}/{id}: {message}")).at(origin)
        };
        if remarks.is_empty() { Ok(()) } else { Err(remarks.into_iter().map(problem).collect()) }
    }
}

/// The evaluator under the ids and kinds of the project's rules.
///
/// The rules join each call only here, so a recording does not hold them, and is replayed against the present ones.
pub(crate) struct ProjectPlugin {
    evaluator: SandboxedPlugin,
    descriptor: Descriptor,
    settings: Arc<str>,
}

impl Plugin for ProjectPlugin {
    fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    fn ask(&self, context: &Context, question: Question<'_>) -> Result<Reply<Answer>, PluginError> {
        self.evaluator.ask(&Context { settings: self.settings.clone(), ..context.clone() }, question)
    }
}
