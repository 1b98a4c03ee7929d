//! One certificate authority for a control plane's servers and users.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair};

pub(super) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pub(super) pem: String,
}

pub(super) struct Identity {
    pub(super) certificate: rcgen::Certificate,
    pub(super) key: KeyPair,
}

impl Authority {
    pub(super) fn create(folder: &Path) -> Self {
        let key = new_key();
        let certificate = parameters().self_signed(&key).expect("a certificate");
        Identity { certificate, key }.save(folder, "ca");
        Self::load(folder)
    }

    pub(super) fn load(folder: &Path) -> Self {
        let read = |name| std::fs::read_to_string(folder.join(name)).expect("the control plane's authority");
        let key = KeyPair::from_pem(&read("ca.key")).expect("a key");
        Self { issuer: Issuer::new(parameters(), key), pem: read("ca.crt") }
    }

    pub(super) fn user(&self, name: &str, group: &str) -> Identity {
        self.sign(Vec::new(), &[(DnType::CommonName, name), (DnType::OrganizationName, group)])
    }

    pub(super) fn server(&self, hosts: &[&str]) -> Identity {
        self.sign(hosts.iter().map(|&host| host.to_owned()).collect(), &[(DnType::CommonName, "server")])
    }

    fn sign(&self, hosts: Vec<String>, subject: &[(DnType, &str)]) -> Identity {
        let mut parameters = CertificateParams::new(hosts).expect("host names");
        parameters.distinguished_name = DistinguishedName::new();
        for (part, value) in subject {
            parameters.distinguished_name.push(part.clone(), *value);
        }
        let key = new_key();
        Identity { certificate: parameters.signed_by(&key, &self.issuer).expect("a certificate"), key }
    }
}

impl Identity {
    pub(super) fn save(&self, folder: &Path, name: &str) {
        std::fs::write(folder.join(format!("{name}.crt")), self.certificate.pem()).expect("a writable folder");
        std::fs::write(folder.join(format!("{name}.key")), self.key.serialize_pem()).expect("a writable folder");
    }
}

pub(super) fn base64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

fn parameters() -> CertificateParams {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, "orchestrate tests");
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters
}

/// As in k3s. The library's default, P-384, is rare in clusters, and makes each handshake many times as costly.
fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("a key")
}
