//! What a resource refers to.

use orchestrate_sdk::kubernetes::group_of;
use orchestrate_sdk::prelude::*;

use super::CLUSTER_NAMESPACE;

pub(super) struct Need<'a> {
    pub key: String,
    pub gate: Gate,
    /// The resource may be made first, but is not ready without it.
    pub holds_readiness: bool,
    pub at: Field<'a>,
}

/// Collects the needs of one body.
struct Needs<'a> {
    namespace: Option<&'a str>,
    spec: Field<'a>,
    found: Vec<Need<'a>>,
}

pub(super) fn of<'a>(resource: &'a Resource, body: Field<'a>, context: &'a Context) -> Vec<Need<'a>> {
    let mut needs = Needs { namespace: resource.namespace(), spec: body.get("spec"), found: Vec::new() };
    let kind = resource.kind();
    match resource.group() {
        _ if !body.exists() => {}
        "cert-manager.io" => {
            needs.namespace = needs.namespace.or(context.settings().get(CLUSTER_NAMESPACE).text());
            needs.cert_manager();
        }
        "external-secrets.io" => needs.external_secrets(),
        "postgresql.cnpg.io" => needs.postgres(),
        "kafka.strimzi.io" => needs.strimzi(kind, body.at("metadata.labels").get("strimzi.io/cluster")),
        "monitoring.coreos.com" => needs.prometheus(resource),
        "gateway.networking.k8s.io" => needs.gateway_api(),
        group if group.ends_with(".knative.dev") => needs.knative(),
        _ => {}
    }
    needs.found
}

impl<'a> Needs<'a> {
    fn cert_manager(&mut self) {
        let issuer = self.spec.get("issuerRef");
        let kind = issuer.get("kind").text().unwrap_or("Issuer");
        self.add(&format!("{kind}.{}", issuer.get("group").text().unwrap_or("cert-manager.io")), issuer, Gate::Ready);
        self.at("ca.secretName", "Secret");
        // An ACME issuer makes its own account key.
        self.selectors(self.spec, &|key| key != "privateKeySecretRef" && is_secret_key(key));
    }

    fn external_secrets(&mut self) {
        let spec = Some(self.spec.get("externalSecretSpec")).filter(|inner| inner.exists()).unwrap_or(self.spec);
        for path in
            ["secretStoreRef", "secretStoreRefs[]", "data[].sourceRef.storeRef", "dataFrom[].sourceRef.storeRef"]
        {
            for store in spec.all(path) {
                let kind = store.get("kind").text().unwrap_or("SecretStore");
                self.add(&format!("{kind}.external-secrets.io"), store, Gate::Ready);
            }
        }
        if spec.at("target.creationPolicy").is("Merge") {
            self.at("target.name", "Secret");
        }
        self.at("selector.secret", "Secret");
        self.at("target.template.templateFrom[].configMap", "ConfigMap");
        self.at("provider.*.auth.*.serviceAccountRef", "ServiceAccount");
        self.selectors(self.spec.get("provider"), &is_secret_key);
    }

    fn postgres(&mut self) {
        self.add("Cluster.postgresql.cnpg.io", self.spec.get("cluster"), Gate::Ready);
        self.add("Backup.postgresql.cnpg.io", self.spec.at("bootstrap.recovery.backup"), Gate::Ready);
        for path in [
            "bootstrap.*.secret",
            "superuserSecret",
            "managed.roles[].passwordSecret",
            "imagePullSecrets[]",
            "externalClusters[].password",
        ] {
            self.at(path, "Secret");
        }
        for certificate in ["serverCASecret", "serverTLSSecret", "clientCASecret", "replicationTLSSecret"] {
            self.add("Secret", self.spec.get("certificates").get(certificate), Gate::Exists);
        }
        self.selectors(self.spec.get("backup"), &|key| key.ends_with("Credentials"));
    }

    fn strimzi(&mut self, kind: &str, cluster: Field<'a>) {
        match kind {
            "KafkaTopic" | "KafkaUser" | "KafkaRebalance" => self.add("Kafka.kafka.strimzi.io", cluster, Gate::Ready),
            "KafkaConnector" => self.add("KafkaConnect.kafka.strimzi.io", cluster, Gate::Ready),
            _ => {}
        }
        let servers = self.spec.get("bootstrapServers");
        if let Some(mut host) =
            servers.text().and_then(|text| text.split([':', ',']).next()).map(|host| host.split('.'))
        {
            let (name, namespace) = (host.next().unwrap_or_default(), host.next().or(self.namespace));
            self.found.push(Need {
                key: key("Service", namespace, name),
                gate: Gate::Exists,
                holds_readiness: false,
                at: servers,
            });
        }
        for path in
            ["tls.trustedCertificates[]", "authentication.*", "kafka.listeners[].configuration.brokerCertChainAndKey"]
        {
            self.at(&format!("{path}.secretName"), "Secret");
        }
        self.at("authentication.password.valueFrom.secretKeyRef", "Secret");
        self.at("*.metricsConfig.valueFrom.configMapKeyRef", "ConfigMap");
    }

    fn prometheus(&mut self, resource: &Resource) {
        self.at("serviceAccountName", "ServiceAccount");
        self.at("configMaps[]", "ConfigMap");
        for path in [
            "secrets[]",
            "configSecret",
            "additionalScrapeConfigs",
            "additionalAlertManagerConfigs",
            "thanos.objectStorageConfig",
        ] {
            self.at(path, "Secret");
        }
        if resource.kind() == "Alertmanager" && !self.spec.get("configSecret").exists() {
            let key = key("Secret", self.namespace, &format!("alertmanager-{}", resource.name()));
            self.found.push(Need { key, gate: Gate::Exists, holds_readiness: false, at: Field::default() });
        }
        // A rule file is large, and refers to nothing.
        if resource.kind() != "PrometheusRule" {
            self.selectors(self.spec, &|key| matches!(key, "basicAuth" | "authorization") || is_secret_key(key));
        }
    }

    fn gateway_api(&mut self) {
        const GROUP: &str = "gateway.networking.k8s.io";
        self.at("gatewayClassName", &format!("GatewayClass.{GROUP}"));
        self.typed("parentRefs[]", "Gateway", GROUP);
        self.typed("rules[].backendRefs[]", "Service", "");
        self.typed("targetRefs[]", "Service", "");
        // An ACME challenge is answered through the Gateway, so it must not wait for its own certificate.
        let known = self.found.len();
        self.typed("listeners[].tls.certificateRefs[]", "Secret", "");
        self.found[known..].iter_mut().for_each(|need| need.holds_readiness = true);
    }

    fn knative(&mut self) {
        self.add("Broker.eventing.knative.dev", self.spec.get("broker"), Gate::Ready);
        for path in [
            "ref",
            "channel",
            "config",
            "sink.ref",
            "subscriber.ref",
            "reply.ref",
            "delivery.deadLetterSink.ref",
            "steps[].ref",
        ] {
            self.typed(path, "Service", "");
        }
        self.at("tls.secretName", "Secret");
    }

    /// `field` is a name, or has a name and perhaps a namespace.
    fn add(&mut self, kind: &str, field: Field<'a>, gate: Gate) {
        let Some(name) = field.text().or(field.get("name").text()) else { return };
        let is_cluster_scoped =
            (kind.contains("Cluster") && !kind.starts_with("Cluster.")) || kind.starts_with("GatewayClass");
        let namespace = field.get("namespace").text().or(self.namespace).filter(|_| !is_cluster_scoped);
        if !field.get("optional").is_true() {
            self.found.push(Need { key: key(kind, namespace, name), gate, holds_readiness: false, at: field });
        }
    }

    fn at(&mut self, path: &str, kind: &str) {
        self.spec.all(path).into_iter().for_each(|field| self.add(kind, field, Gate::Exists));
    }

    /// References that may say their own kind and group.
    fn typed(&mut self, path: &str, default_kind: &str, default_group: &str) {
        for field in self.spec.all(path) {
            let kind = field.get("kind").text().unwrap_or(default_kind);
            let own_group = Some(field.get("group")).filter(|group| group.exists()).map(Field::scalar);
            match field.get("apiVersion").text().map(group_of).or(own_group).unwrap_or(default_group) {
                "" | "core" => self.add(kind, field, Gate::Exists),
                group => self.add(&format!("{kind}.{group}"), field, Gate::Exists),
            }
        }
    }

    /// Every `{name, key}` at or below a key that is said to lead to Secrets.
    fn selectors(&mut self, field: Field<'a>, leads_to_secrets: &dyn Fn(&str) -> bool) {
        if leads_to_secrets(field.key()) && field.get("name").text().is_some() {
            return self.add("Secret", field, Gate::Exists);
        }
        let below: &dyn Fn(&str) -> bool =
            if leads_to_secrets(field.key()) { &|key| key != "configMap" } else { leads_to_secrets };
        field.items().chain(field.entries().map(|(_, child)| child)).for_each(|child| self.selectors(child, below));
    }
}

fn is_secret_key(key: &str) -> bool {
    matches!(key, "secret" | "secretRef" | "secretKeyRef") || key.ends_with("Secret") || key.ends_with("SecretRef")
}
