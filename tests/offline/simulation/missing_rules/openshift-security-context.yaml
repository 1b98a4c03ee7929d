# without: openshift/security-context
# apply: SecurityContextConstraints/host exists < Deployment/shop/web
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: example.invalid/web:1}]
      hostNetwork: true
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata: {name: host}
allowHostNetwork: true
users: ["system:serviceaccount:shop:default"]
