//! Where kinds come from: definitions, aggregated APIs and subscribed operators.

use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need, Use};
use super::input::by_namespace;
use crate::kinds;

pub(super) fn add(graph: &mut Graph) {
    let input = graph.input;
    let apis = input.all("APIService");
    let mut undefined = Vec::new();
    for (&(group, name), kind) in &input.kinds {
        // Other plugins provide this key for what makes a kind without a definition in the input.
        let kind_key = format!("kind/{name}.{group}");
        let is_custom = kind.objects.first().is_some_and(|first| !kinds::is_built_in(first));
        if let Some(definition) = kind.definition {
            let need = Need::new("custom-kind", format!("it defines the kind {name}")).ready().usage(Use::Firm);
            kind.objects.iter().for_each(|object| graph.edge(object, definition, need.clone()));
            graph.order.add(Provision::new(definition, kind_key, "custom-kind", "this is its definition"));
            continue;
        }
        let serving: Vec<_> = apis.iter().copied().filter(|api| api.body().at("spec.group").is(group)).collect();
        for api in &serving {
            let version = format!("{group}/{}", api.body().at("spec.version").scalar());
            let need = Need::new("aggregated-kind", format!("it serves {version}")).ready().usage(Use::Firm);
            for object in kind.objects.iter().filter(|object| object.body().get("apiVersion").is(&version)) {
                graph.edge(object, *api, need.clone());
            }
        }
        if is_custom && serving.is_empty() {
            let need = Need::new("custom-kind", format!("it is of the kind {name}")).ready().usage(Use::Firm);
            kind.objects.iter().for_each(|object| graph.edge(object, Node::key(&kind_key), need.clone()));
            undefined.extend(&kind.objects);
        }
    }
    subscriptions(graph, &undefined);
}

fn subscriptions(graph: &mut Graph, undefined: &[&Resource]) {
    let input = graph.input;
    let subscriptions = input.all("Subscription");
    // Preferred, since which Subscription brings which kind is known only to the user's waves.
    let need =
        Need::new("subscription", "nothing in the input defines its kind, which a subscribed operator may bring");
    graph.join(undefined, &subscriptions, "subscriptions", &need.ready().preferred());

    let groups = by_namespace(input.all("OperatorGroup"));
    for (namespace, installs) in by_namespace([input.all("ClusterServiceVersion"), subscriptions.clone()].concat()) {
        let groups = groups.get(namespace).map_or(&[][..], Vec::as_slice);
        let need = Need::new("operator-group", "an operator installs only in a namespace with an OperatorGroup");
        graph.join(&installs, groups, &format!("operator-groups/{namespace}"), &need.usage(Use::Loose));
        if let [first, second, ..] =
            groups.iter().filter(|group| group.intent() == Intent::Present).collect::<Vec<_>>()[..]
        {
            let message =
                format!("{} is in the same namespace, and no operator installs where there are two", first.id());
            graph.order.add(Finding::warn(second, "operator-group", message));
        }
    }
    for subscription in subscriptions {
        let source = subscription.body().at("spec.source");
        let Some(name) = source.text() else { continue };
        let namespace = subscription.body().at("spec.sourceNamespace").text().or(subscription.namespace());
        let need =
            Need::new("catalog", format!("spec.source names the catalog {name}")).ready().usage(Use::Firm).at(source);
        graph.edge(subscription, Node::Key(key("CatalogSource.operators.coreos.com", namespace, name)), need);
    }
}
