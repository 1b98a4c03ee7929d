//! The rules of the openshift plugin, and the acceptance cases.
