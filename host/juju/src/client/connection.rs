//! One logged-in socket, which is opened again whenever it is found closed.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::error::EXPIRED;
use super::login::{self, Admission};
use super::{Account, Batcher, Lenient, RpcError, RpcResult, Transport, Upload, Uploaded, lock};

/// The versions of each facade that this client speaks.
const FACADES: &[(&str, RangeInclusive<u64>)] = &[
    ("Action", 7..=7),
    ("AllWatcher", 1..=3),
    ("Annotations", 2..=2),
    ("Application", 15..=22),
    ("ApplicationOffers", 4..=6),
    ("Charms", 5..=7),
    ("Client", 6..=8),
    ("Cloud", 7..=7),
    ("KeyManager", 1..=1),
    ("MachineManager", 9..=11),
    ("ModelConfig", 3..=4),
    ("ModelManager", 9..=11),
    ("Resources", 3..=3),
    ("Secrets", 2..=2),
    ("Storage", 6..=7),
];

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
    admission: Admission,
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
        let login = self.login().await?;
        upload.headers.extend(login.admission.headers.iter().cloned());
        let reply = timeout(UPLOAD_LIMIT, login.admission.transport.upload(upload)).await;
        let reply = reply.map_err(|_| RpcError::Lost("the controller did not finish taking an upload".into()))??;
        if (200..300).contains(&reply.status) {
            return Ok(reply);
        }
        if reply.status == 401 {
            // A socket outlives the cookie that opened it. A new login finds a new cookie, or says what to do.
            login.spent.store(true, Ordering::Relaxed);
            if self.login().await?.admission.headers != login.admission.headers {
                return Err(RpcError::refused(EXPIRED, "the login expired during an upload"));
            }
        }
        let error = &reply.body["error"];
        let cause = error.as_str().unwrap_or(error["message"].text());
        let code = if matches!(reply.status, 429 | 502..=504) { "try again" } else { "" };
        Err(RpcError::refused(code, &format!("the upload was refused with status {}: {cause}", reply.status)))
    }

    /// The last `count` records that an entity has sent to the model's log.
    pub async fn log(&self, tag: &str, count: usize) -> RpcResult<Vec<Value>> {
        let (login, model) = (self.login().await?, self.model.as_deref().unwrap_or_default());
        let path = format!("/model/{model}/log?includeEntity={tag}&backlog={count}&noTail=true");
        let mut frames = login.admission.transport.read_stream(&path, login.admission.headers.clone()).await?;
        let records = frames.split_off(frames.len().min(1));
        frames.iter().try_for_each(|first| RpcError::check(&first["error"])).map(|()| records)
    }

    async fn login(&self) -> RpcResult<Arc<Login>> {
        let asked = Instant::now();
        let mut last = self.login.lock().await;
        match &*last {
            Some((Ok(login), _))
                if !login.admission.channel.socket.is_closed() && !login.spent.load(Ordering::Relaxed) =>
            {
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
        let (admission, reply) = login::log_in(&self.transport, &self.account, self.model.as_deref()).await?;
        let user = &reply["user-info"];
        Ok(Login {
            admission,
            spent: false.into(),
            server_version: reply["server-version"].text().into(),
            is_admin: user["model-access"] == "admin" || user["controller-access"] == "superuser",
            facades: negotiate(&reply["facades"]),
        })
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

    async fn exchange(&self, frame: Value) -> RpcResult<Value> {
        self.admission.channel.exchange(frame).await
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
