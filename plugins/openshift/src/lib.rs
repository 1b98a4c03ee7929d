//! Rules for OpenShift and plain Kubernetes.
