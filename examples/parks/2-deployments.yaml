apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata:
  name: web
  labels: {app: parks}
spec:
  replicas: 2
  selector: {app: parks, tier: web}
  triggers:
    - type: ConfigChange
    - type: ImageChange
      imageChangeParams:
        automatic: true
        containerNames: [web]
        from: {kind: ImageStreamTag, name: "web:latest"}
  template:
    metadata:
      labels: {app: parks, tier: web}
    spec:
      containers:
        - name: web
          # The trigger fills this in once the build has pushed an image.
          image: " "
          ports:
            - {name: http, containerPort: 8080}
          env:
            # Kubernetes sets DATABASE_SERVICE_HOST only if the Service exists when the container starts.
            - {name: DATABASE_URL, value: "redis://$(DATABASE_SERVICE_HOST):6379"}
          readinessProbe:
            httpGet: {path: /, port: http}
---
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata:
  name: database
  labels: {app: parks}
spec:
  replicas: 1
  selector: {app: parks, tier: database}
  triggers:
    - type: ConfigChange
  template:
    metadata:
      labels: {app: parks, tier: database}
    spec:
      containers:
        - name: database
          image: quay.io/sclorg/redis-7-c9s
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
