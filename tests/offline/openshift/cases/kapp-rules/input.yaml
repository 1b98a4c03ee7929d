apiVersion: v1
kind: ConfigMap
metadata:
  name: late
  namespace: shop
  annotations:
    kapp.k14s.io/change-rule: upsert after upserting base
    kapp.k14s.io/change-rule.accounts: upsert after upserting change-groups.kapp.k14s.io/serviceaccount
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: base
  namespace: shop
  annotations:
    kapp.k14s.io/change-group.one: base
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: early
  namespace: shop
  annotations:
    kapp.k14s.io/change-rule: upsert before upserting base
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: last
  namespace: shop
  annotations:
    kapp.k14s.io/change-rule: delete after deleting base
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: old
  namespace: shop
  annotations:
    orchestrate/ensure: absent
    kapp.k14s.io/change-rule: delete before upserting base
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: clerk, namespace: shop}
