//! Published Templates, each through apply, an unchanged apply, a change, a rollback and delete.

use orchestrate_harness::corpus;

use super::*;

macro_rules! templates {
    ($($name:ident $arguments:tt,)*) => {
        $(#[test]
        #[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
        fn $name() {
            round_trip $arguments;
        })*
    };
}

// Some take an image from a stream in their own namespace, which they do not hold.
templates!(
    django("template-django/django.json", None),
    django_postgresql("template-django/django-postgresql.json", Some(("postgresql", "12-el8"))),
    django_postgresql_persistent("template-django/django-postgresql-persistent.json", Some(("postgresql", "12-el8"))),
    nodejs("template-nodejs/nodejs.json", None),
    nodejs_postgresql("template-nodejs/nodejs-postgresql.json", None),
    nodejs_postgresql_persistent("template-nodejs/nodejs-postgresql-persistent.json", Some(("postgresql", "12-el8"))),
    mlbparks_eap("template-mlbparks/application-template-eap.json", None),
    mlbparks_wildfly("template-mlbparks/application-template-wildfly.json", None),
    mlbparks_deployment("template-mlbparks/deployment-template-eap.json", Some(("mlbparks", "dev"))),
);

const MARK: &str = "CONFORMANCE_VERSION";

/// Gives each build and each workload one more variable.
fn changed(template: &Value) -> Value {
    let mut template = template.clone();
    for object in template["objects"].as_array_mut().unwrap() {
        let holder = match object["kind"].as_str().unwrap() {
            "BuildConfig" => &mut object["spec"]["strategy"]["sourceStrategy"],
            "Deployment" | "DeploymentConfig" => &mut object["spec"]["template"]["spec"]["containers"][0],
            _ => continue,
        };
        let own = holder["env"].as_array().into_iter().flatten().cloned();
        holder["env"] = own.chain([json!({"name": MARK, "value": "2"})]).collect();
    }
    template
}

/// Each BuildConfig has built `count` times, and the pods run the last image. All have the change, or none does.
#[track_caller]
fn assert_live(project: &Project, template: &Value, count: u64, is_changed: bool) {
    let declared = |kinds: &[&str]| {
        template["objects"].as_array().unwrap().iter().filter(|it| kinds.iter().any(|kind| it["kind"] == *kind)).count()
    };
    let mut pods = project.list("Pod");
    pods.retain(|pod| pod["spec"]["restartPolicy"] == "Always" && pod["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(pods.len(), declared(&["Deployment", "DeploymentConfig"]), "{pods:#?}");
    for pod in &pods {
        assert_eq!(pod["spec"].to_string().contains(MARK), is_changed, "{pod:#}");
        assert_eq!(pod["status"]["containerStatuses"][0]["ready"], true, "{pod:#}");
    }
    let configs = project.list("BuildConfig");
    assert_eq!(configs.len(), declared(&["BuildConfig"]));
    for config in configs {
        assert_eq!(config["status"]["lastVersion"], count);
        let build = project.get("Build", &format!("{}-{count}", config["metadata"]["name"].as_str().unwrap())).unwrap();
        assert_eq!(
            (&build["status"]["phase"], build["spec"].to_string().contains(MARK)),
            (&json!("Complete"), is_changed)
        );
        let digest = digest(project, config["spec"]["output"]["to"]["name"].as_str().unwrap());
        assert!(
            pods.iter().any(|pod| pod["spec"]["containers"][0]["image"].as_str().unwrap().ends_with(&digest)),
            "{pods:#?}"
        );
    }
}

fn round_trip(file: &str, needed: Option<(&str, &str)>) {
    let path = corpus(&format!("k8s/apps/{file}"));
    let project = Project::request();
    if let Some((name, tag)) = needed {
        apply(&project, &[stream(name, &[(tag, "IMAGE_1")])]).succeeds();
    }
    // The suite imports from one registry only.
    let text = std::fs::read_to_string(path).unwrap().replace("openshift/wildfly-101-centos7:latest", "IMAGE_1");
    let template: Value = text.parse().unwrap();
    let flags = "--name app --prune";

    apply_with(&project, std::slice::from_ref(&template), flags).succeeds();
    assert_live(&project, &template, 1, false);
    assert_settled(&project, flags);

    apply_with(&project, &[changed(&template)], flags).succeeds();
    assert_live(&project, &template, 2, true);
    assert_settled(&project, flags);

    project.run(&format!("rollback --name app --yes {}", limit())).succeeds();
    assert_live(&project, &template, 3, false);

    project.run(&format!("delete --name app --yes {}", limit())).succeeds();
    let kinds = ["BuildConfig", "Deployment", "DeploymentConfig", "Service", "Route", "PersistentVolumeClaim"];
    for kind in kinds {
        assert_eq!(project.list(kind), [Value::Null; 0], "{kind}");
    }
    // A workload goes only after its pods. Builds and theirs are left to the garbage collector.
    for pod in project.list("Pod") {
        assert_eq!(pod["metadata"]["ownerReferences"][0]["kind"], "Build", "{pod}");
    }
    project
        .wait_until("the builds are collected", || project.list("Build").is_empty() && project.list("Pod").is_empty());
    assert_eq!(project.list("ImageStream").len(), usize::from(needed.is_some()));
}
