//! The fields that are secret because of an object's kind. Credentials in other fields are known by their form.

use orchestrate_core::{Secrets, pointer_to};
use serde_json::Value;

/// Annotations in which tools keep a copy of the whole object, or a token.
const COPIES: [&str; 6] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "kapp.k14s.io/original",
    "kapp.k14s.io/original-diff",
    "objectset.rio.cattle.io/applied",
    "banzaicloud.com/last-applied",
    "openshift.io/token-secret.value",
];

/// The JSON pointers of an object's sensitive fields. Their values and its other credentials are added to `secrets`.
pub(crate) fn sensitive_fields(object: &Value, secrets: &Secrets) -> Vec<String> {
    secrets.learn(object);
    fields_of_kind(object, secrets)
}

pub(crate) fn fields_of_kind(object: &Value, secrets: &Secrets) -> Vec<String> {
    let kind = object["kind"].as_str().unwrap_or_default();
    let mut fields: Vec<String> = match kind {
        "Secret" if object["apiVersion"] == "v1" => vec!["/data".into(), "/stringData".into()],
        "Route" => vec!["/spec/tls/key".into()],
        "OAuthClient" => vec!["/secret".into(), "/additionalSecrets".into()],
        "BuildConfig" => {
            let triggers = 0..object["spec"]["triggers"].as_array().map_or(0, Vec::len);
            let hooks = ["github", "gitlab", "bitbucket", "generic"];
            triggers.flat_map(|index| hooks.map(|hook| format!("/spec/triggers/{index}/{hook}/secret"))).collect()
        }
        _ => Vec::new(),
    };
    fields.retain(|field| object.pointer(field).is_some());
    for value in fields.iter().filter_map(|field| object.pointer(field)) {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        values.iter().filter_map(Value::as_str).for_each(|text| secrets.add(text));
    }
    let annotations = &object["metadata"]["annotations"];
    let copies = COPIES.iter().filter(|&key| annotations.get(key).is_some());
    fields.extend(copies.map(|key| pointer_to("/metadata/annotations", key)));
    fields
}

#[cfg(test)]
mod tests {
    use orchestrate_core::MASK;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_known_in_both_forms_and_in_its_copy() {
        let secrets = Secrets::default();
        let object = json!({"apiVersion": "v1", "kind": "Secret",
            "metadata": {"annotations": {"kapp.k14s.io/original": r#"{"kind":"Secret","stringData":{"c":"third-one"}}"#}},
            "data": {"a": "Zmlyc3Qtb25l"}, "stringData": {"b": "second-one"}});
        let fields = sensitive_fields(&object, &secrets);
        assert_eq!(fields, ["/data", "/stringData", "/metadata/annotations/kapp.k14s.io~1original"]);
        for form in ["first-one", "Zmlyc3Qtb25l", "second-one", "c2Vjb25kLW9uZQ==", "third-one"] {
            assert_eq!(secrets.mask(form), MASK, "{form}");
        }
    }
}
