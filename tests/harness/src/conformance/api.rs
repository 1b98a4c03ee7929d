//! A client of Juju's API that shares no code with the product, so that it can judge the product.

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use sha2::{Digest, Sha384};
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use super::{items, text};

type Stream = rustls::StreamOwned<rustls::ClientConnection, TcpStream>;
type Fallible<T> = Result<T, Box<dyn Error>>;

#[derive(Clone)]
pub struct Account {
    pub user: String,
    pub(super) password: String,
    /// The controller's entry in `controllers.yaml`.
    pub controller: Value,
    /// The client's files, where they hold more than the password.
    pub(super) files: Option<Arc<TempDir>>,
}

impl Account {
    pub fn tag(&self) -> String {
        format!("user-{}", self.user)
    }

    /// Its entry in `accounts.yaml`.
    pub(super) fn with_password(&self) -> Value {
        json!({"user": self.user, "password": self.password})
    }

    pub(super) fn write_files(&self, folder: &Path, login: Value) {
        std::fs::create_dir_all(folder).expect("a writable folder");
        for (name, entry) in [("controllers.yaml", &self.controller), ("accounts.yaml", &login)] {
            let content = json!({"controllers": {"test": entry}, "current-controller": "test"});
            std::fs::write(folder.join(name), content.to_string()).expect("a writable file");
        }
    }

    pub(super) fn reach(&self) -> Fallible<TcpStream> {
        let dial = |address| TcpStream::connect_timeout(&text(address).parse().ok()?, Duration::from_secs(5)).ok();
        let stream = items(&self.controller["api-endpoints"]).find_map(dial).ok_or("the controller does not answer")?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    fn dial(&self) -> Fallible<Stream> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(text(&self.controller["ca-cert"]).as_bytes())?)?;
        #[allow(deprecated, reason = "the provider that kube uses too")]
        let config = rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let stream = self.reach()?;
        stream.set_read_timeout(Some(Duration::from_secs(180)))?;
        Ok(Stream::new(rustls::ClientConnection::new(Arc::new(config), "juju-apiserver".try_into()?)?, stream))
    }

    /// Uploads a resource as `juju attach-resource` does, and returns the status line.
    pub(super) fn put(&self, path: &str, file: &str, content: &str) -> Fallible<String> {
        let (mut stream, mut status) = (self.dial()?, String::new());
        let login = BASE64_STANDARD.encode(format!("{}:{}", self.tag(), self.password));
        write!(
            stream,
            "PUT {path} HTTP/1.1\r\nHost: juju-apiserver\r\nAuthorization: Basic {login}\r\n\
             Content-Type: application/octet-stream\r\nContent-Disposition: form-data; filename=\"{file}\"\r\n\
             Content-Sha384: {:x}\r\nContent-Length: {}\r\n\r\n{content}",
            Sha384::digest(content),
            content.len()
        )?;
        BufReader::new(stream).read_line(&mut status)?;
        Ok(status)
    }
}

pub(super) struct Connection {
    socket: WebSocket<Stream>,
    pub login: Value,
    requests: u64,
}

impl Connection {
    /// To the model with this uuid, or else to the controller.
    pub fn open(account: &Account, model: Option<&str>) -> Fallible<Self> {
        let path = model.map(|uuid| format!("/model/{uuid}")).unwrap_or_default();
        let (socket, _) = tungstenite::client(format!("wss://juju-apiserver{path}/api"), account.dial()?)?;
        let mut connection = Self { socket, login: Value::Null, requests: 0 };
        let login = json!({"auth-tag": account.tag(), "credentials": account.password, "client-version": "3.6.0"});
        connection.login = connection.exchange("Admin", 3, "Login", login)?;
        Ok(connection)
    }

    /// Calls `Facade.Method` at its newest version. The refusal of any item of a bulk call is an error too.
    pub fn call(&mut self, name: &str, params: Value) -> Fallible<Value> {
        let (facade, method) = name.split_once('.').ok_or("a call is named Facade.Method")?;
        let offered = items(&self.login["facades"]).filter(|it| it["name"] == facade);
        let version = offered.flat_map(|it| items(&it["versions"])).filter_map(Value::as_u64).max();
        let response = self.exchange(facade, version.ok_or("the controller lacks that facade")?, method, params)?;
        let refused = items(&response["results"]).find(|item| item["error"]["message"].is_string()).cloned();
        refused.map_or(Ok(response), |item| Err(text(&item["error"]["message"]).into()))
    }

    fn exchange(&mut self, facade: &str, version: u64, method: &str, params: Value) -> Fallible<Value> {
        self.requests += 1;
        let request = json!({"request-id": self.requests, "type": facade, "version": version, "request": method, "params": params});
        self.socket.send(Message::text(request.to_string()))?;
        loop {
            if let Message::Text(reply) = self.socket.read()? {
                let mut reply: Value = serde_json::from_str(&reply)?;
                return match text(&reply["error"]) {
                    "" => Ok(reply["response"].take()),
                    error => Err(error.into()),
                };
            }
        }
    }
}
