//! ImageStreams as they are written, their imports, and ImageStreamTags, which are views of them.
//!
//! The registry has every image whose name does not hold `no-such`. One that holds `pushed-later` is there on the second try.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Reply, Request, status, stored};
use crate::cluster::api::{Api, Call, items, text};

const CHECKED: &str = "openshift.io/image.dockerRepositoryCheck";
const TIME: &str = "2020-01-01T00:00:00Z";

fn path(namespace: &str, stream: &str) -> String {
    stored("image", "imagestreams", namespace, stream)
}

fn spec_of<'a>(stream: &'a Value, tag: &str) -> &'a Value {
    items(&stream["spec"]["tags"]).iter().find(|it| it["name"] == tag).unwrap_or(&Value::Null)
}

fn status_of<'a>(stream: &'a Value, tag: &str) -> &'a Value {
    items(&stream["status"]["tags"]).iter().find(|it| it["tag"] == tag).unwrap_or(&Value::Null)
}

/// The image that a tag of a stream stands for now.
pub(in crate::cluster) fn resolve<'a>(stream: &'a Value, tag: &str) -> Option<&'a str> {
    status_of(stream, tag)["items"][0]["dockerImageReference"].as_str()
}

/// Replaces a tag's entry in the spec or the status, or with null removes it.
fn put(stream: &mut Value, part: &str, tag: &str, entry: Value) {
    let key = if part == "spec" { "name" } else { "tag" };
    let mut tags: Vec<_> = items(&stream[part]["tags"]).iter().filter(|it| it[key] != tag).cloned().collect();
    tags.extend(entry.is_object().then_some(entry));
    tags.sort_by(|a, b| text(&a[key]).cmp(text(&b[key])));
    stream[part]["tags"] = tags.into();
}

/// Earlier images stay. The same image again only gets the new generation.
fn add_image(stream: &mut Value, tag: &str, image: &str, generation: &Value) {
    let item = json!({"dockerImageReference": image, "image": image.rsplit('@').next(), "created": TIME, "generation": generation});
    let earlier = items(&status_of(stream, tag)["items"]).iter().skip(usize::from(resolve(stream, tag) == Some(image)));
    let entry = json!({"tag": tag, "items": Vec::from_iter([&item].into_iter().chain(earlier))});
    put(stream, "status", tag, entry);
}

/// Gives new and changed tags their generation. A tag from another stream gets its image now or never.
pub(super) async fn admit(api: &Api, stream: &mut Value, old: &Value, namespace: &str) -> Result<(), String> {
    let (name, next) =
        (text(&stream["metadata"]["name"]).to_owned(), json!(old["metadata"]["generation"].as_u64().unwrap_or(0) + 1));
    stream["status"]["dockerImageRepository"] = format!("registry.example.test/{namespace}/{name}").into();
    for mut spec in items(&stream["spec"]["tags"]).to_vec() {
        let (tag, from) = (text(&spec["name"]).to_owned(), spec["from"].clone());
        let earlier = spec_of(old, &tag);
        let is_new = earlier.is_null() || earlier["from"] != from;
        spec["generation"] =
            if is_new || spec["generation"] == 0 { next.clone() } else { earlier["generation"].clone() };
        put(stream, "spec", &tag, spec);
        if from["kind"] != "ImageStreamTag" {
            continue;
        }
        let (source, source_tag) = text(&from["name"]).split_once(':').unwrap_or((&name, text(&from["name"])));
        let place = from["namespace"].as_str().unwrap_or(namespace);
        let source = match (place, source) == (namespace, &name) {
            true => stream.clone(),
            false if !is_new => continue,
            false => match api.send(Call::get(path(place, source))).await {
                (200, source) => source,
                _ => {
                    return Err(format!(
                        "imagestreams {name:?} is invalid: spec.tags[{tag}].from.name: Not found: {}",
                        from["name"]
                    ));
                }
            },
        };
        if let Some(image) = resolve(&source, source_tag).filter(|image| is_new || resolve(stream, &tag) != Some(image))
        {
            add_image(stream, &tag, image, &next);
        }
    }
    Ok(())
}

/// Changes a stream as the server itself does, trying again after a conflict.
async fn update(request: &Request<'_>, name: &str, change: impl Fn(&mut Value) -> Result<(), Reply>) -> Reply {
    let dry_run = request.parameter("dryRun").map_or("", |_| "&dryRun=All");
    loop {
        let (code, mut stream) = request.api.send(Call::get(path(request.namespace, name))).await;
        if code == 404 {
            stream = json!({"apiVersion": "image.openshift.io/v0", "kind": "ImageStream", "metadata": {"name": name}});
        }
        if let Err(reply) = change(&mut stream) {
            return reply;
        }
        let (method, name) = if code == 404 { ("POST", "") } else { ("PUT", name) };
        let path = format!("{}?fieldManager=openshift-apiserver{dry_run}", path(request.namespace, name));
        match request.api.send(Call::new(method, path, Some(stream))).await {
            (409, _) => {}
            reply => return reply,
        }
    }
}

pub(super) async fn import(request: &Request<'_>) -> Reply {
    let (metadata, spec) = (&request.body["metadata"], &request.body["spec"]);
    let (code, answer) = update(request, text(&metadata["name"]), |stream| {
        if metadata["resourceVersion"].is_string() && metadata["resourceVersion"] != stream["metadata"]["resourceVersion"] {
            return Err(status(409, "Conflict", "the image stream was updated"));
        }
        let next = json!(stream["metadata"]["generation"].as_u64().unwrap_or(0) + 1);
        let is_broken = stream["metadata"]["annotations"]["stand-in/fail"] == "image-pull";
        let pull = |from: &str, was_tried: bool| {
            let digest: String = Sha256::digest(from).iter().map(|byte| format!("{byte:02x}")).collect();
            let repository = from.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(from, |parts| parts.0);
            (!is_broken && !from.contains("no-such") && (was_tried || !from.contains("pushed-later"))).then(|| format!("{repository}@sha256:{digest}"))
        };
        for image in items(&spec["images"]) {
            let (tag, from) = (text(&image["to"]["name"]), text(&image["from"]["name"]));
            let message = format!("dockerimage.image.openshift.io {from:?} not found");
            let was_tried = status_of(stream, tag)["conditions"][0]["message"] == message;
            match pull(from, was_tried) {
                Some(image) => add_image(stream, tag, &image, &next),
                // The same failure again leaves no trace.
                None if was_tried => continue,
                None => {
                    let condition = json!({"type": "ImportSuccess", "status": "False", "reason": "NotFound", "generation": next, "message": message});
                    let entry = json!({"tag": tag, "items": items(&status_of(stream, tag)["items"]), "conditions": [condition]});
                    put(stream, "status", tag, entry);
                }
            }
            let mut entry = spec_of(stream, tag).clone();
            (entry["name"], entry["from"], entry["generation"]) = (tag.into(), image["from"].clone(), 0.into());
            put(stream, "spec", tag, entry);
        }
        if let Some(image) = spec["repository"]["from"]["name"].as_str().and_then(|from| pull(from, true)) {
            add_image(stream, "latest", &image, &next);
        }
        stream["metadata"]["annotations"][CHECKED] = TIME.into();
        Ok(())
    })
    .await;
    if code < 300 { (201, request.body.clone()) } else { (code, answer) }
}

/// Puts an image into a tag.
pub(super) async fn map(request: &Request<'_>) -> Reply {
    let mapping = &request.body;
    let add = |stream: &mut Value| {
        let generation = stream["metadata"]["generation"].clone();
        add_image(stream, text(&mapping["tag"]), text(&mapping["image"]["dockerImageReference"]), &generation);
        Ok(())
    };
    match update(request, text(&mapping["metadata"]["name"]), add).await {
        (200, _) => status(201, "", ""),
        refusal => refusal,
    }
}

fn view(stream: &Value, tag: &str) -> Value {
    let (own, spec, status) = (&stream["metadata"], spec_of(stream, tag), status_of(stream, tag));
    let mut metadata = json!({"name": format!("{}:{tag}", text(&own["name"])), "annotations": spec["annotations"]});
    for field in ["namespace", "uid", "resourceVersion", "labels"] {
        metadata[field] = own[field].clone();
    }
    let image = resolve(stream, tag)
        .map(|image| json!({"metadata": {"name": status["items"][0]["image"]}, "dockerImageReference": image}));
    let mut view = json!({});
    let fields = json!({"apiVersion": "image.openshift.io/v1", "kind": "ImageStreamTag", "metadata": metadata, "tag": spec, "conditions": status["conditions"], "image": image});
    super::merge(&mut view, &fields);
    view
}

pub(super) async fn tag(request: &Request<'_>) -> Reply {
    let (method, body) = (request.head.method.as_str(), &request.body);
    let id = if method == "POST" { text(&body["metadata"]["name"]) } else { request.name };
    let missing = || status(404, "NotFound", &format!("imagestreamtags.image.openshift.io {id:?} not found"));
    let Some((name, tag)) = id.split_once(':') else {
        // The selectors are applied to the streams, so a list by name is empty.
        let (code, list) =
            request.api.send(Call::get(format!("{}?{}", path(request.namespace, ""), request.query()))).await;
        let views = items(&list["items"])
            .iter()
            .flat_map(|stream| items(&stream["status"]["tags"]).iter().map(|it| view(stream, text(&it["tag"]))));
        let views: Vec<_> = views.filter(|view| view["image"].is_object()).collect();
        return (
            code,
            json!({"apiVersion": "image.openshift.io/v1", "kind": "ImageStreamTagList", "metadata": {}, "items": views}),
        );
    };
    if method == "GET" {
        let (_, stream) = request.api.send(Call::get(path(request.namespace, name))).await;
        return resolve(&stream, tag).map_or_else(missing, |_| (200, view(&stream, tag)));
    }
    let (code, stream) = update(request, name, |stream| {
        let (old, exists) = (view(stream, tag), stream["metadata"]["uid"].is_string());
        let mut spec = match method {
            "POST" if old["tag"].is_object() => {
                return Err(status(409, "AlreadyExists", &format!("imagestreamtag {id:?} already exists")));
            }
            "POST" => body["tag"].clone(),
            "DELETE" if old["tag"].is_null() && old["image"].is_null() => return Err(missing()),
            "DELETE" => {
                ["spec", "status"].iter().for_each(|part| put(stream, part, tag, Value::Null));
                return Ok(());
            }
            _ => {
                let mut new = request.patched(old.clone());
                let has_other_labels =
                    ![&Value::Null, &old["metadata"]["labels"]].contains(&&new["metadata"]["labels"]);
                if exists && (request.media() == super::APPLY || has_other_labels) {
                    let refusal =
                        "metadata: Invalid value: \"\": may not update fields other than metadata.annotations";
                    return Err(status(
                        422,
                        "Invalid",
                        &format!("ImageStreamTag.image.openshift.io {id:?} is invalid: {refusal}"),
                    ));
                }
                new["tag"]["annotations"] = new["metadata"]["annotations"].clone();
                new["tag"].take()
            }
        };
        spec["name"] = tag.into();
        spec.as_object_mut().expect("it has a name").retain(|_, field| !field.is_null());
        put(stream, "spec", tag, spec);
        Ok(())
    })
    .await;
    match method {
        _ if code >= 300 => (code, stream),
        "DELETE" => status(200, "", ""),
        _ => (if method == "POST" { 201 } else { code }, view(&stream, tag)),
    }
}
