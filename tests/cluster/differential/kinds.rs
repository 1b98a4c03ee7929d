//! The manifests: valid ones, with the choices, defaults and spellings that make updates hard.

use serde_json::{Value, json};

use super::dice::Dice;

pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    content: fn(Dice) -> Value,
}

const fn kind(api_version: &'static str, name: &'static str, plural: &'static str, content: fn(Dice) -> Value) -> Kind {
    Kind { api_version, name, plural, content }
}

const CUSTOM: &str = "differential.test/v1";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Those with the most to go wrong come twice.
pub const KINDS: [Kind; 22] = [
    kind("apps/v1", "Deployment", "deployments", deployment),
    kind("v1", "Service", "services", service),
    kind(CUSTOM, "Gadget", "gadgets", gadget),
    kind("apps/v1", "StatefulSet", "statefulsets", stateful_set),
    kind("apps/v1", "DaemonSet", "daemonsets", daemon_set),
    kind("batch/v1", "CronJob", "cronjobs", cron_job),
    kind("batch/v1", "Job", "jobs", job),
    kind("v1", "ConfigMap", "configmaps", config_map),
    kind("v1", "Secret", "secrets", secret),
    kind("v1", "ServiceAccount", "serviceaccounts", account),
    kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", claim),
    kind("v1", "LimitRange", "limitranges", limit_range),
    kind(RBAC, "Role", "roles", role),
    kind(RBAC, "RoleBinding", "rolebindings", binding),
    kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", network_policy),
    kind("networking.k8s.io/v1", "Ingress", "ingresses", ingress),
    kind("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", autoscaler),
    kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", budget),
    kind(CUSTOM, "Blob", "blobs", blob),
    kind("apps/v1", "Deployment", "deployments", deployment),
    kind("v1", "Service", "services", service),
    kind(CUSTOM, "Gadget", "gadgets", gadget),
];

/// What the manifests refer to, in each namespace.
pub const FIXTURES: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
---
{apiVersion: v1, kind: Secret, metadata: {name: settings}}";

pub const DEFINITION: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.differential.test}
spec:
  group: differential.test
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            properties:
              injected: {type: string}
              size: {type: integer, default: 1}
              enabled: {type: boolean}
              note: {type: string, nullable: true}
              steps: {type: array, items: {type: object, properties: {run: {type: string}, tries: {type: integer, default: 3}}}}
              tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
              tuning: {type: object, properties: {level: {type: integer}, fast: {type: boolean}}}
              limits: {type: object, nullable: true, additionalProperties: {type: string}}
              match: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
              source:
                type: object
                x-kubernetes-validations: [{rule: 'has(self.git) != has(self.image)'}]
                properties:
                  git: {type: object, properties: {url: {type: string}, branch: {type: string, default: main}}}
                  image: {type: object, properties: {name: {type: string}, tag: {type: string, default: latest}}}
              listeners:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [port, protocol]
                items:
                  type: object
                  required: [port]
                  properties: {port: {type: integer}, protocol: {type: string, default: TCP}, host: {type: string}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: blobs.differential.test}
spec:
  group: differential.test
  scope: Namespaced
  names: {kind: Blob, plural: blobs}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}";

impl Kind {
    pub fn is_custom(&self) -> bool {
        self.api_version == CUSTOM
    }

    pub fn manifest(&self, dice: Dice) -> Value {
        let (mut object, mut metadata) = ((self.content)(dice), json!({"name": name(dice)}));
        let choices = json!([{}, {"tier": "a"}, {"tier": "b", "example.test/value": ""}, {"tier": null, "max": "1"}]);
        ["labels", "annotations"].into_iter().for_each(|map| dice.in_file().maybe(&mut metadata, map, choices.clone()));
        (object["apiVersion"], object["kind"], object["metadata"]) =
            (self.api_version.into(), self.name.into(), metadata);
        object
    }
}

pub fn name(dice: Dice) -> String {
    format!("seed-{}", dice.seed)
}

/// Whether the count of replicas is in no version of the file.
pub fn is_scaled_by_hand(dice: Dice) -> bool {
    dice.fixed("scaled by hand", 4) == 0
}

fn container(dice: Dice) -> Value {
    let mut main = json!({"name": "main", "image": dice.one("image", json!(["app:1", "app:2", "app:latest", "app"]))});
    let mut env = dice.some(
        "env",
        json!([
            {"name": "A", "value": dice.one("A", json!(["1", "2", ""]))},
            {"name": "B", "value": "$(A)"},
            dice.one("C", json!([
                {"name": "C", "value": "plain"},
                {"name": "C", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
                {"name": "C", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
            ])),
            {"name": "DB_PASSWORD", "value": dice.one("password", json!(["first-hunter2", "other-hunter2"]))},
        ]),
    );
    if dice.roll("repeats", 8) == 0 {
        env.extend([json!({"name": "PATH", "value": "/a"}), json!({"name": "PATH", "value": "$(PATH):/b"})]);
    }
    dice.maybe(&mut main, "env", json!([env]));
    let web = json!({"name": "web", "containerPort": dice.one("port", json!([80, 8080]))});
    let dns = json!([web, {"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53}]);
    dice.maybe(&mut main, "ports", json!([dice.some("ports", dns)]));
    let probes = json!([
        {"httpGet": {"port": 80}}, {"httpGet": {"port": 80, "path": "/up"}, "initialDelaySeconds": 0},
        {"tcpSocket": {"port": 80}, "periodSeconds": 5}, {"exec": {"command": ["true"]}}, {"grpc": {"port": 80}},
    ]);
    dice.maybe(&mut main, "livenessProbe", probes);
    let amounts = json!([{}, {"limits": {"cpu": 0.5}}, {"limits": {"cpu": "1000m", "memory": "1024Mi"}}, {"requests": {"cpu": "0.1"}}]);
    dice.maybe(&mut main, "resources", amounts);
    dice.maybe(&mut main, "securityContext", json!([{}, {"privileged": true}, {"privileged": false, "runAsUser": 0}]));
    dice.maybe(&mut main, "args", json!([[], ["-v"], ["-v", "-x"]]));
    dice.maybe(&mut main, "imagePullPolicy", json!(["Always", "Never"]));
    main
}

fn template(dice: Dice) -> Value {
    let mut containers = vec![container(dice)];
    containers.extend(dice.some("helpers", json!([{"name": "helper", "image": "helper:1"}])));
    let mut pod = json!({"containers": containers});
    let volumes = json!([
        [], [{"name": "v"}], [{"name": "v", "emptyDir": {}}], [{"name": "v", "emptyDir": {"sizeLimit": "1024Mi"}}],
        [{"name": "v", "configMap": {"name": "settings"}}], [{"name": "v", "secret": {"secretName": "settings"}}],
        [{"name": "v", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}, {"name": "w", "hostPath": {"path": "/w"}}],
    ]);
    dice.maybe(&mut pod, "volumes", volumes);
    let account = dice.one("account", json!(["serviceAccountName", "serviceAccountName", "serviceAccount"]));
    dice.maybe(&mut pod, account.as_str().unwrap(), json!(["runner", "default"]));
    dice.maybe(&mut pod, "nodeSelector", json!([{}, {"disk": "ssd"}, {"disk": "ssd", "apiVersion": "v1"}]));
    dice.maybe(&mut pod, "tolerations", json!([[], [{"key": "a", "operator": "Exists", "value": "", "effect": ""}]]));
    dice.maybe(&mut pod, "hostPID", json!([false, true]));
    dice.maybe(&mut pod, "automountServiceAccountToken", json!([false, true]));
    dice.maybe(&mut pod, "terminationGracePeriodSeconds", json!([0, 30]));
    let mut metadata = json!({"labels": {"app": name(dice)}});
    dice.maybe(&mut metadata, "annotations", json!([{}, {"checksum": "1"}, {"checksum": "2"}]));
    json!({"metadata": metadata, "spec": pod})
}

fn workload(dice: Dice, strategy_key: &str, strategies: Value) -> Value {
    let mut spec = json!({"selector": {"matchLabels": {"app": name(dice)}}, "template": template(dice)});
    dice.maybe(&mut spec, strategy_key, strategies);
    dice.maybe(&mut spec, "minReadySeconds", json!([0, 1]));
    json!({"spec": spec})
}

/// Most have no pods, which would only cost time.
fn replicated(dice: Dice, mut object: Value) -> Value {
    if !is_scaled_by_hand(dice) && dice.in_file().roll("has replicas", 8) > 0 {
        object["spec"]["replicas"] = dice.in_file().one("replicas", json!([0, 0, 0, 0, 0, 2]));
    }
    object
}

fn deployment(dice: Dice) -> Value {
    let strategies = json!([{}, {"type": "Recreate"}, {"type": "RollingUpdate"}, {"rollingUpdate": {"maxSurge": 2}}]);
    replicated(dice, workload(dice, "strategy", strategies))
}

fn stateful_set(dice: Dice) -> Value {
    let strategies = json!([{}, {"type": "OnDelete"}, {"type": "RollingUpdate"}, {"rollingUpdate": {"partition": 1}}]);
    let mut set = replicated(dice, workload(dice, "updateStrategy", strategies));
    if dice.fixed("claims", 2) == 0 {
        set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim(dice)["spec"]}]);
    }
    set
}

fn daemon_set(dice: Dice) -> Value {
    let surge = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
    let mut set = workload(dice, "updateStrategy", json!([{}, {"type": "OnDelete"}, {"type": "RollingUpdate"}, surge]));
    set["spec"]["template"]["spec"]["nodeSelector"] = json!({"no": "node"});
    set
}

fn cron_job(dice: Dice) -> Value {
    let mut template = template(dice);
    template["spec"]["restartPolicy"] = dice.one("restart", json!(["Never", "OnFailure"]));
    let mut spec = json!({"schedule": "0 0 29 2 *", "jobTemplate": {"spec": {"template": template}}});
    dice.maybe(&mut spec, "concurrencyPolicy", json!(["Forbid", "Allow"]));
    dice.in_file().maybe(&mut spec, "suspend", json!([true, false]));
    json!({"spec": spec})
}

fn job(dice: Dice) -> Value {
    let mut template = template(Dice { version: 0, ..dice.in_file() });
    template["spec"]["restartPolicy"] = "Never".into();
    let mut spec = json!({"suspend": true, "completions": 2, "template": template});
    dice.maybe(&mut spec, "parallelism", json!([1, 2]));
    dice.maybe(&mut spec, "backoffLimit", json!([0, 3]));
    json!({"spec": spec})
}

fn service(dice: Dice) -> Value {
    let mut web = json!({"name": "web", "port": dice.one("port", json!([80, 8080]))});
    dice.maybe(&mut web, "targetPort", json!([9000, "web"]));
    let mut ports = vec![web];
    ports.extend(
        dice.some("ports", json!([{"name": "udp", "port": 53, "protocol": "UDP"}, {"name": "tcp", "port": 53}])),
    );
    let selector = dice.one("selector", json!([{"app": "a"}, {"app": "a", "apiVersion": "v1"}, {"app": "b"}]));
    let choices = json!([
        {}, {"type": "ClusterIP"}, {"type": "NodePort"}, {"type": "NodePort", "externalTrafficPolicy": "Local"},
        {"type": "LoadBalancer"}, {"type": "LoadBalancer", "externalTrafficPolicy": "Local"},
        {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false},
        {"type": "ExternalName", "externalName": "example.test"},
    ]);
    let mut spec =
        if dice.fixed("headless", 6) == 0 { json!({"clusterIP": "None"}) } else { dice.one("type", choices) };
    (spec["ports"], spec["selector"]) = (ports.into(), selector);
    if spec["type"] != "ExternalName" {
        dice.maybe(&mut spec, "sessionAffinity", json!(["ClientIP", "None"]));
        dice.maybe(&mut spec, "ipFamilyPolicy", json!(["PreferDualStack", "SingleStack"]));
        dice.maybe(&mut spec, "internalTrafficPolicy", json!(["Local"]));
    }
    dice.maybe(&mut spec, "publishNotReadyAddresses", json!([true, false]));
    json!({"spec": spec})
}

/// The keys are those of Kubernetes' own fields, and the values would be equal as quantities.
fn entries(dice: Dice) -> Value {
    let mut data = json!({"default": dice.one("default", json!(["1.1", "1.10", "1100m"]))});
    for key in ["max", "strategy", "value", "tls.crt"] {
        dice.maybe(&mut data, key, json!(["1000", "1k", ""]));
    }
    data
}

fn config_map(dice: Dice) -> Value {
    let mut map = json!({"data": entries(dice)});
    dice.maybe(&mut map, "binaryData", json!([{}, {"blob": "AAE="}, {"blob": "AAI="}]));
    map
}

fn secret(dice: Dice) -> Value {
    let mut secret = json!({"stringData": entries(dice)});
    dice.maybe(&mut secret, "data", json!([{}, {"key": "c2VjcmV0LW9uZQ=="}, {"key": "c2VjcmV0LXR3bw=="}]));
    dice.maybe(&mut secret, "type", json!(["Opaque"]));
    secret
}

fn account(dice: Dice) -> Value {
    let mut account = json!({});
    dice.maybe(&mut account, "automountServiceAccountToken", json!([true, false]));
    dice.maybe(&mut account, "imagePullSecrets", json!([[], [{"name": "a"}], [{"name": "a"}, {"name": "b"}]]));
    dice.maybe(&mut account, "secrets", json!([dice.some("secrets", json!([{"name": "a"}, {"name": "b"}]))]));
    account
}

fn claim(dice: Dice) -> Value {
    let size = dice.one("size", json!(["1Gi", "1024Mi"]));
    let mut spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
    dice.maybe(&mut spec, "volumeMode", json!(["Filesystem"]));
    json!({"spec": spec})
}

fn limit_range(dice: Dice) -> Value {
    let mut limit = json!({"type": "Container"});
    dice.maybe(&mut limit, "max", json!([{"example.test/a": 8}, {"example.test/a": "8000m"}]));
    dice.maybe(&mut limit, "min", json!([{}, {"ephemeral-storage": "1024Ki"}]));
    json!({"spec": {"limits": [limit]}})
}

fn role(dice: Dice) -> Value {
    let rule = |resource| json!({"apiGroups": [""], "resources": [resource], "verbs": dice.one(resource, json!([["get"], ["*"]]))});
    let mut role = json!({});
    dice.maybe(&mut role, "rules", json!([dice.some("rules", json!([rule("pods"), rule("secrets")]))]));
    role
}

fn binding(dice: Dice) -> Value {
    let subjects = json!([
        {"kind": "User", "name": "u"}, {"kind": "Group", "name": "g"},
        {"kind": "ServiceAccount", "name": "runner", "apiGroup": ""},
    ]);
    let mut binding = json!({"roleRef": {"kind": "ClusterRole", "name": "view"}});
    dice.maybe(&mut binding, "subjects", json!([dice.some("subjects", subjects)]));
    binding
}

fn network_policy(dice: Dice) -> Value {
    let mut spec =
        json!({"podSelector": dice.one("pods", json!([{}, {"matchLabels": {}}, {"matchLabels": {"app": "a"}}]))});
    for direction in ["ingress", "egress"] {
        dice.maybe(&mut spec, direction, json!([[], [{}], [{"ports": [{"port": 53}]}]]));
    }
    dice.maybe(&mut spec, "policyTypes", json!([["Ingress"], ["Ingress", "Egress"]]));
    json!({"spec": spec})
}

fn ingress(dice: Dice) -> Value {
    let backends = json!([
        {"service": {"name": "a", "port": {"number": 80}}}, {"service": {"name": "a", "port": {"name": "web"}}},
        {"resource": {"kind": "Bucket", "name": "a"}},
    ]);
    let mut spec = json!({"defaultBackend": dice.one("backend", backends)});
    dice.maybe(&mut spec, "tls", json!([[], [{"hosts": ["a.example.test"]}]]));
    dice.maybe(&mut spec, "ingressClassName", json!(["a", "b"]));
    json!({"spec": spec})
}

fn autoscaler(dice: Dice) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "elsewhere"});
    let mut spec = json!({"scaleTargetRef": target, "maxReplicas": dice.one("most", json!([4, 5]))});
    let memory = json!({"type": "Resource", "resource": {"name": "memory", "target": {"type": "AverageValue", "averageValue": "1024Mi"}}});
    dice.maybe(&mut spec, "metrics", json!([[], [memory]]));
    dice.maybe(&mut spec, "minReplicas", json!([1, 2]));
    let slow = json!({"stabilizationWindowSeconds": 60});
    dice.maybe(&mut spec, "behavior", json!([{"scaleDown": slow}, {"scaleUp": slow}]));
    json!({"spec": spec})
}

fn budget(dice: Dice) -> Value {
    let mut spec = dice.one("bound", json!([{"minAvailable": 1}, {"minAvailable": "50%"}, {"maxUnavailable": 0}]));
    dice.maybe(
        &mut spec,
        "selector",
        json!([{"matchLabels": {"app": "a"}}, {"matchLabels": {"app": "a", "value": ""}}]),
    );
    json!({"spec": spec})
}

fn gadget(dice: Dice) -> Value {
    let mut spec = json!({});
    let listeners = json!([{"port": 53}, {"port": 53, "protocol": "UDP"}, {"port": 80, "host": dice.one("host", json!(["a", "b", null]))}]);
    for (key, choices) in [
        ("size", json!([0, 1, 2])),
        ("enabled", json!([true, false])),
        ("note", json!(["", "a"])),
        ("steps", json!([[], [{"run": "a"}], [{"run": "a", "tries": 1}, {"run": null}]])),
        ("tags", json!([dice.some("tags", json!(["a", "b", "c"]))])),
        ("tuning", json!([{}, {"level": 3}, {"level": null}, {"fast": false}])),
        ("limits", json!([{}, {"cpu": "1"}, {"cpu": "1000m", "max": ""}])),
        ("match", json!([{}, {"a": "1"}, {"a": "1", "b": "2"}])),
        ("source", json!([{"git": {"url": "u"}}, {"git": {}}, {"image": {"name": "n"}}, {"image": {"tag": "1"}}])),
        ("listeners", json!([dice.some("listeners", listeners)])),
    ] {
        dice.maybe(&mut spec, key, choices);
    }
    json!({"spec": spec})
}

/// It has no schema, so a field may change its type.
fn blob(dice: Dice) -> Value {
    let values = json!([{}, [], "", 0, false, {"a": 1}, {"a": {"b": null}}, {"a": {}, "b": 1.5}, [{"name": "a"}]]);
    let mut blob = json!({"spec": {}});
    for key in ["resources", "strategy", "values"] {
        dice.maybe(&mut blob["spec"], key, values.clone());
    }
    dice.maybe(&mut blob, "extra", values);
    blob
}
