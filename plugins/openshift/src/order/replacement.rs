//! An apply that also removes things: the new before the old goes, unless the old is in its way.

use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need};
use super::input::sorted_by;
use crate::kinds::built_in_kind;

pub(super) fn add(graph: &mut Graph) {
    let resources = graph.input.batch.resources();
    let (applied, removed): (Vec<_>, Vec<_>) = resources.iter().partition(|it| it.intent() == Intent::Present);
    let pruned: Vec<_> = removed.iter().copied().filter(|resource| resource.intent() == Intent::Pruned).collect();
    let need = Need::new("prune-last", "what is pruned goes only once all that is applied is ready");
    graph.join(&applied, &pruned, "applied", &need.preferred().phase(Phase::Handover));

    let held =
        sorted_by(removed.iter().flat_map(|&old| addresses(old, Resource::live).into_iter().map(move |it| (it, old))));
    for &new in applied.iter().filter(|_| !held.is_empty()) {
        for address in addresses(new, Resource::desired) {
            for &old in held.get(&address).into_iter().flatten() {
                let need = Need::new("address-in-use", format!("it asks for {address}, which the other holds"));
                graph.edge(new, old, need.gate(Gate::Gone).strength(Strength::Declared));
            }
        }
    }
}

/// What only one object of a cluster can have.
fn addresses(resource: &Resource, body: fn(&Resource) -> Field<'_>) -> Vec<String> {
    let spec = || body(resource).get("spec");
    let url = |host: Field, path: Field| Some(format!("{}{}", host.text()?, path.scalar()));
    match built_in_kind(resource) {
        "Route" => url(spec().get("host"), spec().get("path")).into_iter().collect(),
        "Ingress" => {
            let paths = spec().all("rules[].http.paths[]").into_iter();
            paths.filter_map(|path| url(path.parent().parent().parent().get("host"), path.get("path"))).collect()
        }
        "Service" => {
            let ports = spec().all("ports[].nodePort").into_iter().filter(|port| port.integer() > Some(0));
            let address = spec().get("clusterIP").text().filter(|address| *address != "None");
            ports.map(|port| format!("node port {}", port.scalar())).chain(address.map(Into::into)).collect()
        }
        "OperatorGroup" => {
            vec![format!("the one OperatorGroup's place in {}", resource.namespace().unwrap_or_default())]
        }
        _ => Vec::new(),
    }
}
