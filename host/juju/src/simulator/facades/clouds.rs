//! Clouds. Every one exists, and its name tells its type.

use serde_json::{Value, json};

use super::{Call, name_in};
use crate::client::Lenient;
use crate::simulator::access::{self, user_in};
use crate::simulator::settings::{CLOUD, KUBERNETES, USER};
use crate::simulator::{Answer, denied, done, each, not_found};

pub fn is_kubernetes(cloud: &str) -> bool {
    cloud.contains("k8s") || cloud.contains("kube")
}

pub(super) fn provider_type(kubernetes: bool) -> &'static str {
    if kubernetes { "kubernetes" } else { "simulated" }
}

/// The tags of a user's credentials. Unless a test says otherwise, `admin` has one for each cloud, of the cloud's name.
pub(super) fn credentials_of(call: &Call, user: &str, cloud: &str) -> Vec<String> {
    let chosen = call.world.users.credentials.get(&(user.into(), cloud.into())).cloned();
    let names = chosen.unwrap_or_else(|| Vec::from_iter((user == USER).then(|| cloud.into())));
    names.iter().map(|name| format!("cloudcred-{cloud}_{user}_{}", name.replace('_', "%5f"))).collect()
}

/// To others, the cloud does not exist.
fn is_usable(call: &Call, cloud: &str) -> bool {
    let users = &call.world.users;
    users.is_superuser(call.user) || users.clouds.get(cloud).is_some_and(|it| it.level(call.user).is_some())
}

fn describe(call: &Call, cloud: &str) -> Value {
    let is_added = call.world.settings.added_clouds.iter().any(|it| it == cloud);
    json!({
        "type": provider_type(is_kubernetes(cloud)), "regions": [{"name": "default"}],
        "auth-types": [if is_added { "oauth2" } else { "empty" }], "is-controller-cloud": cloud == CLOUD,
    })
}

pub(super) fn get(call: Call) -> Answer {
    Ok(each(&call.params["entities"], |entity| match name_in("cloud", &entity["tag"]) {
        cloud if is_usable(&call, cloud) => Ok(json!({"cloud": describe(&call, cloud)})),
        cloud => Err(not_found(format!("cloud \"{cloud}\""))),
    }))
}

pub(super) fn list(call: Call) -> Answer {
    let clouds = [CLOUD, KUBERNETES].into_iter().filter(|name| is_usable(&call, name));
    let clouds = clouds.map(|name| (format!("cloud-{name}"), describe(&call, name)));
    Ok(json!({"clouds": clouds.collect::<Value>()}))
}

pub(super) fn credentials(call: Call) -> Answer {
    Ok(each(&call.params["user-clouds"], |params| {
        let user = user_in(&params["user-tag"]);
        if user != call.user && !call.world.users.is_superuser(call.user) {
            return denied();
        }
        Ok(json!({"result": credentials_of(&call, user, name_in("cloud", &params["cloud-tag"]))}))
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
