//! Fills ImageStreams from imports and Builds, and hands their images to the workloads that ask.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::pass::Pass;
use super::world::{Object, World};
use crate::cluster::api::{items, text};

const REGISTRY: &str = "registry.example.test";

pub(super) struct Tag<'a> {
    pub(super) namespace: &'a str,
    pub(super) stream: &'a str,
    name: &'a str,
}

impl<'a> Tag<'a> {
    pub(super) fn of(reference: &'a Value, own_namespace: &'a str) -> Option<Self> {
        let name = reference["name"].as_str().filter(|_| reference["kind"] != "DockerImage")?;
        let (stream, name) = name.split_once(':').unwrap_or((name, "latest"));
        let namespace = reference["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(own_namespace);
        Some(Self { namespace, stream, name })
    }
}

/// The image that a reference stands for now. The namespace `openshift` has every image.
pub(super) fn resolve(world: &World, own_namespace: &str, reference: &Value) -> Option<String> {
    let Some(tag) = Tag::of(reference, own_namespace) else { return reference["name"].as_str().map(String::from) };
    if tag.namespace == "openshift" {
        return Some(format!("{REGISTRY}/openshift/{}:{}", tag.stream, tag.name));
    }
    let stream = world.get("ImageStream", tag.namespace, tag.stream)?;
    let tag = items(&stream["status"]["tags"]).iter().find(|it| it["tag"] == tag.name)?;
    tag["items"][0]["dockerImageReference"].as_str().map(String::from)
}

pub(super) fn fill_streams(world: &World, pass: &mut Pass) {
    for stream in world.living("ImageStream") {
        if !pass.waited(stream, "start", stream.delay("start-after")) {
            continue;
        }
        let repository = format!("{REGISTRY}/{}/{}", stream.namespace(), stream.name());
        let (created, generation) = (&stream["metadata"]["creationTimestamp"], &stream["metadata"]["generation"]);
        let entry = |tag: &str, image: &str| json!({"tag": tag, "items": [{"dockerImageReference": image, "image": image, "created": created, "generation": generation}]});
        let mut tags: BTreeMap<_, _> =
            items(&stream["status"]["tags"]).iter().map(|it| (text(&it["tag"]), it.clone())).collect();
        for tag in items(&stream["spec"]["tags"]) {
            let name = text(&tag["name"]);
            if stream.annotation("stand-in/fail") == Some("image-pull") {
                let condition = json!({"type": "ImportSuccess", "status": "False", "reason": "NotFound", "generation": generation,
                    "message": format!("dockerimage.image.openshift.io {} not found", tag["from"]["name"])});
                tags.insert(name, json!({"tag": name, "conditions": [condition]}));
            } else if let Some(image) = resolve(world, stream.namespace(), &within(stream, &tag["from"])) {
                tags.insert(name, entry(name, &image));
            }
        }
        for build in world.all("Build").filter(|build| build["status"]["phase"] == "Complete") {
            let output = Tag::of(&build["spec"]["output"]["to"], build.namespace());
            if let Some(tag) = output.filter(|tag| (tag.namespace, tag.stream) == (stream.namespace(), stream.name())) {
                tags.insert(
                    tag.name,
                    entry(tag.name, &format!("{repository}@sha256:{}", build.uid().replace('-', "").repeat(2))),
                );
            }
        }
        pass.set_status(
            stream,
            json!({"dockerImageRepository": repository, "tags": tags.into_values().collect::<Vec<_>>()}),
        );
    }
}

/// Inside a stream, a bare name is another of its own tags.
fn within(stream: &Object, reference: &Value) -> Value {
    match text(&reference["name"]) {
        name if reference["kind"] == "ImageStreamTag" && !name.contains(':') => {
            json!({"name": format!("{}:{name}", stream.name())})
        }
        _ => reference.clone(),
    }
}

pub(super) fn fire_triggers(world: &World, pass: &mut Pass) {
    for config in world.living("DeploymentConfig") {
        let mut fields = Vec::new();
        for (index, trigger) in items(&config["spec"]["triggers"]).iter().enumerate() {
            let parameters = &trigger["imageChangeParams"];
            let image =
                resolve(world, config.namespace(), &parameters["from"]).filter(|_| parameters["automatic"] == true);
            let Some(image) = image else { continue };
            let pointers =
                items(&parameters["containerNames"]).iter().filter_map(|name| image_pointer(config, text(name)));
            fields.extend(pointers.map(|pointer| (pointer, json!(image))));
            fields.push((format!("/spec/triggers/{index}/imageChangeParams/lastTriggeredImage"), json!(image)));
        }
        pass.set_fields(config, fields);
    }
    for workload in world.living("Deployment").chain(world.living("StatefulSet")) {
        let Some(Ok(triggers)) = workload.annotation("image.openshift.io/triggers").map(str::parse::<Value>) else {
            continue;
        };
        let field = |trigger: &Value| {
            let image = resolve(world, workload.namespace(), &trigger["from"]).filter(|_| trigger["paused"] != true)?;
            Some((field_pointer(workload, text(&trigger["fieldPath"]))?, json!(image)))
        };
        pass.set_fields(workload, items(&triggers).iter().filter_map(field).collect());
    }
}

/// Reads `…containers[0].image` and `…containers[?(@.name=="web")].image`.
fn field_pointer(workload: &Object, path: &str) -> Option<String> {
    match path.split('"').nth(1) {
        Some(name) => image_pointer(workload, name),
        None => Some(format!("/{}", path.replace(']', "").replace(['.', '['], "/"))),
    }
}

fn image_pointer(workload: &Object, container: &str) -> Option<String> {
    ["containers", "initContainers"].iter().find_map(|list| {
        let index = items(&workload["spec"]["template"]["spec"][list]).iter().position(|it| it["name"] == container)?;
        Some(format!("/spec/template/spec/{list}/{index}/image"))
    })
}
