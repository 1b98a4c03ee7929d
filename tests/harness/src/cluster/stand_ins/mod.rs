//! Stand-ins for the controllers that cannot run here. They share no code with the rules or the simulator.
//!
//! Each is a function from the watched objects to writes. One loop runs those whose inputs changed.

mod accounts;
mod builds;
mod config_connector;
mod deployment_configs;
mod images;
mod kubelet;
mod network;
mod olm;
mod operators;
mod pass;
mod scheduler;
mod service_ca;
mod volumes;
mod watches;
mod world;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;

pub(super) use config_connector::REFERENCES;
pub(super) use world::SharedWorld;

use super::api::{Api, RUNTIME, text};
use super::pki::Authority;
use pass::{Memory, Pass};
use watches::Watches;
use world::World;

struct Controller {
    /// Its field manager.
    name: &'static str,
    /// The kinds whose changes make it run, separated by spaces. `*` is every custom kind with an operator.
    inputs: &'static str,
    run: fn(&World, &mut Pass),
}

const OPENSHIFT: &str = "openshift-controller-manager";
const CONTROLLERS: [Controller; 16] = [
    Controller { name: "kube-scheduler", inputs: "Pod PersistentVolumeClaim StorageClass", run: scheduler::run },
    Controller { name: "kubelet", inputs: "Pod ConfigMap Secret", run: kubelet::run },
    Controller { name: "provisioner", inputs: "PersistentVolumeClaim PersistentVolume", run: volumes::run },
    Controller { name: "cloud-controller-manager", inputs: "Service Ingress", run: network::balance_load },
    Controller { name: "openshift-router", inputs: "Route", run: network::admit_routes },
    Controller { name: OPENSHIFT, inputs: "BuildConfig Build ImageStream Pod", run: builds::run },
    Controller { name: OPENSHIFT, inputs: "ImageStream", run: images::import },
    Controller {
        name: OPENSHIFT,
        inputs: "BuildConfig DeploymentConfig Deployment StatefulSet",
        run: images::provide_samples,
    },
    Controller {
        name: "openshift.io/image-registry-pull-secrets_service-account-controller",
        inputs: "Namespace ServiceAccount",
        run: accounts::run,
    },
    Controller {
        name: OPENSHIFT,
        inputs: "ImageStream DeploymentConfig Deployment StatefulSet",
        run: images::fire_triggers,
    },
    Controller { name: OPENSHIFT, inputs: "DeploymentConfig ReplicationController Pod", run: deployment_configs::run },
    Controller { name: "service-ca-operator", inputs: "Service Secret", run: service_ca::issue_certificates },
    Controller {
        name: "service-ca-operator",
        inputs: "ConfigMap APIService CustomResourceDefinition ValidatingWebhookConfiguration MutatingWebhookConfiguration",
        run: service_ca::inject_bundles,
    },
    Controller {
        name: "olm",
        inputs: "Subscription InstallPlan ClusterServiceVersion CatalogSource OperatorGroup Deployment CustomResourceDefinition",
        run: olm::run,
    },
    Controller { name: "operator", inputs: "* Pod", run: operators::run },
    Controller { name: "cnrm-controller-manager", inputs: "*", run: config_connector::run },
];

/// Long enough to gather a burst of changes into one pass.
const PAUSE: Duration = Duration::from_millis(5);
const RETRY: Duration = Duration::from_millis(500);

pub(super) fn start(api: Api, authority: Arc<Authority>, world: SharedWorld) {
    RUNTIME.spawn(async move {
        let mut watches = Watches::start(api.clone());
        let mut memory = Memory::default();
        let mut alarms: [Option<Instant>; CONTROLLERS.len()] = Default::default();
        let mut changed = HashSet::new();
        loop {
            let alarm = if changed.is_empty() { alarms.iter().flatten().min().copied() } else { Some(Instant::now()) };
            changed.extend(watches.absorb(&world, alarm).await);

            let mut writes = Vec::new();
            for (index, controller) in CONTROLLERS.iter().enumerate() {
                if controller.reads_any(&changed) || alarms[index].is_some_and(|alarm| alarm <= Instant::now()) {
                    let mut pass = Pass::new(controller.name, &authority, &mut memory);
                    (controller.run)(&world.read(), &mut pass);
                    alarms[index] = pass.alarm;
                    writes.extend(pass.writes.into_iter().map(|write| (index, write)));
                }
            }
            changed.clear();

            let send = |(index, call): (usize, super::api::Call)| {
                let api = api.clone();
                async move { (index, call.path.clone(), api.send(call).await) }
            };
            let mut answers = futures::stream::iter(writes).map(send).buffer_unordered(16);
            while let Some((index, path, (code, answer))) = answers.next().await {
                if code < 300 && code != 0 {
                    // Without this, the next pass could act on the object as it was before the write.
                    changed.extend(watches.remember(&world, answer));
                    continue;
                }
                alarms[index] = Some(alarms[index].map_or(Instant::now() + RETRY, |at| at.min(Instant::now() + RETRY)));
                if !matches!(code, 404 | 409) && std::env::var_os("ORCHESTRATE_STAND_IN_LOG").is_some() {
                    eprintln!("{}: {path} answered {code}: {}", CONTROLLERS[index].name, text(&answer["message"]));
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    });
}

impl Controller {
    fn reads_any(&self, changed: &HashSet<String>) -> bool {
        let reads = |input| changed.iter().any(|kind| kind == input || (input == "*" && kind.contains('.')));
        self.inputs.split(' ').any(reads)
    }
}
