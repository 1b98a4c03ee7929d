# without: openshift/service-account
# apply: ServiceAccount/shop/web exists < Deployment/shop/web
# apply: ServiceAccount/shop/web exists < Secret/shop/token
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
kind: Secret
metadata: {name: token, namespace: shop, annotations: {kubernetes.io/service-account.name: web}}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web, namespace: shop}
