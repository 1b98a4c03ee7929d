//! A chart's release, and what uses the kinds that it brings.

use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need};
use super::input::sorted_by;
use super::stages::{is_delete_hook, stage};
use crate::hooks::Timing;
use crate::kinds;
use crate::releases::{self, is_rendering, release_of};

pub(super) fn add(graph: &mut Graph) {
    let (input, batch) = (graph.input, graph.input.batch);
    let releases =
        sorted_by(batch.resources().iter().map(|it| (release_of(it), it)).filter(|(release, _)| !release.is_empty()));
    let defined = input.kinds.values().filter_map(|kind| Some((release_of(kind.definition?), &kind.objects)));
    let users = defined.flat_map(|(release, objects)| objects.iter().map(move |&it| (release, it)));
    let users = sorted_by(users.filter(|(release, it)| release_of(it) != *release));
    for (release, members) in &releases {
        if let Some(&rendering) = members.iter().find(|it| is_rendering(it) && it.intent() == Intent::Present) {
            let need = Need::new("chart-rendering", "a run that is cut short finds the chart's passwords there")
                .phase(Phase::Apply);
            let others = members.iter().filter(|it| !is_rendering(it) && !kinds::is_namespace(it) && it.has_desired());
            others.for_each(|member| graph.edge(member, rendering, need.clone()));
        }
        let Some(users) = users.get(release) else { continue };
        let timing = |resource: &Resource| stage(batch, resource).timing;
        let of_release =
            |keep: &dyn Fn(&Resource) -> bool| Vec::from_iter(members.iter().copied().filter(|it| keep(it)));
        let need = |reason: String| Need::new("chart-kinds", reason).preferred();
        if members.first().is_some_and(|it| releases::operation(batch, it) == Operation::Delete) {
            let hooks = of_release(&|it| is_delete_hook(batch, it) && timing(it) == Timing::Before);
            let users = Vec::from_iter(users.iter().copied().filter(|it| !is_delete_hook(batch, it)));
            let need = need(format!("the hook may stop what looks after the kinds of {release}")).gate(Gate::Gone);
            graph.join(&hooks, &users, &format!("{release} users"), &need);
        } else {
            // A post-install hook often finishes the operator, as by giving its webhook a certificate.
            let finishing =
                of_release(&|it| timing(it) == Timing::After || (kinds::is_workload(it) && it.has_desired()));
            let need = need(format!("release {release} brings its kind")).ready().phase(Phase::Apply);
            graph.join(users, &finishing, &format!("{release} ready"), &need);
        }
    }
}
