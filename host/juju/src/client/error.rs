//! What a call can fail with, and whether trying again can help.

use orchestrate_core::backend::{BackendError, ErrorKind};
use serde_json::Value;

use super::Lenient;

pub(crate) type RpcResult<T> = Result<T, RpcError>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum RpcError {
    /// The controller answered, and said no. Many refusals have no code.
    #[error("{message}")]
    Refused { code: String, message: String },
    /// No answer came, so a write may or may not have been made.
    #[error("{0}")]
    Lost(String),
    /// The two sides cannot work together: a bad certificate, login or version.
    #[error("{0}")]
    Unusable(String),
    /// There is no login, or it has expired.
    #[error("{0}")]
    LoggedOut(String),
    /// The model is on another controller.
    #[error("{0}")]
    Moved(String),
    /// Another run has the model, or has had it since this one read it.
    #[error("{0}")]
    Locked(String),
}

/// Logging in again cures it.
pub(super) const EXPIRED: &str = "login expired";

const PASSING: [&str; 11] = [
    EXPIRED,
    "try again",
    "excessive contention",
    "upgrade in progress",
    "model migration in progress",
    "not yet available; try again later",
    "not provisioned",
    "not assigned",
    "no address set",
    "not leader",
    "deadline exceeded",
];

/// A write lost a race against another, and changed nothing. These come with no code.
const LOST_RACE: [&str; 4] =
    ["inconsistent state", "transaction aborted", "state changing too quickly", "WriteConflict"];

const IN_USE: [&str; 6] = [
    "machine has assigned units",
    "machine is hosting containers",
    "machine has attached storage",
    "storage is attached",
    "unit has subordinates",
    "model not empty",
];

/// The refusals of the same sort that come with no code of their own, in 3.6's words and in 4.0's. The first two
/// mean that the model changed after the last look at it.
const IN_USE_TEXTS: [&str; 8] = [
    "not alive",
    "application already exists",
    "machine has units",
    "machine has containers",
    "application is used by",
    "offer has ",
    "cannot delete offer",
    "is dying, but not yet removed",
];

impl RpcError {
    pub fn refused(code: &str, message: &str) -> Self {
        let message = match code {
            // Juju sends only the words of whoever set the block.
            "operation is blocked" => format!(
                "a block on the model forbids this ({message}); `juju disabled-commands` lists the blocks, and `juju \
                 enable-command` lifts one"
            ),
            _ => message.into(),
        };
        Self::Refused { code: code.into(), message }
    }

    /// The `error` of one item of a bulk call.
    pub fn check(error: &Value) -> RpcResult<()> {
        if error.is_object() { Err(Self::refused(error["code"].text(), error["message"].text())) } else { Ok(()) }
    }

    pub fn has_code(&self, wanted: &str) -> bool {
        matches!(self, Self::Refused { code, .. } if code == wanted)
    }

    pub fn says(&self, text: &str) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains(text))
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { code, .. } if code.ends_with("not found")) || self.says("does not exist")
    }

    pub fn is_denied(&self) -> bool {
        self.has_code("unauthorized access")
    }

    /// A fault that goes away by itself.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Lost(_))
            || PASSING.iter().any(|code| self.has_code(code))
            || self.says("maintenance in progress")
            || LOST_RACE.iter().any(|text| self.says(text))
    }

    /// Something else must go first.
    pub fn is_in_use(&self) -> bool {
        IN_USE.iter().any(|code| self.has_code(code)) || IN_USE_TEXTS.iter().any(|text| self.says(text))
    }
}

impl From<RpcError> for BackendError {
    fn from(error: RpcError) -> Self {
        if let RpcError::Locked(message) = error {
            Self { kind: ErrorKind::Locked, message }
        } else if error.is_passing() || error.is_in_use() {
            Self::retry(error.to_string())
        } else {
            Self::fatal(error.to_string())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_passing_and_early_refusals_are_retried() {
        for (code, message, retried) in [
            ("try again", "try again", true),
            ("", r#"cannot add unit to application "etcd": inconsistent state"#, true),
            ("", "cannot add a new machine: transaction aborted", true),
            ("machine has assigned units", r#"machine 0 has unit "a/0" assigned"#, true),
            ("", "cannot remove machine \"0\" without force: machine has units", true),
            ("already exists", "cannot add relation \"k\": relation k is dying, but not yet removed", true),
            ("already exists", "cannot add relation \"k\": relation k", false),
            ("operation is blocked", "the operation has been blocked", false),
            ("", "no relations found", false),
        ] {
            let kind = BackendError::from(RpcError::refused(code, message)).kind;
            assert_eq!(kind != ErrorKind::Final, retried, "{message}");
        }
    }
}
