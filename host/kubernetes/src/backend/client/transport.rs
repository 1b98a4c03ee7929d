//! Sends one request: with credentials, within the throttle and within a time limit.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{Method, Request, Response};
use hyper_util::client::legacy::Error as HttpError;
use kube::client::{AuthError, Body};
use orchestrate_core::Problem;
use serde_json::Value;
use tokio::sync::RwLock;
use tokio::time::timeout;

use super::Access;
use super::throttle::Throttle;
use super::wire::{self, Url};
use crate::backend::api::{ApiResult, Status, TIMEOUT, UNREACHABLE};

/// How often a request is sent again with credentials that were read anew.
const LOGINS: usize = 2;

pub(super) struct Transport {
    access: Access,
    /// The client, and how many logins came before it.
    client: RwLock<(kube::Client, usize)>,
    throttle: Throttle,
    time_limit: Duration,
}

pub(super) struct HttpRequest {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) accept: &'static str,
    pub(super) content: Option<(&'static str, Bytes)>,
}

pub(super) struct Reply {
    pub(super) code: u16,
    pub(super) body: Bytes,
    pub(super) warnings: Vec<String>,
}

impl HttpRequest {
    pub(super) fn get(url: Url) -> Self {
        Self { method: Method::GET, url, accept: "application/json", content: None }
    }

    pub(super) fn write(method: Method, url: Url, content_type: &'static str, content: &Value) -> Self {
        Self { method, content: Some((content_type, wire::encode(content).into())), ..Self::get(url) }
    }

    fn request(&self) -> ApiResult<Request<Body>> {
        let request = Request::builder()
            .method(&self.method)
            .uri(self.url.as_str())
            .header(ACCEPT, self.accept)
            .header(USER_AGENT, concat!("orchestrate/", env!("CARGO_PKG_VERSION")));
        let request = match &self.content {
            Some((content_type, bytes)) => request.header(CONTENT_TYPE, *content_type).body(bytes.clone().into()),
            None => request.body(Body::empty()),
        };
        request.map_err(|error| Status::new(400, "BadRequest", error.to_string()))
    }
}

impl Reply {
    pub(super) fn json(&self) -> ApiResult<Value> {
        wire::decode(&self.body)
    }
}

impl Transport {
    pub(super) async fn open(access: Access, time_limit: Duration) -> Result<Self, Problem> {
        let client = log_in(&access).await.map_err(|cause| {
            Problem::error(format!("cannot log in to {}: {cause}", access.describe())).hint("check the kubeconfig")
        })?;
        Ok(Self { access, client: RwLock::new((client, 0)), throttle: Throttle::new(), time_limit })
    }

    pub(super) async fn send(&self, call: &HttpRequest) -> ApiResult<Reply> {
        self.limited(async {
            let (head, body) = self.respond(call).await?.into_parts();
            let body = body.collect_bytes().await.map_err(|error| self.unanswered(&error))?;
            Ok(Reply { code: head.status.as_u16(), body, warnings: wire::warnings(&head.headers) })
        })
        .await
    }

    /// Only the start of the reply has a time limit.
    pub(super) async fn stream(&self, call: &HttpRequest) -> ApiResult<Body> {
        self.limited(self.respond(call)).await.map(Response::into_body)
    }

    async fn limited<T>(&self, exchange: impl Future<Output = ApiResult<T>>) -> ApiResult<T> {
        let permit = self.throttle.admit().await;
        let Ok(result) = timeout(self.time_limit, exchange).await else {
            permit.overloaded();
            let message = format!("{} did not answer within {:?}", self.access.address(), self.time_limit);
            return Err(Status::new(0, TIMEOUT, message));
        };
        match &result {
            Err(Status { code: 429 | 504, .. }) => permit.overloaded(),
            _ => permit.succeeded(),
        }
        result
    }

    async fn respond(&self, call: &HttpRequest) -> ApiResult<Response<Body>> {
        let mut logins_left = LOGINS;
        loop {
            let (client, login) = self.client.read().await.clone();
            let response = client.send(call.request()?).await.map_err(|error| self.unanswered(&error))?;
            tracing::debug!("{} {}: {}", call.method, call.url.as_str(), response.status().as_u16());
            if response.status().is_success() {
                return Ok(response);
            }
            let (head, body) = response.into_parts();
            let refusal = wire::refusal(&head, &body.collect_bytes().await.unwrap_or_default());
            match refusal.code {
                401 if logins_left > 0 => self.log_in_again(login).await,
                401 => {
                    let message = format!("{} rejected the credentials; log in again", self.access.describe());
                    return Err(Status { message, ..refusal });
                }
                _ => return Err(refusal),
            }
            logins_left -= 1;
        }
    }

    /// A token may expire in the middle of a run, and a credential plugin or a token file then has a new one.
    async fn log_in_again(&self, rejected: usize) {
        let mut current = self.client.write().await;
        if current.1 == rejected
            && let Ok(client) = log_in(&self.access.reloaded().await).await
        {
            *current = (client, rejected + 1);
        }
    }

    fn unanswered(&self, error: &kube::Error) -> Status {
        let cause = root_cause(error);
        if let kube::Error::Auth(_) = error {
            return Status::new(401, "Unauthorized", format!("cannot log in: {cause}"));
        }
        let never_connected = causes(error).filter_map(|it| it.downcast_ref()).any(HttpError::is_connect);
        let reason = if never_connected { UNREACHABLE } else { "" };
        Status::new(0, reason, format!("cannot reach {}: {cause}", self.access.address()))
    }
}

async fn log_in(access: &Access) -> Result<kube::Client, String> {
    let config = access.config.clone();
    let plugin = config.auth_info.exec.as_ref().and_then(|exec| exec.command.clone()).unwrap_or_default();
    // This runs the credential plugin, which may wait for a person.
    match tokio::task::spawn_blocking(move || kube::Client::try_from(config)).await {
        Ok(Err(kube::Error::Auth(AuthError::AuthExecStart(error)))) => {
            Err(format!("cannot run the credential plugin {plugin}: {error}"))
        }
        Ok(client) => client.map_err(|error| root_cause(&error)),
        Err(error) => Err(error.to_string()),
    }
}

fn root_cause(error: &kube::Error) -> String {
    match error {
        // The library's messages quote the plugin's environment and output, where the token is.
        kube::Error::Auth(AuthError::AuthExecRun { out, .. }) => {
            let said = String::from_utf8_lossy(&out.stderr);
            format!("the credential plugin failed ({}) {}", out.status, said.trim()).trim_end().to_owned()
        }
        kube::Error::Auth(AuthError::AuthExecParse(_)) => "the credential plugin printed no ExecCredential".into(),
        kube::Error::Auth(error) => error.to_string(),
        kube::Error::ProxyProtocolDisabled { .. } | kube::Error::ProxyProtocolUnsupported { .. } => {
            "only HTTP and HTTPS proxies are supported".into()
        }
        _ => causes(error).last().map(ToString::to_string).unwrap_or_default(),
    }
}

fn causes(error: &kube::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(error as &dyn Error), |&error| error.source())
}
