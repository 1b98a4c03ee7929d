//! The charm that an application names.

use std::path::Path;

use orchestrate_core::Problem;

use super::merge::MergedApplication;
use super::node::Node;
use crate::desired::naming::check_application_name;
use crate::desired::{Charm, base_of_series, parse_base};

/// The base that `base` or else `series` gives.
pub(super) fn base_of(base: Option<&Node>, series: Option<&Node>) -> Result<Option<String>, Problem> {
    match (base.filter(|node| node.value != ""), series.filter(|node| node.value != "")) {
        (Some(base), _) => base.parse(parse_base).map(Some),
        (None, Some(series)) if series.value != "kubernetes" => series.parse(base_of_series).map(Some),
        _ => Ok(None),
    }
}

pub(super) fn read(entry: &MergedApplication, default_base: Option<&str>) -> Result<Charm, Problem> {
    let name = entry.name;
    let Some(node) = entry.get("charm") else {
        let problem = entry.at.error(format!("the application {name} has no charm"));
        return Err(problem.hint("if this file is an overlay, give it with --overlay after its bundle"));
    };
    let mut charm =
        node.parse(
            |text| {
                if text.starts_with(['.', '/']) { local(&node.folder().join(text), name) } else { in_store(text) }
            },
        )?;
    if let Some(channel) = entry.get("channel") {
        charm.channel = Some(channel.text()?);
    }
    if let Some(revision) = entry.get("revision").filter(|_| charm.path.is_none()) {
        if charm.channel.is_none() {
            return Err(revision.error(format!("the application {name} has a revision, so it needs a channel too")));
        }
        charm.revision = Some(revision.count()?);
    }
    let own_base = base_of(entry.get("base"), entry.get("series"))?;
    charm.base = own_base.or(charm.base).or_else(|| default_base.map(Into::into));
    Ok(charm)
}

fn local(path: &Path, application: &str) -> Result<Charm, String> {
    let path = path.canonicalize().map_err(|error| {
        format!("cannot read the local charm {} of the application {application}: {error}", path.display())
    })?;
    // Charmcraft names what it packs NAME_BASE-ARCHITECTURE.charm.
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let name = file.split(['_', '.']).next().unwrap_or_default().to_owned();
    Ok(Charm { name, path: Some(path), ..Charm::default() })
}

/// `[ch:|cs:][~OWNER/][ARCHITECTURE/][SERIES/]NAME[-REVISION]`.
fn in_store(url: &str) -> Result<Charm, String> {
    let invalid = || format!("`{url}` is neither a charm's name nor a path that starts with `.` or `/`");
    let path = url.strip_prefix("ch:").or_else(|| url.strip_prefix("cs:")).unwrap_or(url);
    let mut parts: Vec<&str> = path.split('/').collect();
    let last = parts.pop().unwrap_or_default();
    let numbered = last.rsplit_once('-').and_then(|(name, revision)| Some((name, Some(revision.parse().ok()?))));
    let (name, revision) = numbered.unwrap_or((last, None));
    check_application_name(name).map_err(|_| invalid())?;
    let mut charm =
        Charm { name: name.into(), revision, channel: revision.map(|_| "stable".into()), ..Charm::default() };
    for part in parts {
        if let Some(owner) = part.strip_prefix('~') {
            // Charmhub has no owners in names. The bare name may be somebody else's charm.
            charm.name = format!("{owner}-{name}");
        } else if !["amd64", "arm64", "ppc64el", "s390x", "riscv64", "kubernetes"].contains(&part) {
            charm.base = Some(base_of_series(part).map_err(|_| invalid())?);
        }
    }
    Ok(charm)
}
