//! References to image streams, and the triggers that copy their images into workloads.

use orchestrate_sdk::Value;
use orchestrate_sdk::prelude::*;

const TRIGGERS: &str = "image.openshift.io/triggers";

/// A tag or an image of a stream.
pub(crate) struct Image {
    pub namespace: Option<String>,
    pub stream: String,
    /// None for an image that is named by its digest.
    pub tag: Option<String>,
}

impl Image {
    /// Reads `{kind, name, namespace}`. An image in a registry is none of ours.
    pub fn read(reference: Field, holder: &Resource) -> Option<Self> {
        let [kind, name, namespace] = ["kind", "name", "namespace"].map(|key| reference.get(key).scalar());
        Self::new(kind, name, namespace, holder)
    }

    fn new(kind: &str, name: &str, namespace: &str, holder: &Resource) -> Option<Self> {
        let (stream, tag) = match kind {
            "ImageStreamTag" | "ImageStream" | "" => {
                name.split_once(':').map_or((name, Some("latest")), |(stream, tag)| (stream, Some(tag)))
            }
            "ImageStreamImage" => (name.split_once('@')?.0, None),
            _ => return None,
        };
        let namespace = if namespace.is_empty() { holder.namespace() } else { Some(namespace) };
        (!stream.is_empty()).then(|| Self {
            namespace: namespace.map(Into::into),
            stream: stream.into(),
            tag: tag.map(Into::into),
        })
    }

    /// `stream:tag`.
    pub fn name(&self) -> String {
        self.tag.as_ref().map_or_else(|| self.stream.clone(), |tag| format!("{}:{tag}", self.stream))
    }

    pub fn stream_key(&self) -> String {
        key("ImageStream.image.openshift.io", self.namespace.as_deref(), &self.stream)
    }

    /// What the build that pushes it provides.
    pub fn tag_key(&self) -> String {
        key("ImageStreamTag.image.openshift.io", self.namespace.as_deref(), &self.name())
    }
}

pub(crate) struct Trigger<'a> {
    pub image: Image,
    /// Where the workload says so.
    pub field: Field<'a>,
    /// The containers whose image it sets.
    pub containers: Vec<Field<'a>>,
    pub automatic: bool,
}

/// The image triggers in one body of a workload.
pub(crate) fn triggers<'a>(workload: &Resource, body: Field<'a>) -> Vec<Trigger<'a>> {
    let own = body.all("spec.triggers[].imageChangeParams").into_iter().filter_map(|parameters| {
        let is_named = |container: &Field| {
            parameters.get("containerNames").items().any(|name| name.is(container.get("name").scalar()))
        };
        Some(Trigger {
            image: Image::read(parameters.get("from"), workload)?,
            field: parameters.get("from"),
            containers: containers(body).filter(is_named).collect(),
            automatic: parameters.get("automatic").is_true(),
        })
    });
    let annotation = body.at("metadata.annotations").get(TRIGGERS);
    let annotated: Value = annotation.text().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let annotated = annotated.as_array().into_iter().flatten().filter_map(|trigger| {
        let [kind, name, namespace] =
            ["kind", "name", "namespace"].map(|key| trigger["from"][key].as_str().unwrap_or_default());
        Some(Trigger {
            image: Image::new(kind, name, namespace, workload)?,
            field: annotation,
            containers: trigger["fieldPath"].as_str().and_then(|path| container_at(body, path)).into_iter().collect(),
            automatic: trigger["paused"] != true && trigger["paused"] != "true",
        })
    });
    own.chain(annotated).collect()
}

/// The trigger that has yet to fill in a container's image.
pub(crate) fn awaited_trigger<'a>(workload: &Resource, body: Field<'a>) -> Option<Trigger<'a>> {
    triggers(workload, body).into_iter().find(|trigger| trigger.containers.iter().copied().any(has_blank_image))
}

pub(crate) fn has_blank_image(container: Field) -> bool {
    container.get("image").scalar().trim().is_empty()
}

pub(crate) fn containers(body: Field<'_>) -> impl Iterator<Item = Field<'_>> {
    let pod = kubernetes::pod_template(body).get("spec");
    pod.get("initContainers").items().chain(pod.get("containers").items())
}

/// Follows `...containers[0].image` or `...containers[?(@.name=="web")].image`.
fn container_at<'a>(body: Field<'a>, path: &str) -> Option<Field<'a>> {
    let (list, rest) = path.split_once('[')?;
    let selector = rest.rsplit_once(']')?.0;
    let mut containers = body.at(list.trim_start_matches('.')).items();
    match selector.split(['"', '\'']).nth(1) {
        Some(name) => containers.find(|container| container.get("name").is(name)),
        None => containers.nth(selector.parse().ok()?),
    }
}
