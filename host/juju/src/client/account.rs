//! Who logs in to a controller, and with what.

use std::sync::{Mutex, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::cookies::Jar;
use super::{Headers, RpcError, RpcResult, lock, tags};

/// The newest facades that were checked date from this version. No supported controller acts on it.
const CLIENT_VERSION: &str = "3.6.21";
const BAKERY_VERSION: u64 = 3;

#[derive(Clone)]
pub(super) enum Credential {
    Password {
        user: String,
        password: SecretString,
    },
    /// Only a local user is named. An identity provider's is in the macaroons.
    Cookies {
        user: Option<String>,
        jar: Jar,
    },
    /// A service account of JAAS.
    Client {
        id: String,
        secret: SecretString,
    },
    /// What `juju login` gets from JAAS.
    SessionToken(SecretString),
}

/// A credential as the controller takes it.
pub(super) struct Proof {
    pub login: Value,
    /// For the requests that go beside the socket.
    pub headers: Headers,
}

impl Credential {
    pub fn present(&self) -> Proof {
        let frame = |version: u64, method: &str, params: Value| -> Value {
            json!({"type": "Admin", "version": version, "request": method, "params": params})
        };
        match self {
            Self::Password { user, password } => {
                let (tag, password) = (tags::user(user), password.expose_secret());
                let params = json!({"auth-tag": tag, "credentials": password, "client-version": CLIENT_VERSION});
                Proof { login: frame(3, "Login", params), headers: vec![basic(&tag, password)] }
            }
            Self::Cookies { user, jar } => {
                let tag = user.as_deref().map(tags::user);
                let (pairs, macaroons): (Vec<_>, Vec<_>) =
                    jar.read().into_iter().map(|cookie| (cookie.pair, cookie.macaroons)).unzip();
                let mut headers =
                    vec![("cookie", pairs.join("; ")), ("bakery-protocol-version", BAKERY_VERSION.to_string())];
                headers.extend(tag.iter().map(|tag| basic(tag, "")));
                let params = json!({
                    "auth-tag": tag.unwrap_or_default(), "credentials": "", "macaroons": macaroons,
                    "bakery-version": BAKERY_VERSION, "client-version": CLIENT_VERSION,
                });
                Proof { login: frame(3, "Login", params), headers }
            }
            Self::Client { id, secret } => {
                let params = json!({"client-id": id, "client-secret": secret.expose_secret()});
                let headers = vec![basic(id, secret.expose_secret())];
                Proof { login: frame(4, "LoginWithClientCredentials", params), headers }
            }
            Self::SessionToken(token) => {
                let params = json!({"session-token": token.expose_secret()});
                let headers = vec![basic("", token.expose_secret())];
                Proof { login: frame(4, "LoginWithSessionToken", params), headers }
            }
        }
    }

    /// Whom it is for, where that shows before the login.
    pub fn holder(&self) -> Option<&str> {
        match self {
            Self::Password { user, .. } | Self::Cookies { user: Some(user), .. } => Some(user),
            Self::Client { id, .. } => Some(id),
            Self::Cookies { user: None, .. } | Self::SessionToken(_) => None,
        }
    }
}

fn basic(user: &str, password: &str) -> (&'static str, String) {
    ("authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

#[derive(Default)]
pub(crate) struct Account {
    /// In the order in which they are tried.
    pub(super) credentials: Mutex<Vec<Credential>>,
    /// The local user whose password would serve, if none of them does.
    pub(super) local_user: Option<String>,
    /// What to say when none of them does.
    pub(super) advice: String,
    /// For a controller to which this one sends its clients on. That gets no password or token.
    pub(super) after_redirect: Option<Credential>,
    /// Whom the controller took the first login for.
    pub(super) identity: OnceLock<String>,
}

impl Account {
    pub fn with_password(user: &str, password: &str) -> Self {
        let credential = Credential::Password { user: user.into(), password: password.into() };
        Self { credentials: vec![credential].into(), local_user: Some(user.into()), ..Self::default() }
    }

    /// With JAAS and identity providers it is known only after a login.
    pub fn user(&self) -> &str {
        without_domain(self.identity.get().or(self.local_user.as_ref()).map_or("", String::as_str))
    }

    pub(super) fn replace_credentials(&self, credential: Credential) {
        *lock(&self.credentials) = vec![credential];
    }

    /// Notes whom a login was taken for. Names without an owner depend on that, so it must not change in a run.
    pub(super) fn confirm(&self, identity: &str) -> RpcResult<()> {
        let first = self.identity.get_or_init(|| identity.into());
        if without_domain(first) == without_domain(identity) {
            return Ok(());
        }
        Err(RpcError::Unusable(format!("this run began as {first}, and the login is now that of {identity}")))
    }
}

pub(super) fn is_local(user: &str) -> bool {
    !without_domain(user).contains('@')
}

/// Juju lists the owners of models without the domain of its local users.
pub(super) fn without_domain(user: &str) -> &str {
    user.strip_suffix("@local").unwrap_or(user)
}
