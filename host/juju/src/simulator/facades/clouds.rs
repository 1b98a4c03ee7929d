//! Clouds. Every one exists, and its name tells its type.

use serde_json::{Value, json};

use super::{Call, name_in};
use crate::client::Lenient;
use crate::simulator::access::{self, user_in};
use crate::simulator::settings::{CLOUD, KUBERNETES};
use crate::simulator::{Answer, denied, done, each};

pub fn is_kubernetes(cloud: &str) -> bool {
    cloud.contains("k8s") || cloud.contains("kube")
}

pub(super) fn provider_type(kubernetes: bool) -> &'static str {
    if kubernetes { "kubernetes" } else { "simulated" }
}

/// Every user has one for each cloud, of the cloud's name.
pub(super) fn credential_tag(cloud: &str, user: &str) -> String {
    format!("cloudcred-{cloud}_{user}_{cloud}")
}

fn describe(call: &Call, cloud: &str) -> Value {
    let is_added = call.world.settings.added_clouds.iter().any(|it| it == cloud);
    json!({
        "type": provider_type(is_kubernetes(cloud)), "regions": [{"name": "default"}],
        "auth-types": [if is_added { "oauth2" } else { "empty" }], "is-controller-cloud": cloud == CLOUD,
    })
}

pub(super) fn get(call: Call) -> Answer {
    Ok(each(&call.params["entities"], |it| Ok(json!({"cloud": describe(&call, name_in("cloud", &it["tag"]))}))))
}

pub(super) fn list(call: Call) -> Answer {
    let clouds = [CLOUD, KUBERNETES].into_iter().map(|name| (format!("cloud-{name}"), describe(&call, name)));
    Ok(json!({"clouds": clouds.collect::<Value>()}))
}

pub(super) fn credentials(call: Call) -> Answer {
    Ok(each(&call.params["user-clouds"], |params| {
        let user = user_in(&params["user-tag"]);
        if user != call.user && !call.world.users.is_superuser(call.user) {
            return denied();
        }
        Ok(json!({"result": [credential_tag(name_in("cloud", &params["cloud-tag"]), user)]}))
    }))
}

pub(super) fn modify_access(call: Call) -> Answer {
    let (is_superuser, version) = (call.world.users.is_superuser(call.user), call.world.version());
    Ok(each(&call.params["changes"], |change| {
        call.world.users.check_exists(user_in(&change["user-tag"]))?;
        let cloud = change["cloud-tag"].text().trim_start_matches("cloud-");
        let grants = call.world.users.clouds.entry(cloud.into()).or_default();
        if !is_superuser && !grants.allow(call.user, access::CLOUD, "admin") {
            return denied();
        }
        grants.modify(access::CLOUD, change, version)?;
        done()
    }))
}
