//! What an operator makes for a resource, under a name that others can know beforehand.

use orchestrate_sdk::prelude::*;

/// Each key, with words for what it is.
pub(super) fn keys(resource: &Resource) -> Vec<(String, String)> {
    let (name, spec) = (resource.name(), resource.body().get("spec"));
    let mut keys = Vec::new();
    let mut add_in =
        |namespace, kind: &str, name: &str| keys.push((key(kind, namespace, name), format!("the {kind} {name}")));
    let mut add = |kind: &str, name: &str| add_in(resource.namespace(), kind, name);
    let mut add_suffixed =
        |kind, suffixes: &[&str]| suffixes.iter().for_each(|suffix| add(kind, &format!("{name}{suffix}")));
    match (resource.group(), resource.kind()) {
        ("cert-manager.io", "Certificate") => {
            spec.get("secretName").text().into_iter().for_each(|secret| add("Secret", secret))
        }
        ("external-secrets.io", "ExternalSecret") if makes_secret(spec) => {
            add("Secret", spec.at("target.name").text().unwrap_or(name))
        }
        ("external-secrets.io", "ClusterExternalSecret") if makes_secret(spec.get("externalSecretSpec")) => {
            let secret = spec.at("externalSecretSpec.target.name").text().or(spec.get("externalSecretName").text());
            spec.get("namespaces")
                .items()
                .for_each(|namespace| add_in(namespace.text(), "Secret", secret.unwrap_or(name)));
        }
        ("bitnami.com", "SealedSecret") => add("Secret", name),
        ("postgresql.cnpg.io", "Cluster") => {
            add_suffixed("Service", &["-rw", "-ro", "-r"]);
            // It makes only the Secrets that it is not given.
            let made = [
                ("-app", "bootstrap.*.secret"),
                ("-superuser", "superuserSecret"),
                ("-ca", "certificates.serverCASecret"),
                ("-server", "certificates.serverTLSSecret"),
                ("-replication", "certificates.replicationTLSSecret"),
            ];
            made.iter()
                .filter(|(_, given)| spec.all(given).is_empty())
                .for_each(|(suffix, _)| add_suffixed("Secret", &[suffix]));
        }
        ("postgresql.cnpg.io", "Pooler") | ("serving.knative.dev", "Service" | "Route") => add("Service", name),
        ("kafka.strimzi.io", "Kafka") => {
            add_suffixed("Service", &["-kafka-bootstrap", "-kafka-brokers"]);
            let authorities = [("clusterCa", "-cluster-ca-cert"), ("clientsCa", "-clients-ca-cert")];
            let is_own =
                |authority: &str| spec.get(authority).get("generateCertificateAuthority").boolean() != Some(false);
            authorities
                .iter()
                .filter(|(authority, _)| is_own(authority))
                .for_each(|(_, suffix)| add_suffixed("Secret", &[suffix]));
        }
        ("kafka.strimzi.io", "KafkaUser") if spec.get("authentication").exists() => add("Secret", name),
        ("kafka.strimzi.io", "KafkaConnect") => add_suffixed("Service", &["-connect-api"]),
        ("kafka.strimzi.io", "KafkaBridge") => add_suffixed("Service", &["-bridge-service"]),
        ("monitoring.coreos.com", "Prometheus") => add("Service", "prometheus-operated"),
        ("monitoring.coreos.com", "Alertmanager") => add("Service", "alertmanager-operated"),
        ("templates.gatekeeper.sh", "ConstraintTemplate") => {
            keys.extend(kind_key(spec.at("crd.spec.names.kind"), "constraints.gatekeeper.sh"));
        }
        ("apiextensions.crossplane.io", "CompositeResourceDefinition") => {
            let kinds = [spec.at("names.kind"), spec.at("claimNames.kind")];
            keys.extend(kinds.into_iter().filter_map(|kind| kind_key(kind, spec.get("group").scalar())));
        }
        _ => {}
    }
    keys
}

/// The key that the `openshift` plugin makes the objects of a kind wait for, where no definition is in the input.
fn kind_key(kind: Field, group: &str) -> Option<(String, String)> {
    kind.text().map(|kind| (format!("kind/{kind}.{group}"), format!("the kind {kind}")))
}

fn makes_secret(spec: Field) -> bool {
    !matches!(spec.at("target.creationPolicy").scalar(), "Merge" | "None")
}
