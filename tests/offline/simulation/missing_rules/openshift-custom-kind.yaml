# without: openshift/custom-kind
# apply: CustomResourceDefinition/kilns.example.com ready < Kiln/shop/big
apiVersion: example.com/v1
kind: Kiln
metadata: {name: big, namespace: shop}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kilns.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Kiln, plural: kilns}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
