apiVersion: v1
kind: ConfigMap
metadata:
  name: kpt
  namespace: shop
  annotations:
    config.kubernetes.io/depends-on: apps/namespaces/shop/Deployment/db, rbac.authorization.k8s.io/ClusterRole/reader
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: mutated
  namespace: shop
  annotations:
    config.kubernetes.io/apply-time-mutation: |
      - sourceRef:
          kind: Deployment
          name: db
        sourcePath: $.status.replicas
        targetPath: $.data.replicas
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: werf
  namespace: shop
  annotations:
    werf.io/deploy-dependency-db: state=present,kind=Deployment,name=db
    werf.io/delete-dependency-role: state=absent,kind=ClusterRole
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: external
  namespace: shop
  annotations:
    db.external-dependency.werf.io/resource: deployments/db
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: heavy
  namespace: shop
  annotations:
    werf.io/weight: "5"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db, namespace: shop}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: main, image: example/db}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
