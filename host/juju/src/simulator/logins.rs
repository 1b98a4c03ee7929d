//! What the controller takes as proof of who a user is.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::access::{Users, user_in};
use super::{Answer, Simulator, denied, refuse};
use crate::client::Lenient;

#[derive(Default)]
pub(super) struct Logins {
    /// Whom each valid macaroon is for, by its signature.
    macaroons: BTreeMap<String, String>,
    /// The controller is JAAS, which knows session tokens and service accounts, and nothing else.
    pub is_jaas: bool,
    tokens: BTreeMap<String, String>,
    /// The secret of each service account.
    clients: BTreeMap<String, String>,
    issued: u64,
}

impl Users {
    /// Whom the parameters of a login are for. None asks for a macaroon to be discharged.
    pub fn authenticate(&self, version: u64, method: &str, params: &Value) -> Answer<Option<String>> {
        let logins = &self.logins;
        match (logins.is_jaas, version, method) {
            (false, 3, "Login") => self.authenticate_user(params),
            (false, 3, "RedirectInfo") => refuse("", "not redirected"),
            (true, _, "Login") => refuse("not supported", "JIMM does not support login from old clients"),
            (true, 4, "LoginWithSessionToken") => match logins.tokens.get(params["session-token"].text()) {
                Some(user) => Ok(Some(user.clone())),
                None => refuse("session token invalid", "JIMM session token expired"),
            },
            (true, 4, "LoginWithClientCredentials") => match logins.clients.get(params["client-id"].text()) {
                Some(secret) if params["client-secret"] == **secret => {
                    Ok(Some(format!("{}@serviceaccount", params["client-id"].text())))
                }
                _ => refuse("fatal login error", "invalid client credentials"),
            },
            _ => refuse("not implemented", format!("unknown version ({version}) of interface \"Admin\"")),
        }
    }

    fn authenticate_user(&self, params: &Value) -> Answer<Option<String>> {
        let (named, password) = (user_in(&params["auth-tag"]), params["credentials"].text());
        let slices = params["macaroons"].items();
        if !slices.iter().all(Value::is_array) {
            return refuse("", "json: cannot unmarshal object into Go struct field LoginRequest.macaroons");
        } else if named.contains('@') {
            return refuse("", "invalid request - expected local user");
        } else if !named.is_empty() && !password.is_empty() {
            return match self.passwords.get(named) {
                Some(known) if known == password => Ok(Some(named.into())),
                _ => refuse("unauthorized access", "invalid entity name or password"),
            };
        }
        // A macaroon is nothing without its discharge. Local and external users have bakeries of their own.
        let signatures = slices.iter().filter(|slice| slice[1]["s64"].is_string()).map(|slice| slice[0]["s64"].text());
        let mut holders = signatures.filter_map(|signature| self.logins.macaroons.get(signature));
        match holders.find(|holder| holder.contains('@') == named.is_empty()) {
            Some(holder) if !named.is_empty() && holder != named => denied(),
            holder => Ok(holder.cloned()),
        }
    }
}

impl Simulator {
    /// A macaroon and its discharge, as `juju login` gets them.
    pub fn issue_macaroons(&self, user: &str) -> Value {
        let logins = &mut self.world().users.logins;
        logins.issued += 1;
        let signature = format!("planted-signature-{}", logins.issued);
        logins.macaroons.insert(signature.clone(), user.into());
        json!([{"c": [], "i64": "", "s64": signature}, {"c": [], "i64": "", "s64": format!("{signature}-discharge")}])
    }

    /// From now on the controller is JAAS, and this user has this session token.
    pub fn issue_session_token(&self, user: &str, token: &str) {
        let logins = &mut self.world().users.logins;
        logins.is_jaas = true;
        logins.tokens.insert(token.into(), user.into());
    }

    /// From now on the controller is JAAS, and has this service account.
    pub fn add_service_account(&self, id: &str, secret: &str) {
        let logins = &mut self.world().users.logins;
        logins.is_jaas = true;
        logins.clients.insert(id.into(), secret.into());
    }

    /// Every macaroon and session token so far is too old. Sockets that are open stay so.
    pub fn expire_logins(&self) {
        let logins = &mut self.world().users.logins;
        logins.macaroons.clear();
        logins.tokens.clear();
    }

    /// Whom an HTTP request is from, by the two halves of its basic authorization and the macaroons of its cookies.
    pub fn sender(&self, name: &str, password: &str, macaroons: &[Value]) -> Option<String> {
        let users = &self.world().users;
        let (version, method, params) = match (users.logins.is_jaas, name) {
            (false, _) if !name.is_empty() && !name.starts_with("user-") => return None,
            (false, _) => (3, "Login", json!({"auth-tag": name, "credentials": password, "macaroons": macaroons})),
            (true, "") => (4, "LoginWithSessionToken", json!({"session-token": password})),
            (true, _) => (4, "LoginWithClientCredentials", json!({"client-id": name, "client-secret": password})),
        };
        users.authenticate(version, method, &params).ok()?
    }

    /// The names of the credentials that a user has on the controller for a cloud.
    pub fn set_credentials(&self, user: &str, cloud: &str, names: &[&str]) {
        let names = names.iter().map(ToString::to_string).collect();
        self.world().users.credentials.insert((user.into(), cloud.into()), names);
    }
}
