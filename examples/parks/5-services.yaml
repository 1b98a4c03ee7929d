apiVersion: v1
kind: Service
metadata:
  name: web
  labels: {app: parks}
spec:
  selector: {app: parks, tier: web}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: database
  labels: {app: parks}
spec:
  selector: {app: parks, tier: database}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
