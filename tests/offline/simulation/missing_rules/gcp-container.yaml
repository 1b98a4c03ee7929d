# without: gcp/container
# apply: Project/shop/pottery ready < PubSubTopic/shop/orders
apiVersion: pubsub.cnrm.cloud.google.com/v1beta1
kind: PubSubTopic
metadata: {name: orders, namespace: shop, annotations: {cnrm.cloud.google.com/project-id: pottery}}
spec: {}
---
apiVersion: resourcemanager.cnrm.cloud.google.com/v1beta1
kind: Project
metadata: {name: pottery, namespace: shop}
spec: {name: Pottery}
