//! Provisions and removes volumes. Kubernetes' own controller binds them.

use serde_json::json;

use super::pass::Pass;
use super::world::World;

const PROVISIONER: &str = "stand-in.test/disk";

pub(super) fn run(world: &World, pass: &mut Pass) {
    for claim in world.living("PersistentVolumeClaim") {
        let name = format!("pvc-{}", claim.uid());
        // The binder names the provisioner once the claim may be provisioned, which for most is when a pod is placed.
        let is_due = claim.annotation("volume.kubernetes.io/storage-provisioner") == Some(PROVISIONER);
        if !is_due || claim["spec"]["volumeName"].is_string() || world.get("PersistentVolume", "", &name).is_some() {
            continue;
        }
        let spec = &claim["spec"];
        let volume = json!({
            "apiVersion": "v1", "kind": "PersistentVolume",
            "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": PROVISIONER}},
            "spec": {
                "capacity": spec["resources"]["requests"], "accessModes": spec["accessModes"],
                "storageClassName": spec["storageClassName"], "volumeMode": spec["volumeMode"],
                "persistentVolumeReclaimPolicy": "Delete", "csi": {"driver": "stand-in.test", "volumeHandle": name},
                "claimRef": {"namespace": claim.namespace(), "name": claim.name(), "uid": claim.uid()},
            },
        });
        pass.create("persistentvolumes", volume);
    }
    for volume in world.living("PersistentVolume") {
        if volume["status"]["phase"] == "Released"
            && volume.annotation("pv.kubernetes.io/provisioned-by") == Some(PROVISIONER)
        {
            pass.delete_now(volume);
        }
    }
}
