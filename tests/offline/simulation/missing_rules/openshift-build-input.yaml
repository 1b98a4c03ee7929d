# without: openshift/build-input
# apply: BuildConfig/shop/base ready < BuildConfig/shop/web
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: web, namespace: shop}
spec:
  triggers: [{type: ConfigChange}]
  source: {git: {uri: "https://example.invalid/web"}}
  strategy: {sourceStrategy: {from: {kind: ImageStreamTag, name: "base:latest"}}}
  output: {to: {kind: ImageStreamTag, name: "web:latest"}}
---
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: base, namespace: shop}
spec:
  triggers: [{type: ConfigChange}]
  source: {git: {uri: "https://example.invalid/base"}}
  strategy: {sourceStrategy: {from: {kind: DockerImage, name: example.invalid/base:1}}}
  output: {to: {kind: ImageStreamTag, name: "base:latest"}}
---
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: web, namespace: shop}
---
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: base, namespace: shop}
