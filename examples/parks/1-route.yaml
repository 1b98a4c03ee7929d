# A list of national parks: a web page that is built on the cluster, and a database.
# The files are numbered in the worst order. Each comes before something that it needs.
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: web
  labels: {app: parks}
spec:
  to: {kind: Service, name: web}
  port: {targetPort: http}
  tls: {termination: edge}
