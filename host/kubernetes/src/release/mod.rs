//! What is stored of a chart's release: our rendering, and Helm's own record.

mod copies;
mod hand_edits;
mod helm_release;
mod rendering;

use std::io::{Read, Write};
use std::sync::{Arc, OnceLock};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use orchestrate_core::Source;
use orchestrate_input::{Scalars, documents};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::copies::{decoded, with_new_copies};
pub(crate) use self::hand_edits::{HandEdits, field, is_set_by_another, set_value, values_of};
pub(crate) use self::helm_release::{ADOPTED, HelmRelease};
pub(crate) use self::rendering::{DEPLOYED, Lookup, Lookups, Marks, Occasion, Rendering};

/// The annotation that says which release an object is of, as `NAMESPACE/NAME`.
pub(crate) const RELEASE: &str = "orchestrate/release";
/// The annotation by which the rules know what in a release is from a `crds` folder.
pub(crate) const PART: &str = "orchestrate/release-part";
pub(crate) const DEFINITIONS: &str = "crds";
/// Far more than fits into a Secret.
const LARGEST_UNPACKED: u64 = 256 << 20;

/// One document that a template gave.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Manifest {
    /// Its path inside the chart.
    pub template: String,
    pub text: String,
    pub is_hook: bool,
    /// A chart's CRDs can be megabytes of YAML.
    #[serde(skip)]
    parsed: Arc<OnceLock<Value>>,
}

impl Manifest {
    /// `source` starts with the chart's name.
    fn new(source: &str, text: &str, is_hook: bool) -> Self {
        let template = source.split_once('/').unwrap_or_default().1.into();
        Self { template, text: format!("{text}\n"), is_hook, parsed: Arc::default() }
    }

    /// Null where it has only comments, or does not parse.
    pub fn object(&self) -> &Value {
        self.parsed.get_or_init(|| {
            let (mut documents, _) = documents(&Source::from_text("", &self.text), Scalars::Typed);
            documents.pop().map(|it| it.value).unwrap_or_default()
        })
    }

    /// Itself, unless it is a list of objects.
    fn items(self) -> Vec<Self> {
        let list = if self.text.contains("List") && self.text.contains("items") { self.object() } else { &Value::Null };
        match list["items"].as_array().filter(|items| items.iter().all(|it| it["kind"].is_string())) {
            Some(items) if list["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) => {
                items.iter().flat_map(|item| self.holding(item).items()).collect()
            }
            _ => vec![self],
        }
    }

    pub fn holding(&self, object: &Value) -> Self {
        let (text, template) = (format!("{object:#}\n"), self.template.clone());
        Self { text, template, is_hook: self.is_hook, parsed: Arc::default() }
    }
}

/// Helm heads each document with its template.
pub(crate) fn split_manifests(output: &str) -> Vec<Manifest> {
    // Each loses one line break and gets it back. Blank lines at its end may be part of a `|+` text.
    let output = format!("\n{}", output.strip_suffix('\n').unwrap_or(output));
    let parts =
        output.split("\n---\n# Source: ").filter_map(|part| part.split_once('\n').filter(|it| !it.0.is_empty()));
    let manifests = parts.map(|(source, text)| Manifest::new(source, text, false));
    manifests.flat_map(Manifest::items).collect()
}

fn pack(value: &impl Serialize) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let json = serde_json::to_vec(value).map_err(Into::into);
    json.and_then(|json| encoder.write_all(&json))
        .and_then(|()| encoder.finish())
        .expect("writing to memory cannot fail")
}

fn unpack<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let mut json = Vec::new();
    GzDecoder::new(bytes).take(LARGEST_UNPACKED).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}

/// Lays values over others, as Helm does. A null stays, since it tells Helm to drop the chart's default.
pub(crate) fn merge_values(below: &mut Value, above: Value) {
    match (below, above) {
        (Value::Object(fields), Value::Object(above)) => {
            above.into_iter().for_each(|(key, value)| merge_values(fields.entry(key).or_insert(Value::Null), value));
        }
        (below, above) => *below = above,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_at_the_end_of_a_document_keeps_its_blank_lines() {
        let document = "---\n# Source: shop/templates/a.yaml\ndata:\n  text: |+\n    a\n\n";
        let texts = split_manifests(&document.repeat(2)).into_iter().map(|it| it.object()["data"]["text"].clone());
        assert_eq!(Vec::from_iter(texts), ["a\n\n", "a\n\n"]);
    }
}
