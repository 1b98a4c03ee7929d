apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: example/web, envFrom: [{configMapRef: {name: extra, optional: true}}]}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: extra
  namespace: shop
  annotations:
    orchestrate/ensure: absent
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: old
  namespace: shop
  annotations:
    orchestrate/ensure: absent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: old
  namespace: shop
  annotations:
    orchestrate/ensure: absent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "view"}
subjects: [{kind: ServiceAccount, name: default}]
