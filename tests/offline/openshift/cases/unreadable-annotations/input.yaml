apiVersion: v1
kind: ConfigMap
metadata:
  name: kapp
  namespace: shop
  annotations:
    kapp.k14s.io/change-rule: upsert after base
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kpt
  namespace: shop
  annotations:
    config.kubernetes.io/depends-on: Secret/login
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: werf
  namespace: shop
  annotations:
    werf.io/deploy-dependency-db: name=db
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hook
  namespace: shop
  annotations:
    argocd.argoproj.io/hook: Presync
