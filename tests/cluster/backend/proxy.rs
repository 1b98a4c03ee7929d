//! A seeded source of faults on loopback, in front of the API server.
//!
//! `kubectl proxy` does the TLS and the login, so that this is a plain relay of one request to a connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use orchestrate_harness::cluster::{Cluster, tool};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

const FAULT_RATE: f64 = 0.12;
const OUTAGE: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    DroppedConnection,
    LostReply,
    NoReply,
    Status(u16),
    ExpiredWatch,
    Restart,
    /// The request arrives, and its sender does not live to see the reply.
    Kill,
}

const FAULTS: [Fault; 8] = [
    Fault::DroppedConnection,
    Fault::LostReply,
    Fault::NoReply,
    Fault::Status(429),
    Fault::Status(500),
    Fault::Status(503),
    Fault::Status(401),
    Fault::Restart,
];

pub struct Proxy {
    address: SocketAddr,
    upstream: Child,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

struct Shared {
    upstream: String,
    state: Mutex<State>,
    is_old: bool,
    is_faulty: bool,
    is_closed: AtomicBool,
}

struct State {
    random: StdRng,
    /// The process to kill, and how many more writes it may send.
    victim: Option<(Arc<Mutex<Child>>, usize)>,
    down_until: Instant,
    /// A token that was rejected once has been replaced.
    has_token_expired: bool,
    watches: Vec<TcpStream>,
    relays: Vec<JoinHandle<()>>,
    injected: BTreeMap<Fault, usize>,
}

impl Proxy {
    pub fn faulty(cluster: &Cluster, seed: u64) -> Self {
        Self::start(cluster, Some(seed), false)
    }

    /// Makes no faults, and passes for a server from before aggregated discovery.
    pub fn old_server(cluster: &Cluster) -> Self {
        Self::start(cluster, None, true)
    }

    /// Its only fault is the kill that it is asked for.
    pub fn plain(cluster: &Cluster) -> Self {
        Self::start(cluster, None, false)
    }

    fn start(cluster: &Cluster, seed: Option<u64>, is_old: bool) -> Self {
        let mut kubectl = cluster.admin().command(&tool("kubectl"));
        kubectl.args(["proxy", "--address=127.0.0.1", "--port=0"]).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut upstream = kubectl.spawn().unwrap();
        let greeting = BufReader::new(upstream.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let state = State {
            random: StdRng::seed_from_u64(seed.unwrap_or_default()),
            victim: None,
            down_until: Instant::now(),
            has_token_expired: false,
            watches: Vec::new(),
            relays: Vec::new(),
            injected: BTreeMap::new(),
        };
        let upstream_address = greeting.rsplit(' ').next().unwrap().to_owned();
        let shared = Arc::new(Shared {
            upstream: upstream_address,
            state: state.into(),
            is_old,
            is_faulty: seed.is_some(),
            is_closed: false.into(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let accepting = shared.clone();
        let acceptor = Some(thread::spawn(move || accepting.accept(&listener)));
        Self { address, upstream, shared, acceptor }
    }

    pub fn kubeconfig(&self, namespace: &str) -> String {
        let clusters = json!([{"name": "a", "cluster": {"server": format!("http://{}", self.address)}}]);
        let contexts = json!([{"name": "a", "context": {"cluster": "a", "namespace": namespace}}]);
        json!({"current-context": "a", "clusters": clusters, "contexts": contexts}).to_string()
    }

    /// Kills `process` at one of its first `writes` writes, if it makes that many.
    pub fn doom(&self, process: Arc<Mutex<Child>>, writes: usize) {
        let mut state = self.shared.state.lock().unwrap();
        state.victim = Some((process, state.random.random_range(0..writes)));
    }

    /// Kills `process` at the write that follows `writes` others.
    pub fn doom_at(&self, process: Arc<Mutex<Child>>, writes: usize) {
        self.shared.state.lock().unwrap().victim = Some((process, writes));
    }

    /// Waits until the server has answered all that an ended process sent.
    pub fn drain(&self) {
        let relays = {
            let mut state = self.shared.state.lock().unwrap();
            (state.victim, state.has_token_expired) = (None, false);
            state.cut_watches();
            std::mem::take(&mut state.relays)
        };
        relays.into_iter().for_each(|relay| relay.join().unwrap());
    }

    pub fn injected(&self) -> BTreeMap<Fault, usize> {
        self.shared.state.lock().unwrap().injected.clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Ordering::SeqCst);
        let _ = (TcpStream::connect(self.address), self.upstream.kill(), self.upstream.wait());
        let _ = self.acceptor.take().map(JoinHandle::join);
    }
}

impl State {
    fn draw(&mut self, is_write: bool, is_watch: bool, is_faulty: bool) -> Option<Fault> {
        if Instant::now() < self.down_until {
            return Some(Fault::DroppedConnection);
        }
        let fault = match &mut self.victim {
            Some((_, 0)) if is_write => Fault::Kill,
            victim => {
                victim.iter_mut().for_each(|(_, writes)| *writes -= usize::from(is_write));
                match (self.random.random_bool(FAULT_RATE), self.random.random_range(0..FAULTS.len())) {
                    _ if !is_faulty => return None,
                    (true, index) => FAULTS[index],
                    (false, 0 | 1) if is_watch => Fault::ExpiredWatch,
                    _ => return None,
                }
            }
        };
        match fault {
            Fault::Status(401) if std::mem::replace(&mut self.has_token_expired, true) => return None,
            Fault::Kill => self.victim.take()?.0.lock().unwrap().kill().unwrap(),
            Fault::Restart => {
                self.down_until = Instant::now() + OUTAGE;
                self.cut_watches();
            }
            _ => {}
        }
        *self.injected.entry(fault).or_default() += 1;
        Some(fault)
    }

    fn cut_watches(&mut self) {
        self.watches.drain(..).for_each(|watch| drop(watch.shutdown(Shutdown::Both)));
    }
}

impl Shared {
    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for client in listener.incoming().flatten().take_while(|_| !self.is_closed.load(Ordering::SeqCst)) {
            let shared = self.clone();
            let relay = thread::spawn(move || drop(shared.relay(client)));
            self.state.lock().unwrap().relays.push(relay);
        }
    }

    fn relay(&self, mut client: TcpStream) -> io::Result<()> {
        let (line, request) = read_request(&client, self.is_old)?;
        let is_watch = line.contains("watch=1");
        let is_write = !line.starts_with("GET");
        let fault = self.state.lock().unwrap().draw(is_write, is_watch, self.is_faulty);
        let status = |code: u16| json!({"kind": "Status", "code": code, "message": "an injected fault"});
        match fault {
            Some(Fault::DroppedConnection | Fault::Restart) => return Ok(()),
            Some(Fault::LostReply) if is_watch => return Ok(()),
            Some(Fault::NoReply) => return io::copy(&mut client, &mut io::sink()).map(drop),
            Some(Fault::Status(code)) => return answer(&mut client, code, &status(code).to_string()),
            Some(Fault::ExpiredWatch) => {
                return answer(&mut client, 200, &format!("{}\n", json!({"type": "ERROR", "object": status(410)})));
            }
            Some(Fault::LostReply | Fault::Kill) | None => {}
        }
        let mut server = TcpStream::connect(&self.upstream)?;
        server.write_all(&request)?;
        if is_watch {
            self.state.lock().unwrap().watches.push(server.try_clone()?);
        }
        if fault.is_some() { io::copy(&mut server, &mut io::sink()) } else { io::copy(&mut server, &mut client) }
            .map(drop)
    }
}

/// The first line, and the whole request with a header that ends the connection after it.
fn read_request(client: &TcpStream, is_old: bool) -> io::Result<(String, Vec<u8>)> {
    let mut reader = BufReader::new(client);
    let head = reader.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let mut head = head.collect::<io::Result<Vec<_>>>()?;
    head.retain(|line| !(is_old && line.contains("apidiscovery")));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let request = [head.join("\r\n").as_bytes(), b"\r\nconnection: close\r\n\r\n", &body].concat();
    Ok((head.into_iter().next().ok_or(io::ErrorKind::UnexpectedEof)?, request))
}

fn answer(client: &mut TcpStream, code: u16, body: &str) -> io::Result<()> {
    let pause = if code == 429 { "retry-after: 1\r\n" } else { "" };
    write!(
        client,
        "HTTP/1.1 {code} Injected\r\n{pause}content-length: {}\r\nconnection: close\r\n\r\n{body}",
        body.len()
    )
}
