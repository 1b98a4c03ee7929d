//! Finds the secrets in an object.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use orchestrate_core::{Secrets, pointer_to};
use orchestrate_input::is_credential_name;
use serde_json::{Map, Value};

/// Annotations in which tools keep a copy of the whole object, or a token.
const COPIES: [&str; 6] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "kapp.k14s.io/original",
    "kapp.k14s.io/original-diff",
    "objectset.rio.cattle.io/applied",
    "banzaicloud.com/last-applied",
    "openshift.io/token-secret.value",
];

/// The JSON pointers of an object's sensitive fields. Their values are added to `secrets`.
pub(crate) fn sensitive_fields(object: &Value, secrets: &Secrets) -> Vec<String> {
    let mut search = Search { secrets, path: Vec::new(), found: Vec::new() };
    let kind = object["kind"].as_str().unwrap_or_default();
    match kind {
        "Secret" if object["apiVersion"] == "v1" => search.secret(object),
        // A schema describes credentials, and holds none.
        "CustomResourceDefinition" => {}
        _ => search.visit(object),
    }
    match kind {
        "Route" => search.field(object, "/spec/tls/key".into()),
        "OAuthClient" => ["/secret", "/additionalSecrets"].into_iter().for_each(|at| search.field(object, at.into())),
        "BuildConfig" => {
            for index in 0..object["spec"]["triggers"].as_array().map_or(0, Vec::len) {
                for hook in ["github", "gitlab", "bitbucket", "generic"] {
                    search.field(object, format!("/spec/triggers/{index}/{hook}/secret"));
                }
            }
        }
        _ => {}
    }
    let annotations = &object["metadata"]["annotations"];
    let copies = COPIES.iter().filter(|&key| annotations.get(key).is_some());
    search.found.extend(copies.map(|key| pointer_to("/metadata/annotations", key)));
    search.found
}

struct Search<'a> {
    secrets: &'a Secrets,
    path: Vec<Step<'a>>,
    found: Vec<String>,
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Search<'a> {
    fn secret(&mut self, object: &Value) {
        for (field, is_encoded) in [("data", true), ("stringData", false)] {
            let Some(entries) = object.get(field) else { continue };
            self.found.push(format!("/{field}"));
            for text in entries.as_object().into_iter().flat_map(Map::values).filter_map(Value::as_str) {
                self.secret_value(text, is_encoded);
            }
        }
    }

    /// A server may quote either form, whichever one it was sent.
    fn secret_value(&self, text: &str, is_encoded: bool) {
        if !is_encoded {
            self.secrets.add(text);
            self.secrets.add(&STANDARD.encode(text));
            return;
        }
        self.secrets.add(text);
        if let Some(Ok(plain)) = STANDARD.decode(text.replace(['\n', '\r'], "")).ok().map(String::from_utf8) {
            self.secrets.add(&plain);
        }
    }

    fn field(&mut self, object: &Value, pointer: String) {
        if let Some(value) = object.pointer(&pointer) {
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            values.iter().filter_map(Value::as_str).for_each(|text| self.secrets.add(text));
            self.found.push(pointer);
        }
    }

    fn visit(&mut self, value: &'a Value) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(key, field)| self.entry(fields, key, field)),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.path.push(Step::Index(index));
                    self.visit(item);
                    self.path.pop();
                }
            }
            Value::String(text) if text.contains("PRIVATE KEY-----") => self.mark(text),
            Value::String(text) if text.contains('@') => passwords_in_urls(text).for_each(|p| self.secrets.add(p)),
            _ => {}
        }
    }

    fn entry(&mut self, fields: &Map<String, Value>, key: &'a str, value: &'a Value) {
        if matches!(key, "labels" | "matchLabels" | "selector" | "managedFields") {
            return;
        }
        // A variable is `{name: DB_PASSWORD, value: ...}`, and some operators write `password: {value: ...}`.
        let name = match (key, fields.get("name"), self.path.last()) {
            ("value", Some(Value::String(name)), _) => name,
            ("value", None, Some(&Step::Key(parent))) => parent,
            _ => key,
        };
        self.path.push(Step::Key(key));
        match value {
            Value::String(text) if is_credential(name, text) => self.mark(text),
            _ => self.visit(value),
        }
        self.path.pop();
    }

    fn mark(&mut self, text: &str) {
        self.secrets.add(text);
        self.found.push(self.path.iter().fold(String::new(), |parent, step| match step {
            Step::Key(key) => pointer_to(&parent, key),
            Step::Index(index) => format!("{parent}/{index}"),
        }));
    }
}

pub(crate) fn is_credential(name: &str, text: &str) -> bool {
    if !is_credential_name(name) {
        return false;
    }
    let is_switch = ["", "true", "false", "yes", "no"].iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_path = text.starts_with('/') && text[1..].contains('/') && !text.contains(['+', '=']);
    let is_variable = text.starts_with("$(") && text.ends_with(')');
    !(is_switch || is_path || is_variable || names_a_secret(name, text))
}

/// `tlsSecret: web-tls` and `secretKey: password` say where a credential is. The rules need to see those.
fn names_a_secret(name: &str, text: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "");
    let may_refer = ["secret", "secretkey", "credential", "credentials"].iter().any(|end| name.ends_with(end));
    let is_word = |word: &str| word.len() < 20 && word.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9'));
    let is_mostly_letters = 4 * text.bytes().filter(u8::is_ascii_digit).count() < text.len();
    may_refer && !name.ends_with("clientsecret") && is_mostly_letters && text.split(['-', '.', '/']).all(is_word)
}

fn passwords_in_urls(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let authority = rest.split(|c: char| c.is_whitespace() || matches!(c, '/' | '"' | '\'')).next()?;
        let (_, password) = authority.rsplit_once('@')?.0.split_once(':')?;
        Some(password).filter(|password| !password.starts_with(['$', '{', '%', '<']))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_known_in_both_forms_and_in_its_copy() {
        let secrets = Secrets::default();
        let object = json!({"apiVersion": "v1", "kind": "Secret",
            "metadata": {"annotations": {"kapp.k14s.io/original": "{}"}},
            "data": {"a": "Zmlyc3Qtb25l"}, "stringData": {"b": "second-one"}});
        let fields = sensitive_fields(&object, &secrets);
        assert_eq!(fields, ["/data", "/stringData", "/metadata/annotations/kapp.k14s.io~1original"]);
        for form in ["first-one", "Zmlyc3Qtb25l", "second-one", "c2Vjb25kLW9uZQ=="] {
            assert!(secrets.occur_in(form), "{form}");
        }
    }

    #[test]
    fn credentials_are_marked_and_references_to_them_are_not() {
        let secrets = Secrets::default();
        let object = json!({"kind": "Thing", "spec": {
            "env": [
                {"name": "DB_PASSWORD", "value": "hunter-two"},
                {"name": "TLS_SECRET", "value": "web-tls"},
                {"name": "GOOGLE_APPLICATION_CREDENTIALS", "value": "/etc/gcp/key.json"},
                {"name": "DB", "value": "postgres://app:in-the-url@db/app"}],
            "password": {"value": "inline"},
            "pem": "-----BEGIN EC PRIVATE KEY-----\nabc",
            "secretKey": "password"}});
        assert_eq!(sensitive_fields(&object, &secrets), ["/spec/env/0/value", "/spec/password/value", "/spec/pem"]);
        assert_eq!(secrets.mask("hunter-two in-the-url web-tls"), "<sensitive> <sensitive> web-tls");
    }
}
