//! The client's files as `juju login` leaves them, and the ways to a controller other than the direct one.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Controller, PASSWORD, UUID};

/// Writes the cookie jar of the controller `test`, with one entry for each host and its macaroons.
pub fn write_cookies(files: &Path, cookies: &[(&str, Value)]) {
    let entry = |(index, (host, macaroons)): (usize, &(&str, Value))| {
        json!({
            "Name": format!("macaroon-{index}"), "Value": BASE64_STANDARD.encode(macaroons.to_string()),
            "Domain": host, "Path": "/", "Secure": false, "HttpOnly": false, "Persistent": true, "HostOnly": true,
            "Expires": (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24)).to_string(),
            "CanonicalHost": host,
        })
    };
    std::fs::create_dir_all(files.join("cookies")).expect("a writable folder");
    let entries = Value::from_iter(cookies.iter().enumerate().map(entry));
    std::fs::write(files.join("cookies/test.json"), entries.to_string()).expect("a writable file");
}

impl Controller {
    /// Gives a user `write` access to the current model. A local one gets [`PASSWORD`].
    pub fn add_user(&self, user: &str) {
        let call = |name, params| self.call("admin", PASSWORD, None, name, params);
        let change = |access| json!({"user-tag": format!("user-{user}"), "action": "grant", "access": access});
        if user.contains('@') {
            call("Controller.ModifyControllerAccess", json!({"changes": [change("login")]}));
        } else {
            call("UserManager.AddUser", json!({"users": [{"username": user, "password": PASSWORD}]}));
        }
        let mut change = change("write");
        change["model-tag"] = format!("model-{}", self.model_uuid).into();
        call("ModelManager.ModifyModelAccess", json!({"changes": [change]}));
    }

    /// Leaves the client's files as `juju login` does: with a cookie, and no password.
    pub fn log_in(&self, user: &str) {
        self.set_account(json!({"user": user, "last-known-access": "login"}));
        write_cookies(self.client_files(), &[(UUID, self.simulator.issue_macaroons(user))]);
    }

    pub fn set_account(&self, account: Value) {
        let file = json!({"controllers": {"test": account}});
        std::fs::write(self.client_files().join("accounts.yaml"), file.to_string()).expect("a writable file");
    }

    /// Sets fields of its entry in `controllers.yaml`.
    pub fn describe(&self, fields: Value) {
        let mut entry = self.entry();
        fields.as_object().into_iter().flatten().for_each(|(key, value)| entry[key] = value.clone());
        let file = json!({"controllers": {"test": entry}, "current-controller": "test"});
        std::fs::write(self.client_files().join("controllers.yaml"), file.to_string()).expect("a writable file");
    }

    /// From now on it sends the clients of the current model to the controller that is returned, as older releases of JAAS do.
    pub fn redirect(&self) -> Self {
        let other = Self::serving(self.shared.schemas, |_| (self.simulator.clone(), self.model_uuid.clone()));
        let (host, port) = other.address.split_once(':').expect("a port");
        let server = json!({"value": host, "port": port.parse::<u16>().ok(), "type": "ipv4", "scope": "public"});
        self.shared.record().redirect = Some(json!({"servers": [[server]], "ca-cert": other.authority}));
        other
    }
}

/// An HTTP proxy that takes every `CONNECT` to one controller, whatever host it names.
pub struct Proxy {
    /// `127.0.0.1:PORT`.
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// It wants `login`, which is `USER:PASSWORD`.
    pub fn to(controller: &Controller, login: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let proxy = Self { address: listener.local_addr().expect("bound").to_string(), requests: Arc::default() };
        let (requests, target) = (proxy.requests.clone(), controller.address.clone());
        let login = format!(": Basic {}\r\n", BASE64_STANDARD.encode(login));
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let (mut reader, mut head) = (BufReader::new(&client), String::new());
                while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).is_ok_and(|length| length > 0) {}
                requests.lock().expect("no panic").push(head.lines().next().unwrap_or_default().into());
                if !head.contains(&login) {
                    client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n").ok();
                } else if let Ok(server) = TcpStream::connect(&target) {
                    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok();
                    carry(&client, &server);
                    carry(&server, &client);
                }
            }
        });
        proxy
    }

    /// The first line of each request since the last time.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().expect("no panic"))
    }
}

fn carry(from: &TcpStream, to: &TcpStream) {
    let [mut from, mut to] = [from, to].map(|stream| stream.try_clone().expect("a second handle"));
    std::thread::spawn(move || {
        to.set_nodelay(true).and_then(|()| std::io::copy(&mut from, &mut to)).ok();
        to.shutdown(Shutdown::Write).ok();
    });
}
