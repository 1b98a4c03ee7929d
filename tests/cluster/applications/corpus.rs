//! Published applications, unedited: each applies, applies again with no effect, and deletes, on the first try.

use std::process::Command;

use orchestrate_harness::cluster::{Cluster, tool};
use orchestrate_harness::corpus;

use super::manifests::object;
use super::trial::Trial;

macro_rules! each {
    ($check:ident: $($name:ident $arguments:tt,)*) => {
        $(#[test]
        #[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
        fn $name() {
            $check $arguments;
        })*
    };
}

const DATABASE: &str = "-p db_user=ranger -p db_pass=trailhead-7 -p db_name=parks";
const MONGODB: &str = "-p mongodb_user=ranger -p mongodb_password=trailhead-7 -p mongodb_admin_password=summit-9 -p mongodb_database=parks";

each!(in_own_namespace:
    online_boutique("online-boutique", ""),
    jenkins("jenkins", ""),
    sonarqube("sonarqube", ""),
    template_django("template-django/django.json", ""),
    template_nodejs("template-nodejs/nodejs.json", ""),
    template_nodejs_postgresql("template-nodejs/nodejs-postgresql.json", ""),
    template_mlbparks_eap("template-mlbparks/application-template-eap.json", ""),
    template_mlbparks_wildfly("template-mlbparks/application-template-wildfly.json", ""),
    nulecule_etherpad("nulecule/etherpad-centos7-atomicapp", DATABASE),
    nulecule_flask_redis("nulecule/flask-redis-centos7-atomicapp", ""),
    nulecule_gitlab("nulecule/gitlab-centos7-atomicapp", ""),
    nulecule_guestbook("nulecule/guestbookgo-atomicapp", ""),
    nulecule_helloapache("nulecule/helloapache", ""),
    nulecule_mariadb("nulecule/mariadb-centos7-atomicapp", DATABASE),
    nulecule_mongodb("nulecule/mongodb-centos7-atomicapp", MONGODB),
    nulecule_postgresql("nulecule/postgresql-centos7-atomicapp", DATABASE),
    nulecule_redis("nulecule/redis-centos7-atomicapp", ""),
    nulecule_skydns("nulecule/skydns-atomicapp", "-p dns_server=127.96.0.10"),
    nulecule_wordpress("nulecule/wordpress-centos7-atomicapp", DATABASE),
);

// These take an image from a stream in their own namespace, which they do not hold.
each!(given_image:
    template_django_postgresql("template-django/django-postgresql.json", "postgresql", "12-el8"),
    template_django_postgresql_persistent("template-django/django-postgresql-persistent.json", "postgresql", "12-el8"),
    template_nodejs_postgresql_persistent("template-nodejs/nodejs-postgresql-persistent.json", "postgresql", "12-el8"),
    template_mlbparks_deployment("template-mlbparks/deployment-template-eap.json", "mlbparks", "dev"),
);

// `--no-wait` stands where a custom resource becomes ready only under an operator that cannot run here.
each!(cluster_wide:
    argo_cd("argo-cd", "argocd", "apply"),
    cert_manager("cert-manager", "", "apply"),
    ingress_nginx("ingress-nginx", "", "apply"),
    kpt_depends_on("kpt-depends-on", "apply-depends-on", "apply"),
    kube_prometheus("kube-prometheus", "", "apply --no-wait"),
    olm_install("olm-install", "", "apply"),
    redis_kapp_ordering("redis-kapp-ordering", "", "apply"),
);

each!(through_olm:
    olm_compliance_demo(&["olm-compliance/aggregate/demo"]),
    olm_compliance_scheduled(&["olm-compliance/aggregate/scheduled"]),
    olm_compliance_cis(&["olm-compliance/operator/overlays/stable", "olm-compliance/instance/overlays/ocp-cis"]),
    olm_grafana(&["olm-grafana/overlays/example"]),
    olm_serverless(&["olm-serverless/operator/overlays/stable", "olm-serverless/knative-serving"]),
);

fn in_own_namespace(application: &str, flags: &str) {
    as_namespace_admin(application, flags, "");
}

fn given_image(application: &str, stream: &str, tag: &str) {
    let spec = format!("spec: {{tags: [{{name: {tag}, from: {{kind: DockerImage, name: example.test/{stream}}}}}]}}");
    as_namespace_admin(application, "", &object("image.openshift.io/v1", "ImageStream", stream, "", &spec));
}

fn as_namespace_admin(application: &str, flags: &str, fixtures: &str) {
    let path = corpus(&format!("k8s/apps/{application}"));
    let cluster = Cluster::shared();
    cluster.apply(fixtures);
    Trial::of_path(&cluster, &path).with(flags).by(&cluster.namespace_admin()).round_trip("apply");
    // A workload goes only after its pods. A finished build's pod is left to the garbage collector.
    let mut pods = cluster.list("Pod");
    pods.retain(|pod| {
        pod["metadata"]["ownerReferences"][0]["kind"] != "Build" || pod["status"]["phase"] != "Succeeded"
    });
    let pods: Vec<_> = pods.iter().map(|pod| &pod["metadata"]["name"]).collect();
    assert!(pods.is_empty(), "left behind: {pods:?}");
    cluster.wait_until("the builds' pods are collected", || cluster.list("Pod").is_empty());
}

/// `namespace` is one that the application's instructions have the user create.
fn cluster_wide(application: &str, namespace: &str, apply: &str) {
    let path = corpus(&format!("k8s/apps/{application}"));
    let cluster = Cluster::exclusive();
    let mut trial = Trial::of_path(&cluster, &path);
    if !namespace.is_empty() {
        cluster.create_namespace(namespace);
        trial = trial.with(&format!("-n {namespace}"));
    }
    trial.round_trip(apply);
}

fn through_olm(kustomizations: &[&str]) {
    let (top, kustomize) = (corpus("k8s/apps"), tool("kustomize"));
    let cluster = Cluster::exclusive();
    cluster.install_olm();
    let compliance =
        ["compliance.openshift.io/v1alpha1/ScanSetting", "compliance.openshift.io/v1alpha1/ScanSettingBinding"];
    cluster.publish_operator("compliance-operator", &compliance);
    cluster.publish_operator("grafana-operator", &["grafana.integreatly.org/v1beta1/Grafana"]);
    cluster.publish_operator("serverless-operator", &["operator.knative.dev/v1beta1/KnativeServing"]);
    let build = |folder| {
        let output = Command::new(&kustomize).arg("build").arg(top.join(folder)).output().unwrap();
        orchestrate_harness::Outcome::from(output).succeeds().stdout
    };
    Trial::of(&cluster, &kustomizations.iter().map(build).collect::<Vec<_>>()).round_trip("apply");
    assert!(cluster.list_in("ClusterServiceVersion", "").is_empty(), "the operator was left running");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn a_revision_of_kube_prometheus_is_stored_and_rolled_back_to() {
    let path = corpus("k8s/apps/kube-prometheus");
    let cluster = Cluster::exclusive();
    let user = cluster.orchestrate();
    let run = |line: &str| {
        user.run(&format!("{line} --name watch --yes --no-wait --timeout 120s").split(' ').collect::<Vec<_>>())
            .succeeds()
    };
    run(&format!("apply {}", path.display())).never_says("cannot be stored");
    let secret = || cluster.get("Secret", "monitoring/alertmanager-main").unwrap()["data"].clone();
    let before = secret();

    let changed = object("v1", "Secret", "monitoring/alertmanager-main", "", "stringData: {other: text}");
    user.write("more.yaml", changed);
    run("apply more.yaml");
    assert!(secret() != before);
    run("rollback").says("(1 updated, ");
    assert!(secret() == before);
    user.run(&["delete", "--name", "watch", "--yes", "--timeout", "120s"]).succeeds();
    assert!(cluster.get("Namespace", "monitoring").is_none() && cluster.list("Secret").is_empty());
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn knative_is_refused_for_its_old_autoscaler_and_deploys_once_that_is_updated() {
    let path = corpus("k8s/apps/knative/knative.yaml");
    let cluster = Cluster::exclusive();
    let unedited = Trial::of_path(&cluster, &path);
    unedited.run("apply").exits(2).says("autoscaling/v2beta2");
    unedited.assert_wrote_nothing();

    let manifests = std::fs::read_to_string(path).unwrap().replace("autoscaling/v2beta2", "autoscaling/v2");
    Trial::of(&cluster, &[manifests]).round_trip("apply");
}
