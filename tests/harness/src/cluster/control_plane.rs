//! Starts etcd, the API server, the controller manager and the stand-ins.

use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::api::{Api, Call};
use super::pki::Authority;
use super::process::{Server, remove_afterwards};
use super::{definitions, gateway, objects, stand_ins, tools, user};

const SERVERS: [&str; 3] = ["etcd", "kube-apiserver", "kube-controller-manager"];
/// The user of the harness's own requests, which the audit log leaves out.
const HARNESS: &str = "stand-in";
pub(super) const CONTROLLER_MANAGER: &str = "controller-manager";
const STARTUP_LIMIT: Duration = Duration::from_secs(600);

/// The node lifecycle controller is left out, as it would evict everything from a node that sends no heartbeat.
const CONTROLLERS: &str = "clusterrole-aggregation,cronjob,daemonset,deployment,disruption,endpointslice,\
    garbagecollector,job,namespace,persistentvolume-binder,pv-protection,pvc-protection,replicaset,\
    replicationcontroller,resourcequota,root-ca-cert-publisher,serviceaccount,serviceaccount-token,statefulset,\
    ttl-after-finished";

#[derive(Clone, Copy, PartialEq)]
pub enum Flavour {
    Kubernetes,
    /// Also serves OpenShift's kinds.
    OpenShift,
}

/// Runs until it is dropped or this process ends.
pub struct ControlPlane {
    folder: PathBuf,
    servers: Vec<Server>,
    _alive: File,
    _janitor: Child,
}

/// The link to a control plane that is kept running between test runs.
pub fn kept_folder() -> PathBuf {
    std::env::var_os("ORCHESTRATE_CLUSTER").map_or_else(|| tools::cache_folder().join("cluster"), PathBuf::from)
}

pub(super) fn is_running(folder: &Path) -> bool {
    File::open(folder.join("alive")).is_ok_and(|alive| alive.try_lock_shared().is_err())
}

impl ControlPlane {
    pub fn start(flavour: Flavour) -> Result<Self, String> {
        let [etcd, api_server, controller_manager] = SERVERS.map(tools::find);
        let mut plane = Self::empty().map_err(|error| format!("no folder for the control plane: {error}"))?;
        let [client_port, peer_port, api_port] = free_ports().map_err(|error| format!("no free port: {error}"))?;
        let authority = Arc::new(plane.write_configuration(api_port));
        let api = Api::connect(&plane.kubeconfig());
        let world = stand_ins::SharedWorld::default();
        gateway::serve(&plane.folder.join(gateway::SOCKET), api.clone(), authority.clone(), world.clone())?;

        plane.run(&etcd?, &etcd_flags(client_port, peer_port))?;
        plane.run(&api_server?, &api_server_flags(client_port, api_port))?;
        plane.until("the API server", || api.call(Call::get("/readyz")).0 == 200)?;
        objects::apply(&api, "", objects::documents(include_str!("kubernetes.yaml")));
        // Before the garbage collector starts, since it looks for new kinds only twice a minute.
        if flavour == Flavour::OpenShift {
            definitions::install_openshift(&api);
        }
        plane.run(&controller_manager?, &controller_manager_flags())?;
        stand_ins::start(api.clone(), authority, world);
        plane.until("the controller manager", || {
            let admin = api.call(Call::get("/apis/rbac.authorization.k8s.io/v1/clusterroles/admin")).1;
            let account = api.call(Call::get("/api/v1/namespaces/default/serviceaccounts/default")).0;
            account == 200 && admin["rules"].to_string().contains("\"configmaps\"")
        })?;
        Ok(plane)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Has every right, and leaves no trace in the audit log.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    /// Fails once a server has exited.
    pub fn check(&mut self) -> Result<(), String> {
        self.servers.iter_mut().try_for_each(Server::check)
    }

    fn empty() -> std::io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("orchestrate-cluster-").tempdir()?.keep();
        let janitor = remove_afterwards(&folder).map_err(std::io::Error::other)?;
        let alive = File::create(folder.join("alive"))?;
        alive.lock()?;
        Ok(Self { folder, servers: Vec::new(), _alive: alive, _janitor: janitor })
    }

    fn write_configuration(&self, port: u16) -> Authority {
        let write =
            |name: &str, content: String| std::fs::write(self.folder.join(name), content).expect("a writable folder");
        let authority = Authority::create(&self.folder);
        let server = authority.server(&["127.0.0.1", "localhost"]);
        server.save(&self.folder, "server");
        write("server.pub", server.key.public_key_pem());
        write("address", format!("https://127.0.0.1:{port}"));
        authority.user("front-proxy", "none").save(&self.folder, "front-proxy");
        for (file, name) in [("kubeconfig", HARNESS), ("controllers.kubeconfig", CONTROLLER_MANAGER)] {
            let credentials = user::credentials(&authority.user(name, "system:masters"));
            write(file, user::kubeconfig(&self.folder, credentials, "default"));
        }

        let policy = json!({
            "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
            "rules": [
                {"level": "Metadata", "users": [CONTROLLER_MANAGER], "verbs": ["update"], "resources": [
                    {"group": "apps", "resources": ["deployments/status"]},
                    {"group": "batch", "resources": ["jobs/status"]},
                ]},
                {"level": "None", "users": [HARNESS, CONTROLLER_MANAGER, "system:apiserver", "system:aggregator"]},
                {"level": "Metadata"},
            ],
        });
        write("audit.json", policy.to_string());
        let transport = json!({"uds": {"udsName": self.folder.join(gateway::SOCKET)}});
        let connection = json!({"proxyProtocol": "HTTPConnect", "transport": transport});
        let egress = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration",
            "egressSelections": [
                {"name": "cluster", "connection": connection},
                {"name": "controlplane", "connection": connection},
            ],
        });
        write("egress.json", egress.to_string());
        authority
    }

    fn run(&mut self, program: &Path, flags: &str) -> Result<(), String> {
        let flags: Vec<_> = flags.split_whitespace().map(String::from).collect();
        self.servers.push(Server::start(program, &flags, &self.folder)?);
        Ok(())
    }

    fn until(&mut self, what: &str, is_up: impl Fn() -> bool) -> Result<(), String> {
        let start = Instant::now();
        while !is_up() {
            self.check()?;
            if start.elapsed() > STARTUP_LIMIT {
                return Err(format!(
                    "{what} did not come up. {}",
                    self.servers.last().map(Server::last_words).unwrap_or_default()
                ));
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }
}

fn free_ports() -> std::io::Result<[u16; 3]> {
    let bind = || TcpListener::bind("127.0.0.1:0");
    let (first, second, third) = (bind()?, bind()?, bind()?);
    Ok([first.local_addr()?.port(), second.local_addr()?.port(), third.local_addr()?.port()])
}

fn etcd_flags(client_port: u16, peer_port: u16) -> String {
    let (client, peer) = (format!("http://127.0.0.1:{client_port}"), format!("http://127.0.0.1:{peer_port}"));
    format!(
        "--data-dir=etcd --unsafe-no-fsync --logger=zap --log-level=error
         --listen-client-urls={client} --advertise-client-urls={client}
         --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
    )
}

fn api_server_flags(etcd_port: u16, port: u16) -> String {
    format!(
        "--etcd-servers=http://127.0.0.1:{etcd_port} --secure-port={port}
         --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
         --service-cluster-ip-range=127.96.0.0/16 --egress-selector-config-file=egress.json
         --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt
         --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=server.pub
         --service-account-signing-key-file=server.key
         --proxy-client-cert-file=front-proxy.crt --proxy-client-key-file=front-proxy.key
         --authorization-mode=RBAC --allow-privileged --disable-admission-plugins=TaintNodesByCondition
         --audit-policy-file=audit.json --audit-log-path=audit.log --audit-log-maxsize=100000 --profiling=false"
    )
}

fn controller_manager_flags() -> String {
    format!(
        "--kubeconfig=controllers.kubeconfig --controllers={CONTROLLERS} --secure-port=0 --leader-elect=false
         --kube-api-qps=500 --kube-api-burst=1000 --pvclaimbinder-sync-period=3s
         --service-account-private-key-file=server.key --root-ca-file=ca.crt --flex-volume-plugin-dir=volume-plugins"
    )
}
