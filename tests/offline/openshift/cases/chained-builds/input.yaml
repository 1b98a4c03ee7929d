apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  annotations:
    image.openshift.io/triggers: '[{"from": {"kind": "ImageStreamTag", "name": "app:latest"}, "fieldPath": "spec.template.spec.containers[0].image"}]'
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: example/web}]
---
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: package, namespace: shop}
spec:
  strategy: {dockerStrategy: {from: {kind: ImageStreamTag, name: "app:compiled"}}}
  output: {to: {kind: ImageStreamTag, name: "app:latest"}}
---
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: compile, namespace: shop}
spec:
  strategy: {dockerStrategy: {from: {kind: ImageStreamTag, name: "app:base"}}}
  output: {to: {kind: ImageStreamTag, name: "app:compiled"}}
  source: {sourceSecret: {name: git}}
---
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: app, namespace: shop}
spec: {tags: [{name: base, from: {kind: DockerImage, name: example/base}}]}
---
apiVersion: v1
kind: Secret
metadata: {name: git, namespace: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: registry, namespace: shop}
type: kubernetes.io/dockerconfigjson
