apiVersion: queues.acme.example/v1
kind: Consumer
metadata: {name: mail, namespace: shop, generation: 2}
status:
  observedGeneration: 2
  partitions: [{id: 0, lag: 3}]
