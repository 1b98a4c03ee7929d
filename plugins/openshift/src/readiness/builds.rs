//! Builds and image streams.

use orchestrate_sdk::kubernetes::Condition;
use orchestrate_sdk::prelude::*;

use crate::kinds::BUILD;

/// A BuildConfig counts a build a moment before the Build exists.
const BUILD_APPEARS_WITHIN: f64 = 5.0;

pub(super) fn build(build: &Resource) -> Verdict {
    let status = build.live().get("status");
    let detail =
        status.get("message").text().or(status.get("reason").text()).map(|it| format!(": {it}")).unwrap_or_default();
    let (health, state) = match status.get("phase").scalar() {
        "Complete" => (Health::Ready, "has completed"),
        "Failed" | "Error" => (Health::Failed, "has failed"),
        "Cancelled" => (Health::Failed, "was cancelled"),
        "Running" => (Health::Progressing, "is running"),
        _ => (Health::Progressing, "has not started"),
    };
    Verdict::new(health, "build", format!("build {} {state}{detail}", build.name()))
}

pub(super) fn build_config(seen: &Observation) -> Result<Verdict> {
    let live = seen.subject().live();
    let Some(builds) = latest_build(seen)? else {
        let starts = |trigger: Field| match trigger.get("type").scalar() {
            "ImageChange" | "imageChange" => !trigger.at("imageChange.paused").is_true(),
            kind => kind == "ConfigChange",
        };
        // A binary build has no source until someone uploads it.
        let is_binary = live.at("spec.source.binary").exists() || live.at("spec.source.type").is("Binary");
        return Ok(if live.at("spec.triggers").items().any(starts) && !is_binary {
            Verdict::progressing("build", "its first build has not started")
        } else {
            Verdict::ready("build", "no trigger starts a build: use `oc start-build`")
        });
    };
    Ok(match builds {
        Lookup::Found(found) => build(&found[0]),
        Lookup::NotFound => Verdict::ready("build", "its latest build has been pruned").hold(BUILD_APPEARS_WITHIN),
        Lookup::Forbidden => Verdict::progressing("build", "you may not read its builds"),
        Lookup::Offline => Verdict::progressing("build", "its latest build is not among the saved objects"),
    })
}

/// None when the BuildConfig has never built.
pub(crate) fn latest_build(seen: &Observation) -> Result<Option<&Lookup>> {
    let config = seen.subject();
    let Some(number) = config.live().at("status.lastVersion").integer().filter(|number| *number > 0) else {
        return Ok(None);
    };
    let name = format!("{}-{number}", config.name());
    seen.lookup(Query::new(BUILD, "Build").within(config.namespace()).named(&name)).map(Some)
}

/// Only imports count. Any other tag is filled by a build, which waits for the stream.
pub(super) fn image_stream(seen: &Observation) -> Verdict {
    let live = seen.subject().live();
    let is_import = |tag: &Field| tag.at("from.kind").is("DockerImage") && !tag.get("reference").is_true();
    let mut verdict = Verdict::ready("image-import", "no import is pending");
    for tag in live.at("spec.tags").items().filter(is_import) {
        let name = tag.get("name").scalar();
        let status = live.at("status.tags").items().find(|status| status.get("tag").is(name)).unwrap_or_default();
        let is_current = |entry: Field| {
            entry.get("generation").integer().is_none_or(|it| Some(it) >= tag.get("generation").integer())
        };
        let mut conditions = status.get("conditions").items().map(Condition::read);
        match conditions.find(|it| it.kind == "ImportSuccess" && it.is_false() && is_current(it.field)) {
            _ if status.get("items").items().any(is_current) => {}
            Some(failure) => {
                return Verdict::failed("image-import", format!("tag {name} was not imported: {}", failure.explain()));
            }
            // An import that finds the same image again adds no item.
            None if status.get("items").items().next().is_some() => {}
            None => verdict = Verdict::progressing("image-import", format!("tag {name} is being imported")),
        }
    }
    verdict
}
