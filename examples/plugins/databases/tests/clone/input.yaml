apiVersion: db.acme.example/v1
kind: Database
metadata: {name: reports, namespace: shop}
spec: {server: main, cloneOf: orders}
---
apiVersion: db.acme.example/v1
kind: Database
metadata: {name: orders, namespace: shop}
spec: {server: main}
