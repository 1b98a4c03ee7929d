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
metadata: {name: web, namespace: yard}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: example/web}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: counted, namespace: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: uncounted, namespace: shop}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: shop}
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: shop}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed, namespace: shop}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: budget, namespace: shop}
spec: {hard: {requests.cpu: "4", count/configmaps: "9"}}
