# without: gcp/api
# apply: Service/shop/pubsub ready < PubSubTopic/shop/orders
apiVersion: pubsub.cnrm.cloud.google.com/v1beta1
kind: PubSubTopic
metadata: {name: orders, namespace: shop, annotations: {cnrm.cloud.google.com/project-id: pottery}}
spec: {}
---
apiVersion: serviceusage.cnrm.cloud.google.com/v1beta1
kind: Service
metadata: {name: pubsub, namespace: shop, annotations: {cnrm.cloud.google.com/project-id: pottery}}
spec: {resourceID: pubsub.googleapis.com}
