apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  annotations:
    # It starts once the database is ready, and is gone before the database's first unit goes.
    orchestrate/after: application/postgresql
spec:
  replicas: 2
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
        - name: web
          image: quay.io/openshift/origin-hello-openshift:latest
          ports:
            - containerPort: 8080
---
apiVersion: v1
kind: Service
metadata:
  name: storefront
spec:
  selector: {app: storefront}
  ports:
    - port: 8080
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: storefront
spec:
  to: {kind: Service, name: storefront}
