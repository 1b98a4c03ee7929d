apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata:
  name: second
  namespace: ops
  annotations:
    argocd.argoproj.io/sync-wave: "2"
spec: {name: second, source: house, sourceNamespace: ops}
---
apiVersion: acme.example/v1
kind: Widget
metadata:
  name: one
  namespace: ops
  annotations:
    argocd.argoproj.io/sync-wave: "1"
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: first, namespace: ops}
spec: {name: first, source: house, sourceNamespace: ops}
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata: {name: all, namespace: ops}
---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: {name: house, namespace: ops}
