apiVersion: acme.example/v1
kind: Backup
metadata: {name: nightly, namespace: shop}
spec:
  database: orders
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: orders, namespace: shop}
spec:
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers:
        - {name: postgres, image: "postgres:17"}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
