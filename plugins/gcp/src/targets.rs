//! The kind that a reference field points at. A field's name does not always say.

use orchestrate_sdk::Resource;

use crate::references::Reference;

/// The products whose every reference field is in the table.
const LISTED_PRODUCTS: [&str; 11] = [
    "bigquery",
    "compute",
    "container",
    "dns",
    "iam",
    "logging",
    "pubsub",
    "resourcemanager",
    "spanner",
    "sql",
    "storage",
];

/// Each kind, with the fields that point at it, less their `Ref` or `Refs`.
#[rustfmt::skip]
const TARGETS: &[(&str, &str)] = &[
    ("BigQueryConnectionConnection", "bigQueryConnectionConnection"),
    ("BigQueryDataset", "bigQueryDataset dataset"),
    ("BigQueryTable", "table"),
    ("BillingAccount", "billingAccount"),
    ("CertificateManagerCertificate", "certificateManagerCertificates"),
    ("CertificateManagerCertificateMap", "certificateMap"),
    ("CloudFunctionsFunction", "function"),
    ("ComputeAddress", "address ipAddress ipsecInternalAddresses networkIp privateIpAddress reservedPeeringRanges rrdatas"),
    ("ComputeAddress", "drainNatIps natIp natIps sourceNatActiveIps sourceNatDrainIps"),
    ("ComputeBackendBucket", "backendBucket errorService"),
    ("ComputeBackendService", "backendService"),
    ("ComputeDisk", "disk sourceDisk"),
    ("ComputeExternalVPNGateway", "peerExternalGateway"),
    ("ComputeFirewallPolicy", "firewallPolicy"),
    ("ComputeForwardingRule", "nextHopILB region targetService"),
    ("ComputeHTTPHealthCheck", "httpHealthCheck"),
    ("ComputeHealthCheck", "healthCheck"),
    ("ComputeImage", "image sourceImage"),
    ("ComputeInstance", "instance instances nextHopInstance routerApplianceInstance sourceInstance"),
    ("ComputeInstanceGroup", "group instanceGroup"),
    ("ComputeInstanceGroupManager", "instanceGroupManager regionInstanceGroupManager target"),
    ("ComputeInstanceTemplate", "instanceTemplate"),
    ("ComputeInterconnectAttachment", "interconnectAttachment"),
    ("ComputeNetwork", "network peerNetwork privateNetwork targetResources"),
    ("ComputeNetworkEndpointGroup", "networkEndpointGroup"),
    ("ComputeNodeGroup", "nodeGroup"),
    ("ComputeNodeTemplate", "nodeTemplate"),
    ("ComputePublicDelegatedPrefix", "ipCollection"),
    ("ComputeResourcePolicy", "policyName resourcePolicies"),
    ("ComputeRouter", "router"),
    ("ComputeRouterInterface", "redundantInterface routerInterface"),
    ("ComputeSSLCertificate", "sslCertificates"),
    ("ComputeSSLPolicy", "sslPolicy"),
    ("ComputeSecurityPolicy", "edgeSecurityPolicy securityPolicy"),
    ("ComputeServiceAttachment", "serviceAttachment"),
    ("ComputeSnapshot", "snapshot sourceSnapshot"),
    ("ComputeSubnetwork", "natSubnets privateEndpointSubnetwork sourceNatActiveRanges sourceNatDrainRanges subnetwork"),
    ("ComputeTargetGRPCProxy", "targetGRPCProxy"),
    ("ComputeTargetHTTPProxy", "targetHTTPProxy"),
    ("ComputeTargetHTTPSProxy", "targetHTTPSProxy"),
    ("ComputeTargetPool", "backupTargetPool targetPools"),
    ("ComputeTargetSSLProxy", "targetSSLProxy"),
    ("ComputeTargetTCPProxy", "targetTCPProxy"),
    ("ComputeTargetVPNGateway", "targetVPNGateway"),
    ("ComputeURLMap", "urlMap"),
    ("ComputeVPNGateway", "peerGCPGateway vpnGateway"),
    ("ComputeVPNTunnel", "nextHopVPNTunnel vpnTunnel"),
    ("ContainerCluster", "cluster gkeClusterName"),
    ("DNSManagedZone", "managedZone"),
    ("Folder", "attachmentTarget folder"),
    ("IAMServiceAccount", "kmsKeyServiceAccount serviceAccount sourceServiceAccounts"),
    ("IAMServiceAccount", "targetServiceAccount targetServiceAccounts"),
    ("IAMWorkforcePool", "workforcePool"),
    ("IAMWorkloadIdentityPool", "workloadIdentityPool"),
    ("IAPIdentityAwareProxyClient", "oauth2ClientId"),
    ("KMSCryptoKey", "bootDiskKMSCryptoKey bootDiskKMSKey encryptionKMSCryptoKey kmsKey kmsKeySelfLink"),
    ("KMSKeyRing", "keyRing"),
    ("LoggingLogBucket", "loggingLogBucket"),
    ("LoggingLogSink", "logSink"),
    ("MemorystoreInstance", "memorystoreInstance"),
    ("NetworkConnectivityInternalRange", "reservedInternalRange"),
    ("NetworkSecurityClientTLSPolicy", "clientTLSPolicy"),
    ("NetworkSecurityServerTLSPolicy", "serverTlsPolicy"),
    ("Organization", "organization"),
    ("Project", "consumerRejectLists id producerAcceptLists producerRejectLists project projectID projectId"),
    ("PubSubSchema", "schema"),
    ("PubSubSubscription", "pubSubSubscription"),
    ("PubSubTopic", "deadLetterTopic pubSubTopic topic"),
    ("RecaptchaEnterpriseKey", "redirectSiteKey"),
    ("RedisCluster", "redisCluster"),
    ("RunService", "service"),
    ("SQLInstance", "failoverDrReplica masterInstance sqlInstance"),
    ("SecretManagerSecretVersion", "secret"),
    ("ServiceIdentity", "serviceIdentity"),
    ("SpannerDatabase", "spannerDatabase"),
    ("SpannerInstanceConfig", "baseConfig"),
    ("StorageBucket", "bucket storageBucket storagebucket"),
];

pub(crate) fn is_listed(product: &str) -> bool {
    LISTED_PRODUCTS.contains(&product)
}

/// A field's name without its `Ref` or `Refs`.
pub(crate) fn stem(key: &str) -> &str {
    key.strip_suffix("Refs").or(key.strip_suffix("Ref")).unwrap_or(key)
}

pub(crate) fn kind_of(referrer: &Resource, reference: &Reference) -> Option<&'static str> {
    let (kind, stem) = (referrer.kind(), stem(reference.key));
    Some(match (stem, reference.parent) {
        ("instance", _) if kind.starts_with("SQL") => "SQLInstance",
        ("instance", _) if kind.starts_with("Spanner") => "SpannerInstance",
        ("bucket", _) if kind == "LoggingLogView" => "LoggingLogBucket",
        ("firewallPolicy", _) if kind.starts_with("ComputeNetwork") => "ComputeNetworkFirewallPolicy",
        ("attachmentTarget", _) if kind.starts_with("ComputeNetwork") => "ComputeNetwork",
        ("url", "collectorIlb") => "ComputeForwardingRule",
        ("url", "instances") => "ComputeInstance",
        ("url", "subnetworks") => "ComputeSubnetwork",
        ("url", "network") => "ComputeNetwork",
        _ => TARGETS.iter().find(|(_, fields)| fields.split(' ').any(|field| field == stem))?.0,
    })
}
