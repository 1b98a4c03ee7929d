# without: openshift/rights
# delete: Kiln/shop/big gone < ClusterRoleBinding/kilns
apiVersion: example.com/v1
kind: Kiln
metadata: {name: big, namespace: shop}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kilns.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Kiln, plural: kilns}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: example.invalid/web:1}]
      serviceAccountName: web
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kilns}
rules: [{apiGroups: [example.com], resources: [kilns], verbs: [get, watch, update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kilns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kilns}
subjects: [{kind: ServiceAccount, name: web, namespace: shop}]
---
# It keeps the Kiln a while, so that the binding would be gone by then.
apiVersion: v1
kind: Pod
metadata: {name: potter, namespace: shop, annotations: {orchestrate/after: Kiln/shop/big}}
spec:
  containers: [{name: main, image: example.invalid/potter:1}]
