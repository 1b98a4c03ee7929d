apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  volumeClaimTemplates: [{metadata: {name: data}}]
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: main, image: example/db}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-db-0, namespace: shop}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: copy, namespace: shop}
spec: {storageClassName: manual, dataSource: {kind: PersistentVolumeClaim, name: archive}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: archive
  namespace: shop
  annotations:
    kapp.k14s.io/delete-strategy: orphan
spec: {storageClassName: vault}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: reserved}
spec: {storageClassName: vault, claimRef: {namespace: shop, name: archive}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: spare}
spec: {storageClassName: manual}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: usual
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: disk.example
