# without: openshift/namespace
# apply: Namespace/shop exists < ConfigMap/shop/web
apiVersion: v1
kind: ConfigMap
metadata: {name: web, namespace: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
