//! Finds what a rule or a user has misspelt, and would otherwise pass for having nothing to say.

use std::collections::{HashMap, HashSet};

use orchestrate_core::link::{Contribution, HOST};
use orchestrate_core::rules::{Capability, Descriptor, Edge, Gate, Node, Strength};
use orchestrate_core::{Directory, Level, Problem, Resource, Target, Why, similar_ids};

use crate::ruleset::{Ruleset, suggestion};
use crate::session::Session;

/// Comparing a key with every id is slow, and a long list of unknown keys is no slip of the hand.
const MOST_COMPARED: usize = 20;

/// An edge that orders nothing, since nothing in the input provides its key.
#[derive(Clone, Debug)]
pub struct Unprovided {
    /// The id of the step that needs the key.
    pub id: String,
    pub key: String,
    pub why: Why,
    /// The key that may have been meant.
    pub near: Option<String>,
}

/// What the plugins that judge a resource's readiness say of the states that they give.
pub struct Judges<'a> {
    pub states: Vec<&'a str>,
    /// Those that do not say.
    pub unlisted: Vec<&'a Descriptor>,
}

impl Judges<'_> {
    /// A hint, if a gate or a state is near to `state`.
    pub fn meant(&self, state: &str) -> Option<String> {
        suggestion(state, self.states.iter().copied().chain(["exists", "ready", "gone"]))
    }
}

impl Ruleset {
    /// With no resource, every plugin counts.
    pub fn judges(&self, resource: Option<&Resource>) -> Judges<'_> {
        let is_judge = |plugin: &&Descriptor| {
            let wants =
                |it: &Resource| plugin.wants(Capability::Readiness, it.target.provider, &it.name.group, &it.name.kind);
            resource.is_none_or(wants)
        };
        let judges = || self.descriptors().filter(is_judge);
        let states = judges().flat_map(|it| it.states.iter().flatten()).map(String::as_str).collect();
        Judges { states, unlisted: judges().filter(|it| it.states.is_none()).collect() }
    }

    /// Refuses a plugin that asks for kinds of a provider that does not exist, unless it is also for one that does.
    pub fn check_providers(&self, known: &[&str]) -> Result<(), Vec<Problem>> {
        let is_known = |name: &str| name.starts_with('*') || known.contains(&name);
        let problem = |plugin: &Descriptor| {
            let named = || plugin.kinds.iter().chain(&plugin.related_kinds).map(|it| it.provider.as_str());
            let meant = |name: &str| suggestion(name, known.iter().copied());
            let is_useless = !named().any(is_known);
            let unknown = named().find(|name| !is_known(name) && (is_useless || meant(name).is_some()))?;
            let hint = meant(unknown).unwrap_or_else(|| format!("the providers are {}", known.join(" and ")));
            Some(Problem::error(format!("plugin {} names the unknown provider {unknown}", plugin.name)).hint(hint))
        };
        let problems: Vec<_> = self.descriptors().filter(|it| it.provenance.is_some()).filter_map(problem).collect();
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }
}

impl Session {
    /// The edges of the last plan whose keys nothing provides. It needs [`Scope::explains`](crate::Scope::explains).
    pub fn unprovided(&self) -> &[Unprovided] {
        &self.unprovided
    }

    /// Returns an error for each gate that cannot open, and a warning for each key that is all but an id.
    pub(crate) fn find_slips(&mut self, resources: &[&Resource], all: &[Contribution]) -> Vec<Problem> {
        let is_users = |it: &Contribution| it.plugin == HOST || self.is_users_rule(&it.plugin);
        let checked: Vec<_> =
            all.iter().filter(|it| !it.order.edges.is_empty() && (self.scope.explains || is_users(it))).collect();
        if checked.is_empty() {
            return Vec::new();
        }
        let index = Index::new(resources, all);
        let (mut problems, mut unprovided, mut compared) = (Vec::new(), Vec::new(), 0);
        for contribution in checked {
            let (Contribution { plugin, target, order }, is_users) = (contribution, is_users(contribution));
            for edge in &order.edges {
                let dependent = index.find(&edge.dependent, target);
                let id = dependent.map_or("a rule", |it| &it.id);
                let why = || Why {
                    rule: format!("{plugin}/{}", edge.rule).into(),
                    reason: edge.reason.clone(),
                    origin: dependent.and_then(|it| it.origin.clone()),
                    field: edge.field.clone(),
                };
                if let Gate::State(state) = &edge.gate
                    && is_users
                    && let Some(hint) = self.unknown_state(state, index.find(&edge.needs, target))
                {
                    let message = format!("{id} waits for the state {state}, which no rule gives [{}]", why().rule);
                    problems.push(why().problem(message).hint(hint));
                }
                let Some(key) = index.unprovided(edge, target) else { continue };
                // The bundled rules try many keys in case something provides them.
                if !is_users && (edge.strength != Strength::Required || !key.starts_with(char::is_uppercase)) {
                    continue;
                }
                let (why, mut near) = (why(), index.respelled(key, target));
                if let Some(meant) = near.as_ref().filter(|_| is_users) {
                    let message = format!("{id} needs the key {key}, which nothing provides [{}]", why.rule);
                    problems.push(Problem {
                        level: Level::Warning,
                        ..why.problem(message).hint(format!("did you mean {meant}?"))
                    });
                }
                let is_logged = is_users && tracing::enabled!(tracing::Level::INFO);
                if near.is_none() && (is_logged || self.scope.explains) && compared < MOST_COMPARED {
                    (near, compared) = (index.similar(key), compared + 1);
                }
                if is_logged {
                    let meant = near.as_ref().map(|near| format!("; did you mean {near}?")).unwrap_or_default();
                    tracing::info!(
                        "{id} needs {key} [{}], which nothing provides and is taken to exist{meant}",
                        why.rule
                    );
                }
                unprovided.extend(self.scope.explains.then(|| Unprovided {
                    id: id.into(),
                    key: key.into(),
                    why,
                    near,
                }));
            }
        }
        self.unprovided = unprovided;
        problems
    }

    /// A hint, if `needed` cannot get into `state`. Where a plugin does not say which states it gives, or the resource is
    /// not in the input, only a near miss counts.
    fn unknown_state(&self, state: &str, needed: Option<&Resource>) -> Option<String> {
        let judges = self.rules.judges(needed);
        let are_all = needed.is_some() && !judges.states.is_empty() && judges.unlisted.is_empty();
        let all = || are_all.then(|| format!("the states are {}", judges.states.join(", ")));
        if judges.states.contains(&state) { None } else { judges.meant(state).or_else(all) }
    }
}

/// The keys that a run provides.
struct Index<'a> {
    resources: &'a [&'a Resource],
    directory: Directory<'a>,
    /// A shared key has no target.
    provided: HashSet<(Option<&'a Target>, &'a str)>,
    /// By the last part of the name, in lower case.
    namesakes: HashMap<String, Vec<&'a Resource>>,
}

impl<'a> Index<'a> {
    fn new(resources: &'a [&'a Resource], all: &'a [Contribution]) -> Self {
        let provisions = all.iter().flat_map(|each| each.order.provisions.iter().map(move |it| (&each.target, it)));
        let provided = provisions.map(|(target, it)| ((!it.shared).then_some(target), it.key.as_str())).collect();
        let mut namesakes = HashMap::<_, Vec<_>>::new();
        resources.iter().for_each(|it| namesakes.entry(it.name.name.to_lowercase()).or_default().push(*it));
        Self { resources, directory: Directory::new(resources.iter().copied()), provided, namesakes }
    }

    fn find(&self, node: &Node, target: &Target) -> Option<&'a Resource> {
        let position = match node {
            Node::Step(id) => self.directory.by_id(id),
            Node::Key(key) => self.directory.by_key(target, key).pop(),
            Node::Named(id) => self.directory.named(id, Some(target)).pop(),
            Node::SharedKey(_) | Node::Group(_) => None,
        };
        Some(self.resources[position?])
    }

    fn unprovided<'e>(&self, edge: &'e Edge, target: &Target) -> Option<&'e str> {
        let (key, scope) = match &edge.needs {
            Node::Key(key) => (key.as_str(), Some(target)),
            Node::SharedKey(key) => (key.as_str(), None),
            _ => return None,
        };
        (self.find(&edge.needs, target).is_none() && !self.provided.contains(&(scope, key))).then_some(key)
    }

    /// The resource whose name `key` is, but for its case, its group, or a namespace too few or too many.
    fn respelled(&self, key: &str, target: &Target) -> Option<String> {
        let lower = key.to_lowercase();
        let (kind, rest) = lower.split_once('/')?;
        let (namespace, name) = rest.split_once('/').map_or((None, rest), |(namespace, name)| (Some(namespace), name));
        let fits = |it: &&&Resource| {
            it.target == *target
                && kind.split('.').next().is_some_and(|kind| kind.eq_ignore_ascii_case(&it.name.kind))
                && namespace.zip(it.name.namespace.as_deref()).is_none_or(|(given, own)| given == own)
        };
        let name = &self.namesakes.get(name)?.iter().find(fits)?.name;
        Some(if kind.contains('.') { name.qualified() } else { name.to_string() })
    }

    fn similar(&self, key: &str) -> Option<String> {
        let ids = self.resources.iter().map(|it| it.id.as_str());
        similar_ids(key, ids.chain(self.provided.iter().map(|(_, key)| *key))).first().map(|&near| near.into())
    }
}
