//! One valid input in each format, using as much of the format as fits.

pub const TEMPLATE: &str = r#"apiVersion: v1
kind: Template
metadata: {name: site}
message: Log in with ${PASSWORD}, café.
labels: {app: "${NAME}"}
objects:
- apiVersion: v1
  kind: Secret
  metadata: {name: "${NAME}", annotations: {orchestrate/keep: "true"}}
  stringData: {password: "${PASSWORD}"}
  data: {user: YWRtaW4=}
- apiVersion: v1
  kind: List
  items:
  - apiVersion: v1
    kind: DeploymentConfig
    metadata: {name: "${NAME}", namespace: "${NAME}-space", uid: old, ownerReferences: []}
    spec:
      replicas: ${{COUNT}}
      template: {spec: {containers: [{env: [{name: DB, value: "db://u:${PASSWORD}@db"}]}]}}
parameters:
- {name: NAME, value: web, required: true}
- {name: COUNT, value: "2"}
- {name: PASSWORD, generate: expression, from: 'x[a-z\d]{12}'}
"#;

pub const NULECULE: &str = "specversion: 0.0.2
params: [{name: provider, default: openshift}]
graph:
- name: web
  params:
  - {name: port, default: 80, constraints: [{allowed_pattern: '[0-9]+', description: digits}]}
  - {name: name, hidden: true}
  artifacts:
    kubernetes: [{resource: 'file://pod.yaml', params: {port: [/spec/other]}}]
    openshift: [{inherit: [kubernetes]}]
";

pub const ARTIFACT: &str = r#"apiVersion: v1
kind: Pod
metadata:
  name: $name
spec:
  port: $port
  other: 0
  text: "${port} $$port café"
"#;

pub const ANSWERS: &str = "[general]\nnamespace = shop\n\n[web]\nname = 'web'\n";

pub const BUNDLE: &str = "series: jammy
machines:
  0: {constraints: mem=1.5G cores=2, annotations: {rack: café}}
applications:
  db:
    charm: ch:amd64/jammy/db-7
    num_units: 3
    to: ['0', 'lxd:0', new]
    storage: {data: 'ebs,2,10G'}
    devices: {gpu: '1,nvidia.com/gpu,a=b'}
    offers: {sql: {endpoints: [db], acl: {ann: read}}}
  web:
    charm: web
    channel: 1.10/stable
    num_units: 2
    to: ['kvm:db/1', db]
    bindings: {'': public}
    options: {port: 80, password: open-sesame}
    annotations: {orchestrate/timeout: 20m}
saas:
  logs: {url: 'other:admin/cos.logs'}
relations:
- [web:db, db:db]
- [web, logs]
";

pub const OVERLAY: &str = "applications:
  web: {options: {port: null}, exposed-endpoints: {'': {expose-to-cidrs: [10.0.0.0/8]}}}
  cache: {charm: cache, num_units: 2, to: ['lxd:web']}
saas:
  logs:
";

pub const TERRAFORM: &str = r#"variable "nodes" {
  type    = map(object({ cores = optional(number, 2), tags = list(string) }))
  default = { a = { tags = ["café"] }, b = { tags = [] } }
  validation {
    condition     = alltrue([for name, node in var.nodes : can(regex("^[a-z]+$", name)) && node.cores > 0])
    error_message = "no"
  }
}
resource "juju_model" "m" { name = "shop" }
resource "juju_machine" "node" {
  for_each    = var.nodes
  model_uuid  = juju_model.m.uuid
  constraints = format("cores=%d", each.value.cores)
}
locals {
  ids  = sort([for node in juju_machine.node : split(":", node.id)[1]])
  text = <<-E
    %{ for id in local.ids ~}
    host ${id}
    %{ endfor ~}
  E
}
resource "juju_application" "db" {
  model_uuid = juju_model.m.uuid
  units      = length(local.ids)
  placement  = join(",", local.ids)
  config     = merge({ hosts = local.text, a = 1, a = 2 }, { more = yamlencode({ list = [1.5, null] }) })
  charm { name = "db" }
  lifecycle { ignore_changes = [config["more"]] }
}
module "app" {
  source     = "./app"
  count      = 2
  name       = "web${count.index}"
  host       = local.ids[count.index]
  depends_on = [juju_application.db]
}
resource "juju_integration" "link" {
  model = juju_model.m.name
  dynamic "application" {
    for_each = [juju_application.db.name, module.app[0].name]
    content { name = application.value }
  }
}
output "names" { value = module.app[*].name }
"#;

pub const MODULE: &str = r#"variable "name" { type = string }
variable "host" { nullable = false }
resource "juju_application" "this" {
  model     = "shop"
  name      = var.name
  placement = "lxd:${var.host}"
  charm {
    name     = "web"
    revision = var.name == "web0" ? 3 : null
  }
  expose { cidrs = cidrsubnet("10.0.0.0/8", 8, 2) }
}
output "name" { value = try(juju_application.this.name, "") }
"#;

pub const TERRAFORM_JSON: &str = r#"{
  "variable": {"endpoints": {"type": "set(string)", "default": ["db"]}},
  "resource": {"juju_offer": {"sql": {
    "model": "${juju_model.m.name}",
    "application_name": "db",
    "endpoints": "${var.endpoints}",
    "depends_on": ["juju_application.db"],
    "timeouts": [{"create": "5m"}]
  }}}
}
"#;
