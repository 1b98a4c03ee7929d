apiVersion: image.openshift.io/v1
kind: ImageStream
metadata:
  name: web
  labels: {app: parks}
