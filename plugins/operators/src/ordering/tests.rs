use orchestrate_sdk::Value;
use orchestrate_sdk::prelude::*;
use orchestrate_sdk::testing::Test;

use crate::Operators;

/// The keys that an object `x` of `Kind.group` provides (`+`) and needs (`-`).
fn keys(kind: &str, spec: Value) -> String {
    let (kind, group) = kind.split_once('.').unwrap();
    let mut metadata = json!({"name": "x", "labels": {"strimzi.io/cluster": "main"}});
    if !matches!(kind, "ClusterIssuer" | "ConstraintTemplate") {
        metadata["namespace"] = "n".into();
    }
    let body = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": metadata, "spec": spec});
    let order = Test::<Operators>::new().order([testing::object(body)]);
    let needed = order.edges.iter().map(|edge| match &edge.needs {
        Node::Key(key) => format!("-{key}"),
        other => panic!("{other:?}"),
    });
    order.provisions.iter().map(|provision| format!("+{}", provision.key)).chain(needed).collect::<Vec<_>>().join(" ")
}

#[test]
fn certificates_and_secrets() {
    let certificate = json!({"secretName": "tls", "issuerRef": {"name": "ca", "kind": "ClusterIssuer"}});
    assert_eq!(keys("Certificate.cert-manager.io", certificate), "+Secret/n/tls -ClusterIssuer.cert-manager.io/ca");
    let solver = json!({"dns01": {"cloudflare": {"apiTokenSecretRef": {"name": "dns", "key": "k"}}}});
    let issuer = json!({"acme": {"privateKeySecretRef": {"name": "own"}, "solvers": [solver]}});
    assert_eq!(keys("ClusterIssuer.cert-manager.io", issuer), "-Secret/cert-manager/dns");

    let external =
        |target| keys("ExternalSecret.external-secrets.io", json!({"secretStoreRef": {"name": "s"}, "target": target}));
    assert_eq!(external(json!({})), "+Secret/n/x -SecretStore.external-secrets.io/n/s");
    assert_eq!(
        external(json!({"name": "t", "creationPolicy": "Merge"})),
        "-SecretStore.external-secrets.io/n/s -Secret/n/t"
    );
    let store = json!({"provider": {"aws": {"auth": {"secretRef": {"accessKeyID": {"name": "aws", "key": "id"}}}}}});
    assert_eq!(keys("SecretStore.external-secrets.io", store), "-Secret/n/aws");
    assert_eq!(keys("SealedSecret.bitnami.com", json!({})), "+Secret/n/x");
}

#[test]
fn a_database_provides_only_the_secrets_that_it_is_not_given() {
    let postgres = |spec| keys("Cluster.postgresql.cnpg.io", spec);
    assert!(postgres(json!({})).contains("+Secret/n/x-app"));
    let given = postgres(json!({"bootstrap": {"initdb": {"secret": {"name": "x-app"}}}}));
    assert!(
        given.contains("+Service/n/x-rw") && given.ends_with("-Secret/n/x-app") && !given.contains("+Secret/n/x-app")
    );
    assert_eq!(
        keys("Pooler.postgresql.cnpg.io", json!({"cluster": {"name": "db"}})),
        "+Service/n/x -Cluster.postgresql.cnpg.io/n/db"
    );
}

#[test]
fn queues_monitors_routes_and_triggers() {
    assert_eq!(
        keys("KafkaUser.kafka.strimzi.io", json!({"authentication": {"type": "tls"}})),
        "+Secret/n/x -Kafka.kafka.strimzi.io/n/main"
    );
    let monitor = json!({"endpoints": [{"basicAuth": {"password": {"name": "login", "key": "p"}}}]});
    assert_eq!(keys("ServiceMonitor.monitoring.coreos.com", monitor), "-Secret/n/login");
    let route =
        json!({"parentRefs": [{"name": "edge", "namespace": "infra"}], "rules": [{"backendRefs": [{"name": "web"}]}]});
    assert_eq!(
        keys("HTTPRoute.gateway.networking.k8s.io", route),
        "-Gateway.gateway.networking.k8s.io/infra/edge -Service/n/web"
    );
    let trigger = json!({"broker": "b", "subscriber": {"ref": {"apiVersion": "serving.knative.dev/v1", "kind": "Service", "name": "f"}}});
    assert_eq!(
        keys("Trigger.eventing.knative.dev", trigger),
        "-Broker.eventing.knative.dev/n/b -Service.serving.knative.dev/n/f"
    );
    let template = json!({"crd": {"spec": {"names": {"kind": "Labels"}}}});
    assert_eq!(keys("ConstraintTemplate.templates.gatekeeper.sh", template), "+kind/Labels.constraints.gatekeeper.sh");
}
