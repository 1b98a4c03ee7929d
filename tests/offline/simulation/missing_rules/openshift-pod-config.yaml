# without: openshift/pod-config
# apply: ConfigMap/shop/web exists < Deployment/shop/web
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: example.invalid/web:1, envFrom: [{configMapRef: {name: web}}]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web, namespace: shop}
