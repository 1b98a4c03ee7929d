//! Image streams, and the triggers that copy their images into workloads.

use std::hash::Hash;

use orchestrate_core::Name;
use orchestrate_core::rules::Gate;
use serde_json::{Value, json};

use super::builds::builds_by_itself;
use super::{Next, Progress, Subject, referent};
use crate::simulator::blame::Obstacle;
use crate::simulator::cluster::Cluster;
use crate::simulator::fields::{TIMESTAMP, annotation, beside, filled, items, map_at, set, text};
use crate::simulator::input::Key;
use crate::simulator::kinds::{BUILD, IMAGE};
use crate::simulator::timing::{Work, digest};

const REGISTRY: &str = "image-registry.openshift-image-registry.svc:5000";
const CHECKED: &str = "openshift.io/image.dockerRepositoryCheck";

#[derive(PartialEq)]
pub(super) struct Tag {
    pub(super) stream: Name,
    tag: String,
}

impl Tag {
    /// None for a reference to anything but a tag of a stream.
    pub(super) fn of(near: &Name, reference: &Value) -> Option<Self> {
        if filled(&reference["kind"]).is_some_and(|kind| kind != "ImageStreamTag") {
            return None;
        }
        let name = filled(&reference["name"])?;
        let (stream, tag) = name.split_once(':').unwrap_or((name, "latest"));
        let stream = Name { name: stream.into(), ..referent(near, IMAGE, "ImageStream", reference) };
        Some(Self { stream, tag: tag.into() })
    }

    pub(super) fn made_from(&self, source: impl Hash) -> String {
        format!("{}@sha256:{:064x}", repository(&self.stream), digest(source))
    }

    fn latest<'a>(&self, cluster: &'a Cluster) -> Option<&'a Value> {
        let tags = items(&cluster.objects.get(&self.stream)?.body.value()["status"]["tags"]);
        tags.iter().find(|it| it["tag"] == *self.tag).map(|it| &it["items"][0])
    }

    /// Its present image. One that is only taken to be there is put there, for all to see.
    pub(super) fn image(&self, cluster: &mut Cluster) -> Option<String> {
        if self.latest(cluster).is_none() && self.has_image(cluster) {
            self.push(cluster, &self.made_from((&self.stream, &self.tag)), None);
        }
        self.latest(cluster).map(|item| text(&item["dockerImageReference"]).into())
    }

    /// Has the controller of `follower` look again whenever the stream gets an image.
    pub(super) fn follow(&self, cluster: &mut Cluster, follower: &Key) {
        cluster.followers.entry((self.stream.clone(), self.tag.clone())).or_default().insert(follower.clone());
    }

    /// A tag that nothing in the input fills by itself is taken to be pushed by someone.
    pub(super) fn has_image(&self, cluster: &Cluster) -> bool {
        let stream = cluster.objects.get(&self.stream).map(|stream| stream.body.value());
        let lists = |tags: &Value, field: &str| items(tags).iter().any(|it| it[field] == *self.tag);
        match stream {
            None => !cluster.input.holds(&self.stream) && self.builder(cluster).is_none_or(|it| cluster.works(it)),
            Some(stream) if lists(&stream["status"]["tags"], "tag") => true,
            Some(stream) if self.builder(cluster).is_none() => {
                cluster.works(&self.stream) || !lists(&stream["spec"]["tags"], "name")
            }
            Some(_) => false,
        }
    }

    pub(super) fn builder<'a>(&self, cluster: &'a Cluster) -> Option<&'a Key> {
        let mut configs = cluster.input.held.of_kind(BUILD, "BuildConfig");
        let builds_it = |key: &Name, spec: &Value| {
            builds_by_itself(spec) && Self::of(key, &spec["output"]["to"]).is_some_and(|output| output == *self)
        };
        configs.find(|(key, body)| builds_it(key, &body.value()["spec"])).map(|(key, _)| key)
    }

    pub(super) fn missing(&self) -> String {
        format!("imagestreamtags.image.openshift.io \"{}:{}\" not found", self.stream.name, self.tag)
    }

    pub(super) fn awaited(&self, cluster: &Cluster) -> Obstacle {
        let builder = self.builder(cluster).filter(|_| !cluster.lacks(&self.stream));
        Obstacle::until(builder.map_or(&self.stream, |builder| builder), self.missing())
    }

    /// Earlier images stay behind the new one.
    pub(super) fn push(&self, cluster: &mut Cluster, image: &str, generation: Option<i64>) {
        if !cluster.input.holds(&self.stream) {
            cluster.presume(&self.stream, json!({"apiVersion": "image.openshift.io/v1"}));
        }
        let Some(key) = cluster.objects.get_key_value(&self.stream).map(|(key, _)| key.clone()) else { return };
        let earlier = self.latest(cluster).map(|item| item["dockerImageReference"] != image);
        let item = json!({
            "created": TIMESTAMP, "image": image.rsplit('@').next(), "dockerImageReference": image,
            "generation": generation.unwrap_or(cluster.objects[&key].generation),
        });
        cluster.edit(&key, |stream| {
            let (own, mut tags): (Vec<_>, Vec<_>) =
                items(&stream["status"]["tags"]).iter().cloned().partition(|it| it["tag"] == *self.tag);
            let history =
                own.iter().flat_map(|own| items(&own["items"])).filter(|it| it["dockerImageReference"] != image);
            tags.push(json!({"tag": self.tag, "items": Vec::from_iter([&item].into_iter().chain(history))}));
            set(stream, &["status"], "tags", tags);
            set(stream, &["status"], "dockerImageRepository", repository(&self.stream));
        });
        // Whoever waits for a first image tries again by itself.
        let followers = cluster.followers.get(&(self.stream.clone(), self.tag.clone())).cloned().unwrap_or_default();
        for follower in followers.iter().filter(|_| earlier == Some(true)) {
            cluster.restart(follower);
        }
    }
}

fn repository(stream: &Name) -> String {
    format!("{REGISTRY}/{}/{}", stream.namespace.as_deref().unwrap_or_default(), stream.name)
}

/// A tag that is new or has another `from` gets the generation of this write.
pub(super) fn fill_in(cluster: &Cluster, name: &Name, stream: &mut Value) {
    let old = cluster.objects.get(name);
    let earlier = old.map_or(&[][..], |old| items(&old.body.value()["spec"]["tags"]));
    let tags = stream.pointer_mut("/spec/tags").and_then(Value::as_array_mut);
    for tag in tags.into_iter().flatten() {
        let same = earlier.iter().find(|it| it["name"] == tag["name"] && it["from"] == tag["from"]);
        let generation =
            same.map_or_else(|| old.map_or(1, |old| old.generation + 1).into(), |it| it["generation"].clone());
        set(tag, &[], "generation", generation);
    }
}

/// The tags of a stream that have a `from`: each one's spec, itself, and the tag that it is from unless it is imported.
fn tags_of<'a>(stream: &'a Name, spec: &'a Value) -> impl Iterator<Item = (&'a Value, Tag, Option<Tag>)> {
    let own = |name: &Value| Tag { stream: stream.clone(), tag: text(name).into() };
    items(&spec["tags"]).iter().filter(|tag| tag["from"].is_object()).map(move |tag| {
        let is_bare = tag["from"]["kind"] == "ImageStreamTag" && !text(&tag["from"]["name"]).contains(':');
        (tag, own(&tag["name"]), if is_bare { Some(own(&tag["from"]["name"])) } else { Tag::of(stream, &tag["from"]) })
    })
}

/// Imports tags. One that is from another tag of the same stream follows that for good.
pub(super) fn stream(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let (key, spec) = (&subject.key, subject.spec());
    let is_due = |(spec, tag, source): &(&Value, Tag, Option<Tag>)| {
        source.is_none() && tag.latest(cluster).is_none_or(|it| it["generation"].as_i64() < spec["generation"].as_i64())
    };
    let imports: Vec<_> = tags_of(key, spec).filter(is_due).collect();
    let is_new = annotation(subject.body.value(), CHECKED).is_none();
    let repository = filled(&spec["dockerImageRepository"]).filter(|_| is_new);
    if subject.stage == 0 && (repository.is_some() || !imports.is_empty()) {
        return Ok(Next::After(Work::Provision));
    }
    for (spec, tag, _) in imports {
        tag.push(cluster, &tag.made_from(text(&spec["from"]["name"])), spec["generation"].as_i64());
    }
    if let Some(repository) = repository {
        let latest = Tag { stream: Name::clone(key), tag: "latest".into() };
        latest.push(cluster, &format!("{repository}@sha256:{:064x}", digest(repository)), None);
        cluster.edit(key, |stream| set(stream, &["metadata", "annotations"], CHECKED, TIMESTAMP));
    }
    cluster.object_mut(key).working = true;
    for (spec, tag, source) in tags_of(key, spec) {
        if let Some(image) = source.filter(|source| source.stream == **key).and_then(|source| source.image(cluster)) {
            tag.push(cluster, &image, spec["generation"].as_i64());
        }
    }
    Ok(Next::Rest)
}

/// A tag from another stream gets that one's image as it is written, or not at all.
pub(in crate::simulator) fn copy_tags(cluster: &mut Cluster, key: &Key) {
    let (body, generation) = (cluster.objects[key].body.clone(), cluster.objects[key].generation);
    for (_, tag, source) in tags_of(key, &body.value()["spec"]).filter(|(spec, ..)| spec["generation"] == generation) {
        let Some(source) = source.filter(|source| source.stream != **key) else { continue };
        match source.image(cluster) {
            Some(image) => tag.push(cluster, &image, None),
            None => {
                let awaited = source.builder(cluster).map_or(&source.stream, |builder| builder).clone();
                cluster.blame(key, &Obstacle::order(&awaited, Gate::Ready, source.missing()));
            }
        }
    }
}

/// An ImageStreamMapping puts an image into a tag.
pub(in crate::simulator) fn map_image(cluster: &mut Cluster, name: &Name, mapping: &Value) {
    let tag = Tag { stream: beside(name, IMAGE, "ImageStream", &name.name), tag: text(&mapping["tag"]).into() };
    tag.push(cluster, text(&mapping["image"]["dockerImageReference"]), None);
}

/// An ImageStreamTag is a tag of its stream, which is made for it where there is none.
pub(super) fn stream_tag(cluster: &mut Cluster, subject: &Subject) -> Progress {
    write_tag(cluster, &subject.key, Some(subject.body.value()["tag"].clone()));
    cluster.object_mut(&subject.key).working = true;
    Ok(Next::Rest)
}

/// Changes or removes the spec of the tag that an ImageStreamTag's name stands for.
pub(super) fn write_tag(cluster: &mut Cluster, name: &Name, spec: Option<Value>) {
    let (stream, tag) = name.name.split_once(':').unwrap_or((&name.name, "latest"));
    let stream = beside(name, IMAGE, "ImageStream", stream);
    let known = cluster.objects.get_key_value(&stream).map(|(key, _)| key.clone());
    let mut object = known.as_ref().map_or(json!({}), |key| cluster.objects[key].body.value().clone());
    let mut tags: Vec<_> = items(&object["spec"]["tags"]).iter().filter(|it| it["name"] != tag).cloned().collect();
    let key = match (spec, known) {
        (Some(mut wanted), known) => {
            set(&mut wanted, &[], "name", tag);
            tags.push(wanted);
            known.unwrap_or_else(|| cluster.insert(&stream, json!({"apiVersion": "image.openshift.io/v1"})))
        }
        (None, Some(key)) => {
            let rest = Vec::from_iter(items(&object["status"]["tags"]).iter().filter(|it| it["tag"] != tag).cloned());
            set(&mut object, &["status"], "tags", rest);
            key
        }
        (None, None) => return,
    };
    set(&mut object, &["spec"], "tags", tags);
    fill_in(cluster, &stream, &mut object);
    cluster.advance_generation(&key, |stream| {
        for part in ["spec", "status"] {
            set(stream, &[], part, object[part].clone());
        }
    });
    copy_tags(cluster, &key);
    cluster.restart(&key);
}

/// Waits for the images that a workload's triggers name, and puts them into its containers.
pub(super) fn fire_triggers(cluster: &mut Cluster, subject: &Subject) -> Result<(), Obstacle> {
    let key = &subject.key;
    let annotated = annotation(subject.body.value(), "image.openshift.io/triggers");
    let annotated: Value = annotated.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let own = items(&subject.spec()["triggers"]).iter().map(|trigger| &trigger["imageChangeParams"]);
    let automatic =
        own.filter(|it| it["automatic"] == true).chain(items(&annotated).iter().filter(|it| it["paused"] != true));
    let triggers: Vec<(Tag, &Value)> =
        automatic.filter_map(|trigger| Some((Tag::of(key, &trigger["from"])?, trigger))).collect();
    if let Some((tag, _)) = triggers.iter().find(|(tag, _)| !tag.has_image(cluster)) {
        return Err(tag.awaited(cluster));
    }
    if triggers.is_empty() || key.kind == "Pod" {
        return Ok(());
    }
    triggers.iter().for_each(|(tag, _)| tag.follow(cluster, key));
    let mut object = subject.body.value().clone();
    let pod = map_at(&mut object, &["spec", "template", "spec"]);
    let lists = pod.iter_mut().filter(|(list, _)| matches!(list.as_str(), "containers" | "initContainers"));
    let containers = lists.flat_map(|(list, containers)| {
        containers.as_array_mut().into_iter().flatten().enumerate().map(move |container| (list, container))
    });
    for (list, (index, container)) in containers {
        let is_target = |trigger: &Value| {
            let path = text(&trigger["fieldPath"]);
            items(&trigger["containerNames"]).contains(&container["name"])
                || path.contains(&format!(".{list}[{index}]"))
                || path.contains(&format!("=={})", container["name"]))
        };
        if let Some(image) =
            triggers.iter().rfind(|(_, trigger)| is_target(trigger)).and_then(|(tag, _)| tag.image(cluster))
        {
            set(container, &[], "image", image);
        }
    }
    if object != *subject.body.value() {
        cluster.advance_generation(key, |stored| *stored = object);
    }
    Ok(())
}
