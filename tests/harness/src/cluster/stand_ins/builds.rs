//! Starts a BuildConfig's first Build and one for each new image of a trigger, and runs Builds in pods.

use serde_json::{Value, json};

use super::images;
use super::pass::Pass;
use super::world::{Object, World};
use crate::cluster::api::{items, text};

pub(super) fn run(world: &World, pass: &mut Pass) {
    for config in world.living("BuildConfig") {
        trigger(world, pass, config);
        prune(world, pass, config);
    }
    for build in world.living("Build") {
        if !matches!(text(&build["status"]["phase"]), "Complete" | "Failed" | "Cancelled") {
            let status = advance(world, pass, build);
            pass.set_status(build, status);
        }
    }
}

fn trigger(world: &World, pass: &mut Pass, config: &Object) {
    let (spec, status) = (&config["spec"], &config["status"]);
    let base =
        ["sourceStrategy", "dockerStrategy", "customStrategy"].iter().find_map(|it| spec["strategy"][it].get("from"));
    let has_news = |trigger: &Value| {
        let from = trigger["imageChange"].get("from").or(base).unwrap_or(&Value::Null);
        let record = |image| json!({"from": {"name": from["name"]}, "lastTriggeredImageID": image});
        trigger["type"] == "ImageChange"
            && trigger["imageChange"]["paused"] != true
            && images::resolve(world, config.namespace(), from)
                .is_some_and(|image| !items(&status["imageChangeTriggers"]).contains(&record(image)))
    };
    let cause = match items(&spec["triggers"]) {
        triggers if triggers.iter().any(has_news) => "Image change",
        triggers if status["lastVersion"] == 0 && triggers.iter().any(|it| it["type"] == "ConfigChange") => {
            "Build configuration change"
        }
        _ => return,
    };
    if let Some(base) = base
        .filter(|base| base["kind"] == "ImageStreamTag" && images::resolve(world, config.namespace(), base).is_none())
    {
        let message =
            format!("error instantiating Build from BuildConfig: unable to find latest tagged image {}", base["name"]);
        return pass.warn(config, "BuildConfigInstantiateFailed", &message);
    }
    let request = json!({"lastVersion": status["lastVersion"], "triggeredBy": [{"message": cause}]});
    pass.send("POST", &format!("{}/instantiate", config.path.replace("/v0/", "/v1/")), request);
}

/// Only to the limits that a BuildConfig names.
fn prune(world: &World, pass: &mut Pass, config: &Object) {
    for (limit, phase) in [("successfulBuildsHistoryLimit", "Complete"), ("failedBuildsHistoryLimit", "Failed")] {
        let Some(limit) = config["spec"][limit].as_u64() else { continue };
        let is_own = |build: &&Object| build["metadata"]["ownerReferences"][0]["uid"] == config.uid();
        let mut ended =
            Vec::from_iter(world.living("Build").filter(is_own).filter(|it| it["status"]["phase"] == phase));
        ended.sort_by_key(|build| (build.name().len(), build.name().to_owned()));
        ended.iter().rev().skip(limit as usize).for_each(|build| pass.delete_now(build));
    }
}

fn digest(build: &Object) -> String {
    format!("sha256:{}", build.uid().replace('-', "").repeat(2))
}

/// Adds the build's image to its stream, and says whether that has it.
fn push(world: &World, pass: &mut Pass, build: &Object, tag: &images::Tag) -> bool {
    let Some(stream) = world.get("ImageStream", tag.namespace, tag.stream) else { return false };
    let digest = digest(build);
    let (own, mut tags): (Vec<_>, Vec<_>) =
        items(&stream["status"]["tags"]).iter().cloned().partition(|it| it["tag"] == tag.name);
    let earlier = own.first().map_or(&[][..], |own| items(&own["items"]));
    if earlier.iter().any(|item| item["image"] == digest) {
        return true;
    }
    let image = format!("{}@{digest}", text(&stream["status"]["dockerImageRepository"]));
    let item = json!({
        "dockerImageReference": image, "image": digest, "generation": stream["metadata"]["generation"],
        "created": pass.since(build, "pushed"),
    });
    tags.push(json!({"tag": tag.name, "items": Vec::from_iter([&item].into_iter().chain(earlier))}));
    pass.patch(stream, json!({"status": {"tags": tags}}));
    false
}

fn advance(world: &World, pass: &mut Pass, build: &Object) -> Value {
    let phase = |phase: &str, reason: Option<&str>, message: Option<&str>| json!({"phase": phase, "reason": reason, "message": message});
    let output = images::Tag::of(&build["spec"]["output"]["to"], build.namespace());
    if output.as_ref().is_some_and(|tag| world.get("ImageStream", tag.namespace, tag.stream).is_none()) {
        return phase("New", Some("InvalidOutputReference"), Some("Output image could not be resolved."));
    }
    let Some(pod) = world.get("Pod", build.namespace(), &format!("{}-build", build.name())) else {
        pass.create("pods", pod(build));
        return phase("Pending", None, None);
    };
    match text(&pod["status"]["phase"]) {
        "Succeeded" if output.is_none_or(|tag| push(world, pass, build, &tag)) => {
            let mut status = phase("Complete", None, None);
            status["completionTimestamp"] = json!(pass.since(build, "Complete"));
            status["output"] = json!({"to": {"imageDigest": digest(build)}});
            status
        }
        "Failed" => {
            let mut status =
                phase("Failed", Some("GenericBuildFailed"), Some("Generic Build failure - check logs for details."));
            status["logSnippet"] = json!(build.annotation("stand-in/log"));
            status
        }
        _ => phase("Running", None, None),
    }
}

fn pod(build: &Object) -> Value {
    let source = &build["spec"]["source"];
    let secrets = items(&source["secrets"]).iter().map(|it| &it["secret"]);
    let secrets = secrets.chain([&source["sourceSecret"], &build["spec"]["output"]["pushSecret"]]);
    let volume = |(index, name)| json!({"name": format!("secret-{index}"), "secret": {"secretName": name}});
    let volumes: Vec<_> = secrets.filter_map(|secret| secret["name"].as_str()).enumerate().map(volume).collect();
    let dockerfile = text(&source["dockerfile"]);
    let command = if dockerfile.contains("RUN false") { "false" } else { "true" };
    let mut steering = build.steering();
    if let Some(seconds) = dockerfile.lines().find_map(|line| line.strip_prefix("RUN sleep ")) {
        steering["stand-in/start-after"] = format!("{seconds}s").into();
    }
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "name": format!("{}-build", build.name()), "namespace": build.namespace(), "ownerReferences": build.as_owner(),
            "labels": {"openshift.io/build.name": build.name()}, "annotations": steering,
        },
        "spec": {"restartPolicy": "Never", "containers": [{"name": "sti-build", "image": "builder", "command": [command]}], "volumes": volumes},
    })
}
