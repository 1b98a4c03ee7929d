//! What stands in an object's way, and whether the order of the run is to blame.

use std::borrow::Cow;

use orchestrate_core::Name;
use orchestrate_core::rules::Gate;

use super::cluster::Cluster;
use super::fields::is;
use super::input::Key;
use super::kinds::PROJECT;

/// Why something cannot go on yet.
pub(super) struct Obstacle {
    pub message: String,
    pub need: Option<Box<Need>>,
}

pub(super) struct Need {
    awaited: Name,
    gate: Gate,
    /// Having to wait breaks a law. Otherwise it is a fault only if it never ends.
    pub is_law: bool,
    /// The webhook configuration without which the request would have passed.
    interceptor: Option<Key>,
}

/// A step, and the one that it should have waited for.
pub(super) type Pair = (Name, Name);

impl Obstacle {
    /// A law is broken, since `awaited` has not come as far as `gate`.
    pub fn order(awaited: &Name, gate: Gate, message: String) -> Self {
        Self { message, need: Some(Box::new(Need { awaited: awaited.clone(), gate, is_law: true, interceptor: None })) }
    }

    /// A wait that does no harm, as long as `awaited` arrives in the end.
    pub fn until(awaited: &Name, message: String) -> Self {
        let need = Need { awaited: awaited.clone(), gate: Gate::Exists, is_law: false, interceptor: None };
        Self { message, need: Some(Box::new(need)) }
    }

    /// A wait that no order would have spared.
    pub fn natural(message: String) -> Self {
        Self { message, need: None }
    }

    pub fn raised_by(mut self, interceptor: &Key) -> Self {
        self.need.iter_mut().for_each(|need| need.interceptor = Some(interceptor.clone()));
        self
    }
}

impl Cluster {
    /// Records that `subject` met an obstacle, if that breaks a law.
    pub fn blame(&mut self, subject: &Name, obstacle: &Obstacle) {
        let need = obstacle.need.as_deref().filter(|need| need.is_law);
        if let Some((pair, gate)) = need.and_then(|need| self.missing_edge(subject, need)) {
            self.broken_laws.entry(pair).or_insert_with(|| (gate, obstacle.message.clone()));
        }
    }

    /// The laws that were broken, and the waits for what has still not come, each with the cluster's words.
    pub fn refusals(&self) -> impl Iterator<Item = (Pair, Gate, &str)> {
        let broken = self.broken_laws.iter().map(|(pair, (gate, message))| (pair.clone(), gate.clone(), &**message));
        broken.chain(self.objects.iter().filter_map(|(key, object)| {
            let obstacle = object.obstacle.as_ref()?;
            let need = obstacle.need.as_deref().filter(|need| !need.is_law && self.lacks(&need.awaited))?;
            let (pair, gate) = self.missing_edge(key, need).filter(|_| !self.input.removed.contains(&need.awaited))?;
            Some((pair, gate, &*obstacle.message))
        }))
    }

    fn missing_edge(&self, subject: &Name, need: &Need) -> Option<(Pair, Gate)> {
        let is_removed = |name: &Name| self.input.removed.contains(name);
        let (mut subject, awaited) = (self.as_held(subject), self.as_held(&need.awaited));
        // Nothing can wait for itself, so a webhook that stops its own server has to come later. And one
        // that outlives its server has to go sooner, whatever it stops.
        if let Some(interceptor) = need.interceptor.as_deref().filter(|it| subject == awaited || is_removed(it)) {
            subject = interceptor.clone();
        }
        // What is needed and not there either comes too late or has left too early.
        Some(match (&need.gate, is_removed(&awaited), is_removed(&subject)) {
            _ if subject == awaited => return None,
            (Gate::Gone, ..) | (_, false, _) => ((subject, awaited), need.gate.clone()),
            (_, true, true) => ((awaited, subject), Gate::Gone),
            (_, true, false) => ((awaited, subject), Gate::Ready),
        })
    }

    /// The step of the run that stands for an object, which a controller may have made.
    fn as_held(&self, name: &Name) -> Name {
        self.step_of(name).map(Cow::into_owned).unwrap_or_else(|| {
            let owner = self.objects.iter().find(|(_, object)| object.children.iter().any(|child| **child == *name));
            owner.map_or(name, |(owner, _)| owner).clone()
        })
    }

    /// The resource of the input that is written under this name.
    pub fn step_of<'a>(&'a self, name: &'a Name) -> Option<Cow<'a, Name>> {
        match self.generated.get(name) {
            Some(prefix) => Some(Cow::Borrowed(prefix)),
            None if self.input.holds(name) => Some(Cow::Borrowed(name)),
            None if is(name, "", "Namespace") || name.group == PROJECT => {
                self.input.maker_of_namespace(&name.name).map(Cow::Owned)
            }
            None => None,
        }
    }
}
