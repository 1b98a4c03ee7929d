# What an OpenShift cluster holds beside its kinds.
apiVersion: v1
kind: Namespace
metadata: {name: openshift}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: openshift-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
  - apiGroups: [apps.openshift.io, build.openshift.io, image.openshift.io, route.openshift.io, template.openshift.io]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: openshift-admin
  labels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}
rules:
  - {apiGroups: [authorization.openshift.io], resources: [rolebindings], verbs: [get, list, watch, create, update, patch, delete]}
---
# The project stand-in decides itself who may see or delete which project.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: self-provisioner}
rules:
  - {apiGroups: [project.openshift.io], resources: [projectrequests], verbs: [create, list]}
  - {apiGroups: [project.openshift.io], resources: [projects], verbs: [get, list, watch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: self-provisioners}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: self-provisioner}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: developers}]
---
# Everybody may read the streams that the cluster brings.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: shared-resource-viewer, namespace: openshift}
rules: [{apiGroups: [image.openshift.io], resources: [imagestreams], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: shared-resource-viewers, namespace: openshift}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shared-resource-viewer}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
---
apiVersion: v1
kind: Service
metadata: {name: openshift, namespace: stand-ins}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: openshift-defaults}
webhooks:
  - name: defaults.stand-in.test
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    clientConfig: {service: {namespace: stand-ins, name: openshift, port: 8443, path: /admit}}
    rules:
      - apiGroups: [apps.openshift.io, build.openshift.io, image.openshift.io, route.openshift.io]
        apiVersions: [v0]
        operations: [CREATE, UPDATE]
        resources: [deploymentconfigs, buildconfigs, imagestreams, routes]
