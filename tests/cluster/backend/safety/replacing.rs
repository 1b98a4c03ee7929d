//! An object is replaced only if the server would accept the new one, and with its losses shown.

use super::*;

const RECREATE: &str = "apply --recreate --yes";

#[test]
fn a_replaced_stateful_set_keeps_its_claims_unless_storage_may_be_destroyed() {
    let cluster = Cluster::shared();
    run(&cluster, APPLY, &[database("1Gi")]).succeeds();
    let uids = || (uid(&cluster, "StatefulSet.apps", "db"), uid(&cluster, "PersistentVolumeClaim", "data-db-0"));
    let (set, data) = uids();
    run(&cluster, "apply", &[database("2Gi")]).exits(2).says("--recreate");
    run(&cluster, RECREATE, &[database("2Gi")]).succeeds().never_says("with it");
    assert!(uids().0 != set && uids().1 == data && is_member(&cluster, "StatefulSet.apps", "db"));

    // With another selector the new one would not adopt the pods.
    let relabelled = with(database("2Gi"), &["spec", "selector", "matchLabels", "app"], "other");
    let relabelled = with(relabelled, &["spec", "template", "metadata", "labels", "app"], "other");
    run(&cluster, RECREATE, &[relabelled]).exits(2).says("--destroy-storage");

    for (command, code) in [("diff", 1), ("apply --dry-run", 0), ("apply", 2)] {
        let command = format!("{command} --recreate --destroy-storage");
        run(&cluster, &command, &[database("3Gi")])
            .exits(code)
            .says("data-db-0 and its data")
            .never_says("schedulerName");
    }
    cluster.admin().kubectl(&["annotate", "pvc", "data-db-0", "orchestrate/keep=true"]).succeeds();
    run(&cluster, &format!("{RECREATE} --destroy-storage"), &[database("3Gi")]).succeeds();
    assert_eq!(uids().1, data);
    cluster.admin().kubectl(&["annotate", "pvc", "data-db-0", "orchestrate/keep-"]).succeeds();
    run(&cluster, &format!("{RECREATE} --destroy-storage"), &[database("4Gi")]).succeeds();
    assert_ne!(uids().1, data);
}

#[test]
fn a_claim_is_replaced_only_with_its_own_yes_and_while_no_pod_mounts_it() {
    let cluster = Cluster::shared();
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let web = [with(deployment("web"), &["spec", "template", "spec", "volumes"], volumes)];
    run(&cluster, "apply", &[claim("data"), web[0].clone()]).succeeds();
    let before = uid(&cluster, "PersistentVolumeClaim", "data");
    let changed = [own(), with(claim("data"), &["spec", "accessModes"], json!(["ReadWriteMany"]))];
    run(&cluster, RECREATE, &changed).exits(2).says("--destroy-storage");
    run(&cluster, &format!("{RECREATE} --destroy-storage"), &changed).exits(2).says("mounts it");
    assert_eq!(
        (uid(&cluster, "PersistentVolumeClaim", "data"), names(&cluster, "ConfigMap").len()),
        (before.clone(), 0)
    );

    run(&cluster, "delete --yes", &web).succeeds();
    run(&cluster, &format!("{RECREATE} --destroy-storage"), &changed).succeeds().says("the data in volume");
    assert!(uid(&cluster, "PersistentVolumeClaim", "data").is_some_and(|after| Some(after) != before));
}

#[test]
fn what_a_policy_denies_is_not_deleted() {
    let cluster = Cluster::shared();
    let image = |object, tag: &str| {
        with(object, &["spec", "template", "spec", "containers", "0", "image"], format!("app:{tag}"))
    };
    let hook = annotated(job("migrate"), "helm.sh/hook", "pre-install,pre-upgrade");
    run(&cluster, "apply", &[deployment("web"), hook.clone()]).succeeds();
    let uids = || (uid(&cluster, "Deployment.apps", "web"), uid(&cluster, "Job.batch", "migrate"));
    let before = uids();

    let (version, name) = ("admissionregistration.k8s.io/v1", cluster.unique("tags"));
    let rules = json!([{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": ["deployments", "jobs"]}]);
    let check = |expression: &str, message: &str| json!({"expression": expression, "message": message});
    let tag = "object.spec.template.spec.containers[0].image";
    let checks = [
        check(&format!("{tag} != 'app:latest'"), "use an immutable image tag"),
        check(&format!("oldObject == null || {tag} != 'app:2'"), "updates are frozen"),
    ];
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace()}});
    let policy =
        json!({"matchConstraints": {"resourceRules": rules, "namespaceSelector": selector}, "validations": checks});
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    cluster.apply(&list(&[
        object(version, "ValidatingAdmissionPolicy", &name, json!({"spec": policy})),
        object(version, "ValidatingAdmissionPolicyBinding", &name, json!({"spec": binding})),
    ]));
    cluster.wait_until("the policy is in force", || {
        run(&cluster, "diff", &[image(deployment("web"), "latest")]).code == Some(2)
    });

    let reselected = with(image(deployment("web"), "latest"), &["spec", "selector", "matchLabels", "tier"], "a");
    let reselected = with(reselected, &["spec", "template", "metadata", "labels", "tier"], "a");
    for denied in [image(deployment("web"), "latest"), image(deployment("web"), "2"), reselected, image(hook, "latest")]
    {
        run(&cluster, RECREATE, &[denied]).exits(2).says("denied request").never_says("--recreate");
    }
    assert_eq!(uids(), before);
    cluster.delete("ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io", &name);
    cluster.delete("ValidatingAdmissionPolicy.admissionregistration.k8s.io", &name);
}

#[test]
fn another_tools_object_is_replaced_only_once_it_is_adopted() {
    let cluster = Cluster::shared();
    let sealed = |value: &str| with(config_map("sealed", json!({"a": value})), &["immutable"], true);
    helm(&cluster, &["install", "other", "."], &[sealed("1")]);
    let before = uid(&cluster, "ConfigMap", "sealed");
    run(&cluster, &format!("{RECREATE} --force-conflicts"), &[sealed("2")]).exits(2).says("belongs to Helm release");
    assert_eq!(uid(&cluster, "ConfigMap", "sealed"), before);
    run(&cluster, &format!("{RECREATE} --adopt"), &[sealed("2")]).succeeds();
    assert_eq!(cluster.get("ConfigMap", "sealed").unwrap()["data"]["a"], "2");
}

#[test]
fn a_hook_is_replaced_under_a_quota_that_it_fills() {
    let cluster = Cluster::shared();
    let quota = object("v1", "ResourceQuota", "room", json!({"spec": {"hard": {"count/jobs.batch": "1"}}}));
    run(&cluster, "apply", &[quota]).succeeds();
    let hook = [annotated(job("migrate"), "helm.sh/hook", "pre-install,pre-upgrade")];
    run(&cluster, "apply", &hook).succeeds();
    let before = uid(&cluster, "Job.batch", "migrate");
    run(&cluster, "apply", &hook).succeeds();
    assert_ne!(uid(&cluster, "Job.batch", "migrate"), before);
}

#[test]
fn a_file_may_allow_its_own_replacement() {
    let cluster = Cluster::shared();
    let sealed = |name: &str, value: &str| with(config_map(name, json!({"a": value})), &["immutable"], true);
    let permissions = [
        ("orchestrate/recreate", "true"),
        ("kustomize.toolkit.fluxcd.io/force", "enabled"),
        ("argocd.argoproj.io/sync-options", "Force=true,Replace=true"),
        ("kapp.k14s.io/update-strategy", "fallback-on-replace"),
        ("helm.sh/hook", "pre-install,pre-upgrade"),
    ];
    let objects = |value: &str| {
        let each =
            |(index, (key, word)): (usize, &(&str, &str))| annotated(sealed(&format!("c{index}"), value), key, word);
        permissions.iter().enumerate().map(each).collect::<Vec<_>>()
    };
    let uids =
        || (0..permissions.len()).map(|index| uid(&cluster, "ConfigMap", &format!("c{index}"))).collect::<Vec<_>>();
    run(&cluster, "apply", &objects("1")).succeeds();
    let before = uids();
    run(&cluster, "apply", &objects("1")).succeeds();
    assert_eq!(uids(), before);
    run(&cluster, "diff", &objects("2")).exits(1).says("replace ConfigMap/");
    run(&cluster, "apply", &objects("2")).succeeds();
    assert!(
        (0..permissions.len()).all(|index| cluster.get("ConfigMap", &format!("c{index}")).unwrap()["data"]["a"] == "2")
    );

    for (key, word) in
        [("argocd.argoproj.io/sync-options", "Replace=true"), ("kustomize.toolkit.fluxcd.io/force", "disabled")]
    {
        run(&cluster, "apply --yes", &[annotated(sealed("c0", "3"), key, word)]).exits(2).says("--recreate");
    }
    let project = cluster.orchestrate();
    project.write("orchestrate.toml", format!("[resource.'ConfigMap/{}/c2']\nrecreate = true\n", cluster.namespace()));
    run_as(&project, "apply", &[sealed("c2", "4")]).succeeds();
    assert_eq!(cluster.get("ConfigMap", "c2").unwrap()["data"]["a"], "4");
    cluster.admin().kubectl(&["annotate", "configmap", "c1", "orchestrate/keep=true"]).succeeds();
    run(&cluster, "apply --yes", &objects("3")).exits(2).says("is not replaced");
    assert_eq!(cluster.get("ConfigMap", "c0").unwrap()["data"]["a"], "2");
}

#[test]
fn a_files_permission_takes_no_data_without_a_yes_and_a_claim_may_fill_its_quota() {
    let cluster = Cluster::shared();
    let quota = object("v1", "ResourceQuota", "room", json!({"spec": {"hard": {"requests.storage": "1Gi"}}}));
    let objects = |mode: &str, size: &str| {
        let spec = with(with(claim_spec(size), &["accessModes", "0"], mode), &["storageClassName"], "immediate");
        [quota.clone(), annotated(with(claim("data"), &["spec"], spec), "orchestrate/recreate", "true")]
    };
    run(&cluster, "apply", &objects("ReadWriteOnce", "1Gi")).succeeds();
    let before = uid(&cluster, "PersistentVolumeClaim", "data");
    run(&cluster, "apply --yes", &objects("ReadWriteMany", "1Gi")).exits(2).says("--destroy-storage").never_says("@@");
    run(&cluster, "apply --destroy-storage", &objects("ReadWriteMany", "1Gi")).exits(2).says("--yes");
    run(&cluster, "apply --destroy-storage --yes", &objects("ReadWriteMany", "2Gi")).exits(2).says("exceeded quota");
    assert_eq!(uid(&cluster, "PersistentVolumeClaim", "data"), before);
    run(&cluster, "apply --destroy-storage --yes", &objects("ReadWriteMany", "1Gi")).succeeds();
    assert_eq!(cluster.get("PersistentVolumeClaim", "data").unwrap()["spec"]["accessModes"], json!(["ReadWriteMany"]));
}

#[test]
fn a_bound_volume_is_not_replaced() {
    let cluster = Cluster::shared();
    let name = cluster.unique("static");
    let objects = |path: &str| {
        let spec =
            json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": path}});
        let claim = with(with(claim("data"), &["spec", "volumeName"], &*name), &["spec", "storageClassName"], "");
        [object("v1", "PersistentVolume", &name, json!({"spec": spec})), claim]
    };
    run(&cluster, "apply", &objects("/a")).succeeds();
    let refused = run(&cluster, &format!("{RECREATE} --destroy-storage"), &objects("/b")).exits(2);
    refused.says("data is bound to it").says("immutable").never_says("HostPath");
    assert!(exists(&cluster, "PersistentVolume", &name));
    run(&cluster, "delete --yes", &objects("/a")).succeeds();
}

#[test]
fn a_service_is_put_back_when_its_successor_is_refused() {
    let cluster = Cluster::shared();
    let service = |name, port: u32, address: Value| {
        object("v1", "Service", name, json!({"spec": {"clusterIP": address, "ports": [{"port": port}]}}))
    };
    run(&cluster, APPLY, &[service("holder", 80, json!("")), service("web", 80, json!("None"))]).succeeds();
    let taken = cluster.get("Service", "holder").unwrap()["spec"]["clusterIP"].clone();
    let before = cluster.get("Service", "web").unwrap();
    run(&cluster, RECREATE, &[service("web", 80, taken)]).exits(1).says("already allocated").says("has been put back");
    assert_eq!(cluster.get("Service", "web").unwrap()["spec"], before["spec"]);
    assert!(is_member(&cluster, "Service", "web"));
    run(&cluster, APPLY, &[service("web", 81, json!("None"))]).succeeds();
    assert_eq!(cluster.get("Service", "web").unwrap()["spec"]["ports"].as_array().unwrap().len(), 1);
}

#[test]
fn a_stateful_set_gets_another_selector_and_keeps_its_claims_once_it_retains_them() {
    let cluster = Cluster::shared();
    let relabelled = |set| {
        let set = with(set, &["spec", "selector", "matchLabels", "app"], "other");
        with(set, &["spec", "template", "metadata", "labels", "app"], "other")
    };
    run(&cluster, "apply", &[database("1Gi")]).succeeds();
    let data = uid(&cluster, "PersistentVolumeClaim", "data-db-0");
    run(&cluster, RECREATE, &[relabelled(database("1Gi"))]).exits(2).says("whenDeleted: Retain");
    let retaining = with(database("1Gi"), &["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"], "Retain");
    run(&cluster, "apply", std::slice::from_ref(&retaining)).succeeds();
    run(&cluster, RECREATE, &[relabelled(retaining)]).succeeds();
    assert_eq!(uid(&cluster, "PersistentVolumeClaim", "data-db-0"), data);
}

#[test]
fn a_replacement_that_the_user_may_not_make_is_found_first_and_a_preview_deletes_nothing() {
    let cluster = Cluster::shared();
    let sealed = |value: &str| with(config_map("sealed", json!({"a": value})), &["immutable"], true);
    let user = user_with(&cluster, json!([rule("", &["configmaps"], &["get", "create", "patch"])])).orchestrate();
    run_as(&user, "apply", &[sealed("1")]).succeeds();
    let before = uid(&cluster, "ConfigMap", "sealed");
    run_as(&user, RECREATE, &[own(), sealed("2")]).exits(2).says("cannot delete");
    run(&cluster, "diff --recreate", &[sealed("2")]).exits(1);
    assert_eq!((uid(&cluster, "ConfigMap", "sealed"), names(&cluster, "ConfigMap").len()), (before, 1));
}
