//! When relations are made and removed, and what waits for that.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_sdk::prelude::*;

use crate::inventory::{is_existing, is_four, is_going, texts};
use crate::ordering::{Edges, goes_with, needs_existing};

/// By each application that is being replaced: those that must be ready before it goes.
type Outlasted<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

/// Whether the user holds `relation` back until `application` has come some way. That application cannot
/// wait for the relation, so the relation's own step sees its hooks through.
pub(crate) fn is_held_for(relation: &Resource, application: &str) -> bool {
    let awaited = relation.annotation("orchestrate/after").unwrap_or_default().split(',');
    let mut ids = awaited.filter_map(|entry| entry.split_whitespace().next());
    ids.any(|id| id.rsplit(':').next().and_then(|it| it.strip_prefix("application/")) == Some(application))
}

/// Offline, only the lack of a unit count hints at a subordinate.
fn may_be_subordinate(application: &Resource) -> bool {
    let desired = application.desired();
    let is_unsized = desired.get("format").is("terraform") && !desired.get("sized-by").exists();
    let guess = is_unsized || desired.get("units").integer() == Some(0);
    application.live().get("subordinate").boolean().unwrap_or(guess)
}

fn may_be_refreshed(application: &Resource) -> bool {
    let (wanted, live) = (application.desired().get("charm"), application.live().get("charm"));
    let differs = |field| {
        let (wanted, live) = (wanted.get(field), live.get(field).scalar().trim_start_matches("latest/"));
        wanted.exists() && wanted.scalar().trim_start_matches("latest/") != live
    };
    let is_local = wanted.get("path").exists() || live.get("local").is_true();
    application.has_live() && (is_local || ["channel", "revision", "base"].into_iter().any(differs))
}

impl<'a> Edges<'a, '_> {
    pub fn relations(&mut self) {
        let (going, staying): (Vec<_>, Vec<_>) = self.batch.of_kind("", "relation").partition(|it| is_going(it));
        // Each new relation with its endpoint, if the input names that, by application.
        let mut new = BTreeMap::<&str, Vec<_>>::new();
        for &relation in &staying {
            for end in relation.desired().get("ends").items().filter(|_| !relation.has_live()) {
                new.entry(end.get("application").scalar()).or_default().push((relation, end.get("endpoint").text()));
            }
        }
        let mut moves = Vec::new();
        for relation in going {
            // An endpoint that requires something often takes only one relation, whether or not its charm says so.
            let live = relation.live();
            let requirer = live.get("ends").items().find(|end| end.get("role").is("requirer"));
            let requirer = requirer.filter(|_| !live.get("scope").is("container"));
            let successors = requirer.into_iter().flat_map(|end| {
                let application = end.get("application").scalar();
                // Its next charm may have another name for the endpoint.
                let may_rename = self.inventory.find("application", application).is_some_and(may_be_refreshed);
                let beside = new.get(application).into_iter().flatten();
                beside.filter(move |(_, endpoint)| may_rename || endpoint.is_none_or(|it| end.get("endpoint").is(it)))
            });
            moves.push((relation, successors.map(|(successor, _)| *successor).collect::<Vec<_>>()));
        }
        let outlasted = self.outlasted(&moves, &staying);
        for (&old, ends) in &outlasted {
            self.outlast(old, ends);
        }
        for (relation, successors) in moves {
            let leaving = self.going_relation(relation, !successors.is_empty(), &outlasted);
            successors.iter().for_each(|successor| self.replace(&leaving, successor));
        }
        staying.into_iter().for_each(|relation| self.staying_relation(relation));
    }

    /// `moves` has each relation that goes with its successors.
    fn outlasted(&self, moves: &[(&'a Resource, Vec<&'a Resource>)], staying: &[&'a Resource]) -> Outlasted<'a> {
        let applications = |relation| self.inventory.ends_of(relation).filter(|end| end.kind() == "application");
        let mut outlasted = Outlasted::new();
        for (relation, successors) in moves {
            for old in applications(*relation).filter(|end| is_going(end)) {
                let ends = successors.iter().flat_map(|successor| applications(*successor));
                outlasted.entry(old.name()).or_default().extend(ends.map(Resource::name));
            }
        }
        // An earlier run has moved the relation, and ended before its ends were ready.
        for old in self.batch.of_kind("", "application").filter(|it| it.intent() == Intent::Pruned) {
            for requirer in texts(old.live().get("served")) {
                let its = staying.iter().filter(|it| applications(**it).any(|end| end.name() == requirer));
                let ends = its.flat_map(|relation| applications(*relation));
                outlasted.entry(old.name()).or_default().extend(ends.map(Resource::name));
            }
        }
        outlasted
    }

    /// A relation's hooks may yet fail, and a relation is easier to bring back than a database.
    fn outlast(&mut self, old: &'a str, ends: &BTreeSet<&'a str>) {
        let Some(old) = self.inventory.find("application", old) else { return };
        for end in ends.iter().filter_map(|end| self.inventory.find("application", end)).filter(|it| !is_going(it)) {
            let edge = Edge::new(end, old, "replace-then-remove", "it stays until what replaces it works");
            self.order.add(edge.phase(Phase::Handover).preferred());
        }
    }

    fn staying_relation(&mut self, relation: &'a Resource) {
        let ends: Vec<_> = self.inventory.ends_of(relation).collect();
        for end in &ends {
            self.order.add(needs_existing(relation, *end, "relation-ends", "it is one end of the relation"));
            if end.kind() == "application" && !is_going(end) && !is_existing(end) && !is_held_for(relation, end.name())
            {
                let edge = Edge::new(*end, relation, "relations-made", "its status says little until it is related");
                self.order.add(edge.gate(Gate::Exists).holds_readiness().preferred());
                if let Some(other) = ends.iter().find(|other| other.name() != end.name()) {
                    self.follows_principal(end, other);
                }
            }
        }
    }

    /// While its principal has no units yet, a subordinate seems to have all that it needs.
    fn follows_principal(&mut self, subordinate: &Resource, principal: &Resource) {
        if !may_be_subordinate(subordinate) {
            return;
        }
        for unit in self.inventory.units_of(principal.name()).iter().filter(|unit| !is_going(unit)) {
            let edge = Edge::new(subordinate, *unit, "subordinate", "if it is a subordinate, it may get a unit there");
            self.order.add(edge.gate(Gate::Exists).holds_readiness().preferred().phase(Phase::Apply));
        }
    }

    /// Returns what must stay until a successor can take over: the relation, and then its ends that go.
    fn going_relation(
        &mut self,
        relation: &'a Resource,
        has_successor: bool,
        outlasted: &Outlasted,
    ) -> Vec<&'a Resource> {
        let mut leaving = vec![relation];
        // Juju 4 never finishes removing a relation to another model together with its application.
        let is_remote = relation.live().get("ends").items().any(|end| end.get("saas").is_true());
        let goes_first = is_remote && is_four(self.batch);
        let ends: Vec<_> = self.inventory.ends_of(relation).collect();
        // The relation goes with an application that is itself waiting for this end.
        let is_awaited = |end: &Resource| {
            !has_successor && ends.iter().filter_map(|old| outlasted.get(old.name())).any(|it| it.contains(end.name()))
        };
        for &end in &ends {
            let needs = needs_existing(relation, end, "relation-ends", "it is one end of the relation");
            let takes_it_along = end.kind() == "application" && is_going(end) && !goes_first;
            self.order.add(if takes_it_along { needs.phase(Phase::Apply) } else { needs });
            if is_going(end) && has_successor {
                leaving.push(end);
            } else if takes_it_along {
                self.order.add(goes_with(relation, end));
            } else if end.kind() == "application" && !is_going(end) && !is_existing(end) && !is_awaited(end) {
                let edge = Edge::new(end, relation, "relations-made", "its status says little until that has gone");
                self.order.add(edge.gate(Gate::Gone).holds_readiness().preferred());
            }
        }
        leaving
    }

    /// The old relation, which is the first of `leaving`, makes way. But it serves until there is something to relate to.
    fn replace(&mut self, leaving: &[&'a Resource], successor: &'a Resource) {
        let edge = |dependent: Node, needs: Node, reason| {
            Edge::new(dependent, needs, "relations-leave-first", reason).phase(Phase::Apply).preferred()
        };
        let reason = "it is on the same endpoint, which may take only one relation";
        self.order.add(edge(successor.into(), leaving[0].into(), reason).gate(Gate::Gone));
        let group = Node::group(format!("{} can be made", successor.name()));
        let reason = "the old relation serves until its successor can take over";
        let old_ends: Vec<_> = self.inventory.ends_of(leaving[0]).map(Resource::id).collect();
        let ends = self.inventory.ends_of(successor).filter(|end| self.inventory.earlier_alias(end).is_none());
        let (same, new): (Vec<_>, Vec<_>) = ends.partition(|end| old_ends.contains(&end.id()));
        // If its own change fails, the successor is never made. A refresh may have to wait for the old relation,
        // which only the new charm can tell, so there the backend lets the two take turns.
        for end in same.into_iter().filter(|end| !may_be_refreshed(end)) {
            self.order.add(edge(group.clone(), end.into(), reason).gate(Gate::Exists));
        }
        // A new end that is there already may have failed in an earlier run.
        for end in new {
            self.order.add(edge(group.clone(), end.into(), reason).gate(Gate::Exists));
            for unit in self.inventory.units_of(end.name()).iter().filter(|unit| !is_going(unit)) {
                self.order.add(edge(group.clone(), (*unit).into(), reason));
            }
            // Pods are no steps, so only their application can say that they are up.
            if end.kind() == "application" && self.batch.facts().get("model-type").is("caas") {
                self.order.add(edge(group.clone(), end.into(), reason).gate(Gate::State("idle".into())));
            }
        }
        self.order.add(edge(leaving[0].into(), group, reason).gate(Gate::Gone));
        // Juju may yet refuse the successor.
        let (made, reason) = (Node::group(format!("{} is made", successor.name())), "it stays until it is replaced");
        let in_the_way = self.inventory.ends_of(successor).filter_map(|end| self.inventory.earlier_alias(end));
        let in_the_way: Vec<_> = in_the_way.map(Resource::id).collect();
        for end in leaving[1..].iter().filter(|end| !in_the_way.contains(&end.id())) {
            self.order.add(edge(made.clone(), successor.into(), reason).gate(Gate::Exists));
            self.order.add(edge((*end).into(), made.clone(), reason).gate(Gate::Gone));
        }
    }
}
