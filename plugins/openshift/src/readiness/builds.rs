//! Builds, and the BuildConfigs that start them.

use orchestrate_sdk::prelude::*;

use super::outputs::Output;
use super::{TO_RECOVER, pauses, recipes};
use crate::images::Image;
use crate::kinds::BUILD;
use crate::streams::{Supply, supply};

const RULE: &str = "build";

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
    Verdict::new(health, RULE, format!("build {} {state}{detail}", build.name()))
}

pub(super) fn build_config(seen: &Observation) -> Result<Verdict> {
    let (config, live) = (seen.subject(), seen.subject().live());
    let base_image = Image::read(base_of(live), config);
    let base = base_image.as_ref().map_or(Ok(Supply::Unknown), |image| supply(seen, image));
    let (triggered, latest, output) = (pending_trigger(seen), latest_build(seen), Output::of(seen));
    let (base, triggered, latest, output) = (base?, triggered?, latest?, output?);

    let number = live.at("status.lastVersion").integer().unwrap_or(0);
    let is_earlier = seen.before().at("status.lastVersion").integer() == Some(number);
    let (is_automatic, name) = (is_automatic(config), format!("{}-{number}", config.name()));
    let command = format!("`oc start-build -n {} {}`", config.namespace().unwrap_or_default(), config.name());
    let may_start = is_automatic && seen.may_request();
    let start = |why: &str| match (base, &base_image) {
        (Supply::Importing | Supply::Missing(_), Some(image)) => waiting_for(image),
        // The server refuses this if another build has started meanwhile.
        _ => {
            let cause = json!([{"message": recipes::APPLIED}]);
            let body = json!({"kind": "BuildRequest", "metadata": {"name": config.name()}, "lastVersion": number, "triggeredBy": cause});
            Verdict::progressing(RULE, why)
                .request(Request::post("instantiate", body), format!("starting a build, since {why}"))
        }
    };
    // A controller that has met an error, or has not noticed that a pause is over, may never come back to it.
    let await_controller = |why: &str| match may_start && seen.clock().unchanged >= TO_RECOVER {
        true => start(why),
        false => Verdict::progressing(RULE, why).recheck(TO_RECOVER),
    };
    let builds = match (latest, triggered.filter(|_| is_automatic)) {
        (None, _) if !is_automatic => {
            return Ok(Verdict::ready(RULE, format!("no trigger starts a build: use {command}")));
        }
        (None, _) => return Ok(await_controller("its first build has not started")),
        (_, Some((image, Supply::Importing))) => return Ok(waiting_for(&image)),
        (_, Some((image, _))) => {
            return Ok(await_controller(&format!("no build has started from the image of {}", image.name())));
        }
        (Some(Lookup::Forbidden), _) => return Ok(Verdict::progressing(RULE, "you may not read its builds")),
        (Some(Lookup::Offline), _) => {
            return Ok(Verdict::progressing(RULE, "its latest build is not among the saved objects"));
        }
        (Some(builds), _) => builds,
    };
    let not_live = |why: String| {
        let reason = format!("{why}, so it is not live: use {command}");
        match () {
            () if may_start => start(&why),
            () if is_automatic && seen.operation() == Operation::Observe => Verdict::progressing(RULE, reason),
            () => pauses::idle(seen, RULE, &reason),
        }
    };
    if recipes::is_outdated(seen, builds.first(), base) {
        return Ok(not_live(format!("it has changed since build {name}")));
    }
    let Some(latest) = builds.first() else {
        let pruned = Verdict::ready(RULE, "its latest build has been pruned");
        let gone = |why: &str| format!("build {name} is gone, and {why}");
        let is_kept = |limit: &str| live.get("spec").get(limit).integer() != Some(0);
        let is_success = is_kept("failedBuildsHistoryLimit") && !is_kept("successfulBuildsHistoryLimit");
        // What only a person builds is ready with no build at all.
        let is_in_doubt = !output.is_known() && !is_success && (is_automatic || !is_earlier);
        let doubt = is_in_doubt.then(|| "nothing says how it ended (keep some builds in its history)".into());
        return Ok(match output.predates().or(doubt) {
            Some(why) if is_earlier => not_live(gone(&why)).hold(BUILD_APPEARS_WITHIN),
            None if is_earlier => pruned.hold(BUILD_APPEARS_WITHIN),
            _ if seen.clock().unchanged < BUILD_APPEARS_WITHIN => {
                Verdict::progressing(RULE, format!("build {name} has not started")).recheck(BUILD_APPEARS_WITHIN)
            }
            Some(why) => Verdict::failed(RULE, gone(&why)).hold(BUILD_APPEARS_WITHIN),
            None => pruned,
        });
    };
    let verdict = build(latest);
    Ok(match verdict.health {
        Health::Failed if is_earlier && may_start => start(&verdict.reason),
        Health::Failed if is_earlier => Verdict::failed(RULE, format!("{}; {command} tries again", verdict.reason)),
        Health::Ready => match (output.unfinished(latest), output.lacks(latest, is_earlier), &base_image) {
            (Some(rival), ..) => {
                Verdict::progressing(RULE, format!("build {} is earlier, and may yet push its image", rival.name()))
            }
            (_, Some(why), _) => not_live(why),
            (.., Some(image)) if has_moved_on(base, latest) && !output.is(image) => {
                let remark = format!("the new image of {} is not live, since no trigger builds from it", image.name());
                Verdict::ready(RULE, format!("{}; {remark}: use {command}", verdict.reason))
            }
            _ => verdict,
        },
        _ => verdict,
    })
}

fn has_moved_on(base: Supply, build: &Resource) -> bool {
    let from = base_of(build.live());
    matches!(base, Supply::Has(tag) if from.get("kind").is("DockerImage") && !tag.is(from.get("name").scalar()))
}

fn waiting_for(image: &Image) -> Verdict {
    Verdict::progressing(RULE, format!("waiting for the image {}", image.name()))
}

fn base_of(config: Field<'_>) -> Field<'_> {
    config.all("spec.strategy.*.from").pop().unwrap_or_default()
}

fn is_on_image(trigger: &Field) -> bool {
    trigger.get("type").scalar().eq_ignore_ascii_case("ImageChange") && !trigger.at("imageChange.paused").is_true()
}

/// Whether it is meant to build by itself. A binary build has no source until someone uploads it.
fn is_automatic(config: &Resource) -> bool {
    let spec = config.live().get("spec");
    spec.get("triggers").items().any(|trigger| is_on_image(&trigger) || trigger.get("type").is("ConfigChange"))
        && !(spec.at("source.binary").exists() || spec.at("source.type").is("Binary"))
        && config.annotation("openshift.io/build-config.paused") != Some("true")
}

/// An image that is about to start a build: it is being imported, or its trigger has not recorded it.
fn pending_trigger(seen: &Observation) -> Result<Option<(Image, Supply<'_>)>> {
    let (config, live) = (seen.subject(), seen.subject().live());
    let records = live.at("status.imageChangeTriggers");
    let pending = |trigger: Field| {
        let from = Some(trigger.at("imageChange.from")).filter(|from| from.exists()).unwrap_or(base_of(live));
        let image = Image::read(from, config)?;
        let supply = match supply(seen, &image) {
            Ok(supply) => supply,
            Err(open) => return Some(Err(open)),
        };
        let own = records.items().filter(|record| record.at("from.name").is(from.get("name").scalar()));
        // Before 4.8 the record was in the trigger itself.
        let mut built = own.chain([trigger.get("imageChange")]).filter_map(|it| it.get("lastTriggeredImageID").text());
        let is_pending = match supply {
            Supply::Importing => true,
            Supply::Has(tag) => !built.any(|image| tag.is(image)),
            Supply::Unknown => image.tag.is_some() && records.at("0").exists() && built.next().is_none(),
            Supply::Missing(_) => false,
        };
        is_pending.then_some(Ok((image, supply)))
    };
    // Every lookup is made before the first one that is still open ends the call.
    let all: Vec<_> = live.at("spec.triggers").items().filter(is_on_image).filter_map(pending).collect();
    all.into_iter().next().transpose()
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
