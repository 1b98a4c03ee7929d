# without: openshift/owner
# apply: Secret/shop/owner exists < ConfigMap/shop/web
apiVersion: v1
kind: ConfigMap
metadata: {name: web, namespace: shop, ownerReferences: [{apiVersion: v1, kind: Secret, name: owner, uid: "1"}]}
---
apiVersion: v1
kind: Secret
metadata: {name: owner, namespace: shop}
