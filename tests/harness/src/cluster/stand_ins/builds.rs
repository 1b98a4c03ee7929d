//! Starts a BuildConfig's first Build, and runs Builds in pods.

use serde_json::{Value, json};

use super::images;
use super::pass::Pass;
use super::world::{Object, World};
use crate::cluster::api::{items, text};

pub(super) fn run(world: &World, pass: &mut Pass) {
    for config in
        world.living("BuildConfig").filter(|config| config["status"]["lastVersion"].as_u64().unwrap_or(0) == 0)
    {
        trigger(world, pass, config);
    }
    for build in world.living("Build") {
        if !matches!(text(&build["status"]["phase"]), "Complete" | "Failed" | "Cancelled") {
            let status = advance(world, pass, build);
            pass.set_status(build, status);
        }
    }
}

fn trigger(world: &World, pass: &mut Pass, config: &Object) {
    let spec = &config["spec"];
    let is_automatic =
        |trigger: &Value| matches!(text(&trigger["type"]), "ConfigChange" | "ImageChange" | "imageChange");
    let name = format!("{}-1", config.name());
    if world.get("Build", config.namespace(), &name).is_some_and(|build| build.is_owned_by(config)) {
        return pass.set_status(config, json!({"lastVersion": 1}));
    }
    if !items(&spec["triggers"]).iter().any(is_automatic) {
        return pass.set_status(config, json!({"lastVersion": 0}));
    }
    let base =
        ["sourceStrategy", "dockerStrategy", "customStrategy"].iter().find_map(|it| spec["strategy"][it].get("from"));
    if let Some(base) = base.filter(|base| images::resolve(world, config.namespace(), base).is_none()) {
        let message =
            format!("error instantiating Build from BuildConfig: unable to find latest tagged image {}", base["name"]);
        pass.warn(config, "BuildConfigInstantiateFailed", &message);
        return pass.set_status(config, json!({"lastVersion": 0}));
    }
    let mut annotations = config.steering();
    annotations["openshift.io/build-config.name"] = json!(config.name());
    annotations["openshift.io/build.number"] = json!("1");
    annotations["openshift.io/build.pod-name"] = json!(format!("{name}-build"));
    let build = json!({
        "apiVersion": "build.openshift.io/v1", "kind": "Build",
        "metadata": {
            "name": name, "namespace": config.namespace(), "ownerReferences": config.as_owner(), "annotations": annotations,
            "labels": {"buildconfig": config.name(), "openshift.io/build-config.name": config.name()},
        },
        "spec": {"source": spec["source"], "strategy": spec["strategy"], "output": spec["output"]},
    });
    pass.create("builds", build);
}

fn advance(world: &World, pass: &mut Pass, build: &Object) -> Value {
    let phase = |phase: &str, reason: Option<&str>, message: Option<&str>| json!({"phase": phase, "reason": reason, "message": message});
    let output = images::Tag::of(&build["spec"]["output"]["to"], build.namespace());
    if output.is_some_and(|tag| world.get("ImageStream", tag.namespace, tag.stream).is_none()) {
        return phase("New", Some("InvalidOutputReference"), Some("Output image could not be resolved."));
    }
    let Some(pod) = world.get("Pod", build.namespace(), &format!("{}-build", build.name())) else {
        pass.create("pods", pod(build));
        return phase("Pending", None, None);
    };
    match text(&pod["status"]["phase"]) {
        "Succeeded" => phase("Complete", None, None),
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
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "name": format!("{}-build", build.name()), "namespace": build.namespace(), "ownerReferences": build.as_owner(),
            "labels": {"openshift.io/build.name": build.name()}, "annotations": build.steering(),
        },
        "spec": {"restartPolicy": "Never", "containers": [{"name": "sti-build", "image": "builder"}], "volumes": volumes},
    })
}
