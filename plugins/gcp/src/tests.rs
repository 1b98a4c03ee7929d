use orchestrate_sdk::prelude::*;
use orchestrate_sdk::testing::Test;
use orchestrate_sdk::{Value, testing};

use crate::Gcp;

/// `kind` is `product/Kind`.
fn body(kind: &str, name: &str, spec: Value) -> Value {
    let (product, kind) = kind.split_once('/').unwrap();
    let version = format!("{product}.cnrm.cloud.google.com/v1beta1");
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "n"}, "spec": spec})
}

fn object(kind: &str, name: &str, spec: Value) -> Resource {
    testing::object(body(kind, name, spec))
}

fn annotated(mut body: Value, key: &str, value: &str) -> Value {
    body["metadata"]["annotations"][format!("cnrm.cloud.google.com/{key}")] = value.into();
    body
}

fn edges(resources: impl IntoIterator<Item = Resource>) -> Vec<String> {
    let show = |node: &Node| match node {
        Node::Step(name) | Node::Key(name) => name.replace("/n/", "/"),
        other => panic!("{other:?}"),
    };
    let edges = Test::<Gcp>::new().order(resources).edges;
    edges.iter().map(|edge| format!("{} > {} {}", show(&edge.dependent), show(&edge.needs), edge.rule)).collect()
}

#[test]
fn a_field_points_at_one_kind_among_those_of_a_name() {
    let resources = [
        object(
            "sql/SQLUser",
            "a",
            json!({"instanceRef": {"name": "x"}, "password": {"valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}}),
        ),
        object("compute/ComputeInstanceGroup", "a", json!({"instances": [{"name": "x"}, {"external": "x"}]})),
        object("spanner/SpannerDatabase", "a", json!({"instanceRef": {"name": "x"}})),
        object("iam/IAMPolicy", "a", json!({"resourceRef": {"kind": "SQLInstance", "name": "x"}})),
        object("sql/SQLDatabase", "a", json!({"instanceRef": {"name": "x", "namespace": "elsewhere"}})),
        object("compute/ComputeInstance", "x", json!({})),
        object("sql/SQLInstance", "x", json!({})),
    ];
    let expected = [
        "SQLUser/a > SQLInstance/x reference",
        "SQLUser/a > Secret/s secret",
        "ComputeInstanceGroup/a > ComputeInstance/x reference",
        "IAMPolicy/a > SQLInstance/x reference",
    ];
    assert_eq!(edges(resources), expected);
}

#[test]
fn an_unlisted_kind_or_field_is_matched_by_shape() {
    let resources = [
        object("alloydb/AlloyDBInstance", "a", json!({"clusterRef": {"name": "x"}, "flags": {"name": "y"}})),
        object("compute/ComputeDisk", "a", json!({"new": [{"originRef": {"name": "y"}}]})),
        object("container/ContainerCluster", "x", json!({})),
        object("alloydb/AlloyDBCluster", "x", json!({})),
        object("storage/StorageBucket", "y", json!({})),
    ];
    let expected =
        ["AlloyDBInstance/a > AlloyDBCluster/x reference-shape", "ComputeDisk/a > StorageBucket/y reference-shape"];
    assert_eq!(edges(resources), expected);
}

#[test]
fn a_project_is_found_by_its_cloud_id() {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n"}});
    let resources = [
        testing::object(annotated(namespace, "project-id", "shop-1")),
        object("resourcemanager/Project", "shop", json!({"resourceID": "shop-1"})),
        object("pubsub/PubSubTopic", "by-namespace", json!({})),
        testing::object(annotated(body("pubsub/PubSubTopic", "other", json!({})), "project-id", "shop")),
        object("pubsub/PubSubSchema", "external", json!({"projectRef": {"external": "projects/shop-1"}})),
    ];
    let expected =
        ["PubSubTopic/by-namespace > Project/shop container", "PubSubSchema/external > Project/shop container"];
    assert_eq!(edges(resources), expected);
}

#[test]
fn accounts_apis_and_connections_come_first() {
    let resources = [
        object("iam/IAMPolicyMember", "m", json!({"member": "serviceAccount:bot@p.iam.gserviceaccount.com"})),
        object(
            "sql/SQLInstance",
            "db",
            json!({"settings": {"ipConfiguration": {"privateNetworkRef": {"name": "net"}}}}),
        ),
        object("iam/IAMServiceAccount", "bot", json!({})),
        object("serviceusage/Service", "sqladmin.googleapis.com", json!({})),
        object("servicenetworking/ServiceNetworkingConnection", "c", json!({"networkRef": {"name": "net"}})),
    ];
    let expected = [
        "IAMPolicyMember/m > IAMServiceAccount/bot member",
        "SQLInstance/db > ServiceNetworkingConnection/c private-service",
        "SQLInstance/db > Service/sqladmin.googleapis.com api",
    ];
    assert_eq!(edges(resources), expected);
}

#[test]
fn a_replica_follows_the_primary_that_names_it() {
    let resources = [
        object("sql/SQLInstance", "main", json!({"replicationCluster": {"failoverDrReplicaRef": {"name": "copy"}}})),
        object("sql/SQLInstance", "copy", json!({"masterInstanceRef": {"name": "main"}})),
    ];
    assert_eq!(edges(resources), ["SQLInstance/copy > SQLInstance/main reference"]);
}

#[test]
fn a_disk_that_only_the_live_instance_holds_is_handed_over() {
    let attached = body("compute/ComputeInstance", "vm", json!({"attachedDisk": [{"sourceDiskRef": {"name": "d"}}]}));
    let instance = object("compute/ComputeInstance", "vm", json!({})).with_live(attached);
    let disk = object("compute/ComputeDisk", "d", json!({})).with_intent(Intent::Absent);
    let order = Test::<Gcp>::new().order([instance, disk]);
    assert!(matches!(&order.edges[..], [edge] if edge.phase == Phase::Handover && !edge.uses));
}

#[test]
fn a_failure_is_shown_and_waited_out() {
    let with_status = |status: &str, observed: i64| {
        let mut disk = body("compute/ComputeDisk", "d", json!({}));
        let ready = json!({"type": "Ready", "status": status, "reason": "UpdateFailed", "message": "quota"});
        disk["status"] = json!({"observedGeneration": observed, "conditions": [ready]});
        Test::<Gcp>::new().written_generation(2).assess(testing::live(disk)).unwrap()
    };
    let failing = with_status("False", 2);
    assert_eq!((failing.health, failing.reason.as_str()), (Health::Progressing, "UpdateFailed: quota"));
    assert_eq!((with_status("True", 1).health, with_status("True", 2).health), (Health::Progressing, Health::Ready));
}

#[test]
fn abandoning_counts_only_once_it_is_live() {
    let plain = body("compute/ComputeDisk", "d", json!({}));
    let abandoned = annotated(plain.clone(), "deletion-policy", "abandon");
    let decision = |desired: &Value, live: &Value| {
        let disk = testing::object(desired.clone()).with_live(live.clone());
        Test::<Gcp>::new().review(disk).map(|ruling| ruling.decision)
    };
    assert_eq!(decision(&abandoned, &plain), Some(Decision::Refuse));
    assert_eq!(decision(&plain, &abandoned), Some(Decision::Delete(None)));
    assert_eq!(decision(&plain, &plain), None);
}

#[test]
fn deleting_what_an_abandoned_resource_uses_is_pointed_out() {
    let instance = body("compute/ComputeInstance", "vm", json!({"bootDisk": {"sourceDiskRef": {"name": "d"}}}));
    let resources = [
        testing::object(annotated(instance, "deletion-policy", "abandon")),
        object("compute/ComputeDisk", "d", json!({})),
    ];
    let order = Test::<Gcp>::new().order(resources.map(|resource| resource.with_intent(Intent::Absent)));
    assert!(matches!(&order.findings[..], [finding] if finding.id == "ComputeDisk/n/d"));
}

#[test]
fn a_field_is_matched_by_the_word_that_names_a_kind() {
    let job = json!({"kmsKeyNameRef": {"name": "x"}, "secretRef": {"name": "x"}, "subnet": {"nameRef": {"name": "x"}}});
    let kinds = [
        "kms/KMSKeyRing",
        "kms/KMSCryptoKey",
        "secretmanager/SecretManagerSecretVersion",
        "secretmanager/SecretManagerSecret",
        "compute/ComputeNetwork",
        "compute/ComputeSubnetwork",
    ];
    let resources = kinds.map(|kind| object(kind, "x", json!({}))).into_iter().chain([object("run/RunJob", "a", job)]);
    let expected = ["KMSCryptoKey", "SecretManagerSecret", "ComputeSubnetwork"];
    assert_eq!(edges(resources), expected.map(|kind| format!("RunJob/a > {kind}/x reference-shape")));
}

#[test]
fn what_is_named_as_the_cloud_knows_it_comes_first() {
    let external = |name| json!({"clusterRef": {"external": format!("projects/p/locations/eu/clusters/{name}")}});
    let resources = [
        object("alloydb/AlloyDBBackup", "a", external("x")),
        object("alloydb/AlloyDBBackup", "b", external("y")),
        object("bigquery/BigQueryDataset", "a", json!({"access": [{"userByEmail": "x@p.iam.gserviceaccount.com"}]})),
        object("iam/IAMPolicyMember", "a", json!({"role": "projects/p/roles/x"})),
        object("iam/IAMPolicyMember", "b", json!({"role": "roles/x"})),
        object("alloydb/AlloyDBCluster", "x", json!({})),
        object("alloydb/AlloyDBCluster", "y", json!({"resourceID": "z"})),
        object("iam/IAMServiceAccount", "x", json!({})),
        object("iam/IAMCustomRole", "x", json!({})),
    ];
    let expected = [
        "AlloyDBBackup/a > AlloyDBCluster/x reference-shape",
        "BigQueryDataset/a > IAMServiceAccount/x member",
        "IAMPolicyMember/a > IAMCustomRole/x member",
    ];
    assert_eq!(edges(resources), expected);
}

#[test]
fn deleting_a_project_warns_of_what_is_abandoned_in_it_but_not_of_its_apis() {
    let abandoned = |kind| testing::object(annotated(body(kind, "x", json!({})), "deletion-policy", "abandon"));
    let project = object("resourcemanager/Project", "n", json!({}));
    let resources = [project, abandoned("serviceusage/Service"), abandoned("storage/StorageBucket")];
    let findings = Test::<Gcp>::new().order(resources.map(|it| it.with_intent(Intent::Absent))).findings;
    let messages: Vec<_> = findings.iter().map(|finding| &finding.message).collect();
    assert_eq!(messages, ["StorageBucket/n/x is abandoned and would be destroyed with this project; abandon it too"]);
}

#[test]
fn a_status_with_no_generation_counts_only_some_time_after_an_update() {
    let health = |seconds: f64, observed: Option<u32>| {
        let mut bucket = body("storage/StorageBucket", "a", json!({}));
        bucket["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}], "observedGeneration": observed});
        bucket["metadata"]["generation"] = 1.into();
        let test = Test::<Gcp>::new().before(bucket.clone()).written_generation(2).after(seconds);
        test.assess(testing::live(bucket)).unwrap().health
    };
    let found = [health(0.0, None), health(10.0, None), health(0.0, Some(2))];
    assert_eq!(found, [Health::Progressing, Health::Ready, Health::Ready]);
}
