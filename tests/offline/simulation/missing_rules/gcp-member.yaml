# without: gcp/member
# apply: IAMServiceAccount/shop/potter ready < IAMPolicyMember/shop/viewer
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata: {name: viewer, namespace: shop, annotations: {cnrm.cloud.google.com/project-id: pottery}}
spec: {member: "serviceAccount:potter@pottery.iam.gserviceaccount.com", role: roles/viewer, resourceRef: {kind: Project, external: pottery}}
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMServiceAccount
metadata: {name: potter, namespace: shop, annotations: {cnrm.cloud.google.com/project-id: pottery}}
spec: {}
