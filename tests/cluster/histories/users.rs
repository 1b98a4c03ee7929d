//! Users with fewer rights.

use orchestrate_harness::cluster::{self, Cluster};
use serde_json::json;

use super::actions::User;

/// What histories use, apart from claims and Leases.
const RESOURCES: &str = "namespaces customresourcedefinitions configmaps secrets serviceaccounts widgets deployments \
    replicasets statefulsets pods events persistentvolumes storageclasses";

/// Returns once its rights are in force.
pub fn create(cluster: &Cluster, user: User) -> cluster::User {
    let (account, limited, verbs, whole) = match user {
        User::Admin => return cluster.admin().clone(),
        User::Tenant => return cluster.namespace_admin(),
        User::Blind => {
            (cluster.user_without_rights(), "persistentvolumeclaims", "get create update patch delete", "leases")
        }
        User::Lockless => (cluster.developer(), "leases", "get list watch", "persistentvolumeclaims"),
    };
    let (resources, verbs) = (Vec::from_iter(RESOURCES.split(' ').chain([whole])), Vec::from_iter(verbs.split(' ')));
    let (api_version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": account.name}));
    let rules = json!([
        {"apiGroups": ["*"], "resources": resources, "verbs": ["*"]},
        {"apiGroups": ["*"], "resources": [limited], "verbs": verbs},
    ]);
    let role = json!({"apiVersion": api_version, "kind": "ClusterRole", "metadata": metadata, "rules": rules});
    let binding = json!({
        "apiVersion": api_version, "kind": "ClusterRoleBinding", "metadata": metadata,
        "roleRef": {"kind": "ClusterRole", "name": account.name}, "subjects": [{"kind": "User", "name": account.name}],
    });
    cluster.apply(&format!("{role}\n---\n{binding}"));
    let review =
        json!({"spec": {"user": account.name, "resourceAttributes": {"verb": "create", "resource": "secrets"}}});
    let ask = || cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", Some(review.clone()));
    cluster.wait_until("the binding is in force", || ask().1["status"]["allowed"] == true);
    account
}
