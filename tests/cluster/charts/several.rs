//! An operator's chart and the chart that uses it, in one run.

use orchestrate_harness::cluster::Cluster;

use super::Operator;
use crate::applications::trial::assert_events;

fn hook(name: &str, event: &str) -> String {
    let pod = "{restartPolicy: Never, containers: [{name: job, image: 'example.test/job:1'}]}";
    let metadata = format!("{{name: {name}, annotations: {{helm.sh/hook: {event}}}}}");
    format!("---\n{{apiVersion: batch/v1, kind: Job, metadata: {metadata}, spec: {{template: {{spec: {pod}}}}}}}\n")
}

fn write_charts(user: &Operator, group: &str) {
    let versions = "[{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]";
    let definition = |kind: &str, plural: &str| {
        let spec = format!(
            "{{group: {group}, scope: Namespaced, names: {{kind: {kind}, plural: {plural}}}, versions: {versions}}}"
        );
        format!(
            "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: {plural}.{group}}}, spec: {spec}}}"
        )
    };
    let dependencies =
        "dependencies: [{name: base, version: 1.0.0}, {name: extra, version: 1.0.0, condition: extra.enabled}]";
    for (folder, more) in
        [("operator", dependencies), ("operator/charts/base", ""), ("operator/charts/extra", ""), ("user", "")]
    {
        let name = folder.rsplit('/').next().unwrap();
        user.files
            .write(&format!("{folder}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n{more}"));
    }
    let widget = format!("{{apiVersion: {group}/v1, kind: Widget, metadata: {{name: one}}}}");
    user.files
        .write("operator/.helmignore", "crds/kustomization.yaml")
        .write("operator/crds/kustomization.yaml", "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}")
        .write("operator/values.yaml", "extra: {enabled: false}")
        .write("operator/charts/base/crds/widget.yaml", definition("Widget", "widgets"))
        .write("operator/charts/extra/crds/gadget.yaml", definition("Gadget", "gadgets"))
        .write("operator/templates/hooks.yaml", hook("certify", "post-install") + &hook("stop", "pre-delete"))
        .write("user/templates/hooks.yaml", hook("prepare", "pre-install") + &hook("backup", "pre-delete"))
        .write(
            "user/templates/widget.yaml",
            format!("{{{{ if .Capabilities.APIVersions.Has \"{group}/v1\" }}}}\n{widget}\n{{{{ end }}}}"),
        );
}

#[test]
fn they_deploy_and_delete_with_no_order_written() {
    let cluster = Cluster::shared();
    let (user, group) = (Operator::new(&cluster), format!("{}.example.test", cluster.namespace()));
    write_charts(&user, &group);
    user.run("plan user operator").succeeds().says("/one").says("widgets.").never_says("gadgets.");
    let applied = user.run("apply --name both -o json user operator").succeeds();
    assert_events(&applied, cluster.namespace(), &["Job/certify ready", "Widget/one started"]);
    assert_events(&applied, cluster.namespace(), &["Job/prepare ready", "Widget/one started"]);
    assert_eq!(cluster.get("CustomResourceDefinition", &format!("gadgets.{group}")), None);
    user.assert_no_write("apply --name both --prune user operator");
    let deleted = user.run("delete --name both --yes -o json").succeeds();
    assert_events(&deleted, cluster.namespace(), &["Job/backup ready", "Widget/one gone", "Job/stop ready"]);
    assert_eq!(user.secrets(), [""; 0]);
}

#[test]
fn a_chart_that_joins_an_application_is_installed_and_the_first_keeps_its_name() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    write_charts(&user, "absent.example.test");
    let project =
        |first: &str| format!("name = 'store'\n[[input]]\npath = 'shop'\n{first}\n[[input]]\npath = 'user'\n");
    user.run("apply --name store shop").succeeds();
    let passwords = user.passwords();
    user.files.write("orchestrate.toml", project(""));
    user.run("apply").exits(2).says("release = \"store\"");
    user.files.write("orchestrate.toml", project("release = 'store'"));
    user.run("apply").succeeds();
    assert_eq!((user.jobs(), user.passwords()), (vec!["pre-install".into(), "prepare".into()], passwords));
}

#[test]
fn a_chart_that_is_left_alone_is_not_installed_anew_under_the_applications_name() {
    let cluster = Cluster::shared();
    let user = Operator::new(&cluster);
    write_charts(&user, "absent.example.test");
    user.run("apply --name store shop user").succeeds();
    let passwords = user.passwords();
    for command in ["apply --name store shop", "apply --name store --prune --yes shop"] {
        user.run(command).exits(2).says("release = \"shop\"");
    }
    user.run("delete --name store --yes user").exits(2).says("release = \"user\"");
    user.run("delete --name shop --yes user").exits(2).says("/shop is of chart shop, and not of user");
    user.files.write("orchestrate.toml", "name = 'store'\n[[input]]\npath = 'shop'\nrelease = 'shop'\n");
    user.run("apply --prune --yes").succeeds().says("backup");
    assert_eq!((user.passwords(), cluster.get("Secret", "orchestrate.release.user")), (passwords, None));
}

#[test]
fn a_project_keeps_its_record_as_a_chart_in_another_namespace_comes_and_goes() {
    let cluster = Cluster::shared();
    let (user, own, other) = (Operator::new(&cluster), cluster.namespace(), cluster.unique("other"));
    cluster.create_namespace(&other);
    write_charts(&user, "absent.example.test");
    user.files.write("user/templates/back.yaml", hook("undo", "pre-rollback"));
    // The context names the test's namespace, and the record is to be in the other.
    let first = format!("name = 'store'\n[[input]]\npath = 'shop'\nrelease = 'a'\nnamespace = '{other}'\n");
    let both = format!("{first}[[input]]\npath = 'user'\nnamespace = '{own}'\n");
    let run =
        |project: &str, line: &str| user.files.write("orchestrate.toml", project).run(&Vec::from_iter(line.split(' ')));
    run(&first, "apply").succeeds();
    run(&both, "apply").succeeds().says("Revision 2");
    run(&both.replace("release", "value.tag = 2\nrelease"), "apply").succeeds();
    run(&both, "rollback --yes").succeeds();
    assert_eq!(user.jobs(), ["prepare"], "the chart that had not changed runs no hook");
    run(&first, "apply --prune --yes").succeeds().says("backup");
    assert_eq!(user.jobs(), [""; 0]);
    run(&both, "apply").succeeds();
    run(&first, "delete --name store --yes").succeeds().says("backup");
    assert_eq!((user.jobs(), user.secrets()), (vec![], vec![]));
}

#[test]
fn a_chart_that_leaves_the_input_is_uninstalled_with_its_hooks_unless_its_objects_stay() {
    let cluster = Cluster::shared();
    let user = Operator::acting_as(&cluster, &cluster.namespace_admin());
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: cleaner}}";
    let backup = hook("backup", "pre-delete").replace("restartPolicy", "serviceAccountName: cleaner, restartPolicy");
    let crashing = "{ {{ if .Values.fail }}metadata: {annotations: {stand-in/fail: crash}},{{ end }} spec: {restart";
    let sweep = hook("sweep", "post-delete")
        .replace("{spec: {restart", crashing)
        .replace("{template", "{backoffLimit: 0, template");
    user.files
        .write("old/Chart.yaml", "{apiVersion: v2, name: old, version: 1.0.0}")
        .write("old/templates/account.yaml", account)
        .write("old/templates/hooks.yaml", backup + &sweep)
        .write("account.yaml", account)
        .write("stays.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: stays}}");
    user.run("apply --name both old stays.yaml").succeeds();
    user.run("apply --name both stays.yaml").succeeds().never_says("backup");
    user.run("apply --name both --prune --dry-run stays.yaml").succeeds().says("backup").says("sweep");
    let pruned = user.run("apply --name both --prune --yes -o json stays.yaml").succeeds();
    let order = [
        "ConfigMap/stays ready",
        "Job/backup started",
        "Job/backup ready",
        "ServiceAccount/cleaner gone",
        "Job/sweep started",
    ];
    assert_events(&pruned, cluster.namespace(), &order);
    assert_eq!((user.jobs(), cluster.get("Secret", "orchestrate.release.both")), (vec![], None));
    user.run("apply --name both --prune stays.yaml").succeeds().never_says("Job/");

    user.run("apply --name both old stays.yaml").succeeds();
    let as_manifests = user.run("apply --name both --prune --yes -o json stays.yaml account.yaml").succeeds();
    as_manifests.says("do not run, since ServiceAccount").never_says("Job/");

    user.run("apply --name both old stays.yaml --value fail=true").succeeds();
    user.run("apply --name both --prune --yes stays.yaml").exits(1);
    let again = user.run("apply --name both --prune --yes stays.yaml").exits(1);
    again.says("/sweep").never_says("/backup");
    // The newest revision has lost the chart, and a deletion by name must still run its hooks.
    for _ in 0..2 {
        user.run("delete --name both --yes").exits(1).says("/sweep: BackoffLimitExceeded");
    }
}
