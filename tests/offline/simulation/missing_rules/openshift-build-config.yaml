# without: openshift/build-config
# apply: Secret/shop/git exists < BuildConfig/shop/web
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: web, namespace: shop}
spec:
  triggers: [{type: ConfigChange}]
  source: {git: {uri: "https://example.invalid/web"}, sourceSecret: {name: git}}
  strategy: {sourceStrategy: {from: {kind: DockerImage, name: example.invalid/base:1}}}
  output: {to: {kind: ImageStreamTag, name: "web:latest"}}
---
apiVersion: v1
kind: Secret
metadata: {name: git, namespace: shop}
