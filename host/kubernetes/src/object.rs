//! Turns an API object, from a file or a server, into a resource.

mod scope;
mod sensitive;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use orchestrate_core::{Body, Name, Resource, Secrets, Target, pointer_to};
use serde_json::Value;

pub(crate) use orchestrate_core::is_credential;
pub(crate) use scope::is_cluster_scoped;
pub(crate) use sensitive::{fields_of_kind, sensitive_fields};

/// The annotation with the digest of the manifest that was last applied.
pub(crate) const APPLIED: &str = "orchestrate/applied";

/// The API group of an `apiVersion`; empty for the core group.
pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The text at a JSON pointer; empty where there is none.
pub(crate) fn text_at<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The name that an object gives itself. Parts that it lacks are empty.
pub(crate) fn name_of(object: &Value) -> Name {
    fn text(value: &Value) -> &str {
        value.as_str().unwrap_or_default()
    }
    let metadata = &object["metadata"];
    let namespace = Some(text(&metadata["namespace"])).filter(|namespace| !namespace.is_empty());
    Name::new(group_of(text(&object["apiVersion"])), text(&object["kind"]), namespace, text(&metadata["name"]))
}

/// Whether it is lower-case words of letters, digits and `-`, with dots between them.
pub(crate) fn is_subdomain(name: &str) -> bool {
    name.split('.').all(|word| {
        word.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && !(word.is_empty() || word.starts_with('-') || word.ends_with('-'))
    })
}

/// A live object, with a Secret's data also decoded to where a manifest would write it.
pub(crate) fn with_string_data(mut object: Value) -> Value {
    if let (Some("Secret"), Some(data)) = (object["kind"].as_str(), object["data"].as_object()) {
        let decode = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok();
        let decoded = data.iter().filter_map(|(key, value)| Some((key.clone(), Value::from(decode(value)?))));
        object["stringData"] = Value::Object(decoded.collect());
    }
    object
}

/// A compact body with its sensitive fields marked, and their values added to `secrets`.
///
/// The object must have its `apiVersion` and `kind`, which the items of a server's list lack.
pub(crate) fn body(object: &Value, secrets: &Secrets) -> Body {
    Body::learnt(object, sensitive::fields_of_kind(object, secrets), secrets)
}

/// A resource that is wanted as `object`.
pub(crate) fn desired(target: Target, name: Name, object: &Value, secrets: &Secrets) -> Resource {
    let body = body(object, secrets);
    let resource = described(target, name, object, &body);
    Resource { desired: Some(body), ..resource }
}

/// A resource that was observed as `object`.
pub(crate) fn live(target: Target, object: &Value, secrets: &Secrets) -> Resource {
    let body = body(object, secrets);
    let resource = described(target, name_of(object), object, &body);
    Resource { live: Some(body), ..resource }
}

fn described(target: Target, name: Name, object: &Value, body: &Body) -> Resource {
    let metadata = &object["metadata"];
    let mut annotations = texts(&metadata["annotations"]);
    if !body.sensitive().is_empty() {
        annotations.retain(|key, _| !body.sensitive().contains(&pointer_to("/metadata/annotations", key)));
    }
    Resource { labels: texts(&metadata["labels"]), annotations, ..Resource::new(target, name) }
}

fn texts(mapping: &Value) -> BTreeMap<String, String> {
    let entries = mapping.as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}
