# without: openshift/subscription
# apply: Subscription/shop/kilns ready < Kiln/shop/big
apiVersion: example.com/v1
kind: Kiln
metadata: {name: big, namespace: shop}
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: kilns, namespace: shop}
spec: {name: kilns, channel: stable, source: house, sourceNamespace: shop}
