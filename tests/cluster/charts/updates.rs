//! One chart, from its install to its deletion.

use orchestrate_harness::cluster::Cluster;
use serde_json::json;

use super::Operator;

#[test]
fn a_chart_is_installed_left_alone_upgraded_rolled_back_and_deleted_by_a_namespace_admin() {
    let cluster = Cluster::shared();
    let user = Operator::acting_as(&cluster, &cluster.namespace_admin());
    user.run("apply --name store shop").succeeds().says("Open store at version 1.");
    let (first, template) = (user.passwords(), user.pod_template());
    assert_eq!(
        ["release", "run", "routes", "region"].map(|key| user.fact(key)),
        ["store", "install-1", "true", "none"]
    );
    assert_eq!(user.fact("version"), cluster.request("GET", "/version", None).1["gitVersion"]);
    assert_eq!(user.jobs(), ["pre-install"]);

    user.assert_no_write("apply --name store --prune shop");
    user.run("diff --name store --prune shop").succeeds();
    user.run("status --name store shop").succeeds();
    user.files.write("shop/README.md", "No template reads this.").write("shop/values.yaml", "tag: '1' # same\r\n");
    user.assert_no_write("apply --name store --prune shop");
    user.files.write("v.yaml", "tag: '1'");
    user.assert_no_write("apply --name store --values v.yaml shop");

    user.run("apply --name store --value tag=2 shop").succeeds().says("at version 2.");
    let second = user.passwords();
    assert!(second[0] == first[0] && second[1] != first[1], "as with `helm upgrade`, only what is looked up stays");
    assert_eq!((user.fact("run"), user.jobs()), (json!("upgrade-2"), vec![json!("pre-install"), json!("pre-upgrade")]));
    user.assert_no_write("apply --name store --value tag=2 shop");

    user.run("rollback --name store --yes").succeeds();
    assert_eq!((user.passwords(), user.pod_template()), (first, template));
    user.assert_no_write("apply --name store shop");
    user.run("delete --name store --yes").succeeds();
    assert_eq!((user.secrets(), user.jobs()), (vec![], vec![]));
}

#[test]
fn what_lies_in_a_chart_does_not_stop_a_prune_but_an_emptied_file_of_a_kustomization_does() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    user.files.write("base/kustomization.yaml", "resources: [a.yaml]");
    user.files.write("base/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    user.run("apply --name store shop base").succeeds();
    std::fs::create_dir(user.files.folder().join("shop/charts")).unwrap();
    std::fs::remove_file(user.files.folder().join("shop/templates/facts.yaml")).unwrap();
    user.run("apply --name store --prune --yes shop base").succeeds();
    assert_eq!(cluster.get("ConfigMap", "facts"), None);
    user.files.write("base/a.yaml", "");
    user.run("apply --name store --prune --yes shop base").exits(2).says("a.yaml is empty");
}

#[test]
fn with_no_name_the_release_is_the_charts_and_its_archive_is_the_same_chart() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    user.run("apply shop").succeeds();
    assert_eq!(user.fact("release"), "shop");
    user.helm("package shop").succeeds();
    user.assert_no_write("apply shop-1.0.0.tgz");
    user.run("delete --yes shop").succeeds();
    assert_eq!(user.secrets(), [""; 0]);
}

#[test]
fn what_the_chart_looks_up_is_followed_and_what_it_drew_stays() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    user.run("apply --name store shop").succeeds();
    let ([_, session], template) = (user.passwords(), user.pod_template());
    let address = user.fact("address");
    cluster.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {region: north}}");
    cluster.patch("Secret", "db", json!({"data": {"password": "cm90YXRlZA=="}}));
    user.run("apply --name store shop").succeeds();
    assert_eq!(user.fact("region"), "north");
    assert_eq!(user.fact("address"), address.as_str().unwrap().replace("none", "north"));
    assert_eq!((user.passwords(), user.pod_template()), ([json!({"password": "cm90YXRlZA=="}), session], template));
    user.assert_no_write("apply --name store shop");
}

#[test]
fn a_password_that_was_changed_by_hand_stays_and_a_lost_one_comes_back() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    user.run("apply shop").succeeds();
    cluster.patch("Secret", "session", json!({"stringData": {"key": "by hand"}}));
    let passwords = user.passwords();
    user.run("apply shop").succeeds();
    assert_eq!((&user.passwords(), user.jobs()), (&passwords, vec![json!("pre-install")]));
    ["db", "session"].iter().for_each(|name| cluster.delete("Secret", name));
    user.run("apply shop").succeeds();
    assert_eq!(user.passwords(), passwords);
}

#[test]
fn no_rollback_undoes_a_password_that_was_changed_by_hand() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    let change = |text: &str| {
        for (name, key) in [("db", "password"), ("session", "key")] {
            let path = format!("/api/v1/namespaces/{}/secrets/{name}?fieldManager=kubectl-patch", cluster.namespace());
            assert_eq!(cluster.request("PATCH", &path, Some(json!({"stringData": {key: text}}))).0, 200);
        }
        user.passwords()
    };
    user.run("apply --name store shop").succeeds();
    let (drawn, changed) = (user.passwords(), change("first by hand"));
    // The upgrade looks one up, and draws the other anew.
    user.run("apply --name store shop --value fail=image-pull --timeout 4s --rollback-on-failure")
        .exits(1)
        .says("/session is not rolled back where it was changed by hand: key")
        .says("and is rolled back");
    assert_eq!(user.passwords(), changed);

    user.run("apply --name store shop --value tag=2").succeeds();
    let changed = change("second by hand");
    user.run("rollback --name store --to 1 --yes").succeeds().never_says("second by hand");
    assert_eq!(user.passwords(), changed);
    user.run("rollback --name store --to 1 --yes").succeeds().never_says("Revision");
    cluster.delete("Secret", "session");
    user.run("apply --name store shop").succeeds();
    assert_eq!(user.passwords(), changed);
    user.run("rollback --name store --to 1 --yes --overwrite-secrets").succeeds();
    assert_eq!(user.passwords(), drawn);
    cluster.delete("Secret", "session");
    user.run("apply --name store shop").succeeds();
    assert_eq!(user.passwords(), drawn);
}

#[test]
fn a_rollback_keeps_the_copies_of_such_a_password_and_brings_back_one_that_an_upgrade_overwrote() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    let template = r#"
{{- $old := dig "data" "own" (randAlphaNum 12 | b64enc) (lookup "v1" "Secret" .Release.Namespace "login") | b64dec }}
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {own: {{ $old | quote }}, given: from-the-values}}
---
{apiVersion: v1, kind: Secret, metadata: {name: binding}, stringData: {url: "pg://{{ $old }}@db{{ .Values.tag }}"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: binding}, data: {url: "pg://{{ $old }}@db{{ .Values.tag }}"}}"#;
    user.files.write("shop/templates/login.yaml", template);
    user.run("apply --name store shop").succeeds();
    let by_hand = r#"{"stringData": {"own": "rotated-1", "given": "rotated-2"}}"#;
    cluster.admin().kubectl(&["patch", "secret", "login", "-p", by_hand]).succeeds();
    let data = |kind: &str, name: &str| cluster.get(kind, name).unwrap()["data"].take();
    let rotated = data("Secret", "login");
    user.run("apply --name store shop --value tag=2").succeeds();
    assert_ne!(data("Secret", "login"), rotated);
    user.run("rollback --name store --yes").succeeds().says("by hand: given, own");
    assert_eq!(data("Secret", "login"), rotated);
    assert_eq!(data("ConfigMap", "binding")["url"], "pg://rotated-1@db1");
    assert_eq!(data("Secret", "binding")["url"], "cGc6Ly9yb3RhdGVkLTFAZGIx");
    user.run("rollback --name store --to 2 --yes").succeeds().never_says("by hand: url");
    assert_eq!(data("Secret", "binding")["url"], "cGc6Ly9yb3RhdGVkLTFAZGIy");
}

#[test]
fn a_password_that_was_changed_after_an_upgrade_failed_stays_and_the_upgrade_goes_on() {
    let cluster = Cluster::shared();
    let (user, upgrade) = (Operator::new(&cluster), "apply --name store shop --value fail=image-pull --timeout 3s");
    user.run("apply --name store shop").succeeds();
    user.run(upgrade).exits(1);
    cluster.patch("Secret", "session", json!({"stringData": {"key": "by hand"}}));
    let changed = user.passwords();
    user.run(upgrade).exits(1).says("pre-upgrade");
    assert_eq!(user.passwords(), changed);
    user.run("rollback --name store --yes").succeeds();
    assert_eq!(user.passwords(), changed);
}

#[test]
fn a_certificate_or_a_hash_follows_what_it_is_made_of_and_nothing_else() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    let template = r#"
{{- $site := (lookup "v1" "ConfigMap" .Release.Namespace "site").data }}
{{- $login := (lookup "v1" "Secret" .Release.Namespace "login").data }}
{{- $ca := genCA "ca" 30 }}{{ $cert := genSignedCert "shop" nil (list $site.host) 30 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: made}
data: {ca: {{ $ca.Cert | b64enc }}, cert: {{ $cert.Cert | b64enc }}, key: {{ $cert.Key | b64enc }} }
stringData: {hash: {{ htpasswd (default "admin" $site.user) ($login.password | b64dec) | quote }} }"#;
    user.files.write("shop/templates/made.yaml", template);
    cluster.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {host: a.example.test}}");
    cluster.apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: old-password}}");
    user.run("apply shop").succeeds();
    let (made, passwords) = (|| cluster.get("Secret", "made").unwrap()["data"].take(), user.passwords());
    let renewed_by = |kind: &str, name: &str, patch| {
        let before = made();
        cluster.patch(kind, name, patch);
        user.run("apply shop").succeeds();
        Vec::from_iter(["ca", "cert", "key", "hash"].into_iter().filter(|key| made()[key] != before[key]))
    };
    assert_eq!(renewed_by("ConfigMap", "site", json!({"data": {"region": "north"}})), [""; 0]);
    assert_eq!(renewed_by("Secret", "login", json!({"stringData": {"other": "unrelated"}})), [""; 0]);
    assert_eq!(renewed_by("ConfigMap", "site", json!({"data": {"host": "b.example.test"}})), ["ca", "cert", "key"]);
    assert_eq!(renewed_by("Secret", "login", json!({"stringData": {"password": "new-password"}})), ["hash"]);
    assert_eq!(renewed_by("ConfigMap", "site", json!({"data": {"user": "alice"}})), ["hash"]);
    assert_eq!(user.passwords(), passwords);
    user.assert_no_write("apply shop");
}

#[test]
fn what_an_install_hook_drew_is_no_news_after_an_upgrade() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    let hook = "apiVersion: v1\nkind: Secret\nmetadata: {name: once, annotations: {helm.sh/hook: pre-install}}\n\
                stringData: {key: x{{ randAlphaNum 12 }} }";
    user.files.write("shop/templates/once.yaml", hook);
    user.run("apply shop").succeeds();
    user.run("apply shop --value tag=2").succeeds();
    user.assert_no_write("apply shop --value tag=2");
}

#[test]
fn an_install_that_failed_is_still_an_install() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    user.run("apply shop --value fail=image-pull --timeout 4s").exits(1);
    let [password, _] = user.passwords();
    user.run("apply shop").succeeds();
    assert_eq!(
        (user.fact("run"), user.jobs(), &user.passwords()[0]),
        (json!("install-1"), vec![json!("pre-install")], &password)
    );
}

#[test]
fn a_pipe_overwrites_no_password_unasked_and_the_chart_takes_its_place_with_no_restart() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    let piped = |more: &[&str]| {
        let arguments = [&["apply", "--name", "store", "-n", cluster.namespace(), "-"], more].concat();
        user.files.run_with_input(&arguments, user.helm("template store shop").succeeds().stdout)
    };
    piped(&[]).succeeds();
    let first = user.passwords();
    piped(&[])
        .exits(2)
        .says("/db: password")
        .says("/session: key")
        .says("the chart itself")
        .says("--overwrite-secrets");
    assert_eq!(user.passwords(), first);
    piped(&["--overwrite-secrets"]).succeeds();
    let of_hook = cluster.get("Secret", "for-hooks").unwrap()["data"].take();
    let second = (user.passwords(), user.pod_template());
    assert_ne!(second.0, first);
    user.run("apply --name store shop").succeeds();
    assert_eq!((user.passwords(), user.pod_template()), second);
    assert_eq!(cluster.get("Secret", "for-hooks").unwrap()["data"], of_hook);
}

#[test]
fn a_created_namespace_is_no_member_and_another_user_can_be_acted_as() {
    let cluster = Cluster::shared();
    let (user, namespace) = (Operator::new(&cluster), cluster.unique("new"));
    let run =
        |line: &str| user.files.run(&Vec::from_iter(line.split(' ').chain(["--name", "store", "-n", &namespace])));
    run("apply shop").exits(2).says("--create-namespace");
    run("apply shop --create-namespace --as nobody").exits(2).says("\"nobody\" cannot");
    run("apply shop --create-namespace --dry-run").succeeds();
    assert_eq!(cluster.get("Namespace", &namespace), None);
    run("apply shop --create-namespace --as nobody --as-group system:masters").succeeds();
    run("diff shop --create-namespace --prune").succeeds();
    run("delete --yes").succeeds();
    assert!(cluster.get("Namespace", &namespace).unwrap()["metadata"]["deletionTimestamp"].is_null());
    cluster.delete("Namespace", &namespace);
}
