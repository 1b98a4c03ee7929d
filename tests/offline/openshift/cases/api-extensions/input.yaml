apiVersion: metrics.example/v1
kind: Gauge
metadata: {name: load, namespace: shop}
---
apiVersion: acme.example/v1
kind: Widget
metadata: {name: one, namespace: shop}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.metrics.example}
spec: {group: metrics.example, version: v1, service: {namespace: api, name: server}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.acme.example}
spec:
  group: acme.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true}]
  conversion: {strategy: Webhook, webhook: {clientConfig: {service: {namespace: api, name: server}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: server, namespace: api}
spec:
  selector: {matchLabels: {app: server}}
  template:
    metadata: {labels: {app: server}}
    spec:
      containers: [{name: main, image: example/server}]
---
apiVersion: v1
kind: Service
metadata: {name: server, namespace: api}
spec: {selector: {app: server}, ports: [{port: 443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: limits}
spec: {policyName: limits, paramRef: {namespace: api, name: limits}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: limits}
spec: {paramKind: {apiVersion: v1, kind: ConfigMap}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: limits, namespace: api}
