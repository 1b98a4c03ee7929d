//! The pods of an application on Kubernetes, which follow the application only some time after a change.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::uniter::Stage;
use super::{Event, Terms};
use crate::simulator::clock::Status;
use crate::simulator::model::{Entity, Model, split_number};

#[derive(Default)]
pub struct StatefulSet {
    /// As it is wanted.
    pub scale: u64,
    /// Since when Juju has been waiting for a replaced pod, whatever its unit says. It looks again only when the
    /// cluster has news.
    pub unsettled: Option<Duration>,
    /// None until the charm is there.
    template: Option<Template>,
    /// The units whose pods are on their way.
    starting: BTreeSet<String>,
}

#[derive(Clone, PartialEq)]
struct Template {
    modified: u64,
    constraints: Value,
    missing_image: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Stopping,
    /// Its replacement has not started.
    Gone,
}

#[derive(Default)]
pub struct Pod {
    pub phase: Phase,
    pub address: String,
    /// What the cluster has against it.
    pub fault: Option<Status>,
    template: Option<Template>,
}

impl Model {
    /// The units of a new application are listed at once, and those of a later scale-up only with their pods.
    pub fn create_pods(&mut self, application: &str, scale: u64) {
        (0..scale).for_each(|ordinal| self.insert_unit(&format!("{application}/{ordinal}"), "", None));
        self.applications.entry(application.into()).and_modify(|it| it.pods.scale = scale);
        self.reconcile(application);
    }

    pub fn scale(&mut self, name: &str, scale: u64) {
        let timing = self.timing();
        let Ok(application) = self.application_mut(name) else { return };
        if std::mem::replace(&mut application.pods.scale, scale) != scale {
            application.pods.unsettled = None;
            self.clock.schedule_exactly(timing.notice(), Event::Scales(name.into()));
            // Only now do constraints that were set earlier reach the cluster.
            self.clock.schedule(timing.pod + timing.rollout, Event::Rolls(name.into()));
            self.report_pods(name);
        }
    }

    fn wanted_template(&self, name: &str) -> Option<Template> {
        let application = self.applications.get(name).filter(|it| self.has_arrived(&it.source.url))?;
        let is_missing = |image: &&String| self.clock.settings.missing_images.iter().any(|word| image.contains(word));
        let missing_image = application.resources.values().map(|it| &it.image).find(is_missing).cloned();
        Some(Template { modified: application.modified, constraints: application.constraints.clone(), missing_image })
    }

    pub(super) fn roll(&mut self, name: &str) {
        if let Some(template) = self.wanted_template(name) {
            self.applications.entry(name.into()).and_modify(|it| it.pods.template = Some(template));
            self.reconcile(name);
        }
    }

    /// Starts the pods that are missing, and ends those that are surplus or old.
    pub(super) fn reconcile(&mut self, application: &str) {
        let (wanted, timing) = (self.wanted_template(application), self.timing());
        let Some(pods) = self.applications.get_mut(application).filter(|it| it.life.is_alive()).map(|it| &mut it.pods)
        else {
            return;
        };
        pods.template = pods.template.take().or(wanted);
        let scale = pods.scale;
        for name in (0..scale).map(|ordinal| format!("{application}/{ordinal}")) {
            let has_none = self.units.get(&name).is_none_or(|it| matches!(it.pod.phase, Phase::Pending | Phase::Gone));
            if has_none && pods.template.is_some() && pods.starting.insert(name.clone()) {
                self.clock.schedule(timing.pod, Event::PodStarts(name));
            }
        }
        for name in self.unit_names(application).iter().filter(|name| split_number(name).1 >= scale) {
            if self.units.get(name).is_some_and(|unit| unit.life.is_alive()) {
                self.destroy_unit(name, Terms::default());
            }
        }
        self.replace_next(application);
    }

    /// The highest of the old pods goes, once all above it are ready.
    fn replace_next(&mut self, application: &str) {
        let Some(template) = self.applications.get(application).map(|it| &it.pods.template) else { return };
        let mut units: Vec<_> = self.units_of(application).filter(|(_, unit)| unit.life.is_alive()).collect();
        units.sort_by_key(|(name, _)| split_number(name).1);
        let is_old = |pod: &Pod| pod.template.is_some() && pod.template != *template;
        let is_done = |pod: &Pod| pod.phase == Phase::Running && pod.fault.is_none() && !is_old(pod);
        let next = units.into_iter().rev().find(|(_, unit)| !is_done(&unit.pod));
        let next = next.filter(|(_, unit)| unit.pod.phase == Phase::Running && is_old(&unit.pod));
        let Some(name) = next.map(|(name, _)| name.clone()) else { return };
        let Some(unit) = self.units.get_mut(&name) else { return };
        (unit.pod.phase, unit.pod.fault) = (Phase::Stopping, None);
        if unit.uniter.halt() {
            self.announce(&name, "stop");
        }
        self.clock.schedule(self.timing().hook, Event::PodStops(name));
        self.report_pods(application);
    }

    pub(super) fn stop_pod(&mut self, name: &str) {
        let Some(unit) = self.units.get_mut(name).filter(|it| it.pod.phase == Phase::Stopping) else { return };
        unit.pod = Pod { phase: Phase::Gone, ..Pod::default() };
        self.journal.push(Entity::Unit(name.into()));
        self.reconcile(split_number(name).0);
    }

    pub(super) fn start_pod(&mut self, name: &str) {
        let ((owner, ordinal), now) = (split_number(name), self.clock.now);
        let Some(application) = self.applications.get_mut(owner) else { return };
        let is_wanted = application.pods.starting.remove(name)
            && application.life.is_alive()
            && ordinal < application.pods.scale
            && self.units.get(name).is_none_or(|unit| unit.life.is_alive());
        let fits =
            |it: &Template| it.constraints["mem"].as_u64().is_none_or(|it| it <= self.clock.settings.largest_pod);
        let Some(template) = application.pods.template.clone().filter(|it| is_wanted && fits(it)) else { return };
        let is_current = template.modified == application.modified;
        if !self.units.contains_key(name) {
            self.insert_unit(name, "", None);
        }
        let number = self.next("pod") + 1;
        let Some(unit) = self.units.get_mut(name) else { return };
        let fault = template.missing_image.as_ref().map(|image| {
            let message = format!("OCI image pull error: failed to pull and unpack image \"{image}\": not found");
            Status::new("error", &message, now)
        });
        let address = format!("10.1.{}.{}", number / 256 % 256, number % 256);
        unit.pod = Pod { phase: Phase::Running, address, fault, template: Some(template) };
        unit.uniter.upgrading = unit.uniter.stage > Stage::New;
        let (is_replacement, has_charm) = (unit.uniter.upgrading, !unit.charm.is_empty());
        if is_current || !has_charm {
            self.adopt_charm(name);
        }
        if is_replacement {
            self.applications.entry(owner.into()).and_modify(|it| it.pods.unsettled = Some(now));
        }
        self.start_uniter(name);
        self.report_pods(owner);
        self.replace_next(owner);
    }

    /// Whenever Juju reads an application's pods anew, it dates each idle agent anew, though no hook has run.
    fn report_pods(&mut self, application: &str) {
        let units = self.units.range_mut(format!("{application}/")..format!("{application}0"));
        for (_, unit) in units.filter(|(_, unit)| unit.agent.name == "idle") {
            unit.agent.since = Some(self.clock.now);
        }
    }
}
