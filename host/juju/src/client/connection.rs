//! One logged-in socket, which is opened again whenever it is found closed.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::config::PASSWORD_HINT;
use super::error::EXPIRED;
use super::{Account, Batcher, Lenient, RpcError, RpcResult, Socket, Transport, Upload, Uploaded, lock, tags};

/// The versions of each facade that this client speaks.
const FACADES: [(&str, RangeInclusive<u64>); 12] = [
    ("AllWatcher", 1..=3),
    ("Annotations", 2..=2),
    ("Application", 15..=22),
    ("ApplicationOffers", 4..=6),
    ("Charms", 5..=7),
    ("Client", 6..=8),
    ("KeyManager", 1..=1),
    ("MachineManager", 9..=11),
    ("ModelConfig", 3..=4),
    ("ModelManager", 9..=11),
    ("Resources", 3..=3),
    ("Storage", 6..=7),
];

/// The newest facades that were checked date from this version. No supported controller acts on it.
const CLIENT_VERSION: &str = "3.6.21";
/// Pings find a dead socket sooner. This is for a reply that never comes on a live one.
const REPLY_LIMIT: Duration = Duration::from_secs(180);
const UPLOAD_LIMIT: Duration = Duration::from_secs(1800);
/// How long a fault is hidden from the engine, whose own retries outlast longer ones.
const HICCUP: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(25);

/// A method that takes a list, and answers each item in `results`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Bulk {
    pub facade: &'static str,
    pub method: &'static str,
    /// The parameter that holds the list.
    pub list: &'static str,
}

type ItemBatcher = Batcher<Value, RpcResult<Value>>;

pub(crate) struct Connection {
    transport: Arc<dyn Transport>,
    account: Arc<Account>,
    model: Option<String>,
    /// The last attempt to log in, and when it ended.
    login: tokio::sync::Mutex<Option<(RpcResult<Arc<Login>>, Instant)>>,
    batchers: Mutex<HashMap<Bulk, Arc<ItemBatcher>>>,
}

struct Login {
    socket: Arc<dyn Socket>,
    last_id: AtomicU64,
    /// It has expired, or left a request unanswered.
    spent: AtomicBool,
    server_version: String,
    is_admin: bool,
    facades: HashMap<&'static str, u64>,
}

impl Connection {
    pub fn new(transport: Arc<dyn Transport>, account: Arc<Account>, model: Option<String>) -> Self {
        Self { transport, account, model, login: Default::default(), batchers: Mutex::default() }
    }

    /// The version of `facade` that both sides speak.
    pub async fn version(&self, facade: &str) -> RpcResult<Option<u64>> {
        Ok(despite_hiccups(|| self.login()).await?.facades.get(facade).copied())
    }

    /// `(3, 6, 21)` for Juju 3.6.21. A beta counts as patch 0.
    pub async fn release(&self) -> RpcResult<(u64, u64, u64)> {
        let login = despite_hiccups(|| self.login()).await?;
        let mut numbers = login.server_version.split(['.', '-']).map(|number| number.parse().ok());
        let release = numbers.next().flatten().zip(numbers.next().flatten());
        let release = release.map(|(major, minor)| (major, minor, numbers.next().flatten().unwrap_or(0)));
        release.ok_or_else(|| RpcError::Unusable("the controller does not say which version of Juju it runs".into()))
    }

    pub async fn major_version(&self) -> RpcResult<u64> {
        Ok(self.release().await?.0)
    }

    /// Whether the user administers the model or its controller.
    pub async fn is_admin(&self) -> RpcResult<bool> {
        Ok(despite_hiccups(|| self.login()).await?.is_admin)
    }

    /// Sends the request once at most.
    pub async fn call(&self, facade: &str, method: &str, params: Value) -> RpcResult<Value> {
        let login = self.login().await?;
        let frame = json!({"type": facade, "version": login.version(facade)?, "request": method, "params": params});
        let reply = timeout(REPLY_LIMIT, login.exchange(frame)).await;
        if reply.as_ref().map_or(true, |reply| reply.as_ref().is_err_and(|error| error.has_code(EXPIRED))) {
            login.spent.store(true, Ordering::Relaxed);
        }
        reply.unwrap_or_else(|_| Err(RpcError::Lost(format!("the controller did not answer {facade}.{method}"))))
    }

    /// For a request that is safe to repeat: it outlasts short faults.
    pub async fn repeatable(&self, facade: &str, method: &str, params: Value) -> RpcResult<Value> {
        despite_hiccups(|| self.call(facade, method, params.clone())).await
    }

    /// One item of a bulk call, which it shares with the items that others send at about the same time.
    pub async fn item(&self, bulk: Bulk, item: Value) -> RpcResult<Value> {
        let batcher = lock(&self.batchers).entry(bulk).or_default().clone();
        let run = |items: Vec<Value>| async move {
            let count = items.len();
            match self.call(bulk.facade, bulk.method, json!({bulk.list: items})).await {
                Ok(reply) => results(&reply).collect(),
                Err(error) => vec![Err(error); count],
            }
        };
        let unanswered = || Err(RpcError::Lost(format!("{}.{} gave no result", bulk.facade, bulk.method)));
        batcher.submit(item, run).await.unwrap_or_else(unanswered)
    }

    /// Calls `wake` whenever the model changes. It returns at once where there is no watcher.
    pub async fn watch(&self, wake: impl Fn()) -> RpcResult<()> {
        let login = self.login().await?;
        let Some(version) = login.facades.get("AllWatcher") else { return Ok(()) };
        let start = json!({"type": "Client", "version": login.version("Client")?, "request": "WatchAll"});
        let id = login.exchange(start).await?["watcher-id"].take();
        loop {
            login.exchange(json!({"type": "AllWatcher", "version": version, "request": "Next", "id": id})).await?;
            wake();
            // Changes pile up meanwhile, so a busy model costs few frames.
            sleep(Duration::from_millis(100)).await;
        }
    }

    pub async fn upload(&self, mut upload: Upload) -> RpcResult<Uploaded> {
        let credentials = format!("{}:{}", tags::user(&self.account.user), self.account.password.expose_secret());
        upload.headers.push(("authorization", format!("Basic {}", BASE64_STANDARD.encode(credentials))));
        let reply = timeout(UPLOAD_LIMIT, self.transport.upload(upload)).await;
        let reply = reply.map_err(|_| RpcError::Lost("the controller did not finish taking an upload".into()))??;
        if (200..300).contains(&reply.status) {
            return Ok(reply);
        }
        let error = &reply.body["error"];
        let cause = error.as_str().unwrap_or(error["message"].text());
        let code = if matches!(reply.status, 429 | 502..=504) { "try again" } else { "" };
        Err(RpcError::refused(code, &format!("the upload was refused with status {}: {cause}", reply.status)))
    }

    async fn login(&self) -> RpcResult<Arc<Login>> {
        let asked = Instant::now();
        let mut last = self.login.lock().await;
        match &*last {
            Some((Ok(login), _)) if !login.socket.is_closed() && !login.spent.load(Ordering::Relaxed) => {
                return Ok(login.clone());
            }
            // Those who waited for an attempt share its failure, or each would wait out a dial of its own in turn.
            Some((Err(error), ended)) if *ended > asked => return Err(error.clone()),
            _ => {}
        }
        let unanswered = |_| Err(RpcError::Lost("the controller did not answer the login".into()));
        let login = timeout(REPLY_LIMIT, self.log_in()).await.unwrap_or_else(unanswered).map(Arc::new);
        *last = Some((login.clone(), Instant::now()));
        login
    }

    async fn log_in(&self) -> RpcResult<Login> {
        let mut login = Login {
            socket: self.transport.dial(self.model.as_deref()).await?,
            last_id: 0.into(),
            spent: false.into(),
            server_version: String::new(),
            is_admin: false,
            facades: HashMap::new(),
        };
        let Account { user, password } = &*self.account;
        let params = json!({
            "auth-tag": tags::user(user), "credentials": password.expose_secret(), "client-version": CLIENT_VERSION,
        });
        let request = json!({"type": "Admin", "version": 3, "request": "Login", "params": params});
        let reply = login.exchange(request).await.map_err(|error| explain_login(user, error))?;
        if reply["discharge-required"].is_object() || reply["bakery-discharge-required"].is_object() {
            return Err(RpcError::Unusable(format!("the controller wants {user} to use macaroons; {PASSWORD_HINT}")));
        }
        login.server_version = reply["server-version"].text().to_owned();
        let user = &reply["user-info"];
        login.is_admin = user["model-access"] == "admin" || user["controller-access"] == "superuser";
        login.facades = negotiate(&reply["facades"]);
        Ok(login)
    }
}

impl Login {
    fn version(&self, facade: &str) -> RpcResult<u64> {
        self.facades.get(facade).copied().ok_or_else(|| {
            RpcError::Unusable(format!(
                "Juju {} offers no {facade} facade here that orchestrate speaks; it needs a recent 2.9, 3.x or 4.0",
                self.server_version
            ))
        })
    }

    async fn exchange(&self, mut frame: Value) -> RpcResult<Value> {
        frame["request-id"] = (self.last_id.fetch_add(1, Ordering::Relaxed) + 1).into();
        tracing::debug!("{}.{}", frame["type"].text(), frame["request"].text());
        let mut reply = self.socket.exchange(frame).await?;
        match reply["error"].text() {
            "" => Ok(reply.get_mut("response").map(Value::take).filter(Value::is_object).unwrap_or(json!({}))),
            _ if reply["error-code"] == "redirection required" => Err(moved(&reply["error-info"])),
            message => Err(RpcError::refused(reply["error-code"].text(), message)),
        }
    }
}

fn negotiate(offered: &Value) -> HashMap<&'static str, u64> {
    let best = |(name, spoken): &(&'static str, RangeInclusive<u64>)| {
        let facade = offered.items().iter().find(|facade| facade["name"] == *name)?;
        let versions = facade["versions"].items().iter().filter_map(Value::as_u64);
        Some((*name, versions.filter(|version| spoken.contains(version)).max()?))
    };
    FACADES.iter().filter_map(best).collect()
}

fn explain_login(user: &str, error: RpcError) -> RpcError {
    if error.is_denied() { RpcError::Unusable(format!("cannot log in as {user}: {error}")) } else { error }
}

/// A redirect is not followed, since the password is for this controller alone.
fn moved(info: &Value) -> RpcError {
    let servers = info["servers"].items().iter().flat_map(Lenient::items);
    let addresses: Vec<String> = servers.map(|it| format!("{}:{}", it["value"].text(), it["port"])).collect();
    if addresses.is_empty() {
        return RpcError::Moved(
            "the controller sends its clients on to another, as JAAS does; log in to the one that hosts the model"
                .into(),
        );
    }
    let alias = Some(info["controller-alias"].text()).filter(|alias| !alias.is_empty());
    RpcError::Moved(format!(
        "the model has migrated to {} at {}; log in there with `juju login`, and name it with -m CONTROLLER:MODEL",
        alias.map_or("a controller".into(), |alias| format!("the controller {alias}")),
        addresses.join(", ")
    ))
}

/// The items of a bulk call's reply, each with its own error. A few methods write the key with a capital.
fn results(reply: &Value) -> impl Iterator<Item = RpcResult<Value>> {
    let outcome = |result: &Value| {
        RpcError::check(result.get("error").unwrap_or(&result["Errors"][0]))?;
        Ok(result.as_object().cloned().unwrap_or_default().into())
    };
    reply.get("results").unwrap_or(&reply["Results"]).items().iter().map(outcome)
}

/// It goes by the clock and not by a count, so that an attempt which was slow to fail is never repeated here.
async fn despite_hiccups<T, F: Future<Output = RpcResult<T>>>(attempt: impl Fn() -> F) -> RpcResult<T> {
    let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        match attempt().await {
            Err(error) if error.is_passing() && started.elapsed() + pause <= HICCUP => sleep(pause).await,
            outcome => return outcome,
        }
        pause *= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_shared_version_is_chosen() {
        let offered = json!([
            {"name": "Client", "versions": [1, 8, 6, 9]}, {"name": "Charms", "versions": [2]},
            {"name": "Storage", "versions": null}, {"name": "Future", "versions": [1]},
        ]);
        assert_eq!(negotiate(&offered), HashMap::from([("Client", 8)]));
    }

    #[test]
    fn each_item_of_a_bulk_reply_has_its_own_outcome() {
        let failed = json!({"message": "no", "code": "not found"});
        for reply in [json!({"results": [{}, {"error": failed}]}), json!({"Results": [{}, {"Errors": [failed]}]})] {
            assert_eq!(results(&reply).collect::<Vec<_>>(), [Ok(json!({})), Err(RpcError::refused("not found", "no"))]);
        }
    }
}
