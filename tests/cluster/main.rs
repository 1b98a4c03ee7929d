//! The binary against a real Kubernetes control plane.

mod applications;
mod backend;
mod cloud;
mod fidelity;
mod inputs;
mod leaks;
mod manual;
mod providers;
