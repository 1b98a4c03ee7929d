//! Image streams, the builds that fill them and the workloads that they trigger.
//!
//! A stream is ready once its imports are, whatever builds push to it. A build provides its tag, which is there
//! when the build is ready.

use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need, Use, Version};
use crate::images::{self, Image};

const INPUTS: [&str; 3] = ["spec.strategy.*.from", "spec.source.images[].from", "spec.triggers[].imageChange.from"];

pub(super) fn add_build(graph: &mut Graph, build: &Resource, version: Version, body: Field) {
    let output = body.at("spec.output.to");
    if let Some(image) = Image::read(output, build) {
        let need = Need::new("build-output", format!("spec.output.to pushes to {}", image.name()));
        graph.reference(build, version, image.stream_key(), need.usage(Use::Firm).at(output));
        if version == Version::Current {
            let reason = format!("{} builds it", build.name());
            graph.order.add(Provision::new(build, image.tag_key(), "build-output", reason).gate(Gate::Exists));
        }
    }
    for field in INPUTS.iter().flat_map(|path| body.all(path)) {
        let Some(image) = Image::read(field, build) else { continue };
        let need = Need::new("build-input", format!("{} starts from {}", field.path(), image.name())).at(field);
        let gate = if is_imported(graph, &image) { Gate::Ready } else { Gate::Exists };
        graph.reference(build, version, image.stream_key(), need.clone().gate(gate).usage(Use::Firm));
        // Builds may feed each other in a ring, once a first image is there.
        let need = need.ready().preferred();
        graph.reference(build, version, image.tag_key(), need.for_readiness());
        graph.reference(build, version, image.tag_key(), need);
    }
    if !body.at("spec.serviceAccount").exists() {
        let need = Need::new("service-account", "its builds run as builder").usage(Use::Loose);
        graph.reference(build, version, key("ServiceAccount", build.namespace(), "builder"), need);
    }
}

pub(super) fn add_triggers(graph: &mut Graph, workload: &Resource, version: Version, body: Field) {
    for trigger in images::triggers(workload, body) {
        let image = &trigger.image;
        let need =
            Need::new("image-trigger", format!("a trigger takes its image from {}", image.name())).at(trigger.field);
        graph.reference(workload, version, image.stream_key(), need.clone().usage(Use::Firm));
        graph.reference(workload, version, image.tag_key(), need.clone().preferred());
        if trigger.automatic {
            graph.reference(workload, version, image.tag_key(), need.ready().for_readiness());
        }
    }
}

pub(super) fn add_tags(graph: &mut Graph, holder: &Resource, version: Version, body: Field) {
    if let Some((stream, _)) = holder.name().split_once(':') {
        let need = Need::new("image-tag", format!("it is a tag of {stream}")).usage(Use::Firm);
        graph.reference(holder, version, key("ImageStream.image.openshift.io", holder.namespace(), stream), need);
    }
    for field in ["spec.tags[].from", "tag.from"].iter().flat_map(|path| body.all(path)) {
        // A name without a stream is another tag of this one.
        let image = Image::read(field, holder).filter(|_| field.get("name").scalar().contains([':', '@']));
        if let Some(image) = image {
            let need = Need::new("image-tag", format!("{} follows {}", field.path(), image.name()));
            graph.reference(holder, version, image.stream_key(), need.preferred().usage(Use::Loose).at(field));
        }
    }
}

fn is_imported(graph: &Graph, image: &Image) -> bool {
    let stream = graph.input.find("ImageStream", image.namespace.as_deref(), &image.stream);
    let spec = stream.map(|stream| stream.body().get("spec")).unwrap_or_default();
    let is_wanted = |tag: Field| image.tag.as_deref().is_none_or(|name| tag.get("name").is(name));
    spec.get("dockerImageRepository").text().is_some()
        || spec.get("tags").items().any(|tag| is_wanted(tag) && tag.get("from").exists())
}
