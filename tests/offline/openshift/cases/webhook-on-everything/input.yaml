apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: keeper}
webhooks:
- name: keeper.acme.example
  clientConfig: {service: {namespace: gate, name: keeper}}
  rules: [{operations: [CREATE], apiVersions: ["*"], apiGroups: ["*"], resources: ["*"]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: rates, namespace: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: example/web}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: keeper, namespace: gate}
spec:
  selector: {matchLabels: {app: keeper}}
  template:
    metadata: {labels: {app: keeper}}
    spec:
      containers: [{name: main, image: example/keeper}]
      volumes: [{name: tls, secret: {secretName: made-by-the-job}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: make-certificate, namespace: gate}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example/make-certificate}]
---
apiVersion: v1
kind: Service
metadata: {name: keeper, namespace: gate}
spec: {selector: {app: keeper}, ports: [{port: 443}]}
---
apiVersion: v1
kind: Namespace
metadata: {name: gate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: keeper}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: keeper}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "keeper"}
subjects: [{kind: ServiceAccount, namespace: gate, name: default}]
