apiVersion: queues.acme.example/v1
kind: Consumer
metadata: {name: mail, namespace: shop, generation: 2}
status:
  observedGeneration: 2
  partitions: [{id: 0, lag: 3}, {id: 1, lag: 100}]
---
apiVersion: queues.acme.example/v1
kind: Consumer
metadata: {name: search, namespace: shop, generation: 2}
status:
  observedGeneration: 2
  partitions: [{id: 0, lag: 0}, {id: 1, lag: 101}]
---
apiVersion: queues.acme.example/v1
kind: Consumer
metadata: {name: updated, namespace: shop, generation: 2}
status:
  observedGeneration: 1
  partitions: [{id: 0, lag: 0}]
---
apiVersion: queues.acme.example/v1
kind: Consumer
metadata: {name: billing, namespace: shop, generation: 2}
status:
  observedGeneration: 2
  phase: Halted
