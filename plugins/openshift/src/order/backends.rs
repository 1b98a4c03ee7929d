//! Services that the API server itself calls, for aggregated APIs and for conversion.

use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need, Use};
use super::input::{Input, Workload};

/// A Service and the workloads behind it, as far as the input has them.
pub(super) struct Backend<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub service: Option<&'a Resource>,
    pub workloads: Vec<Workload<'a>>,
}

impl<'a> Backend<'a> {
    /// Reads `{namespace, name}`.
    pub fn read(input: &Input<'a>, reference: Field<'a>) -> Option<Self> {
        let (name, namespace) = (reference.get("name").text()?, reference.get("namespace").text()?);
        let service = input.find("Service", Some(namespace), name);
        Some(Self { name, namespace, service, workloads: service.map(|it| input.behind(it)).unwrap_or_default() })
    }

    pub fn service_key(&self) -> Node {
        Node::Key(key("Service", Some(self.namespace), self.name))
    }

    pub fn servers(&self) -> Vec<&'a Resource> {
        self.workloads.iter().map(|workload| workload.resource).collect()
    }
}

pub(super) fn add(graph: &mut Graph) {
    let input = graph.input;
    for api in input.all("APIService") {
        let field = api.body().at("spec.service");
        let Some(backend) = Backend::read(input, field) else { continue };
        let reason = format!("while {} does not answer, discovery fails and no namespace can be deleted", backend.name);
        let need = Need::new("api-backend", reason).at(field);
        graph.edge(api, backend.service_key(), need.clone().usage(Use::Firm));
        for server in backend.servers() {
            graph.edge(api, server, need.clone().ready().for_readiness());
            graph.edge(api, server, need.clone().ready().preferred().usage(Use::Loose));
        }
    }
    for kind in input.kinds.values() {
        let Some(definition) = kind.definition else { continue };
        let field = definition.body().at("spec.conversion.webhook.clientConfig.service");
        let Some(backend) = Backend::read(input, field) else { continue };
        let need =
            Need::new("conversion", format!("{} converts {} between versions", backend.name, kind.plural)).preferred();
        let (servers, service) = (backend.servers(), backend.service.as_slice());
        let served = need.clone().usage(Use::Loose);
        graph.join(&kind.objects, &servers, &format!("conversion/{}", definition.name()), &served.clone().ready());
        graph.join(&kind.objects, service, "", &served);
        // Deleting a definition lists its objects, which may need conversion. Its backend may need it to start.
        for part in servers.iter().chain(service) {
            graph.edge(definition, *part, need.clone().phase(Phase::Delete).at(field));
        }
    }
}
