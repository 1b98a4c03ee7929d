apiVersion: v1
kind: Pod
metadata: {name: approved, namespace: shop}
spec:
  containers:
    - {name: web, image: "registry.acme.example/web:1.4.2"}
---
apiVersion: v1
kind: Pod
metadata: {name: floating, namespace: shop}
spec:
  containers:
    - {name: web, image: registry.acme.example/web}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: lookalike, namespace: shop}
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: report, image: "registry.acme.example.test/report:2"}
