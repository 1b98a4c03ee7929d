//! Builds that fail, and images that never come.

use orchestrate_sdk::prelude::*;

use super::{latest_warning, workloads};
use crate::images::Image;
use crate::kinds::{BUILD, IMAGE};
use crate::readiness::latest_build;

const RULE: &str = "build-trouble";

pub(super) fn build_config(seen: &Observation) -> Result<Option<Cause>> {
    match latest_build(seen)? {
        Some(builds) => builds.first().map_or(Ok(None), |latest| build(seen, latest)),
        None => match seen
            .subject()
            .live()
            .all("spec.strategy.*.from")
            .into_iter()
            .find_map(|it| Image::read(it, seen.subject()))
        {
            Some(image) => missing_image(seen, &image),
            None => Ok(None),
        },
    }
}

pub(super) fn build(seen: &Observation, build: &Resource) -> Result<Option<Cause>> {
    let (name, status) = (build.name(), build.live().get("status"));
    let pod = build.annotation("openshift.io/build.pod-name").map_or_else(|| format!("{name}-build"), String::from);
    let pods = seen.lookup(Query::new("", "Pod").within(build.namespace()).named(&pod))?;
    if matches!(status.get("phase").scalar(), "Failed" | "Error") {
        // The verdict has the build's own message.
        let cause = Cause::new(RULE, format!("{} in pod {pod}", status.get("reason").text().unwrap_or("it failed")));
        let logs = LogSource::new("Pod", build.namespace(), &pod);
        return Ok(Some(
            match (status.get("logSnippet").text(), pods.first().and_then(|it| crate::readiness::trouble(it.live()))) {
                (Some(snippet), _) => Cause { message: format!("{}\n{snippet}", cause.message), ..cause },
                (None, Some(trouble)) => cause.logs(logs.container(trouble.container)),
                (None, None) => cause.logs(logs),
            },
        ));
    }
    if let Some(cause) = workloads::in_pods(seen, &pods.found().iter().collect::<Vec<_>>())? {
        return Ok(Some(cause));
    }
    Ok(latest_warning(seen, build)?.map(|warning| Cause::new(RULE, warning)))
}

/// Why a tag has no image, if it has none.
pub(super) fn missing_image(seen: &Observation, image: &Image) -> Result<Option<Cause>> {
    let namespace = image.namespace.as_deref();
    let streams = seen.lookup(Query::new(IMAGE, "ImageStream").within(namespace).named(&image.stream));
    let configs = seen.lookup(Query::new(BUILD, "BuildConfig").within(namespace));
    let (streams, configs, name) = (streams?, configs?, image.name());
    let Some(stream) = streams.first() else {
        let id = key("ImageStream", namespace, &image.stream);
        return Ok(streams.is_known().then(|| Cause::new(RULE, format!("there is no {id}"))));
    };
    let is_filled =
        |tag: Field| image.tag.as_deref().is_none_or(|it| tag.get("tag").is(it)) && tag.at("items.0").exists();
    if stream.live().at("status.tags").items().any(is_filled) {
        return Ok(None);
    }
    let pushes = |config: &&Resource| {
        Image::read(config.live().at("spec.output.to"), config).is_some_and(|it| it.tag_key() == image.tag_key())
    };
    let why = match configs.found().iter().find(pushes) {
        Some(config) if config.live().at("status.lastVersion").integer() > Some(0) => {
            format!("BuildConfig {} has not pushed it yet", config.name())
        }
        Some(config) => format!("no build has started: try `oc start-build {}`", config.name()),
        None => format!("nothing has pushed or imported {name}"),
    };
    Ok(Some(Cause::new(RULE, why)))
}
