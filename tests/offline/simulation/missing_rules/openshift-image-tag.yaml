# without: openshift/image-tag
# apply: ImageStream/shop/base ready < ImageStream/shop/web
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: web, namespace: shop}
spec:
  tags: [{name: prod, from: {kind: ImageStreamTag, name: "base:stable"}}]
---
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: base, namespace: shop}
spec:
  tags: [{name: stable, from: {kind: DockerImage, name: example.invalid/base:1}}]
