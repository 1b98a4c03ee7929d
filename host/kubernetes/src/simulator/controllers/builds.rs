//! BuildConfigs and their builds.

use orchestrate_core::Name;
use orchestrate_core::rules::Gate;
use serde_json::{Value, json};

use super::images::Tag;
use super::{Next, Progress, Subject};
use crate::simulator::blame::Obstacle;
use crate::simulator::cluster::Cluster;
use crate::simulator::fields::{TIMESTAMP, annotation, beside, filled, items, set, text};
use crate::simulator::input::Key;
use crate::simulator::kinds::BUILD;
use crate::simulator::pods;
use crate::simulator::timing::Work;

const STRATEGIES: [&str; 3] = ["sourceStrategy", "dockerStrategy", "customStrategy"];

pub(super) fn has_trigger(spec: &Value, kind: &str) -> bool {
    items(&spec["triggers"]).iter().any(|trigger| text(&trigger["type"]).eq_ignore_ascii_case(kind))
}

pub(super) fn builds_by_itself(spec: &Value) -> bool {
    has_trigger(spec, "ConfigChange") || has_trigger(spec, "ImageChange")
}

/// Starts the first build, and one for each new image of a trigger. An edit starts none.
pub(super) fn build_config(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let (key, spec, status) = (&subject.key, subject.spec(), &subject.body.value()["status"]);
    if !builds_by_itself(spec) {
        return Ok(Next::Rest);
    }
    triggers(key, spec).for_each(|(tag, _)| tag.follow(cluster, key));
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
    let present = records(cluster, key, spec);
    let is_news = |(record, (tag, _)): (&Value, (Tag, _))| {
        Some(&tag) != output.as_ref() && !items(&status["imageChangeTriggers"]).contains(record)
    };
    if status["lastVersion"] == 0 {
        instantiate(cluster, key, &json!([{"message": "Build configuration change"}]));
    } else if present.iter().zip(triggers(key, spec)).any(is_news) {
        instantiate(cluster, key, &json!([{"message": "Image change"}]));
    } else if items(&status["imageChangeTriggers"]) != present {
        cluster.edit(key, |config| set(config, &["status"], "imageChangeTriggers", present));
    }
    Ok(Next::Rest)
}

/// The tag of each image trigger, and how the BuildConfig names it.
fn triggers<'a>(key: &'a Name, spec: &'a Value) -> impl Iterator<Item = (Tag, &'a Value)> {
    let base = STRATEGIES.iter().find_map(|strategy| spec["strategy"][strategy].get("from"));
    let on_images = items(&spec["triggers"]).iter().filter(|it| text(&it["type"]).eq_ignore_ascii_case("ImageChange"));
    on_images.filter(|trigger| trigger["imageChange"]["paused"] != true).filter_map(move |trigger| {
        let from = trigger["imageChange"].get("from").or(base)?;
        Some((Tag::of(key, from)?, from))
    })
}

fn records(cluster: &mut Cluster, key: &Name, spec: &Value) -> Vec<Value> {
    let record = |(tag, from): (Tag, &Value)| json!({"from": {"name": from["name"]}, "lastTriggeredImageID": tag.image(cluster)});
    triggers(key, spec).map(record).collect()
}

/// Starts the next build from the BuildConfig as it is.
pub(in crate::simulator) fn instantiate(cluster: &mut Cluster, key: &Key, causes: &Value) {
    let config = cluster.objects[key].body.clone();
    let (number, mut spec) =
        (config.value()["status"]["lastVersion"].as_i64().unwrap_or(0) + 1, config.value()["spec"].clone());
    let records = records(cluster, key, &spec);
    for strategy in STRATEGIES {
        if let Some(image) = Tag::of(key, &spec["strategy"][strategy]["from"]).and_then(|tag| tag.image(cluster)) {
            set(&mut spec, &["strategy", strategy], "from", json!({"kind": "DockerImage", "name": image}));
        }
    }
    set(&mut spec, &[], "triggeredBy", causes.clone());
    let build = json!({
        "apiVersion": "build.openshift.io/v1",
        "metadata": {
            "labels": {"buildconfig": key.name, "openshift.io/build-config.name": key.name},
            "annotations": {"openshift.io/build-config.name": key.name, "openshift.io/build.number": number.to_string()},
        },
        "spec": spec,
        "status": {"phase": "New"},
    });
    cluster.set_status(key, json!({"lastVersion": number, "imageChangeTriggers": records}));
    let build = cluster.insert_child(key, &beside(key, BUILD, "Build", &format!("{}-{number}", key.name)), build);
    cluster.wake(&build, Work::Notice);
}

pub(super) fn build(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let (key, spec) = (&subject.key, subject.spec());
    let output = Tag::of(key, &spec["output"]["to"]);
    if subject.stage > 0 {
        output.inspect(|output| output.push(cluster, &output.made_from(key), None));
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
