# without: gcp/reference
# apply: ComputeDisk/shop/data ready < ComputeInstance/shop/web
# delete: ComputeInstance/shop/web gone < ComputeDisk/shop/data
apiVersion: compute.cnrm.cloud.google.com/v1beta1
kind: ComputeInstance
metadata: {name: web, namespace: shop}
spec: {bootDisk: {sourceDiskRef: {name: data}}}
---
apiVersion: compute.cnrm.cloud.google.com/v1beta1
kind: ComputeDisk
metadata: {name: data, namespace: shop}
spec: {}
