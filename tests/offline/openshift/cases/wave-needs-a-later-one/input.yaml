apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: shop}
spec: {storageClassName: fast}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: fast
  annotations:
    argocd.argoproj.io/sync-wave: "1"
provisioner: disk.example
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: odd
  namespace: shop
  annotations:
    argocd.argoproj.io/sync-wave: "soon"
