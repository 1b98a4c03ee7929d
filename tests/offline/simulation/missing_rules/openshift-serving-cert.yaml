# without: openshift/serving-cert openshift/services-first
# apply: Service/shop/web exists < Deployment/shop/web
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: example.invalid/web:1}]
      volumes: [{name: tls, secret: {secretName: tls}}]
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop, annotations: {service.beta.openshift.io/serving-cert-secret-name: tls}}
spec: {selector: {app: web}, ports: [{port: 443}]}
