# without: openshift/route-backend
# apply: Secret/shop/tls exists < Route/shop/web
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: web, namespace: shop}
spec: {to: {kind: Service, name: web}, tls: {termination: edge, externalCertificate: {name: tls}}}
---
apiVersion: v1
kind: Secret
metadata: {name: tls, namespace: shop}
type: kubernetes.io/tls
