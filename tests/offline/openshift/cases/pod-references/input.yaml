apiVersion: batch/v1
kind: CronJob
metadata: {name: tally, namespace: shop}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: clerk
          priorityClassName: urgent
          runtimeClassName: sealed
          imagePullSecrets: [{name: registry}]
          initContainers: [{name: first, image: example/first, envFrom: [{configMapRef: {name: rates}}]}]
          containers:
          - name: main
            image: example/tally
            env: [{name: USER, valueFrom: {secretKeyRef: {name: login, key: user}}}]
          volumes: [{name: keys, projected: {sources: [{secret: {name: keys}}]}}]
---
apiVersion: acme.example/v1
kind: Rollout
metadata: {name: canary, namespace: shop}
spec: {template: {spec: {containers: [{name: main, envFrom: [{secretRef: {name: login}}]}]}}}
---
apiVersion: v1
kind: Secret
metadata:
  name: token
  namespace: shop
  annotations:
    kubernetes.io/service-account.name: clerk
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: clerk, namespace: shop}
secrets: [{name: token}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sealed}
---
apiVersion: v1
kind: Secret
metadata: {name: registry, namespace: shop}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: rates, namespace: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: keys, namespace: shop}
---
apiVersion: project.openshift.io/v1
kind: ProjectRequest
metadata: {name: shop}
