# without: openshift/catalog
# apply: CatalogSource/shop/house ready < Subscription/shop/kilns
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: kilns, namespace: shop}
spec: {name: kilns, channel: stable, source: house, sourceNamespace: shop}
---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: {name: house, namespace: shop}
spec: {sourceType: grpc, image: example.invalid/house:1}
