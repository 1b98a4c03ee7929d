apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: injector}
webhooks:
- name: injector.acme.example
  clientConfig: {service: {namespace: mesh, name: injector}}
  rules: [{operations: [CREATE], apiVersions: ["*"], apiGroups: [""], resources: [pods]}]
  namespaceSelector: {matchLabels: {mesh: "true"}}
  objectSelector: {matchExpressions: [{key: app, operator: NotIn, values: [batch]}]}
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {mesh: "true"}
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
metadata: {name: batch, namespace: shop}
spec:
  selector: {matchLabels: {app: batch}}
  template:
    metadata: {labels: {app: batch}}
    spec:
      containers: [{name: main, image: example/batch}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: yard}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: example/web}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: injector, namespace: mesh}
spec:
  selector: {matchLabels: {app: injector}}
  template:
    metadata: {labels: {app: injector}}
    spec:
      containers: [{name: main, image: example/injector}]
---
apiVersion: v1
kind: Service
metadata: {name: injector, namespace: mesh}
spec: {selector: {app: injector}, ports: [{port: 443}]}
