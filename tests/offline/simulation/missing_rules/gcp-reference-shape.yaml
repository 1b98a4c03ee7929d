# without: gcp/reference-shape
# delete: PotteryKiln/shop/big gone < PotteryChimney/shop/tall
apiVersion: pottery.cnrm.cloud.google.com/v1beta1
kind: PotteryKiln
metadata: {name: big, namespace: shop}
spec: {chimneyRef: {name: tall}}
---
apiVersion: pottery.cnrm.cloud.google.com/v1beta1
kind: PotteryChimney
metadata: {name: tall, namespace: shop}
spec: {}
