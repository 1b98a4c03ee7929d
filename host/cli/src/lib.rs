//! Deploys to OpenShift, Kubernetes and Juju in the order that sandboxed plugins work out.
