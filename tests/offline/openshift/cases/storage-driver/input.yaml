apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop}
spec:
  containers: [{name: main, image: example/web}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: shop}
spec: {storageClassName: shared}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: shared}
provisioner: files.example
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: files.example}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node, namespace: storage}
spec:
  selector: {matchLabels: {app: node}}
  template:
    metadata: {labels: {app: node}}
    spec:
      containers: [{name: registrar, image: example/registrar, args: [--csi-address=/csi/csi.sock]}]
---
apiVersion: v1
kind: Pod
metadata: {name: dashboard, namespace: storage}
spec:
  containers: [{name: main, image: example/dashboard}]
