//! Config Connector resources, under a stand-in that refuses to delete what is in use.

use std::path::{Path, PathBuf};

use orchestrate_harness::cluster::Cluster;
use orchestrate_harness::corpus;
use serde_json::json;

use crate::applications::trial::Trial;

const PLACEHOLDERS: [(&str, &str); 5] = [
    ("${PROJECT_ID?}", "parks-project"),
    ("${PROJECT_NUMBER?}", "123456789012"),
    ("${ORG_ID?}", "210987654321"),
    ("${FOLDER_ID?}", "345678901234"),
    ("${BILLING_ACCOUNT_ID?}", "01ABCD-23EF45-6789AB"),
];

fn disk(name: &str, annotations: &str) -> String {
    format!(
        "apiVersion: compute.cnrm.cloud.google.com/v1beta1
kind: ComputeDisk
metadata: {{name: {name}, annotations: {{{annotations}}}}}
spec: {{location: us-west1-a}}"
    )
}

fn instance(annotations: &str) -> String {
    format!(
        "apiVersion: compute.cnrm.cloud.google.com/v1beta1
kind: ComputeInstance
metadata: {{name: server, annotations: {{stand-in/stop-after: 1s, {annotations}}}}}
spec: {{zone: us-west1-a, machineType: e2-small, bootDisk: {{sourceDiskRef: {{name: boot}}}}, networkInterface: [{{}}]}}"
    )
}

/// What the cloud has refused to delete.
fn refusals(cluster: &Cluster) -> Vec<String> {
    let events = cluster.list("Event").into_iter().filter(|event| event["reason"] == "DeleteFailed");
    events.map(|event| event["message"].as_str().unwrap().to_owned()).collect()
}

/// One test, since the kinds take seconds to install.
#[test]
fn a_disk_is_refused_only_without_the_plugin() {
    let cluster = Cluster::exclusive();
    cluster.install_config_connector();
    let trial = Trial::of(&cluster, &[disk("boot", ""), instance("")]);
    trial.round_trip("apply");

    trial.apply();
    let absent = "orchestrate/ensure: absent";
    trial.edit(&[disk("boot", absent), instance(absent), disk("spare", "")]);
    trial.first_try("apply --yes");
    trial.assert_order(&["computeinstances/server", "computedisks/boot"]);
    assert!(cluster.get("ComputeDisk", "boot").is_none() && cluster.get("ComputeDisk", "spare").is_some());
    assert_eq!(refusals(&cluster), [""; 0]);

    trial.edit(&[disk("boot", ""), instance("")]);
    trial.apply();
    // The instance must still be there when the disk's turn comes, however slow the machine is.
    let hold = |finalizers: &[&str]| {
        cluster.patch("ComputeInstance", "server", json!({"metadata": {"finalizers": finalizers}}));
    };
    hold(&["example.test/hold"]);
    std::thread::scope(|scope| {
        scope.spawn(|| trial.first_try("delete --yes --no-bundled-plugins --plugin openshift --plugin operators"));
        cluster.wait_until("the cloud refuses", || !refusals(&cluster).is_empty());
        hold(&[]);
    });
    let refusals = refusals(&cluster);
    assert!(
        matches!(&refusals[..], [only] if only.contains("/boot is already being used by ComputeInstance")),
        "{refusals:?}"
    );
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn every_sample_deploys_and_deletes_with_no_refused_deletion() {
    let top = corpus("k8s/apps/config-connector");
    let cluster = Cluster::exclusive();
    cluster.install_config_connector();
    let samples: Vec<_> = entries(&top).iter().flat_map(|product| entries(product)).collect();
    assert!(!samples.is_empty());
    for sample in samples {
        println!("{}", sample.display());
        let trial = Trial::of(&cluster, &entries(&sample).iter().map(|file| filled_in(file)).collect::<Vec<_>>());
        trial.apply();
        let made = trial.written();
        for path in made.iter().filter(|path| path.contains("cnrm")) {
            let (_, object) = cluster.request("GET", path, None);
            assert_eq!(object["status"]["conditions"][0]["reason"], "UpToDate", "{path}");
        }
        trial.delete();
        trial.assert_gone(&made);
        assert_eq!(refusals(&cluster), [""; 0]);
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

fn filled_in(file: &Path) -> String {
    let mut text = std::fs::read_to_string(file).unwrap();
    if text.contains("\nkind: LoggingLogView\n") {
        // As published, this sample lacks a field that its own CRD requires.
        text = text.replace("\nspec:\n", "\nspec:\n  projectRef: {external: projects/parks-project}\n");
    }
    PLACEHOLDERS.iter().fold(text, |text, (placeholder, value)| text.replace(placeholder, value))
}
