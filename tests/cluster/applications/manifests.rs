//! Small manifests. A name may be `namespace/name`. Annotations and pod fields are the inside of a YAML flow mapping.

pub(super) fn object(api_version: &str, kind: &str, name: &str, annotations: &str, fields: &str) -> String {
    let (namespace, name) =
        name.split_once('/').map_or((String::new(), name), |(space, name)| (format!("namespace: {space}, "), name));
    format!(
        "apiVersion: {api_version}\nkind: {kind}\nmetadata: {{{namespace}name: {name}, annotations: {{{annotations}}}}}\n{fields}"
    )
}

pub(super) fn namespace(name: &str) -> String {
    object("v1", "Namespace", name, "", "")
}

pub(super) fn config_map(name: &str, annotations: &str) -> String {
    object("v1", "ConfigMap", name, annotations, "data: {colour: green}")
}

pub(super) fn account(name: &str) -> String {
    object("v1", "ServiceAccount", name, "", "")
}

/// Selects the pods of the workload with the same name.
pub(super) fn service(name: &str, annotations: &str) -> String {
    object(
        "v1",
        "Service",
        name,
        annotations,
        &format!("spec: {{selector: {{app: {}}}, ports: [{{port: 443}}]}}", bare(name)),
    )
}

pub(super) fn claim(name: &str, annotations: &str) -> String {
    let spec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    object("v1", "PersistentVolumeClaim", name, annotations, spec)
}

pub(super) fn deployment(name: &str, pod_annotations: &str, pod_fields: &str) -> String {
    let spec = format!(
        "spec: {{selector: {{matchLabels: {{app: {}}}}}, {}}}",
        bare(name),
        template(name, pod_annotations, pod_fields)
    );
    object("apps/v1", "Deployment", name, "", &spec)
}

pub(super) fn job(name: &str, annotations: &str, pod_annotations: &str) -> String {
    let spec = format!("spec: {{backoffLimit: 0, {}}}", template(name, pod_annotations, "restartPolicy: Never"));
    object("batch/v1", "Job", name, annotations, &spec)
}

/// Defines `Widget` in `group`, at `v1`.
pub(super) fn widget_definition(group: &str, annotations: &str) -> String {
    let spec = format!(
        "spec:
  group: {group}
  scope: Namespaced
  names: {{kind: Widget, plural: widgets}}
  versions:
    - {{name: v1, served: true, storage: true, subresources: {{status: {{}}}}, schema: {ANY_FIELDS}}}"
    );
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("widgets.{group}"), annotations, &spec)
}

pub(super) const ANY_FIELDS: &str = "{openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}";

pub(super) fn mounting_claim(name: &str) -> String {
    format!("volumes: [{{name: data, persistentVolumeClaim: {{claimName: {name}}}}}]")
}

fn template(name: &str, annotations: &str, fields: &str) -> String {
    format!(
        "template: {{metadata: {{labels: {{app: {}}}, annotations: {{{annotations}}}}}, \
         spec: {{containers: [{{name: main, image: 'example.test/app:1'}}], {fields}}}}}",
        bare(name)
    )
}

fn bare(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}
