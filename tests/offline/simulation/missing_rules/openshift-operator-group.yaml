# without: openshift/operator-group
# apply: OperatorGroup/shop/own exists < Subscription/shop/kilns
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: kilns, namespace: shop}
spec: {name: kilns, channel: stable, source: house, sourceNamespace: shop}
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata: {name: own, namespace: shop}
