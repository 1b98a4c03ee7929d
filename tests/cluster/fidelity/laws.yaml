# Each object here can be refused for coming before another. UNIQUE is replaced for each order.
apiVersion: v1
kind: Namespace
metadata: {name: UNIQUE}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kilns.UNIQUE.example.com}
spec:
  group: UNIQUE.example.com
  scope: Namespaced
  names: {kind: Kiln, plural: kilns}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: UNIQUE.example.com/v1
kind: Kiln
metadata: {name: big, namespace: UNIQUE}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: potter, namespace: UNIQUE}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: potter, namespace: UNIQUE}
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: potter, namespace: UNIQUE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: potter}
subjects:
- {kind: ServiceAccount, name: potter, namespace: UNIQUE}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: UNIQUE}
value: 10
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: UNIQUE}
spec:
  hard: {requests.cpu: "10"}
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: UNIQUE}
spec:
  limits:
  - {type: Container, defaultRequest: {cpu: 10m}}
---
apiVersion: v1
kind: Pod
metadata: {name: with-account, namespace: UNIQUE}
spec:
  serviceAccountName: potter
  containers:
  - {name: main, image: example.invalid/potter, resources: {requests: {cpu: 10m}}}
---
apiVersion: v1
kind: Pod
metadata: {name: with-priority, namespace: UNIQUE}
spec:
  priorityClassName: UNIQUE
  containers:
  - {name: main, image: example.invalid/potter, resources: {requests: {cpu: 10m}}}
---
apiVersion: v1
kind: Pod
metadata: {name: without-requests, namespace: UNIQUE}
spec:
  containers:
  - {name: main, image: example.invalid/potter, envFrom: [{configMapRef: {name: inspected}}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: inspected, namespace: UNIQUE, labels: {inspect: UNIQUE}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: exempt, namespace: UNIQUE}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: UNIQUE}
webhooks:
- name: inspector.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 2
  objectSelector: {matchLabels: {inspect: UNIQUE}}
  clientConfig: {service: {namespace: UNIQUE, name: inspector}}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, DELETE], resources: [configmaps]}
---
apiVersion: v1
kind: Service
metadata: {name: inspector, namespace: UNIQUE}
spec:
  selector: {app: inspector}
  ports: [{port: 443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: inspector, namespace: UNIQUE}
spec:
  selector: {matchLabels: {app: inspector}}
  template:
    metadata: {labels: {app: inspector}}
    spec:
      containers:
      - {name: main, image: example.invalid/inspector, resources: {requests: {cpu: 10m}}}
---
apiVersion: v1
kind: Pod
metadata: {name: with-limits-only, namespace: UNIQUE}
spec:
  containers:
  - {name: main, image: example.invalid/potter, resources: {limits: {cpu: 10m}}}
---
apiVersion: v1
kind: Pod
metadata: {name: with-a-silent-init-container, namespace: UNIQUE}
spec:
  initContainers:
  - {name: first, image: example.invalid/potter}
  containers:
  - {name: main, image: example.invalid/potter, resources: {requests: {cpu: 10m}}}
