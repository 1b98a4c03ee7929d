# without: openshift/address-in-use
# apply: Service/shop/old gone < Service/shop/new
apiVersion: v1
kind: Service
metadata: {name: new, namespace: shop}
spec: {selector: {app: new}, ports: [{port: 443, nodePort: 30443}], type: NodePort}
---
apiVersion: v1
kind: Service
metadata: {name: old, namespace: shop, annotations: {orchestrate/ensure: absent}}
spec: {selector: {app: old}, ports: [{port: 443, nodePort: 30443}], type: NodePort}
