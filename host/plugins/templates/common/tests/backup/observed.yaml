apiVersion: acme.example/v1
kind: Backup
metadata: {name: nightly, namespace: shop}
status: {phase: Done}
---
apiVersion: acme.example/v1
kind: Backup
metadata: {name: weekly, namespace: shop}
status: {phase: Running}
