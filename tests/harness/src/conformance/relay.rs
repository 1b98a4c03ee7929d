//! A slow way to a controller, on which a client's view is out of date by the time its request arrives.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use super::Account;

impl Account {
    /// The same account, through a relay on loopback that holds back all that the client sends.
    pub fn with_latency(&self, latency: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let (near, mut far) = (self.clone(), self.clone());
        far.controller["api-endpoints"] = json!([listener.local_addr().expect("it is bound").to_string()]);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = near.reach() else { continue };
                carry(&client, &server, latency);
                carry(&server, &client, Duration::ZERO);
            }
        });
        far
    }
}

fn carry(from: &TcpStream, to: &TcpStream, latency: Duration) {
    let [mut from, mut to] = [from, to].map(|stream| stream.try_clone().expect("a second handle"));
    let (sender, queue) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 1 << 14];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            sender.send((Instant::now() + latency, buffer[..length].to_vec())).ok();
        }
    });
    thread::spawn(move || {
        for (due, bytes) in queue {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes).ok();
        }
        to.shutdown(Shutdown::Write).ok();
    });
}
