//! The names that the API gives to entities.

pub(crate) fn application(name: &str) -> String {
    format!("application-{name}")
}

pub(crate) fn cloud(name: &str) -> String {
    format!("cloud-{name}")
}

pub(crate) fn credential(cloud: &str, owner: &str, name: &str) -> String {
    format!("cloudcred-{}", [cloud, owner, name].map(|part| part.replace('_', "%5f")).join("_"))
}

pub(crate) fn machine(id: &str) -> String {
    format!("machine-{}", id.replace('/', "-"))
}

pub(crate) fn model(uuid: &str) -> String {
    format!("model-{uuid}")
}

pub(crate) fn storage(id: &str) -> String {
    format!("storage-{}", id.replace('/', "-"))
}

pub(crate) fn unit(name: &str) -> String {
    format!("unit-{}", name.replace('/', "-"))
}

pub(crate) fn user(name: &str) -> String {
    format!("user-{name}")
}

/// `mysql-router/0` for `unit-mysql-router-0` with the kind `unit`. Storage is numbered in the same way.
pub(crate) fn numbered(kind: &str, tag: &str) -> Option<String> {
    let (name, number) = tag.strip_prefix(kind)?.strip_prefix('-')?.rsplit_once('-')?;
    Some(format!("{name}/{number}"))
}
