//! The subresources that start a build and a rollout.

use serde_json::{Value, json};

use super::images::resolve;
use super::{Reply, Request, status, stored};
use crate::cluster::api::{Call, items, text};

pub(super) async fn rollout(request: &Request<'_>) -> Reply {
    let path = stored("apps", "deploymentconfigs", request.namespace, request.name);
    loop {
        let (code, mut config) = request.api.send(Call::get(&path)).await;
        if code != 200 {
            return (code, config);
        }
        for index in 0..items(&config["spec"]["triggers"]).len() {
            let parameters = config["spec"]["triggers"][index]["imageChangeParams"].clone();
            if request.body["latest"] == true
                && let Some(image) = image_of(request, &parameters["from"]).await
            {
                let containers = config["spec"]["template"]["spec"]["containers"].as_array_mut().into_iter().flatten();
                containers
                    .filter(|it| items(&parameters["containerNames"]).contains(&it["name"]))
                    .for_each(|it| it["image"] = json!(image));
                config["spec"]["triggers"][index]["imageChangeParams"]["lastTriggeredImage"] = json!(image);
            }
        }
        // The new images and the new version are one change on OpenShift. Here the controller goes by this mark.
        let version = config["status"]["latestVersion"].as_u64().unwrap_or(0) + 1;
        config["metadata"]["annotations"]["stand-in/requested-version"] = version.to_string().into();
        match request.api.send(Call::new("PUT", format!("{path}?fieldManager=openshift-apiserver"), Some(config))).await
        {
            (409, _) => {}
            (200, _) => {
                let patch = json!({"status": {"latestVersion": version}});
                let status = format!("{path}/status?fieldManager=openshift-apiserver");
                return request.api.send(Call::new("PATCH", status, Some(patch))).await;
            }
            refusal => return refusal,
        }
    }
}

pub(super) async fn build(request: &Request<'_>) -> Reply {
    let (namespace, name) = (request.namespace, request.name);
    let path = stored("build", "buildconfigs", namespace, name);
    let (config, number, spec) = loop {
        let (code, config) = request.api.send(Call::get(&path)).await;
        if code != 200 {
            return (code, config);
        }
        if request.body.get("lastVersion").is_some_and(|version| *version != config["status"]["lastVersion"]) {
            return status(400, "BadRequest", "the LastVersion on the build config does not match the build request");
        }
        let mut spec = json!({"triggeredBy": items(&request.body["triggeredBy"])});
        for part in
            ["source", "strategy", "output", "postCommit"].into_iter().filter(|part| config["spec"][part].is_object())
        {
            spec[part] = config["spec"][part].clone();
        }
        let strategy = spec["strategy"].as_object_mut().into_iter().flatten().find(|(_, it)| it.is_object());
        let mut base = Value::Null;
        if let Some((_, strategy)) = strategy {
            base = strategy["from"].clone();
            if base["kind"] == "ImageStreamTag" {
                let Some(image) = image_of(request, &base).await else {
                    return status(404, "NotFound", &format!("unable to find latest tagged image {}", base["name"]));
                };
                strategy["from"] = json!({"kind": "DockerImage", "name": image});
            }
            if let Some(more) = request.body["env"].as_array() {
                strategy["env"] = items(&strategy["env"]).iter().chain(more).cloned().collect();
            }
        }
        let mut records = Vec::new();
        for trigger in items(&config["spec"]["triggers"]).iter().filter(|trigger| trigger["type"] == "ImageChange") {
            let from = trigger["imageChange"].get("from").unwrap_or(&base);
            let image = image_of(request, from).await.unwrap_or_default();
            records.push(json!({"from": {"name": from["name"]}, "lastTriggeredImageID": image}));
        }
        // As on OpenShift, the count rises before the Build exists.
        let number = config["status"]["lastVersion"].as_u64().unwrap_or(0) + 1;
        let precondition = json!({"resourceVersion": config["metadata"]["resourceVersion"]});
        let patch =
            json!({"metadata": precondition, "status": {"lastVersion": number, "imageChangeTriggers": records}});
        match request
            .api
            .send(Call::new("PATCH", format!("{path}?fieldManager=openshift-apiserver"), Some(patch)))
            .await
        {
            (409, _) => {}
            (200, _) => break (config, number, spec),
            refusal => return refusal,
        }
    };
    let steering = config["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| key.starts_with("stand-in/"));
    let mut annotations: Value = steering.map(|(key, value)| (key.clone(), value.clone())).collect();
    annotations["openshift.io/build-config.name"] = json!(name);
    annotations["openshift.io/build.number"] = json!(number.to_string());
    annotations["openshift.io/build.pod-name"] = json!(format!("{name}-{number}-build"));
    let mut labels = config["metadata"]["labels"].clone();
    (labels["buildconfig"], labels["openshift.io/build-config.name"]) = (json!(name), json!(name));
    let owner = json!({"apiVersion": "build.openshift.io/v1", "kind": "BuildConfig", "name": name, "uid": config["metadata"]["uid"], "controller": true});
    let metadata = json!({"name": format!("{name}-{number}"), "ownerReferences": [owner], "annotations": annotations, "labels": labels});
    let build = json!({"apiVersion": "build.openshift.io/v0", "kind": "Build", "metadata": metadata, "spec": spec});
    let builds = format!("{}?fieldManager=openshift-apiserver", stored("build", "builds", namespace, ""));
    request.api.send(Call::new("POST", builds, Some(build))).await
}

async fn image_of(request: &Request<'_>, from: &Value) -> Option<String> {
    let name = from["name"].as_str().filter(|_| from["kind"] == "ImageStreamTag")?;
    let (stream, tag) = name.split_once(':').unwrap_or((name, "latest"));
    let namespace = Some(text(&from["namespace"])).filter(|it| !it.is_empty()).unwrap_or(request.namespace);
    let (_, stream) = request.api.send(Call::get(stored("image", "imagestreams", namespace, stream))).await;
    resolve(&stream, tag).map(String::from)
}
