//! Turns the ids, keys and groups of the plugins' edges into numbered vertices.

use std::collections::HashMap;
use std::sync::Arc;

use super::Contribution;
use crate::rules::{Edge, Gate, Moment, Node, Phase, Provision, Strength};
use crate::{Action, Directory, Problem, Step, Target, Why};

/// "`dependent` needs `needs`". A vertex is a step's position or, counting on from there, a group's.
pub(super) struct Need {
    pub dependent: usize,
    pub needs: usize,
    pub gate: Gate,
    pub holds: Moment,
    pub strength: Strength,
    pub uses: bool,
    pub phase: Phase,
    pub why: Arc<Why>,
}

pub(super) struct Stages {
    pub plugin: String,
    pub rule: Arc<str>,
    pub phase: Phase,
    /// Each stage's name and members.
    pub stages: Vec<(String, Vec<usize>)>,
}

#[derive(Default)]
pub(super) struct Resolved {
    pub needs: Vec<Need>,
    /// Each group's plugin and name.
    pub groups: Vec<(String, String)>,
    pub sequences: Vec<Stages>,
}

/// A step that provides a key, and the plugin that says so.
type ProvidingStep<'a> = (usize, &'a str, &'a Provision);

/// By target and key. A shared key has no target.
type Providers<'a> = HashMap<Option<&'a Target>, HashMap<&'a str, Vec<ProvidingStep<'a>>>>;

pub(super) fn resolve(steps: &[Step], mut contributions: Vec<Contribution>) -> Result<Resolved, Vec<Problem>> {
    let directory = Directory::new(steps.iter().map(Step::subject));
    let edges: Vec<_> = contributions.iter_mut().map(|each| std::mem::take(&mut each.order.edges)).collect();
    let mut providers = Providers::new();
    for Contribution { plugin, target, order } in &contributions {
        for provision in &order.provisions {
            if let Some(step) = directory.by_id(&provision.id) {
                let keys = providers.entry((!provision.shared).then_some(target)).or_default();
                keys.entry(&provision.key).or_default().push((step, plugin, provision));
            }
        }
    }
    let mut resolved = Resolved::default();
    let mut problems = Vec::new();
    for (contribution, edges) in contributions.iter().zip(edges) {
        let mut resolver = Resolver {
            steps,
            directory: &directory,
            providers: &providers,
            contribution,
            groups: HashMap::new(),
            rules: HashMap::new(),
            resolved: &mut resolved,
        };
        problems.extend(edges.into_iter().filter_map(|edge| resolver.add_edge(edge).err()));
        resolver.add_sequences();
    }
    if problems.is_empty() { Ok(resolved) } else { Err(problems) }
}

struct Resolver<'a> {
    steps: &'a [Step],
    directory: &'a Directory<'a>,
    providers: &'a Providers<'a>,
    contribution: &'a Contribution,
    groups: HashMap<String, usize>,
    rules: HashMap<String, Arc<str>>,
    resolved: &'a mut Resolved,
}

impl<'a> Resolver<'a> {
    fn add_edge(&mut self, edge: Edge) -> Result<(), Problem> {
        let dependents = self.vertices(&edge.dependent, &edge)?;
        let mut needed: Vec<_> = self.vertices(&edge.needs, &edge)?.into_iter().map(|vertex| (vertex, None)).collect();
        needed.extend(self.providers_of(&edge.needs).iter().map(|&(step, plugin, by)| (step, Some((plugin, by)))));
        let rule = self.rule(&edge.rule);
        let action = |vertex: usize| self.steps.get(vertex).map(|step| step.action);
        let still_provided = needed.iter().any(|(vertex, _)| action(*vertex) == Some(Action::Apply));
        for dependent in dependents {
            for &(needs, provision) in &needed {
                // A resource may provide what it refers to. Only a user who names it means a loop.
                if needs == dependent && !matches!(edge.needs, Node::Named(_)) {
                    continue;
                }
                let replaced = still_provided && action(needs) == Some(Action::Delete);
                let origin = [dependent, needs].iter().find_map(|&v| self.steps.get(v)?.subject().origin.clone());
                let mut why =
                    Why { rule: rule.clone(), reason: edge.reason.clone(), origin, field: edge.field.clone() };
                let (mut gate, mut strength) = (edge.gate.clone(), edge.strength);
                if let Some((plugin, provision)) = provision {
                    why.reason = format!("{}; {} ({plugin}/{})", why.reason, provision.reason, provision.rule);
                    gate = gate.max(provision.gate.clone());
                    strength = strength.min(provision.strength);
                }
                let (holds, phase, uses, why) = (edge.holds, edge.phase, edge.uses && !replaced, Arc::new(why));
                self.resolved.needs.push(Need { dependent, needs, gate, holds, strength, uses, phase, why });
            }
        }
        Ok(())
    }

    fn vertices(&mut self, node: &Node, edge: &Edge) -> Result<Vec<usize>, Problem> {
        let target = &self.contribution.target;
        Ok(match node {
            Node::Step(id) => self.directory.by_id(id).into_iter().collect(),
            Node::Key(key) => self.directory.by_key(target, key),
            Node::SharedKey(_) => Vec::new(),
            Node::Group(name) => vec![self.group(name)],
            Node::Named(id) => match self.directory.named(id, Some(target)) {
                found if self.directory.rivals(&found).is_some() => return Err(self.ambiguous(id, &found, edge)),
                found => found,
            },
        })
    }

    fn providers_of(&self, node: &Node) -> &'a [ProvidingStep<'a>] {
        let (scope, key) = match node {
            Node::Key(key) => (Some(&self.contribution.target), key),
            Node::SharedKey(key) => (None, key),
            _ => return &[],
        };
        self.providers.get(&scope).and_then(|keys| keys.get(key.as_str())).map_or(&[], Vec::as_slice)
    }

    fn group(&mut self, name: &str) -> usize {
        if let Some(&vertex) = self.groups.get(name) {
            return vertex;
        }
        let vertex = self.steps.len() + self.resolved.groups.len();
        self.resolved.groups.push((self.contribution.plugin.clone(), name.to_owned()));
        self.groups.insert(name.to_owned(), vertex);
        vertex
    }

    fn rule(&mut self, local: &str) -> Arc<str> {
        if let Some(rule) = self.rules.get(local) {
            return rule.clone();
        }
        let rule = Arc::<str>::from(format!("{}/{local}", self.contribution.plugin));
        self.rules.insert(local.to_owned(), rule.clone());
        rule
    }

    fn ambiguous(&self, id: &str, found: &[usize], edge: &Edge) -> Problem {
        let ids: Vec<_> = found.iter().map(|&step| self.steps[step].id.as_str()).collect();
        let origin = match &edge.dependent {
            Node::Step(id) => self.directory.by_id(id).and_then(|step| self.steps[step].subject().origin.clone()),
            _ => None,
        };
        let problem = Problem::error(format!("{id} could mean {}", ids.join(" or "))).at(origin);
        Problem { field: edge.field.clone(), ..problem.hint("write the one that you mean in full") }
    }

    fn add_sequences(&mut self) {
        for sequence in &self.contribution.order.sequences {
            let members = |ids: &[String]| ids.iter().filter_map(|id| self.directory.by_id(id)).collect();
            let stages = sequence.stages.iter().map(|stage| (stage.name.clone(), members(&stage.members))).collect();
            let (plugin, rule) = (self.contribution.plugin.clone(), self.rule(&sequence.rule));
            self.resolved.sequences.push(Stages { plugin, rule, phase: sequence.phase, stages });
        }
    }
}
