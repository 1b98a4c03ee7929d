//! Users, and what each may do.

use std::collections::BTreeMap;

use serde_json::Value;

use super::logins::Logins;
use super::settings::{USER, Version};
use super::{Answer, not_found, refuse};
use crate::client::Lenient;

/// The levels of access to one kind of thing, from the lowest up.
pub(super) type Scale = &'static [&'static str];

pub(super) const CONTROLLER: Scale = &["login", "superuser"];
pub(super) const CLOUD: Scale = &["add-model", "admin"];
pub(super) const MODEL: Scale = &["read", "write", "admin"];
pub(super) const OFFER: Scale = &["read", "consume", "admin"];

/// Stands for all the users of an identity provider.
pub(super) const EVERYONE: &str = "everyone@external";

pub(super) fn user_in(tag: &Value) -> &str {
    tag.text().strip_prefix("user-").unwrap_or_default().trim_end_matches("@local")
}

/// Who has which access to one thing.
#[derive(Clone, Default)]
pub(super) struct Grants(BTreeMap<String, &'static str>);

impl Grants {
    pub fn set(&mut self, user: &str, level: &'static str) {
        self.0.insert(user.into(), level);
    }

    pub fn level(&self, user: &str) -> Option<&'static str> {
        self.0.get(user).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.0.iter().map(|(user, level)| (user.as_str(), *level))
    }

    pub fn allow(&self, user: &str, scale: Scale, needed: &str) -> bool {
        self.level(user).is_some_and(|held| scale.iter().skip_while(|it| **it != needed).any(|it| *it == held))
    }

    /// Carries out a `change` with its `user-tag`, `action` and `access`. Revoking a level leaves the one below.
    pub fn modify(&mut self, scale: Scale, change: &Value, version: Version) -> Answer<()> {
        let (user, level) = (user_in(&change["user-tag"]), change["access"].text());
        let Some(rank) = scale.iter().position(|it| *it == level) else {
            return refuse("not valid", format!("{} access not valid", change["access"]));
        };
        match (change["action"].text(), self.allow(user, scale, level)) {
            ("grant", true) => {
                let who = if version == Version::V4 { format!("user \"{user}\"") } else { "user".into() };
                return refuse("", format!("{who} already has \"{level}\" access or greater"));
            }
            ("grant", false) => self.set(user, scale[rank]),
            ("revoke", true) if rank > 0 => self.set(user, scale[rank - 1]),
            ("revoke", true) => _ = self.0.remove(user),
            ("revoke", false) => {}
            (action, _) => return refuse("", format!("unknown action \"{action}\"")),
        }
        Ok(())
    }
}

pub(super) struct Users {
    /// By name.
    pub passwords: BTreeMap<String, String>,
    pub controller: Grants,
    /// By the cloud's name.
    pub clouds: BTreeMap<String, Grants>,
    pub logins: Logins,
    /// The names of the cloud credentials, by user and cloud, where a test has chosen them.
    pub credentials: BTreeMap<(String, String), Vec<String>>,
}

impl Users {
    pub fn new(password: &str) -> Self {
        let mut controller = Grants::default();
        controller.set(USER, "superuser");
        let (clouds, logins, credentials) = Default::default();
        Self { passwords: [(USER.into(), password.into())].into(), controller, clouds, logins, credentials }
    }

    pub fn is_superuser(&self, user: &str) -> bool {
        self.controller.level(user) == Some("superuser")
    }

    /// An external user needs no record.
    pub fn check_exists(&self, user: &str) -> Answer<()> {
        if user.contains('@') || self.passwords.contains_key(user) {
            return Ok(());
        }
        Err(not_found(format!("user \"{user}\" does not exist locally: user \"{user}\"")))
    }
}
