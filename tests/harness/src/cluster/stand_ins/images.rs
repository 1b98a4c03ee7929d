//! Imports the tags of ImageStreams, and hands their images to the workloads that ask.

use serde_json::{Value, json};

use super::pass::Pass;
use super::world::{Object, World};
use crate::cluster::api::{items, text};
use crate::cluster::gateway::openshift;

pub(super) struct Tag<'a> {
    pub(super) namespace: &'a str,
    pub(super) stream: &'a str,
    pub(super) name: &'a str,
}

impl<'a> Tag<'a> {
    pub(super) fn of(reference: &'a Value, own_namespace: &'a str) -> Option<Self> {
        let name = reference["name"].as_str().filter(|_| reference["kind"] != "DockerImage")?;
        let (stream, name) = name.split_once(':').unwrap_or((name, "latest"));
        let namespace = reference["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(own_namespace);
        Some(Self { namespace, stream, name })
    }
}

/// The image that a reference to a tag stands for now.
pub(super) fn resolve<'a>(world: &'a World, own_namespace: &str, reference: &Value) -> Option<&'a str> {
    let tag = Tag::of(reference, own_namespace)?;
    openshift::resolve(world.get("ImageStream", tag.namespace, tag.stream)?, tag.name)
}

/// Each generation of a tag is tried once, and a whole repository only before any other import.
pub(super) fn import(world: &World, pass: &mut Pass) {
    for stream in world.living("ImageStream") {
        let is_due = |tag: &&Value| {
            let status =
                items(&stream["status"]["tags"]).iter().find(|it| it["tag"] == tag["name"]).unwrap_or(&Value::Null);
            let tried = ["items", "conditions"].map(|list| status[list][0]["generation"].as_u64());
            tag["from"]["kind"] == "DockerImage" && tried.iter().all(|tried| *tried < tag["generation"].as_u64())
        };
        let image = |tag: &Value| json!({"from": tag["from"], "to": {"name": tag["name"]}});
        let images: Vec<_> = items(&stream["spec"]["tags"]).iter().filter(is_due).map(image).collect();
        let is_new = stream.annotation("openshift.io/image.dockerRepositoryCheck").is_none();
        let repository = stream["spec"]["dockerImageRepository"].as_str().filter(|_| is_new);
        let spec = json!({"import": true, "images": images, "repository": {"from": {"name": repository}}});
        if (repository.is_some() || !images.is_empty())
            && pass.waited(stream, &spec.to_string(), stream.delay("start-after"))
        {
            let metadata = json!({"name": stream.name(), "namespace": stream.namespace(), "resourceVersion": stream["metadata"]["resourceVersion"]});
            pass.create("imagestreamimports", json!({"apiVersion": "image.openshift.io/v1", "kind": "ImageStreamImport", "metadata": metadata, "spec": spec}));
        }
    }
}

/// The namespace `openshift` gets every image that anything asks for.
pub(super) fn provide_samples(world: &World, pass: &mut Pass) {
    let kinds = ["BuildConfig", "DeploymentConfig", "Deployment", "StatefulSet"];
    for object in kinds.iter().flat_map(|kind| world.living(kind)) {
        let annotated: Value =
            object.annotation("image.openshift.io/triggers").and_then(|it| it.parse().ok()).unwrap_or_default();
        let strategies = object["spec"]["strategy"].as_object().into_iter().flat_map(|it| it.values());
        let triggers =
            items(&object["spec"]["triggers"]).iter().flat_map(|it| [&it["imageChangeParams"], &it["imageChange"]]);
        for from in strategies.chain(triggers).chain(items(&annotated)).map(|holder| &holder["from"]) {
            let Some(tag) = Tag::of(from, object.namespace()).filter(|tag| tag.namespace == "openshift") else {
                continue;
            };
            let name = format!("{}:{}", tag.stream, tag.name);
            if resolve(world, "", from).is_none() && pass.is_news(object, &name) {
                let spec = json!({"from": {"kind": "DockerImage", "name": format!("samples.example.test/{name}")}});
                let metadata = json!({"name": name, "namespace": "openshift"});
                pass.create("imagestreamtags", json!({"apiVersion": "image.openshift.io/v1", "kind": "ImageStreamTag", "metadata": metadata, "tag": spec}));
            }
        }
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
