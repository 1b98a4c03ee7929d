//! Which kinds have no namespace, as far as that can be known without a server.

/// Whether a kind that Kubernetes, OpenShift or a widespread operator serves is cluster-scoped.
/// None where only its definition or the server can tell.
pub(crate) fn is_cluster_scoped(group: &str, kind: &str) -> Option<bool> {
    let only = |kinds: &str| Some(kinds.split(' ').any(|listed| listed == kind));
    let all_but = |kinds: &str| only(kinds).map(|listed| !listed);
    match group {
        "" => only("Namespace Node PersistentVolume ComponentStatus"),
        "apps" | "batch" | "autoscaling" | "discovery.k8s.io" | "events.k8s.io" | "coordination.k8s.io" => Some(false),
        "policy" | "extensions" => only("PodSecurityPolicy"),
        "rbac.authorization.k8s.io" => only("ClusterRole ClusterRoleBinding"),
        "networking.k8s.io" => only("IngressClass IPAddress ServiceCIDR"),
        "storage.k8s.io" => all_but("CSIStorageCapacity"),
        "certificates.k8s.io" => all_but("PodCertificateRequest"),
        "resource.k8s.io" => all_but("ResourceClaim ResourceClaimTemplate"),
        "authorization.k8s.io" => all_but("LocalSubjectAccessReview"),
        "scheduling.k8s.io" => only("PriorityClass"),
        "admissionregistration.k8s.io"
        | "apiextensions.k8s.io"
        | "apiregistration.k8s.io"
        | "authentication.k8s.io"
        | "flowcontrol.apiserver.k8s.io"
        | "internal.apiserver.k8s.io"
        | "node.k8s.io"
        | "storagemigration.k8s.io" => Some(true),

        "apps.openshift.io" | "build.openshift.io" | "route.openshift.io" => Some(false),
        "image.openshift.io" => only("Image ImageSignature"),
        "template.openshift.io" => only("BrokerTemplateInstance"),
        "authorization.openshift.io" => only("ClusterRole ClusterRoleBinding"),
        "security.openshift.io" => only("SecurityContextConstraints RangeAllocation"),
        "quota.openshift.io" => only("ClusterResourceQuota"),
        "network.openshift.io" => all_but("EgressNetworkPolicy DNSNameResolver"),
        "operator.openshift.io" => all_but("IngressController"),
        "config.openshift.io" => all_but("ImagePolicy"),
        "project.openshift.io"
        | "user.openshift.io"
        | "oauth.openshift.io"
        | "console.openshift.io"
        | "machineconfiguration.openshift.io" => Some(true),
        "operators.coreos.com" => only("Operator OLMConfig"),

        "snapshot.storage.k8s.io" => only("VolumeSnapshotClass VolumeSnapshotContent"),
        "gateway.networking.k8s.io" => only("GatewayClass"),
        "cert-manager.io" => only("ClusterIssuer"),
        "external-secrets.io" => Some(kind.starts_with("Cluster")),
        _ => None,
    }
}
