# without: openshift/image-trigger
# apply: ImageStream/shop/web exists < DeploymentConfig/shop/web
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web, namespace: shop, annotations: {argocd.argoproj.io/sync-wave: "-1"}}
spec:
  replicas: 1
  selector: {app: web}
  triggers:
  - type: ImageChange
    imageChangeParams: {automatic: true, containerNames: [main], from: {kind: ImageStreamTag, name: "web:latest"}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: " "}]
---
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: web, namespace: shop}
spec:
  tags: [{name: latest, from: {kind: DockerImage, name: example.invalid/web:1}}]
