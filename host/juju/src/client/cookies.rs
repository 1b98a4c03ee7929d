//! The macaroons that `juju login` and `juju register` leave in the client's cookie jar.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use orchestrate_core::Secrets;
use serde_json::Value;

use super::Lenient;

/// One controller's file, and the host under which that controller's own cookies are.
#[derive(Clone)]
pub(super) struct Jar {
    pub path: PathBuf,
    /// The controller's public name, or else its uuid. Other hosts in the file are identity providers.
    pub host: String,
    pub secrets: Secrets,
}

pub(super) struct Cookie {
    /// `NAME=VALUE`.
    pub pair: String,
    /// A macaroon, followed by its discharges.
    pub macaroons: Value,
}

impl Jar {
    /// Read anew for each login, so that a `juju login` renews a run that is under way. As for `juju`, a damaged
    /// file is an empty one.
    pub fn read(&self) -> Vec<Cookie> {
        let entries: Option<Value> = std::fs::read(&self.path).ok().and_then(|it| serde_json::from_slice(&it).ok());
        let entries = entries.unwrap_or_default();
        entries.items().iter().filter(|entry| self.sends(entry)).filter_map(|entry| self.decode(entry)).collect()
    }

    fn sends(&self, entry: &Value) -> bool {
        let (host, domain) = (self.host.trim_end_matches('.').to_lowercase(), entry["Domain"].text());
        let is_below = !entry["HostOnly"].is_true() && host.ends_with(&format!(".{domain}"));
        let is_fresh = entry["Expires"].text().parse().is_ok_and(|end: Timestamp| end > Timestamp::now());
        (host == domain || is_below) && is_fresh && entry["Name"].text().starts_with("macaroon-")
    }

    fn decode(&self, entry: &Value) -> Option<Cookie> {
        let value = entry["Value"].text();
        let macaroons = serde_json::from_slice(&BASE64_STANDARD.decode(value).ok()?).ok().filter(Value::is_array)?;
        let signatures = macaroons.items().iter().filter_map(|it| it["s64"].as_str().or(it["signature"].as_str()));
        signatures.chain([value]).for_each(|secret| self.secrets.add(secret));
        Some(Cookie { pair: format!("{}={value}", entry["Name"].text()), macaroons })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_fresh_macaroons_for_the_controllers_own_host_are_sent() {
        let value = BASE64_STANDARD.encode(r#"[{"s64": "signed-by-juju"}]"#);
        let entry = |name: &str, domain: &str, host_only: bool, year: u32| {
            let expires = format!("{year}-01-01T00:00:00.123456789+01:00");
            json!({"Name": name, "Value": value, "Domain": domain, "HostOnly": host_only, "Expires": expires})
        };
        let entries = json!([
            entry("macaroon-own", "jaas.example.com", true, 9000),
            entry("macaroon-domain", "example.com", false, 9000),
            entry("macaroon-parent", "example.com", true, 9000),
            entry("macaroon-suffix", "aas.example.com", false, 9000),
            entry("macaroon-identity", "login.example.com", true, 9000),
            entry("macaroon-old", "jaas.example.com", true, 2020),
            entry("session", "jaas.example.com", true, 9000),
        ]);
        let file = tempfile::NamedTempFile::new().unwrap();
        let jar = Jar { path: file.path().into(), host: "JAAS.example.com".into(), secrets: Secrets::default() };
        assert!(jar.read().is_empty());
        std::fs::write(file.path(), entries.to_string()).unwrap();
        let pairs: Vec<_> = jar.read().into_iter().map(|cookie| cookie.pair).collect();
        assert_eq!(pairs, [format!("macaroon-own={value}"), format!("macaroon-domain={value}")]);
        assert!(jar.secrets.occur_in(&value) && jar.secrets.occur_in("signed-by-juju"));
    }
}
