//! Image streams, the builds that fill them and the workloads that they trigger.
//!
//! A stream is ready once its imports are, whatever builds push to it. A build provides its tag, which is there
//! when the build is ready.

use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need, Use, Version};
use crate::images::{self, Image};
use crate::streams::Tag;

const INPUTS: [&str; 3] = ["spec.strategy.*.from", "spec.source.images[].from", "spec.triggers[].imageChange.from"];

pub(super) fn add_build(graph: &mut Graph, build: &Resource, version: Version, body: Field) {
    let output = body.at("spec.output.to");
    if let Some(image) = Image::read(output, build) {
        let need = Need::new("build-output", format!("spec.output.to pushes to {}", image.name()));
        // The stream may also hold the base image, and then follows the BuildConfig.
        if !(is_update(build) && changing_stream(graph, &image).is_some()) {
            graph.reference(build, version, image.stream_key(), need.usage(Use::Firm).at(output));
        }
        if version == Version::Current {
            let reason = format!("{} builds it", build.name());
            graph.order.add(Provision::new(build, image.tag_key(), "build-output", reason).gate(Gate::Exists));
        }
    }
    for field in INPUTS.iter().flat_map(|path| body.all(path)) {
        let Some(image) = Image::read(field, build) else { continue };
        let need = Need::new("build-input", format!("{} starts from {}", field.path(), image.name())).at(field);
        let gate = if is_imported(graph, &image) { Gate::Ready } else { Gate::Exists };
        // Builds may feed each other in a ring, once a first image is there.
        let built = need.clone().ready().preferred();
        graph.reference(build, version, image.tag_key(), built.for_readiness());
        if !goes_first(graph, build, version, &image) {
            graph.reference(build, version, image.stream_key(), need.gate(gate).usage(Use::Firm));
        }
        if is_update(build) && graph.input.batch.operation() == Operation::Apply {
            // It does not wait for a build of that tag, whose image would trigger the old version. An ImageStreamTag follows it.
            if Image::read(output, build).is_none_or(|own| own.tag_key() != image.tag_key()) {
                graph.order.add(before_image(&image).between(Node::Key(image.tag_key()), build.into(), false));
            }
        } else {
            graph.reference(build, version, image.tag_key(), built);
        }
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
        if !(trigger.automatic && goes_first(graph, workload, version, image)) {
            graph.reference(workload, version, image.stream_key(), need.clone().usage(Use::Firm));
        }
        graph.reference(workload, version, image.tag_key(), need.clone().preferred());
        if trigger.automatic {
            if is_imported(graph, image) {
                graph.reference(workload, version, image.stream_key(), need.clone().ready().for_readiness());
            }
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
            let need = need.preferred().at(field);
            graph.reference(holder, version, image.stream_key(), need.clone().usage(Use::Loose));
            // The server copies the image as the tag is written, and never again.
            let own = holder.name().split(':').next();
            if (image.namespace.as_deref(), Some(&*image.stream)) != (holder.namespace(), own) {
                let need = need.ready().phase(Phase::Apply);
                graph.reference(holder, version, image.tag_key(), need.clone());
                if is_imported(graph, &image) {
                    graph.reference(holder, version, image.stream_key(), need);
                }
            }
        }
    }
}

fn is_update(resource: &Resource) -> bool {
    resource.intent() == Intent::Present && resource.has_live()
}

/// Puts an update before that of a stream whose new image would trigger the old version, and says whether it did.
fn goes_first(graph: &mut Graph, holder: &Resource, version: Version, image: &Image) -> bool {
    let Some(stream) = changing_stream(graph, image).filter(|_| is_update(holder)) else { return false };
    let need = before_image(image);
    graph.edge(stream, holder, need.clone());
    if version == Version::Current {
        graph.edge(holder, stream, need.ready().for_readiness());
    }
    true
}

fn before_image(image: &Image) -> Need {
    let reason = format!("a new image of {} must trigger the new version", image.name());
    Need::new("before-image", reason).preferred().phase(Phase::Apply)
}

/// The stream of an image, if it exists and this run may bring it a new image: by another `from`, or by another try.
fn changing_stream<'a>(graph: &Graph<'a, '_>, image: &Image) -> Option<&'a Resource> {
    let stream = graph.input.find("ImageStream", image.namespace.as_deref(), &image.stream)?;
    let changes = |wanted: Field| {
        let tag = Tag::of(stream.live(), wanted.get("name").scalar());
        let from = wanted.at("from.name").text();
        from.is_some() && (from != tag.spec.at("from.name").text() || tag.latest().is_none() || tag.failure().is_some())
    };
    let [wanted, live] = [stream.desired(), stream.live()].map(|body| body.at("spec.dockerImageRepository").scalar());
    let is_applied = graph.input.batch.operation() == Operation::Apply && is_update(stream);
    (is_applied && (wanted != live || stream.desired().at("spec.tags").items().any(changes))).then_some(stream)
}

fn is_imported(graph: &Graph, image: &Image) -> bool {
    let stream = graph.input.find("ImageStream", image.namespace.as_deref(), &image.stream);
    let spec = stream.map(|stream| stream.body().get("spec")).unwrap_or_default();
    let is_wanted = |tag: Field| image.tag.as_deref().is_none_or(|name| tag.get("name").is(name));
    spec.get("dockerImageRepository").text().is_some()
        || spec.get("tags").items().any(|tag| is_wanted(tag) && tag.get("from").exists())
}
