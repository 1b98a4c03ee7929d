//! Logs in on a new socket: with each of the account's credentials in turn, and wherever the controller sends us.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::account::{Credential, Proof};
use super::{Account, Headers, Lenient, RpcError, RpcResult, Socket, Transport, lock};

const REDIRECT: &str = "redirection required";

/// A socket that numbers its requests.
pub(super) struct Channel {
    pub socket: Arc<dyn Socket>,
    last_id: AtomicU64,
}

/// What a login that was accepted leaves.
pub(super) struct Admission {
    pub channel: Channel,
    /// The way to the controller that accepted it, and the headers by which that knows the same user.
    pub transport: Arc<dyn Transport>,
    pub headers: Headers,
}

enum Outcome {
    Accepted(Admission, Value),
    /// The controller wants a new macaroon or token, which only `juju login` can get.
    Expired,
    /// To the controller that has the model, as older releases of JAAS do.
    Redirected(Arc<dyn Transport>),
}

/// Also returns the controller's reply.
pub(super) async fn log_in(
    transport: &Arc<dyn Transport>,
    account: &Account,
    model: Option<&str>,
) -> RpcResult<(Admission, Value)> {
    let credentials = lock(&account.credentials).clone();
    for credential in &credentials {
        let mut outcome = attempt(transport, credential, model).await?;
        if let Outcome::Accepted(_, reply) = &outcome {
            let identity = reply["user-info"]["identity"].text().strip_prefix("user-");
            identity.or(credential.holder()).map(|identity| account.confirm(identity)).transpose()?;
        }
        if let (Outcome::Redirected(other), Some(cookies)) = (&outcome, &account.after_redirect) {
            outcome = attempt(other, cookies, model).await?;
        }
        match outcome {
            Outcome::Accepted(admission, reply) => return Ok((admission, reply)),
            Outcome::Expired => {}
            Outcome::Redirected(_) => {
                return Err(RpcError::Moved(
                    "the controller sends its clients on to another, for which there is no login; log in to the one \
                     that hosts the model"
                        .into(),
                ));
            }
        }
    }
    Err(RpcError::LoggedOut(account.advice.clone()))
}

async fn attempt(transport: &Arc<dyn Transport>, credential: &Credential, model: Option<&str>) -> RpcResult<Outcome> {
    let channel = Channel { socket: transport.dial(model).await?, last_id: 0.into() };
    let Proof { login, headers } = credential.present();
    match channel.exchange(login).await {
        Ok(reply) if reply["discharge-required"].is_object() || reply["bakery-discharge-required"].is_object() => {
            Ok(Outcome::Expired)
        }
        Ok(reply) => Ok(Outcome::Accepted(Admission { channel, transport: transport.clone(), headers }, reply)),
        Err(error) if error.has_code("session token invalid") || error.has_code("no credentials provided") => {
            Ok(Outcome::Expired)
        }
        Err(error) if error.has_code(REDIRECT) => {
            let info = channel.exchange(json!({"type": "Admin", "version": 3, "request": "RedirectInfo"})).await?;
            let authority = Some(info["ca-cert"].text()).filter(|pem| !pem.is_empty());
            Ok(Outcome::Redirected(transport.redirected(addresses(&info), authority)?))
        }
        Err(error) if error.is_denied() || error.has_code("fatal login error") => {
            let holder = credential.holder().map(|holder| format!(" as {holder}")).unwrap_or_default();
            Err(RpcError::Unusable(format!("cannot log in{holder}: {error}")))
        }
        Err(error) => Err(error),
    }
}

impl Channel {
    pub async fn exchange(&self, mut frame: Value) -> RpcResult<Value> {
        frame["request-id"] = (self.last_id.fetch_add(1, Ordering::Relaxed) + 1).into();
        tracing::debug!("{}.{}", frame["type"].text(), frame["request"].text());
        let mut reply = self.socket.exchange(frame).await?;
        match reply["error"].text() {
            "" => Ok(reply.get_mut("response").map(Value::take).filter(Value::is_object).unwrap_or(json!({}))),
            _ if reply["error-code"] == REDIRECT && !addresses(&reply["error-info"]).is_empty() => {
                Err(migrated(&reply["error-info"]))
            }
            message => Err(RpcError::refused(reply["error-code"].text(), message)),
        }
    }
}

/// Those of a redirect's servers that another machine can reach.
fn addresses(info: &Value) -> Vec<String> {
    let servers = info["servers"].items().iter().flat_map(Lenient::items);
    let usable = servers.filter(|it| !["local-machine", "link-local"].contains(&it["scope"].text()));
    let address = |it: &Value| match it["value"].text() {
        host if host.contains(':') => format!("[{host}]:{}", it["port"]),
        host => format!("{host}:{}", it["port"]),
    };
    usable.map(address).collect()
}

/// `juju` does not follow this either, since the new controller has accounts of its own.
fn migrated(info: &Value) -> RpcError {
    let alias = Some(info["controller-alias"].text()).filter(|alias| !alias.is_empty());
    RpcError::Moved(format!(
        "the model has migrated to {} at {}; log in there with `juju login`, and name it with -m CONTROLLER:MODEL",
        alias.map_or("a controller".into(), |alias| format!("the controller {alias}")),
        addresses(info).join(", ")
    ))
}
