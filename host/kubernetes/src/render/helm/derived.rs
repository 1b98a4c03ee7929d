//! Certificates and password hashes differ in every rendering, and are kept. One whose source has changed must not be.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};
use x509_cert::Certificate;
use x509_cert::der::DecodePem;
use x509_cert::ext::pkix::SubjectAltName;

use super::drawn::{BCRYPT, each_differing, with_blocks_of};
use crate::release::Manifest;

const PEM: &str = "-----BEGIN ";
/// The same in base64.
const ENCODED_PEM: &str = "LS0tLS1CRUdJTi";
const POD_ANNOTATIONS: &str = "/spec/template/metadata/annotations";

static CERTIFICATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----").expect("it is a valid pattern")
});
static HASH: LazyLock<Regex> = LazyLock::new(|| Regex::new(BCRYPT).expect("it is a valid pattern"));

/// For each certificate, a digest of whom it is for.
pub(super) fn subjects_in(manifests: &[Manifest]) -> BTreeSet<String> {
    fn gather(value: &Value, found: &mut BTreeSet<String>) {
        match value {
            Value::Object(fields) => fields.values().for_each(|it| gather(it, found)),
            Value::Array(items) => items.iter().for_each(|it| gather(it, found)),
            field => found.extend(subjects(field)),
        }
    }
    let mut found = BTreeSet::new();
    let holders = manifests.iter().filter(|it| it.text.contains(PEM) || it.text.contains(ENCODED_PEM));
    holders.for_each(|it| gather(it.object(), &mut found));
    found
}

fn subjects(field: &Value) -> Vec<String> {
    let subject = |pem: regex::Match| {
        let certificate = Certificate::from_pem(pem.as_str()).ok()?;
        let body = certificate.tbs_certificate();
        let names = body.get_extension::<SubjectAltName>().ok()?.map(|(_, names)| format!("{:?}", names.0));
        Some(hex::encode(Sha256::digest(format!("{} {}", body.subject(), names.unwrap_or_default()))))
    };
    CERTIFICATE.find_iter(&plain(field)).filter_map(subject).collect()
}

fn plain(field: &Value) -> String {
    let text = field.as_str().unwrap_or_default();
    BASE64_STANDARD.decode(text).ok().and_then(|it| String::from_utf8(it).ok()).unwrap_or_else(|| text.into())
}

/// A password beside the hash or the certificate stays.
fn renewed(field: &Value, new: &Value) -> Value {
    match with_blocks_of(&plain(field), &plain(new)) {
        Some(text) if *field == plain(field) => text.into(),
        Some(text) => BASE64_STANDARD.encode(text).into(),
        None => new.clone(),
    }
}

/// What has changed since the stored rendering.
pub(super) struct News {
    /// Whom the chart now wants certificates for, and did not then.
    pub subjects: BTreeSet<String>,
    /// The new values in what it looks up.
    pub passwords: Vec<Vec<u8>>,
}

impl News {
    /// `kept` starts with the manifests of `fresh`, with what was drawn earlier.
    pub fn renew(&self, kept: &mut [Manifest], fresh: &[Manifest]) {
        let pairs = kept.iter_mut().zip(fresh).filter(|(kept, fresh)| kept.text != fresh.text);
        let mut pairs = Vec::from_iter(pairs.map(|(kept, fresh)| (kept.object().clone(), fresh.object(), kept)));
        let mut visit = |visitor: &mut dyn FnMut(&mut Value, &Value)| {
            for (object, fresh, _) in &mut pairs {
                let before = object.clone();
                each_differing(object, [&before, fresh], &Value::Null, &mut |field, [_, new], _| visitor(field, new));
            }
        };
        let (mut has_new_subject, mut has_new_hash) = (false, false);
        visit(&mut |field, new| {
            let wanted = subjects(new);
            has_new_subject |= wanted.iter().any(|it| self.subjects.contains(it)) && wanted != subjects(field);
            if self.has_new_hash(&plain(field), &plain(new)) {
                (*field, has_new_hash) = (renewed(field, new), true);
            }
        });
        if has_new_subject {
            // The key, the authority and every bundle of that belong to it.
            visit(&mut |field, new| {
                if plain(new).contains(PEM) {
                    *field = renewed(field, new);
                }
            });
        }
        for (mut object, fresh, manifest) in pairs.into_iter().filter(|_| has_new_subject || has_new_hash) {
            // A new checksum makes the pods read them.
            if let Some((own, new)) = object.pointer_mut(POD_ANNOTATIONS).zip(fresh.pointer(POD_ANNOTATIONS)) {
                *own = new.clone();
            }
            *manifest = manifest.holding(&object);
        }
    }

    fn has_new_hash(&self, old: &str, new: &str) -> bool {
        let admits = |text: &str, password: &[u8]| {
            HASH.find_iter(text).any(|hash| bcrypt::verify(password, hash.as_str()).unwrap_or(false))
        };
        self.passwords.iter().any(|password| admits(new, password) && !admits(old, password))
    }
}
