//! The kinds that are known, and how each differs from the conventions.

use orchestrate_sdk::Field;

use self::Reading::{Field as In, Needs, Only, Passive, Special, Usual};
use super::silence::Expectation;
use super::special;
use super::state::State;

/// Where what a reading looks at is missing, the usual one applies.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    /// By convention.
    Usual,
    /// By convention, and by whatever its parts say.
    Unknown,
    /// Configuration: ready at once, unless it has a status that says otherwise.
    Passive,
    /// By convention, and this condition must be true.
    Needs(&'static str),
    /// By this condition alone.
    Only(&'static str),
    /// By this field alone, with the values that mean ready.
    Field(&'static str, &'static str),
    Special(fn(Field) -> Option<State>),
}

/// Groups with their subgroups, kinds, and their reading. The first match counts.
///
/// A kind that is named is waited for until it reports. `*` stands for the group's other kinds, which are waited
/// for only so long, as some may never report.
#[rustfmt::skip]
const KINDS: &[(&str, &str, Reading)] = &[
    // Certificates and secrets
    ("acme.cert-manager.io", "Order Challenge", In("status.state", "valid")),
    ("cert-manager.io", "Certificate CertificateRequest Issuer ClusterIssuer", Needs("Ready")),
    ("trust.cert-manager.io", "Bundle", Usual),
    ("certmanager.k8s.io", "Certificate Issuer ClusterIssuer", Needs("Ready")),
    ("generators.external-secrets.io", "*", Passive),
    ("external-secrets.io", "ClusterExternalSecret", Special(special::last_condition)),
    ("external-secrets.io", "ExternalSecret SecretStore ClusterSecretStore PushSecret ClusterPushSecret", Needs("Ready")),
    ("kubernetes-client.io", "ExternalSecret", Special(special::first_word)),
    ("bitnami.com", "SealedSecret", Needs("Synced")),
    ("onepassword.com", "OnePasswordItem", Usual),
    ("networking.gke.io", "ManagedCertificate", In("status.certificateStatus", "Active")),
    ("secrets-store.csi.x-k8s.io", "SecretProviderClass", Passive),

    // Traffic
    ("gateway.networking.k8s.io", "ReferenceGrant", Passive),
    ("gateway.networking.k8s.io", "Gateway", Special(special::gateway)),
    ("gateway.networking.k8s.io", "GatewayClass", Needs("Accepted")),
    ("gateway.networking.k8s.io", "HTTPRoute GRPCRoute TCPRoute TLSRoute UDPRoute *", Usual),
    ("gateway.envoyproxy.io", "EnvoyProxy HTTPRouteFilter", Passive),
    ("gateway.envoyproxy.io", "*", Usual),
    ("microgateway.airlock.com", "*", Usual),
    ("projectcontour.io", "HTTPProxy ExtensionService", Needs("Valid")),
    ("gateway.solo.io gloo.solo.io", "*", Special(special::gloo)),
    ("install.istio.io", "IstioOperator", In("status.status", "HEALTHY|3")),
    ("istio.io", "*", Passive),
    ("traefik.io traefik.containo.us metallb.io cilium.io projectcalico.org linkerd.io", "*", Passive),
    ("configuration.konghq.com elbv2.k8s.aws k8s.cni.cncf.io", "*", Passive),
    ("kiali.io", "Kiali OSSMConsole", Special(special::ansible_operator)),
    ("operator.openshift.io", "IngressController", Needs("Available")),
    ("nmstate.io", "NodeNetworkConfigurationPolicy", Special(special::network_policy)),
    ("proclaim.dogmatiq.io", "DNSSDServiceInstance", Needs("Discoverable")),
    ("apps.3scale.net", "APIManager", Needs("Available")),
    ("capabilities.3scale.net", "*", Usual),

    // Serverless and scaling
    ("operator.knative.dev", "KnativeServing KnativeEventing", Needs("Ready")),
    ("serving.knative.dev", "Service Configuration Revision Route DomainMapping", Needs("Ready")),
    ("eventing.knative.dev", "Broker Trigger", Needs("Ready")),
    ("messaging.knative.dev sources.knative.dev flows.knative.dev", "*", Usual),
    ("internal.knative.dev", "Image Certificate", Passive),
    ("serving.kserve.io", "InferenceService", Special(special::inference_service)),
    ("keda.sh", "ScaledObject ScaledJob", Special(special::scaled)),
    ("keda.sh", "TriggerAuthentication ClusterTriggerAuthentication", Passive),
    ("openfaas.com", "Function", Special(special::function)),
    ("core.spinkube.dev", "SpinApp", Usual),
    ("camel.apache.org", "Integration Pipe KameletBinding", Needs("Ready")),
    ("karpenter.sh", "NodeClaim NodePool", Needs("Ready")),
    ("karpenter.k8s.aws", "EC2NodeClass", Needs("Ready")),
    ("kueue.x-k8s.io", "ClusterQueue LocalQueue", Needs("Active")),
    ("jobset.x-k8s.io", "JobSet", Needs("Completed")),
    ("autoscaling.k8s.io", "VerticalPodAutoscaler", Special(special::exists)),

    // Delivery
    ("promoter.argoproj.io", "*", Special(special::promoter)),
    ("argoproj.io", "Rollout", Special(special::rollout)),
    ("argoproj.io", "Application", Special(special::application)),
    ("argoproj.io", "AnalysisRun Experiment Workflow", In("status.phase", "Successful|Succeeded")),
    ("argoproj.io", "ApplicationSet ArgoCD EventBus EventSource Sensor", Usual),
    ("argoproj.io", "AppProject CronWorkflow", Passive),
    ("notification.toolkit.fluxcd.io", "Alert Provider", Passive),
    ("source.toolkit.fluxcd.io", "HelmRepository", Special(special::helm_repository)),
    ("toolkit.fluxcd.io", "Kustomization HelmRelease GitRepository OCIRepository HelmChart Bucket Receiver *", Needs("Ready")),
    ("flagger.app", "Canary", In("status.phase", "Initialized|Succeeded")),
    ("flagger.app", "AlertProvider", Passive),
    ("rollouts.kruise.io", "Rollout", Special(special::kruise_rollout)),
    ("apps.kruise.io", "AdvancedCronJob", Passive),
    ("apps.kruise.io", "CloneSet StatefulSet DaemonSet", Special(special::partitioned)),
    ("apps.kruise.io", "BroadcastJob", Usual),
    ("game.kruise.io", "GameServerSet", Special(special::partitioned)),
    ("game.kruise.io", "GameServer", Special(special::game_server)),
    ("agones.dev", "Fleet", Special(special::replicas)),
    ("kappctrl.k14s.io packaging.carvel.dev", "App PackageInstall PackageRepository", Needs("ReconcileSucceeded")),
    ("olm.operatorframework.io", "ClusterExtension", Needs("Installed")),
    ("olm.operatorframework.io", "ClusterCatalog", Needs("Serving")),
    ("spot.io", "SpotDeployment", Special(special::rollout)),
    ("tekton.dev", "PipelineRun TaskRun", Special(special::run)),
    ("tekton.dev", "Pipeline Task ClusterTask StepAction TriggerBinding ClusterTriggerBinding Trigger", Passive),
    ("lifecycle.keptn.sh", "KeptnAppVersion KeptnWorkloadVersion KeptnWorkloadInstance KeptnTask", In("status.status", "Succeeded")),
    ("lifecycle.keptn.sh", "KeptnEvaluation", In("status.overallStatus", "Succeeded")),
    ("metrics.keptn.sh", "Analysis KeptnMetric", Special(special::keptn_measurement)),
    ("tower.ansible.com", "AnsibleJob", In("status.ansibleJobResult.status", "successful")),
    ("pulumi.com", "Stack", Needs("Ready")),
    ("work.karmada.io", "ResourceBinding ClusterResourceBinding", Special(special::karmada_binding)),
    ("policy.open-cluster-management.io", "Policy ConfigurationPolicy CertificatePolicy OperatorPolicy", Special(special::compliance)),
    ("kyverno.io", "Policy ClusterPolicy", Usual),
    ("kyverno.io", "PolicyException", Passive),
    ("templates.gatekeeper.sh", "ConstraintTemplate", In("status.created", "true")),
    ("gatekeeper.sh", "*", Passive),

    // Databases and queues
    ("postgresql.cnpg.io", "Cluster", Special(special::postgres_cluster)),
    ("postgresql.cnpg.io", "Database Publication Subscription", In("status.applied", "true")),
    ("postgresql.cnpg.io", "Backup", Usual),
    ("postgresql.cnpg.io", "Pooler ScheduledBackup ImageCatalog ClusterImageCatalog", Passive),
    ("acid.zalan.do", "postgresql", In("status.PostgresClusterStatus", "Running")),
    ("percona.com", "PerconaXtraDBCluster PerconaServerMongoDB PerconaServerMySQL PerconaPGCluster", In("status.state", "ready")),
    ("k8s.mariadb.com mariadb.mmontes.io", "MariaDB *", Usual),
    ("db.atlasgo.io", "AtlasSchema AtlasMigration", Needs("Ready")),
    ("mongodbcommunity.mongodb.com", "MongoDBCommunity", Usual),
    ("altinity.com", "ClickHouseInstallation ClickHouseKeeperInstallation", In("status.status", "Completed")),
    ("cassandra.rook.io", "Cluster", Special(special::racks)),
    ("solr.apache.org", "SolrCloud", Usual),
    ("zookeeper.pravega.io", "ZookeeperCluster", Usual),
    ("elasticsearch.k8s.elastic.co", "Elasticsearch", Special(special::elasticsearch)),
    ("k8s.elastic.co", "Kibana Beat Agent ApmServer Logstash EnterpriseSearch", Usual),
    ("kafka.strimzi.io", "KafkaNodePool", Passive),
    ("kafka.strimzi.io", "KafkaRebalance", Special(special::exists)),
    ("kafka.strimzi.io", "KafkaConnector", Special(special::connector)),
    ("kafka.strimzi.io", "Kafka KafkaTopic KafkaUser KafkaConnect KafkaBridge KafkaMirrorMaker2", Needs("Ready")),
    ("kafka.banzaicloud.io", "KafkaCluster", Special(special::brokers)),
    ("platform.confluent.io", "Kafka KRaftController Zookeeper Connect ControlCenter KsqlDB SchemaRegistry", In("status.phase", "RUNNING")),
    ("platform.confluent.io", "*", Usual),
    ("rabbitmq.com", "RabbitmqCluster", Needs("AllReplicasReady")),
    ("rabbitmq.com", "*", Usual),
    ("numaflow.numaproj.io", "*", Special(special::numaflow)),
    ("numaplane.numaproj.io", "*", Usual),
    ("flink.apache.org", "FlinkDeployment FlinkSessionJob", Special(special::flink)),
    ("sparkoperator.k8s.io", "SparkApplication", Special(special::spark)),
    ("crunchydata.com redislabs.com dragonflydb.io k8ssandra.io datastax.com scylladb.com pingcap.com", "*", Usual),
    ("kubeflow.org ray.io", "*", Usual),
    ("k8s.keycloak.org", "Keycloak KeycloakRealmImport", Usual),

    // Observability
    ("monitoring.coreos.com", "Prometheus PrometheusAgent Alertmanager ThanosRuler", Needs("Available")),
    ("monitoring.coreos.com", "*", Passive),
    ("operator.victoriametrics.com", "VMAgent VMAlert VMAlertmanager VMAuth VMCluster VMSingle *", In("status.updateStatus", "operational")),
    ("grafana.integreatly.org", "Grafana", Special(special::grafana)),
    ("grafana.integreatly.org", "*", Special(special::grafana_content)),
    ("grafana-org-operator.kubitus-project.gitlab.io", "*", Usual),
    ("opentelemetry.io", "OpenTelemetryCollector", Special(special::collector)),
    ("opentelemetry.io", "Instrumentation", Passive),
    ("jaegertracing.io", "Jaeger", Usual),
    ("core.humio.com", "*", In("status.state", "Exists|Running|Ready")),
    ("datadoghq.com coralogix.com loki.grafana.com tempo.grafana.com dynatrace.com", "*", Usual),

    // Storage and machines
    ("snapshot.storage.k8s.io", "VolumeSnapshot VolumeSnapshotContent", Usual),
    ("snapshot.storage.k8s.io", "VolumeSnapshotClass", Passive),
    ("ceph.rook.io", "CephCluster", Special(special::ceph)),
    ("ceph.rook.io", "*", Usual),
    ("ocs.openshift.io", "StorageCluster", Usual),
    ("objectbucket.io", "ObjectBucketClaim", Usual),
    ("minio.min.io", "Tenant", In("status.currentState", "Initialized")),
    ("astra.netapp.io", "ExecHook", Passive),
    ("astra.netapp.io", "*", In("status.state", "Completed|Available|Ready")),
    ("trident.netapp.io", "TridentBackendConfig", In("status.lastOperationStatus", "Success")),
    ("trident.netapp.io", "TridentOrchestrator", In("status.status", "Installed")),
    ("velero.io", "Backup Restore BackupStorageLocation", Usual),
    ("velero.io", "Schedule", In("status.phase", "Enabled")),
    ("cdi.kubevirt.io", "DataVolume", Special(special::data_volume)),
    ("kubevirt.io", "VirtualMachine", Special(special::virtual_machine)),
    ("kubevirt.io", "VirtualMachineInstance KubeVirt", Usual),
    ("machineconfiguration.openshift.io", "MachineConfig", Passive),
    ("machineconfiguration.openshift.io", "MachineConfigPool", Needs("Updated")),
    ("machine.openshift.io", "MachineSet", Special(special::replicas)),
    ("config.openshift.io console.openshift.io", "*", Passive),
    ("cluster.x-k8s.io", "MachinePool", Only("Ready")),
    ("cluster.x-k8s.io", "Machine", Special(special::machine)),
    ("cluster.x-k8s.io", "Cluster MachineSet MachineDeployment MachineHealthCheck *", Usual),
    ("core.gardener.cloud", "Shoot", Special(special::shoot)),

    // Clouds
    ("pkg.crossplane.io", "Provider Configuration Function", Needs("Healthy")),
    ("pkg.crossplane.io", "DeploymentRuntimeConfig ControllerConfig ImageConfig", Passive),
    ("pkg.crossplane.io", "*", Usual),
    ("apiextensions.crossplane.io", "CompositeResourceDefinition", Needs("Established")),
    ("apiextensions.crossplane.io", "*", Passive),
    ("stacks.crossplane.io", "*", Usual),
    ("crossplane.io", "*", Needs("Ready")),
    ("upbound.io", "*", Needs("Ready")),
    ("services.k8s.aws", "*", Needs("ACK.ResourceSynced")),
    ("azure.com app.terraform.io infra.contrib.fluxcd.io secrets.hashicorp.com", "*", Usual),
    ("services.cloud.sap.com", "ServiceInstance ServiceBinding", Usual),
    ("iammanager.keikoproj.io", "Iamrole", In("status.state", "Ready")),
];

/// Whatever their operator, kinds whose names end like this are only read by others.
const PASSIVE_ENDINGS: [&str; 4] = ["Template", "ProviderConfig", "ProviderConfigUsage", "ClusterClass"];

pub(super) fn find(group: &str, kind: &str) -> (Reading, Expectation) {
    let is_within =
        |domain: &str| group.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let mut rows = KINDS.iter().filter(|(domains, ..)| domains.split(' ').any(is_within));
    let found = rows.find_map(|&(_, kinds, reading)| {
        match kinds.split(' ').find(|&listed| listed == kind || listed == "*")? {
            "*" => Some((reading, Expectation::Likely)),
            _ => Some((reading, Expectation::Certain)),
        }
    });
    match found {
        Some(named @ (_, Expectation::Certain)) => named,
        _ if PASSIVE_ENDINGS.iter().any(|ending| kind.ends_with(ending)) => (Passive, Expectation::Unknown),
        _ => found.unwrap_or((Reading::Unknown, Expectation::Unknown)),
    }
}

/// The groups of Kubernetes, OpenShift and OLM, which the `openshift` plugin judges.
pub(super) fn is_built_in(group: &str) -> bool {
    let is_among = |domain: &str, names: &str| {
        group.strip_suffix(domain).is_some_and(|name| names.split(' ').any(|listed| listed == name))
    };
    !group.contains('.')
        || group == "operators.coreos.com"
        || is_among(".openshift.io", "apps authorization build image oauth project quota route security template user")
        || is_among(
            ".k8s.io",
            "admissionregistration apiextensions apiregistration certificates coordination discovery events \
             flowcontrol.apiserver networking node rbac.authorization resource scheduling storage",
        )
}
