apiVersion: batch/v1
kind: Job
metadata:
  name: announce
  namespace: shop
  annotations:
    argocd.argoproj.io/hook: PostSync
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example/announce}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: example/web}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: b-second
  namespace: shop
  annotations:
    helm.sh/hook: pre-install
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example/b-second}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: a-first
  namespace: shop
  annotations:
    helm.sh/hook: pre-install
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example/a-first}]
      serviceAccountName: hooks
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  namespace: shop
  annotations:
    helm.sh/hook: pre-upgrade
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example/migrate}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: smoke
  namespace: shop
  annotations:
    helm.sh/hook: test
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example/smoke}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: drain
  namespace: shop
  annotations:
    helm.sh/hook: pre-delete
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example/drain}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  namespace: shop
  annotations:
    helm.sh/hook: post-delete
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example/sweep}]
      serviceAccountName: hooks
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hooks, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "edit"}
subjects: [{kind: ServiceAccount, name: hooks}]
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
