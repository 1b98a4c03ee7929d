//! Keeps a control plane running until it is interrupted. Test runs use it in place of starting their own.

use std::error::Error;
use std::time::Duration;

use orchestrate_harness::cluster::{ControlPlane, Flavour, kept_folder};

fn main() -> Result<(), Box<dyn Error>> {
    let mut control_plane = ControlPlane::start(Flavour::OpenShift)?;
    let link = kept_folder();
    if link.is_symlink() {
        std::fs::remove_file(&link)?;
    }
    std::fs::create_dir_all(link.parent().ok_or("ORCHESTRATE_CLUSTER is not a usable path")?)?;
    std::os::unix::fs::symlink(control_plane.folder(), &link)?;
    println!("export KUBECONFIG={}", link.join("kubeconfig").display());
    loop {
        control_plane.check()?;
        std::thread::sleep(Duration::from_secs(2));
    }
}
