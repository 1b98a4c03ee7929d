apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.acme.example/web:1.4.2
          envFrom:
            - secretRef: {name: orders-login}
---
apiVersion: db.acme.example/v1
kind: Database
metadata: {name: orders, namespace: shop}
spec: {server: main}
---
apiVersion: db.acme.example/v1
kind: Server
metadata: {name: main, namespace: shop}
