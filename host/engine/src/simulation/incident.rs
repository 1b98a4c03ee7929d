//! What went wrong in runs, put down to the edges that are missing.

use std::collections::{BTreeMap, HashMap};

use orchestrate_core::rules::{Gate, Operation};
use orchestrate_core::simulation::Refusal;
use orchestrate_core::{Event, Name, Plan, Target};

/// Ordered from the mildest to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// The backend refused, and a retry healed it.
    Refusal,
    /// The upgrade destroys something that it cannot bring back.
    Loss,
    /// A rule refuses a deletion that the upgrade needs.
    Guard,
    /// A step failed, and no order is known that would have saved it.
    Failure,
    /// The run never got over it.
    Deadlock,
}

impl Harm {
    pub fn name(self) -> &'static str {
        match self {
            Self::Refusal => "refusal",
            Self::Loss => "loss",
            Self::Guard => "guard",
            Self::Failure => "failure",
            Self::Deadlock => "deadlock",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Incident {
    pub operation: Operation,
    pub harm: Harm,
    /// The id of the step that went too early, or failed.
    pub step: String,
    /// The id of the step that it should have waited for, and how far that should have come.
    pub edge: Option<(String, Gate)>,
    pub message: String,
}

/// The incidents of one act. Failures that follow from a deadlock are left out.
pub(super) fn incidents(operation: Operation, plan: &Plan, refusals: &[Refusal], failures: &[Event]) -> Vec<Incident> {
    if refusals.is_empty() && failures.is_empty() {
        return Vec::new();
    }
    let ids: HashMap<(&Target, &Name), &String> = plan
        .steps
        .iter()
        .filter_map(|step| step.resource.as_deref().map(|resource| ((&resource.target, &resource.name), &step.id)))
        .collect();
    let id =
        |(target, name): &(Target, Name)| ids.get(&(target, name)).map_or_else(|| name.to_string(), |it| (*it).clone());
    let has_failed = |id: &String| failures.iter().any(|failure| plan.steps[failure.step].id == *id);
    let refused = |refusal: &Refusal| {
        let (step, awaited) = (id(&refusal.subject), id(&refusal.awaited));
        let harm = if has_failed(&step) || has_failed(&awaited) { Harm::Deadlock } else { Harm::Refusal };
        Incident {
            operation,
            harm,
            step,
            edge: Some((awaited, refusal.gate.clone())),
            message: refusal.message.clone(),
        }
    };
    let mut incidents: Vec<Incident> = refusals.iter().map(refused).collect();
    if incidents.iter().all(|incident| incident.harm == Harm::Refusal) {
        incidents.extend(failures.iter().map(|failure| Incident {
            operation,
            harm: Harm::Failure,
            step: plan.steps[failure.step].id.clone(),
            edge: None,
            message: failure.message.clone(),
        }));
    }
    incidents
}

/// What goes wrong between two steps, over all the runs that met it.
pub struct Defect {
    /// Its worst occurrence.
    pub incident: Incident,
    /// The first seed with which it is that bad. None if only the run under typical timing was.
    pub seed: Option<u64>,
    pub runs: usize,
}

#[derive(Default)]
pub struct Tally {
    pub runs: usize,
    pub failing_runs: usize,
    /// By whether it is in the deletion, then by its two steps.
    defects: BTreeMap<(bool, String, Option<String>), Defect>,
}

impl Tally {
    /// The result does not depend on the order in which runs are added.
    pub fn add(&mut self, seed: Option<u64>, incidents: Vec<Incident>) {
        let counted = usize::from(seed.is_some());
        self.runs += counted;
        self.failing_runs += counted * usize::from(!incidents.is_empty());
        let mut met = Vec::new();
        for incident in incidents {
            let awaited = incident.edge.as_ref().map(|(id, _)| id.clone());
            let key = (incident.operation == Operation::Delete, incident.step.clone(), awaited);
            let defect =
                self.defects.entry(key.clone()).or_insert(Defect { incident: incident.clone(), seed, runs: 0 });
            let rank = |harm: Harm, seed: Option<u64>| (harm, seed.map(std::cmp::Reverse));
            if rank(incident.harm, seed) > rank(defect.incident.harm, defect.seed) {
                (defect.incident, defect.seed) = (incident, seed);
            }
            if !met.contains(&key) {
                defect.runs += counted;
                met.push(key);
            }
        }
    }

    /// The worst first, then the most frequent.
    pub fn defects(&self) -> Vec<&Defect> {
        let mut defects: Vec<&Defect> = self.defects.values().collect();
        defects.sort_by_key(|defect| std::cmp::Reverse((defect.incident.harm, defect.runs)));
        defects
    }
}
