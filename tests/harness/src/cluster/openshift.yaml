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
apiVersion: v1
kind: Service
metadata: {name: projects, namespace: stand-ins}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.project.openshift.io}
spec:
  group: project.openshift.io
  version: v1
  groupPriorityMinimum: 9900
  versionPriority: 15
  service: {namespace: stand-ins, name: projects, port: 8443}
