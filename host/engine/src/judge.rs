//! Calls a plugin, and answers its queries until it has what it needs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::task::Poll;

use futures::future::{join_all, poll_fn};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use orchestrate_core::backend::{Backend, BackendError, BackendResult};
use orchestrate_core::rules::{Capability, Context, Lookup, PluginError, Query, Related, Reply, View};
use orchestrate_core::{Body, Intent, Name, Problem, Resource, Target, group_kind};

use crate::answers::Answered;
use crate::retry::{next_update, patiently};
use crate::ruleset::Configured;
use crate::session::{Session, Site};

/// As the WIT promises.
const MOST_ROUNDS: usize = 8;

/// Each query is a request to the backend, which a plugin must not be able to flood.
const MOST_QUERIES: usize = 1_000;

#[derive(Debug)]
pub(crate) enum AskError {
    Plugin(PluginError),
    Backend(BackendError),
}

impl From<PluginError> for AskError {
    fn from(error: PluginError) -> Self {
        Self::Plugin(error)
    }
}

impl From<BackendError> for AskError {
    fn from(error: BackendError) -> Self {
        Self::Backend(error)
    }
}

impl std::fmt::Display for AskError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Plugin(error) => error.fmt(f),
            Self::Backend(error) => error.fmt(f),
        }
    }
}

impl From<AskError> for Vec<Problem> {
    fn from(fault: AskError) -> Self {
        vec![Problem::error(fault.to_string())]
    }
}

type Updates = BoxStream<'static, BackendResult<Lookup<Resource>>>;

/// The plugins as seen from one target, with the answers to their queries so far.
pub(crate) struct Judge<'s> {
    pub session: &'s Session,
    pub site: &'s Site,
    pub target: &'s Target,
    answers: HashMap<Query, Lookup<View>>,
    /// The unmasked live bodies in those answers by id, where there are guards to ask about what they own.
    bodies: HashMap<String, Body>,
    /// What each plugin has asked, so that a later call need not ask again.
    asked: Vec<Vec<Query>>,
    /// Some where the answers are kept up to date.
    updates: Option<Vec<(Query, Updates)>>,
}

impl<'s> Judge<'s> {
    /// Looks each query up once.
    pub fn new(session: &'s Session, target: &Target) -> Self {
        let (target, site) = session.sites.get_key_value(target).expect("each target has a site");
        let asked = vec![Vec::new(); session.rules.plugins.len()];
        Self { session, site, target, answers: HashMap::new(), bodies: HashMap::new(), asked, updates: None }
    }

    /// Watches what is queried.
    pub fn watching(session: &'s Session, target: &Target) -> Self {
        Self { updates: Some(Vec::new()), ..Self::new(session, target) }
    }

    /// The plugins that want to be asked about `view`, with their positions.
    pub fn interested<'v>(
        &self,
        capability: Capability,
        view: &'v View,
    ) -> impl Iterator<Item = (usize, &'s Configured)> + use<'s, 'v> {
        let plugins = self.session.rules.plugins.iter().enumerate();
        plugins.filter(move |(_, each)| {
            each.descriptor().wants(capability, view.provider, &view.name.group, &view.name.kind)
        })
    }

    pub async fn ask<T: Answered>(
        &mut self,
        position: usize,
        call: impl Fn(&Context, &[Related]) -> Result<Reply<T>, PluginError>,
    ) -> Result<T, AskError> {
        let configured = &self.session.rules.plugins[position];
        let fault = |message: String| AskError::from(configured.fault(T::CAPABILITY.name(), message));
        let context = &Context { now: self.session.now(), ..self.site.contexts[position].clone() };
        for _ in 0..=MOST_ROUNDS {
            let related: Vec<_> = self.asked[position].iter().map(|query| self.related(configured, query)).collect();
            let queries = match call(context, &related)? {
                Reply::Answer(answer) => return Ok(answer),
                Reply::Ask(queries) => queries,
            };
            for query in queries {
                if query.kind != "*"
                    && !configured.descriptor().may_see(self.target.provider, &query.group, &query.kind)
                {
                    let kind = group_kind(&query.group, &query.kind);
                    return Err(fault(format!("it asked for {kind}, a kind that it does not declare")));
                }
                if self.asked[position].len() == MOST_QUERIES {
                    return Err(fault(format!("it made more than {MOST_QUERIES} queries")));
                }
                if !self.asked[position].contains(&query) {
                    self.asked[position].push(query);
                }
            }
            self.answer(self.asked[position].clone()).await.inspect_err(|_| self.asked[position].clear())?;
        }
        Err(fault(format!("it was still asking after {MOST_ROUNDS} rounds of queries")))
    }

    /// Waits until the answer to a query is a different one. Cancelling it loses nothing.
    pub async fn changed(&mut self) -> BackendResult<()> {
        loop {
            let (query, update) = poll_fn(|context| {
                for (query, stream) in self.updates.iter_mut().flatten() {
                    if let Poll::Ready(Some(update)) = stream.poll_next_unpin(context) {
                        return Poll::Ready((query.clone(), update));
                    }
                }
                Poll::Pending
            })
            .await;
            let answer = self.masked(update?);
            if self.answers.get(&query) != Some(&answer) {
                self.answers.insert(query, answer);
                return Ok(());
            }
        }
    }

    /// Looks each query up again, since a watch may be behind what another step has seen or written.
    pub async fn catch_up(&mut self) -> BackendResult<()> {
        let (Some(backend), Some(updates)) = (&self.site.backend, &mut self.updates) else { return Ok(()) };
        // What has arrived by now must not take the place of a newer answer.
        for (_, stream) in updates.iter_mut() {
            while let Some(Some(_)) = stream.next().now_or_never() {}
        }
        let queries: Vec<_> = updates.iter().map(|(query, _)| query.clone()).collect();
        let lookups = join_all(queries.iter().map(|query| patiently(|| backend.lookup(query)))).await;
        for (query, lookup) in queries.into_iter().zip(lookups) {
            self.answers.insert(query, self.masked(lookup?));
        }
        Ok(())
    }

    /// What the user's own plugins were told goes in this run.
    pub fn shown_leaving(&self) -> Vec<Name> {
        let asked = self.session.rules.descriptors().zip(&self.asked).filter(|(plugin, _)| !plugin.is_bundled());
        let found =
            asked.flat_map(|(_, queries)| queries).filter_map(|it| self.answers.get(it)).flat_map(Lookup::found);
        found.map(|view| &view.name).filter(|name| self.session.leaving.has(self.target, name)).cloned().collect()
    }

    /// Those of `ids` that were looked up and that a plugin of the user's reviews.
    pub async fn guarded_among(&mut self, ids: &[String]) -> BackendResult<Vec<View>> {
        let ids: HashSet<_> = ids.iter().map(String::as_str).collect();
        // A query for every kind gives only metadata, and a guard must see the whole.
        let of_kind = |view: &View| {
            let Name { group, kind, namespace, .. } = view.name.clone();
            Query { group, kind, namespace, ..Query::default() }
        };
        let outlined = self.guarded(&ids).filter(|(query, _)| query.kind == "*");
        let queries: HashSet<_> = outlined.map(|(_, view)| of_kind(view)).collect();
        self.answer(queries.into_iter().collect()).await?;
        let mut guarded = BTreeMap::new();
        for (query, view) in self.guarded(&ids) {
            if query.kind != "*" || self.answers[&of_kind(view)] == Lookup::Forbidden {
                guarded.insert(&view.name, view.clone());
            }
        }
        Ok(guarded.into_values().collect())
    }

    pub fn bodies_of(&self, ids: &[String]) -> Vec<Body> {
        ids.iter().filter_map(|id| self.bodies.get(id).cloned()).collect()
    }

    fn guarded<'a>(&'a self, ids: &'a HashSet<&str>) -> impl Iterator<Item = (&'a Query, &'a View)> {
        let found = self.answers.iter().flat_map(|(query, lookup)| lookup.found().iter().map(move |it| (query, it)));
        found.filter(|(_, view)| {
            ids.contains(&*view.id)
                && self.interested(Capability::Deletion, view).any(|(_, it)| !it.descriptor().is_bundled())
        })
    }

    fn related(&self, configured: &Configured, query: &Query) -> Related {
        let visible = |view: &&View| configured.descriptor().may_see(view.provider, &view.name.group, &view.name.kind);
        let with_intent = |view: &View| {
            let is_leaving = self.session.leaving.has(self.target, &view.name);
            View { intent: if is_leaving { Intent::Absent } else { view.intent }, ..view.clone() }
        };
        let lookup = match &self.answers[query] {
            Lookup::Found(views) => Lookup::of(views.iter().filter(visible).map(with_intent).collect()),
            other => other.clone(),
        };
        Related { query: query.clone(), lookup }
    }

    async fn answer(&mut self, mut queries: Vec<Query>) -> BackendResult<()> {
        queries.retain(|query| !self.answers.contains_key(query));
        let (session, site, is_watching) = (self.session, self.site, self.updates.is_some());
        let lookups = join_all(queries.iter().map(|query| async move {
            match &site.backend {
                None => Ok((saved(session, site, query), None)),
                // Watching every kind would cost a connection for each.
                Some(backend) if is_watching && query.kind != "*" => first_of(&**backend, query).await,
                Some(backend) => Ok((patiently(|| backend.lookup(query)).await?, None)),
            }
        }));
        let lookups = lookups.await;
        for (query, lookup) in queries.into_iter().zip(lookups) {
            let (lookup, stream) = lookup?;
            if !is_watching && session.rules.has_guards() {
                self.bodies.extend(lookup.found().iter().filter_map(|it| Some((it.id.clone(), it.live.clone()?))));
            }
            self.answers.insert(query.clone(), self.masked(lookup));
            if let Some((updates, stream)) = self.updates.as_mut().zip(stream) {
                updates.push((query, stream));
            }
        }
        Ok(())
    }

    fn masked(&self, lookup: Lookup<Resource>) -> Lookup<View> {
        match lookup {
            Lookup::Found(found) => {
                Lookup::of(found.iter().map(|each| View::of(each, &self.session.secrets)).collect())
            }
            Lookup::NotFound => Lookup::NotFound,
            Lookup::Forbidden => Lookup::Forbidden,
            Lookup::Offline => Lookup::Offline,
        }
    }
}

async fn first_of(backend: &dyn Backend, query: &Query) -> BackendResult<(Lookup<Resource>, Option<Updates>)> {
    let mut stream = backend.watch_related(query).fuse().boxed();
    Ok((next_update(&mut stream).await?, Some(stream)))
}

/// A starting state is all that exists. Objects that are only to be judged can still answer a query by name.
fn saved(session: &Session, site: &Site, query: &Query) -> Lookup<Resource> {
    if let Some(saved) = &site.saved {
        return Lookup::of(saved.lookup(query).into_iter().cloned().collect());
    }
    let is_it = |resource: &&Resource| {
        let name = &resource.name;
        resource.live.is_some()
            && query.name.as_ref() == Some(&name.name)
            && (&query.kind, &query.group, &query.namespace) == (&name.kind, &name.group, &name.namespace)
    };
    session.resources.iter().find(is_it).map_or(Lookup::Offline, |found| Lookup::Found(vec![found.clone()]))
}
