//! One test's use of the control plane.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::{APPLY, Api, Call, items, text};
use super::audit::{self, Request};
use super::control_plane::{CONTROLLER_MANAGER, ControlPlane, Flavour, is_running, kept_folder};
use super::pki::Authority;
use super::sweeper::Sweeper;
use super::turns::Turn;
use super::user::{self, User};
use super::{definitions, objects};
use crate::Orchestrate;

/// A namespace, users and an audit trail of one test's own.
///
/// A kind is `Kind` or `Kind.group`. A name is `name` in the test's namespace, or `namespace/name`.
pub struct Cluster {
    control_plane: PathBuf,
    api: Api,
    namespace: String,
    admin: User,
    files: TempDir,
    audit_offset: AtomicU64,
    /// Before the turn, so that it is dropped while the turn is still held.
    sweeper: Option<Sweeper>,
    _turn: Turn,
}

impl Cluster {
    /// For a test that keeps to its own namespaces and unique names.
    pub fn shared() -> Self {
        let folder = running();
        Self::new(folder, Turn::shared(folder))
    }

    /// For a test that affects others. The cluster-wide objects that it leaves are removed.
    pub fn exclusive() -> Self {
        let folder = running();
        let mut cluster = Self::new(folder, Turn::exclusive(folder));
        cluster.sweeper = Some(Sweeper::new(cluster.api.clone(), &cluster.namespace));
        cluster
    }

    /// On a control plane that the caller started.
    pub fn on(control_plane: &ControlPlane) -> Self {
        Self::new(control_plane.folder(), Turn::shared(control_plane.folder()))
    }

    fn new(control_plane: &Path, turn: Turn) -> Self {
        let namespace = format!("t{:08x}", rand::random::<u32>());
        let files = TempDir::new().expect("a temporary folder");
        let cluster = Self {
            control_plane: control_plane.into(),
            api: Api::connect(&control_plane.join("kubeconfig")),
            admin: new_user(control_plane, files.path(), &namespace, "admin", "cluster-admins"),
            audit_offset: audit::length(control_plane).into(),
            namespace,
            files,
            sweeper: None,
            _turn: turn,
        };
        cluster.create_namespace(&cluster.namespace);
        cluster
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// A name that no other test uses.
    pub fn unique(&self, name: &str) -> String {
        format!("{name}-{}", self.namespace)
    }

    /// Returns once pods can be created in it.
    pub fn create_namespace(&self, name: &str) {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let (code, answer) = self.request("POST", "/api/v1/namespaces", Some(namespace));
        assert_eq!(code, 201, "{answer}");
        let account = format!("/api/v1/namespaces/{name}/serviceaccounts/default");
        self.wait_until("the namespace has its account", || self.request("GET", &account, None).0 == 200);
    }

    /// The binary, as a cluster admin.
    pub fn orchestrate(&self) -> Orchestrate {
        self.admin.orchestrate()
    }

    pub fn admin(&self) -> &User {
        &self.admin
    }

    /// Has the role `admin` in the test's namespace, and no other.
    pub fn namespace_admin(&self) -> User {
        let user = self.user("namespace-admin", "users");
        self.apply(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: namespace-admin}},
              roleRef: {{kind: ClusterRole, name: admin}}, subjects: [{{kind: User, name: {}}}]}}",
            user.name
        ));
        let attributes = json!({"namespace": self.namespace, "verb": "create", "resource": "secrets"});
        let review = json!({"spec": {"user": user.name, "resourceAttributes": attributes}});
        let ask = || self.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", Some(review.clone()));
        self.wait_until("the binding is in force", || ask().1["status"]["allowed"] == true);
        user
    }

    /// May ask for projects, and has rights only in those.
    pub fn developer(&self) -> User {
        self.user("developer", "developers")
    }

    pub fn user_without_rights(&self) -> User {
        self.user("nobody", "users")
    }

    fn user(&self, role: &str, group: &str) -> User {
        new_user(&self.control_plane, self.files.path(), &self.namespace, role, group)
    }

    /// The API server's URL, and its CA certificate in PEM.
    pub fn server(&self) -> (String, String) {
        let read = |name| std::fs::read_to_string(self.control_plane.join(name)).expect("the control plane's files");
        (read("address"), read("ca.crt"))
    }

    /// A bearer token of a cluster admin.
    pub fn token(&self) -> String {
        let (namespace, binding) = (&self.namespace, self.unique("token"));
        self.apply(&format!(
            "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: token}}}}\n---
             {{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: {binding}}},
              roleRef: {{kind: ClusterRole, name: cluster-admin}},
              subjects: [{{kind: ServiceAccount, name: token, namespace: {namespace}}}]}}"
        ));
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/token/token");
        let (code, answer) = self.request("POST", &path, Some(json!({"spec": {}})));
        assert_eq!(code, 201, "{answer}");
        text(&answer["status"]["token"]).into()
    }

    /// A kubeconfig whose `user` entry is `credentials`.
    pub fn kubeconfig_with(&self, credentials: Value) -> PathBuf {
        let path = self.files.path().join(format!("{:08x}.kubeconfig", rand::random::<u32>()));
        std::fs::write(&path, user::kubeconfig(&self.control_plane, credentials, &self.namespace))
            .expect("a writable folder");
        path
    }

    /// Applies fixtures in the order given, as the field manager `fixture`.
    #[track_caller]
    pub fn apply(&self, yaml: &str) {
        objects::apply(&self.api, &self.namespace, objects::documents(yaml));
    }

    /// Defines a namespaced kind that takes any fields.
    pub fn define(&self, api_version: &str, kind: &str) {
        objects::apply(&self.api, "", vec![definitions::minimal(api_version, kind)]);
    }

    /// Needs an exclusive turn.
    pub fn install_olm(&self) {
        objects::apply(&self.api, "", definitions::olm());
    }

    /// Offers a package to Subscriptions. Its operator defines and looks after `kinds`, each `group/version/Kind`.
    pub fn publish_operator(&self, package: &str, kinds: &[&str]) {
        let metadata = json!({"name": package, "annotations": {"stand-in/kinds": kinds.join(" ")}});
        let entry = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        objects::apply(&self.api, "stand-ins", vec![entry]);
    }

    /// Needs an exclusive turn. Without the corpus there are only ComputeInstance and ComputeDisk.
    pub fn install_config_connector(&self) {
        objects::apply(&self.api, "", definitions::config_connector());
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Option<Value> {
        let (code, answer) = self.request("GET", &self.path(kind, name)?, None);
        assert!(matches!(code, 200 | 404), "reading {kind} {name} answered {code}: {answer}");
        (code == 200).then_some(answer)
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.list_in(kind, &self.namespace)
    }

    /// An empty namespace means all of them.
    #[track_caller]
    pub fn list_in(&self, kind: &str, namespace: &str) -> Vec<Value> {
        let endpoint = self.api.endpoint(kind).unwrap_or_else(|| panic!("{kind} is not served"));
        let (code, answer) = self.request("GET", &endpoint.collection(namespace), None);
        assert_eq!(code, 200, "listing {kind}: {answer}");
        items(&answer["items"]).to_vec()
    }

    /// A JSON merge patch, as the field manager `someone-else`.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        self.change("PATCH", kind, name, "?fieldManager=someone-else", Some(patch))
    }

    /// Takes the status itself, or an object with a `status`.
    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: Value) -> Value {
        let patch = if status.get("status").is_some() { status } else { json!({"status": status}) };
        self.change("PATCH", kind, name, "/status", Some(patch))
    }

    /// Does not wait until it is gone.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.change("DELETE", kind, name, "?propagationPolicy=Background", None);
    }

    /// The status code and the body. A PATCH is a JSON merge patch.
    pub fn request(&self, method: &str, path: &str, body: Option<Value>) -> (u16, Value) {
        self.api.call(Call::new(method, path, body))
    }

    /// A server-side apply to the object at `path`.
    pub fn apply_as(&self, manager: &str, path: &str, object: Value) -> (u16, Value) {
        self.api.call(Call::new("PATCH", format!("{path}?fieldManager={manager}"), Some(object)).media(APPLY))
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl FnMut() -> bool) {
        objects::wait_until(what, holds);
    }

    /// What this test's users have asked of the server, in the order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.audited().into_iter().filter(|request| request.user.contains(&self.namespace)).collect()
    }

    /// When Kubernetes' controllers wrote the status of this test's Deployments and Jobs.
    pub fn status_writes(&self) -> Vec<Request> {
        self.audited().into_iter().filter(|request| request.user == CONTROLLER_MANAGER).collect()
    }

    fn audited(&self) -> Vec<Request> {
        self.let_audit_log_catch_up();
        audit::read(&self.control_plane, self.audit_offset.load(Ordering::Relaxed), &self.namespace)
    }

    pub fn forget_requests(&self) {
        self.let_audit_log_catch_up();
        self.audit_offset.store(audit::length(&self.control_plane), Ordering::Relaxed);
    }

    /// A long answer can reach the client just before its request is logged.
    fn let_audit_log_catch_up(&self) {
        self.request("GET", "/version", None);
        std::thread::sleep(Duration::from_millis(20));
    }

    #[track_caller]
    fn change(&self, method: &str, kind: &str, name: &str, suffix: &str, body: Option<Value>) -> Value {
        let path = self.path(kind, name).unwrap_or_else(|| panic!("{kind} is not served"));
        let (code, answer) = self.request(method, &format!("{path}{suffix}"), body);
        assert!(matches!(code, 200 | 202), "{method} {path} answered {code}: {answer}");
        answer
    }

    fn path(&self, kind: &str, name: &str) -> Option<String> {
        let (namespace, name) = name.split_once('/').unwrap_or((&self.namespace, name));
        Some(format!("{}/{name}", self.api.endpoint(kind)?.collection(namespace)))
    }
}

fn new_user(control_plane: &Path, files: &Path, namespace: &str, role: &str, group: &str) -> User {
    let name = format!("{role}-{namespace}");
    let credentials = user::credentials(&Authority::load(control_plane).user(&name, group));
    let kubeconfig = files.join(format!("{role}.kubeconfig"));
    std::fs::write(&kubeconfig, user::kubeconfig(control_plane, credentials, namespace)).expect("a writable folder");
    User { name, kubeconfig }
}

/// The folder of the kept control plane, or else of the one that this process starts on first use.
fn running() -> &'static Path {
    static KEPT: OnceLock<Option<PathBuf>> = OnceLock::new();
    static OWN: OnceLock<Result<ControlPlane, String>> = OnceLock::new();
    let kept =
        || kept_folder().canonicalize().ok().filter(|folder| std::env::var_os("CI").is_none() && is_running(folder));
    if let Some(folder) = KEPT.get_or_init(kept) {
        return folder;
    }
    match OWN.get_or_init(|| ControlPlane::start(Flavour::OpenShift)) {
        Ok(control_plane) => control_plane.folder(),
        Err(reason) => panic!("the control plane did not start: {reason}"),
    }
}
