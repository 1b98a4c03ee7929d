//! The delete hooks of a release that goes, and is not in the input, come out of its stored rendering.

use std::collections::{HashMap, HashSet};

use orchestrate_core::backend::{Request, Survey};
use orchestrate_core::{Body, Intent, Name, Problem, Resource};
use serde_json::{Value, json};

use super::api::{ApiResult, Collection};
use super::cluster::{Cluster, RunState};
use super::helm_records::resource_of;
use super::metadata::Object;
use super::projects;
use crate::release::{RELEASE, Rendering};

const HOOK: &str = "helm.sh/hook";

/// Adds the hooks as resources to remove, and tells the rules, which decide what runs.
pub(super) async fn survey(
    cluster: &Cluster,
    survey: &mut Survey,
    run: &mut RunState,
    request: &Request,
) -> ApiResult<()> {
    if survey.unlisted.is_some() {
        // Nothing is pruned then.
        return Ok(());
    }
    let input = survey.resources.iter().filter(|it| run.is_teardown && it.desired.is_some());
    let in_input: HashSet<_> = input.filter_map(|it| it.annotations.get(RELEASE)).map(String::as_str).collect();
    let leaving = survey.resources.iter().filter(|it| goes(it, run) && it.name.kind == "Secret");
    let renderings = leaving.filter_map(|secret| {
        let live = secret.live.as_ref().filter(|live| run.keeps(secret, live).is_none())?;
        let release = live.annotation(RELEASE).filter(|it| !in_input.contains(it))?;
        Some((release.to_owned(), secret.intent, Rendering::in_secret(live.value())?))
    });
    for (release, intent, rendering) in Vec::from_iter(renderings) {
        let namespace = release.split('/').next().unwrap_or_default();
        let all = rendering.manifests.iter().filter_map(|it| resource_of(cluster, namespace, it));
        let (hooks, objects): (Vec<_>, Vec<_>) = all.partition(|it| it.annotations.contains_key(HOOK));
        let hooks = Vec::from_iter(hooks.into_iter().filter(|it| it.annotations[HOOK].contains("-delete")));
        if hooks.is_empty() {
            continue;
        }
        let known: HashMap<_, _> = survey.resources.iter().enumerate().map(|(at, it)| (it.name.clone(), at)).collect();
        let obstacle = match request.is_recalled && !run.is_teardown {
            true => Some("this is a rollback".into()),
            false => survivor(cluster, &objects, |name| Some(&survey.resources[*known.get(name)?]), run).await?,
        };
        if let Some(reason) = obstacle {
            let names = Vec::from_iter(hooks.iter().map(|it| it.name.name.as_str())).join(", ");
            let message = format!("the delete hooks of release {release} do not run, since {reason}: {names}");
            survey.problems.push(Problem::warning(message));
            continue;
        }
        for mut hook in hooks {
            hook.annotations.insert(RELEASE.into(), release.clone());
            hook.intent = intent;
            match known.get(&hook.name).map(|&at| &mut survey.resources[at]) {
                Some(left) if goes(left, run) && left.annotations.contains_key(HOOK) => {
                    (left.desired, left.annotations) = (hook.desired, hook.annotations);
                }
                // What has its name serves in its place.
                Some(_) => {}
                None => survey.resources.push(Resource { live: read(cluster, &hook.name).await?, ..hook }),
            }
        }
        let states = survey.facts.entry("releases").or_insert_with(|| json!({}));
        states[&release] = Value::from("uninstall");
        run.uninstalled.insert(release);
    }
    Ok(())
}

fn goes(member: &Resource, run: &RunState) -> bool {
    member.intent == Intent::Pruned || (run.is_teardown && member.desired.is_none())
}

/// Why the release lives on, as under another name or as manifests. A hook would then clean up after what still runs.
async fn survivor<'a>(
    cluster: &Cluster,
    objects: &[Resource],
    surveyed: impl Fn(&Name) -> Option<&'a Resource>,
    run: &RunState,
) -> ApiResult<Option<String>> {
    // Releases share these, and leave them behind.
    let is_telling = |name: &Name| projects::namespace_of(name).is_none() && name.kind != "CustomResourceDefinition";
    for Resource { id, name, .. } in objects.iter().filter(|it| is_telling(&it.name)) {
        let stays = match surveyed(name) {
            Some(member) if !goes(member, run) => true,
            Some(member) => member.live.as_ref().is_some_and(|live| run.is_anothers_too(live)),
            None => read(cluster, name).await?.is_some_and(|live| live.annotation("helm.sh/resource-policy").is_none()),
        };
        if stays {
            return Ok(Some(format!("{id} stays")));
        }
    }
    Ok(None)
}

async fn read(cluster: &Cluster, name: &Name) -> ApiResult<Option<Body>> {
    let Some(kind) = cluster.server.catalog.served(&name.group, &name.kind, None) else { return Ok(None) };
    let live = cluster.server.read(&Collection::of(kind, name.namespace.as_deref()), &name.name).await?;
    Ok(live.map(|live| cluster.server.marked(&live)))
}
