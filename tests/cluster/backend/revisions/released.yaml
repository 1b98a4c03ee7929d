{apiVersion: v1, kind: Namespace, metadata: {name: released-shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: fast}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, data: {a: "1"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: not-a-real-one}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      containers:
      - {name: main, image: "app:1", resources: {requests: {cpu: "0.1"}}, envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: login}}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: seed, annotations: {helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "app:1"}]}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: released-shop}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
