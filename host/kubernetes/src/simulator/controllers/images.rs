//! Image streams, builds, and the triggers that start from an image.

use orchestrate_core::Name;
use orchestrate_core::rules::Gate;
use serde_json::{Value, json};

use super::{Next, Progress, Subject, referent};
use crate::simulator::blame::Obstacle;
use crate::simulator::cluster::Cluster;
use crate::simulator::fields::{TIMESTAMP, annotation, beside, filled, items, map_at, set, text};
use crate::simulator::input::Key;
use crate::simulator::kinds::{BUILD, IMAGE};
use crate::simulator::pods;
use crate::simulator::timing::{Work, digest};

const REGISTRY: &str = "image-registry.openshift-image-registry.svc:5000";
const STRATEGIES: [&str; 3] = ["sourceStrategy", "dockerStrategy", "customStrategy"];

#[derive(PartialEq)]
struct Tag {
    stream: Name,
    tag: String,
}

impl Tag {
    /// None for a reference to anything but a tag of a stream.
    fn of(near: &Name, reference: &Value) -> Option<Self> {
        if filled(&reference["kind"]).is_some_and(|kind| kind != "ImageStreamTag") {
            return None;
        }
        let name = filled(&reference["name"])?;
        let (stream, tag) = name.split_once(':').unwrap_or((name, "latest"));
        let stream = Name { name: stream.into(), ..referent(near, IMAGE, "ImageStream", reference) };
        Some(Self { stream, tag: tag.into() })
    }

    fn image(&self) -> String {
        format!("{}@sha256:{:064x}", repository(&self.stream), digest((&self.stream, &self.tag)))
    }

    /// A tag that nothing in the input fills by itself is taken to be pushed by someone.
    fn has_image(&self, cluster: &Cluster) -> bool {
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

    fn builder<'a>(&self, cluster: &'a Cluster) -> Option<&'a Key> {
        let mut configs = cluster.input.held.of_kind(BUILD, "BuildConfig");
        let builds_it = |key: &Name, spec: &Value| {
            builds_by_itself(spec) && Self::of(key, &spec["output"]["to"]).is_some_and(|output| output == *self)
        };
        configs.find(|(key, body)| builds_it(key, &body.value()["spec"])).map(|(key, _)| key)
    }

    fn missing(&self) -> String {
        format!("imagestreamtags.image.openshift.io \"{}:{}\" not found", self.stream.name, self.tag)
    }

    fn awaited(&self, cluster: &Cluster) -> Obstacle {
        let builder = self.builder(cluster).filter(|_| !cluster.lacks(&self.stream));
        Obstacle::until(builder.map_or(&self.stream, |builder| builder), self.missing())
    }

    fn push(&self, cluster: &mut Cluster) {
        let Some((key, _)) = cluster.objects.get_key_value(&self.stream) else { return };
        let image = self.image();
        let item = json!({"created": TIMESTAMP, "image": image.rsplit('@').next(), "dockerImageReference": image});
        cluster.edit(&key.clone(), |stream| {
            let others = items(&stream["status"]["tags"]).iter().filter(|it| it["tag"] != *self.tag).cloned();
            let tags: Vec<Value> = others.chain([json!({"tag": self.tag, "items": [item]})]).collect();
            set(stream, &["status"], "tags", tags);
            set(stream, &["status"], "dockerImageRepository", repository(&self.stream));
        });
    }
}

fn repository(stream: &Name) -> String {
    format!("{REGISTRY}/{}/{}", stream.namespace.as_deref().unwrap_or_default(), stream.name)
}

pub(super) fn stream(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let imported: Vec<&Value> = items(&subject.spec()["tags"]).iter().filter(|tag| tag["from"].is_object()).collect();
    if subject.stage == 0 && !imported.is_empty() {
        return Ok(Next::After(Work::Provision));
    }
    for tag in imported {
        Tag { stream: Name::clone(&subject.key), tag: text(&tag["name"]).into() }.push(cluster);
    }
    cluster.object_mut(&subject.key).working = true;
    Ok(Next::Rest)
}

fn has_trigger(spec: &Value, kind: &str) -> bool {
    items(&spec["triggers"]).iter().any(|trigger| text(&trigger["type"]).eq_ignore_ascii_case(kind))
}

fn builds_by_itself(spec: &Value) -> bool {
    has_trigger(spec, "ConfigChange") || has_trigger(spec, "ImageChange")
}

/// Starts the first build. Later edits start none, as in OpenShift.
pub(super) fn build_config(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let (key, spec) = (&subject.key, subject.spec());
    if !builds_by_itself(spec) || subject.body.value()["status"]["lastVersion"] != 0 {
        return Ok(Next::Rest);
    }
    let bases = STRATEGIES.iter().map(|strategy| &spec["strategy"][strategy]).chain(items(&spec["source"]["images"]));
    let output = Tag::of(key, &spec["output"]["to"]);
    let mut bases = bases.filter_map(|base| Tag::of(key, &base["from"])).filter(|base| Some(base) != output.as_ref());
    if let Some(base) = bases.find(|base| !base.has_image(cluster)) {
        // An image trigger fires when the image arrives. Without one, instantiation fails.
        return Err(match base.builder(cluster) {
            _ if cluster.lacks(&base.stream) => Obstacle::order(&base.stream, Gate::Exists, base.missing()),
            Some(builder) if !has_trigger(spec, "ImageChange") => Obstacle::order(builder, Gate::Ready, base.missing()),
            _ => base.awaited(cluster),
        });
    }
    let build = json!({
        "apiVersion": "build.openshift.io/v1",
        "metadata": {
            "labels": {"buildconfig": key.name, "openshift.io/build-config.name": key.name},
            "annotations": {"openshift.io/build-config.name": key.name, "openshift.io/build.number": "1"},
        },
        "spec": spec,
        "status": {"phase": "New"},
    });
    let build = cluster.insert_child(key, &beside(key, BUILD, "Build", &format!("{}-1", key.name)), build);
    cluster.wake(&build, Work::Notice);
    cluster.set_status(key, json!({"lastVersion": 1}));
    Ok(Next::Rest)
}

pub(super) fn build(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let (key, spec) = (&subject.key, subject.spec());
    let output = Tag::of(key, &spec["output"]["to"]);
    if subject.stage > 0 {
        output.inspect(|output| output.push(cluster));
        let config = annotation(subject.body.value(), "openshift.io/build-config.name").unwrap_or_default();
        if let Some(config) = cluster.objects.get_mut(&beside(key, BUILD, "BuildConfig", config)) {
            config.working = true;
        }
        return subject.settle(cluster, json!({"phase": "Complete", "completionTimestamp": TIMESTAMP}));
    }
    let account = beside(key, "", "ServiceAccount", filled(&spec["serviceAccount"]).unwrap_or("builder"));
    let checks = [
        ("InvalidOutputReference", output.map_or(Ok(()), |output| pods::has(cluster, &output.stream))),
        ("CannotRetrieveServiceAccount", pods::has_account(cluster, &account)),
        ("MissingPushSecret", has_inputs(cluster, key, spec)),
    ];
    if let Some((reason, obstacle)) = checks.into_iter().find_map(|(reason, check)| Some((reason, check.err()?))) {
        cluster.set_status(key, json!({"phase": "New", "reason": reason, "message": obstacle.message}));
        return Err(obstacle);
    }
    cluster.set_status(key, json!({"phase": "Running", "startTimestamp": TIMESTAMP}));
    Ok(Next::After(Work::Build))
}

fn has_inputs(cluster: &Cluster, build: &Name, spec: &Value) -> Result<(), Obstacle> {
    let source = &spec["source"];
    let secrets = [&source["sourceSecret"], &spec["output"]["pushSecret"]]
        .into_iter()
        .chain(items(&source["secrets"]).iter().map(|it| &it["secret"]))
        .chain(STRATEGIES.iter().map(|strategy| &spec["strategy"][strategy]["pullSecret"]));
    for secret in secrets.filter_map(|secret| filled(&secret["name"])) {
        pods::has_secret(cluster, &beside(build, "", "Secret", secret))?;
    }
    let mut maps = items(&source["configMaps"]).iter().filter_map(|it| filled(&it["configMap"]["name"]));
    maps.try_for_each(|map| pods::has(cluster, &beside(build, "", "ConfigMap", map)))
}

/// Waits for the images that a workload's triggers name, and puts them into its containers.
pub(super) fn fire_triggers(cluster: &mut Cluster, subject: &Subject) -> Result<(), Obstacle> {
    let key = &subject.key;
    let annotated = annotation(subject.body.value(), "image.openshift.io/triggers");
    let annotated: Value = annotated.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let own = items(&subject.spec()["triggers"]).iter().map(|trigger| &trigger["imageChangeParams"]);
    let triggers: Vec<(Tag, &Value)> =
        own.chain(items(&annotated)).filter_map(|trigger| Some((Tag::of(key, &trigger["from"])?, trigger))).collect();
    if let Some((tag, _)) = triggers.iter().find(|(tag, _)| !tag.has_image(cluster)) {
        return Err(tag.awaited(cluster));
    }
    if triggers.is_empty() || key.kind == "Pod" {
        return Ok(());
    }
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
        if let Some((tag, _)) = triggers.iter().find(|(_, trigger)| is_target(trigger)) {
            set(container, &[], "image", tag.image());
        }
    }
    if object != *subject.body.value() {
        cluster.replace(key, object);
    }
    Ok(())
}
