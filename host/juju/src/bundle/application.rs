//! Turns a merged application into its desired body.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use orchestrate_core::Problem;
use orchestrate_core::directives::PREFIX;
use orchestrate_input::included::{confine, read_plain};
use serde_json::Value;

use super::merge::MergedApplication;
use super::node::{Node, Report};
use super::{Settings, charm};
use crate::desired::naming::{MOST_UNITS, check_application_name};
use crate::desired::{Application, CharmResource, Exposure, SensitiveFields, parse_constraints};

/// A body, with what the host needs to know about it.
pub(super) struct Declared<T> {
    pub body: T,
    /// The `orchestrate/` annotations.
    pub controls: BTreeMap<String, String>,
    pub sensitive: Vec<String>,
}

pub(super) fn read(
    entry: &MergedApplication,
    default_base: Option<&str>,
    kubernetes: bool,
    settings: Settings,
    problems: &mut Vec<Problem>,
) -> Declared<Application> {
    check_application_name(entry.name).map_err(|message| entry.at.error(message)).or_report(problems);
    let mut sensitive = SensitiveFields::new(settings.secrets);
    let mut options = BTreeMap::new();
    for (name, node) in entry.map("options") {
        if let Some((value, is_included)) = with_include(node, settings).or_report(problems) {
            sensitive.consider("/options", name, &value, is_included);
            options.insert(name.to_owned(), value);
        }
    }
    let (controls, annotations) = annotations(entry.map("annotations"), settings, &mut sensitive, problems);
    let switch = |key| entry.get(key).map_or(Ok(false), Node::switch);
    let endpoints = each(entry, "exposed-endpoints", exposure, problems);
    let is_exposed = switch("expose").or_report(problems).unwrap_or_default() || !endpoints.is_empty();
    let constraints = entry.get("constraints").map(|node| node.parse(parse_constraints));
    let mut bindings = each(entry, "bindings", Node::text, problems);
    bindings.retain(|_, space| !space.is_empty());
    let mut resources = each(entry, "resources", |node| resource(node, settings), problems);
    resources.retain(|_, resource| !resource.is_latest());
    let mut body = Application {
        charm: charm::read(entry, default_base).or_report(problems).unwrap_or_default(),
        units: units(entry).or_report(problems).unwrap_or_default(),
        uncounted: entry.get("num_units").is_none(),
        kubernetes,
        node_selector: node_selector(entry, kubernetes).or_report(problems).flatten(),
        options,
        constraints: constraints.and_then(|parsed| parsed.or_report(problems)),
        bindings,
        storage: each(entry, "storage", |node| node.parse(str::parse), problems),
        devices: each(entry, "devices", |node| node.parse(str::parse), problems),
        resources,
        expose: is_exposed.then_some(endpoints),
        trust: switch("trust").or_report(problems).unwrap_or_default(),
        annotations,
        ..Application::default()
    };
    body.lift_trust().map_err(|message| entry.at.error(message)).or_report(problems);
    Declared { body, controls, sensitive: sensitive.pointers }
}

fn each<'a, T>(
    entry: &MergedApplication<'a>,
    key: &str,
    read: impl Fn(&Node<'a>) -> Result<T, Problem>,
    problems: &mut Vec<Problem>,
) -> BTreeMap<String, T> {
    entry.map(key).filter_map(|(name, node)| Some((name.to_owned(), read(node).or_report(problems)?))).collect()
}

fn units(entry: &MergedApplication) -> Result<usize, Problem> {
    let Some(node) = entry.get("num_units") else { return Ok(0) };
    let count = usize::try_from(node.count()?).ok().filter(|count| *count <= MOST_UNITS);
    count.ok_or_else(|| {
        node.error(format!("the application {} has more than the limit of {MOST_UNITS} units", entry.name))
    })
}

fn node_selector(entry: &MergedApplication, kubernetes: bool) -> Result<Option<String>, Problem> {
    let to = entry.get("to").filter(|_| kubernetes).map(Node::items).transpose()?.unwrap_or_default();
    let selectors: Vec<&Node> = entry.get("placement").into_iter().chain(&to).collect();
    match selectors[..] {
        [] => Ok(None),
        [node] if !kubernetes => Err(node.error("`placement` is for Kubernetes bundles; on machines, use `to`")),
        [node] if node.text()?.split(',').all(|pair| pair.contains('=')) => node.text().map(Some),
        [node] => Err(node.error("in a Kubernetes bundle, a placement is a node selector such as `disk=ssd`")),
        [_, node, ..] => Err(node.error(format!("the application {} may have only one placement", entry.name))),
    }
}

fn exposure(node: &Node) -> Result<Exposure, Problem> {
    node.entries()?;
    let list = |key| node.get(key).map_or(Ok(Vec::new()), |list| list.texts());
    Ok(Exposure { spaces: list("expose-to-spaces")?, cidrs: list("expose-to-cidrs")? })
}

fn resource(node: &Node, settings: Settings) -> Result<CharmResource, Problem> {
    node.parse(|text| {
        let path = node.folder().join(text);
        if let Ok(revision) = text.parse() {
            Ok(CharmResource::Revision(revision))
        } else if text.starts_with(['.', '/']) || path.is_file() {
            confine(&path, settings.include_folders).map(CharmResource::File)
        } else {
            Ok(CharmResource::Image { reference: text.into(), username: None, password: None })
        }
    })
}

/// The host's annotations, then Juju's.
pub(super) fn annotations<'a: 'n, 'n>(
    entries: impl Iterator<Item = (&'a str, &'n Node<'a>)>,
    settings: Settings,
    sensitive: &mut SensitiveFields,
    problems: &mut Vec<Problem>,
) -> (BTreeMap<String, String>, BTreeMap<String, String>) {
    let (mut controls, mut others) = (BTreeMap::new(), BTreeMap::new());
    for (name, node) in entries {
        let Some(written) = node.text().or_report(problems) else { continue };
        if name.starts_with(PREFIX) {
            controls.insert(name.to_owned(), written);
        } else if let Some(included) = include(node, settings).or_report(problems) {
            let is_included = included.is_some();
            let text = included.unwrap_or(written);
            sensitive.consider("/annotations", name, &text.as_str().into(), is_included);
            others.insert(name.to_owned(), text);
        }
    }
    controls.retain(|_, value| !value.is_empty());
    others.retain(|_, value| !value.is_empty());
    (controls, others)
}

fn with_include(node: &Node, settings: Settings) -> Result<(Value, bool), Problem> {
    Ok(match include(node, settings)? {
        Some(content) => (content.into(), true),
        None => (node.scalar()?, false),
    })
}

/// The content that `include-file://` or `include-base64://` stands for; None for any other value.
fn include(node: &Node, settings: Settings) -> Result<Option<String>, Problem> {
    let read = |path| {
        // Past the limit, no more files are read.
        node.spend(0)?;
        let real = confine(&node.folder().join(path), settings.include_folders);
        let content = real.and_then(|real| read_plain(&real)).map_err(|why| node.error(why))?;
        // It is held as an option, as a secret, and in the resource.
        node.spend(4 * content.len()).map(|()| content)
    };
    match node.value.as_str().and_then(|text| text.split_once("://")) {
        Some(("include-base64", path)) => Ok(Some(STANDARD.encode(read(path)?))),
        Some(("include-file", path)) => String::from_utf8(read(path)?)
            .map(Some)
            .map_err(|_| node.error(format!("{path} is not text")).hint("use include-base64://")),
        _ => Ok(None),
    }
}
