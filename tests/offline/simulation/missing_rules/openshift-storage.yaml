# without: openshift/storage
# delete: PersistentVolumeClaim/shop/data gone < PersistentVolume/disk
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: shop}
spec: {volumeName: disk, storageClassName: ""}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec: {capacity: {storage: 1Gi}}
