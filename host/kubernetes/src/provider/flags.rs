//! The flags that reach a cluster as `kubectl` would.

use std::path::PathBuf;
use std::time::Duration;

use orchestrate_core::Problem;

use crate::backend::Options;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Target")]
pub(super) struct TargetFlags {
    /// The namespace for objects that name none [default: the context's; offline, default]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The kubeconfig context [default: the current one]
    #[arg(long)]
    pub context: Option<String>,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Kubernetes and OpenShift")]
pub(super) struct BackendFlags {
    /// Read this kubeconfig, in place of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// Act as this user or service account, as kubectl does
    #[arg(long = "as", value_name = "USER", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    user: Option<String>,

    /// Act as a member of this group
    #[arg(long = "as-group", value_name = "GROUP", requires = "user")]
    groups: Vec<String>,

    /// Create the namespace if it is missing. It is no member, so a deletion leaves it
    #[arg(long)]
    pub create_namespace: bool,

    /// Let Helm's output, given as manifests, change the values in Secrets, and a rollback those changed by hand
    #[arg(long)]
    pub overwrite_secrets: bool,

    /// Take fields that another tool manages, and objects that another application owns
    #[arg(long)]
    force_conflicts: bool,

    /// What to do with a field that its kind does not have
    #[arg(long, value_name = "MODE", value_enum, default_value_t)]
    validate: Validation,

    /// Try a request to a cluster again when it has no reply after this long [default: 40s]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    request_timeout: Option<Duration>,
}

#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq)]
enum Validation {
    /// Fail the object
    #[default]
    #[value(alias = "true")]
    Strict,
    /// Leave the field out, and say so
    #[value(aliases = ["ignore", "false"])]
    Warn,
}

impl BackendFlags {
    pub fn options(self, destroy_storage: bool) -> Options {
        let default = Options::default();
        Options {
            kubeconfig: self.kubeconfig,
            force_conflicts: self.force_conflicts,
            destroy_storage,
            overwrite_secrets: self.overwrite_secrets,
            impersonated: (self.user, self.groups),
            drop_unknown_fields: self.validate == Validation::Warn,
            // As with kubectl, zero means no limit.
            request_timeout: match self.request_timeout {
                Some(Duration::ZERO) => Duration::MAX,
                limit => limit.unwrap_or(default.request_timeout),
            },
            ..default
        }
    }
}

/// An empty one is most likely a variable that was not set, and must not stand for the default.
pub(super) fn check_namespace(name: &str) -> Result<(), Problem> {
    let is_label = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    if is_label && (1..=63).contains(&name.len()) && name.trim_matches('-') == name {
        return Ok(());
    }
    Err(Problem::error(format!("{name:?} cannot name a namespace"))
        .hint("use up to 63 lower-case letters, digits and `-`, as in shop-2"))
}
