apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata:
  name: web
  labels: {app: parks}
spec:
  triggers:
    - type: ConfigChange
  source:
    type: Dockerfile
    dockerfile: |
      FROM registry.access.redhat.com/ubi9/python-312
      RUN echo '<h1>Parks</h1><p>Banff, Fiordland, Kruger, Yosemite</p>' > index.html
      CMD ["python", "-m", "http.server", "8080"]
  strategy:
    type: Docker
    dockerStrategy: {}
  output:
    to: {kind: ImageStreamTag, name: "web:latest"}
