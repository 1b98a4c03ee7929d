# without: gcp/secret
# apply: Secret/shop/login exists < SQLUser/shop/web
apiVersion: sql.cnrm.cloud.google.com/v1beta1
kind: SQLUser
metadata: {name: web, namespace: shop}
spec: {instanceRef: {external: main}, password: {valueFrom: {secretKeyRef: {name: login, key: password}}}}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
