//! The calls that add users, and give them access to the controller and to models.

use serde_json::json;

use super::{Call, name_in};
use crate::client::Lenient;
use crate::simulator::access::{CONTROLLER, MODEL, user_in};
use crate::simulator::{Answer, denied, done, each, refuse};

fn check_superuser(call: &Call) -> Answer<()> {
    if call.world.users.is_superuser(call.user) { Ok(()) } else { denied() }
}

pub(super) fn add(call: Call) -> Answer {
    check_superuser(&call)?;
    Ok(each(&call.params["users"], |params| {
        let (name, users) = (params["username"].text(), &mut call.world.users);
        if users.passwords.contains_key(name) {
            return refuse("already exists", format!("failed to create user: user {name} already exists"));
        }
        users.passwords.insert(name.into(), params["password"].text().into());
        users.controller.set(name, "login");
        Ok(json!({"tag": format!("user-{name}")}))
    }))
}

pub(super) fn remove(call: Call) -> Answer {
    check_superuser(&call)?;
    Ok(each(&call.params["entities"], |entity| {
        let name = user_in(&entity["tag"]);
        call.world.users.check_exists(name)?;
        call.world.users.passwords.remove(name);
        done()
    }))
}

pub(super) fn modify_controller_access(call: Call) -> Answer {
    let (allowed, version) = (check_superuser(&call), call.world.version());
    Ok(each(&call.params["changes"], |change| {
        allowed.clone()?;
        call.world.users.check_exists(user_in(&change["user-tag"]))?;
        call.world.users.controller.modify(CONTROLLER, change, version)?;
        done()
    }))
}

pub(super) fn modify_model_access(call: Call) -> Answer {
    Ok(each(&call.params["changes"], |change| {
        let (uuid, version) = (name_in("model", &change["model-tag"]), call.world.version());
        if !call.world.model(uuid).is_ok_and(|model| call.world.administers(call.user, model)) {
            return denied();
        }
        call.world
            .users
            .check_exists(user_in(&change["user-tag"]))
            .map_err(|it| it.during("could not grant model access"))?;
        call.world.model_mut(uuid)?.access.modify(MODEL, change, version)?;
        done()
    }))
}
