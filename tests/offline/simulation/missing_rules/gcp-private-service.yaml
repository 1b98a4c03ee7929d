# without: gcp/private-service
# apply: ServiceNetworkingConnection/shop/peering ready < SQLInstance/shop/main
apiVersion: sql.cnrm.cloud.google.com/v1beta1
kind: SQLInstance
metadata: {name: main, namespace: shop}
spec: {settings: {ipConfiguration: {privateNetworkRef: {name: inner}}}}
---
apiVersion: servicenetworking.cnrm.cloud.google.com/v1beta1
kind: ServiceNetworkingConnection
metadata: {name: peering, namespace: shop}
spec: {networkRef: {name: inner}}
---
apiVersion: compute.cnrm.cloud.google.com/v1beta1
kind: ComputeNetwork
metadata: {name: inner, namespace: shop}
spec: {}
