//! Image streams and their tags. A tag with no `from` is filled by a build, which waits for the stream.

use orchestrate_sdk::Value;
use orchestrate_sdk::prelude::*;

use super::TO_RECOVER;
use crate::kinds::IMAGE;
use crate::streams::{Supply, Tag, import_failure, supply};

const RULE: &str = "image-import";
const IDLE: &str = "no import is pending";

/// The server sets it after any import, whatever the outcome.
const CHECKED: &str = "openshift.io/image.dockerRepositoryCheck";

pub(super) fn image_stream(seen: &Observation) -> Result<Verdict> {
    let (stream, live) = (seen.subject(), seen.subject().live());
    let tags: Vec<_> = live.at("spec.tags").items().map(|tag| Tag::of(live, tag.get("name").scalar())).collect();
    let had_failed = |tag: &Tag| {
        let old = Tag::of(seen.before(), tag.name());
        old.failure().is_some_and(|it| old.is_about_spec(it.field) && !old.is_current())
            && old.spec.at("from.name").is(tag.spec.at("from.name").scalar())
    };
    let retried: Vec<_> = tags.iter().copied().filter(had_failed).collect();
    // All are judged before the first `?`, so that their lookups are made at once.
    let verdicts: Vec<_> = tags.iter().map(|tag| of_tag(seen, stream.name(), *tag, &retried)).collect();
    let verdicts = verdicts.into_iter().collect::<Result<Vec<_>>>()?.into_iter().chain([repository(seen)]).flatten();
    let urgency = |verdict: &Verdict| match verdict.health {
        _ if !verdict.extensions.is_empty() && verdict.health == Health::Failed => 0,
        Health::Failed => 1,
        Health::Progressing => 2,
        Health::Ready => 3,
    };
    Ok(verdicts.min_by_key(urgency).unwrap_or_else(|| Verdict::ready(RULE, IDLE)))
}

/// The server hides an ImageStreamTag until it has an image, so its stream has to tell.
pub(super) fn image_stream_tag(seen: &Observation) -> Result<Verdict> {
    let subject = seen.subject();
    let (stream, name) = subject.name().split_once(':').unwrap_or((subject.name(), "latest"));
    let streams = seen.lookup(Query::new(IMAGE, "ImageStream").within(subject.namespace()).named(stream))?;
    if !streams.is_known() && subject.live().at("image.metadata.name").text().is_some() {
        return Ok(Verdict::ready(RULE, "it has an image"));
    }
    let tag = Tag::of(streams.first().map(Resource::live).unwrap_or_default(), name);
    let is_as_wanted = match subject.desired().at("tag.from.name").text() {
        Some(from) => tag.spec.at("from.name").is(from),
        None => streams.first().is_some(),
    };
    if !is_as_wanted {
        return Ok(Verdict::progressing(RULE, format!("ImageStream {stream} does not have this tag yet")));
    }
    // Where the run could not read it, the reply to the run's write has what the server hid.
    let found = [seen.before(), subject.live(), seen.last_seen()].into_iter().find(|body| body.exists());
    let generation = |holder| import_failure(holder).and_then(|it| it.field.get("generation").integer());
    let had_failed = tag.failure().is_some_and(|it| it.field.get("generation").integer() == found.and_then(generation));
    let verdict = of_tag(seen, stream, tag, &Vec::from_iter(had_failed.then_some(tag)))?;
    Ok(verdict.unwrap_or_else(|| Verdict::ready(RULE, IDLE)))
}

/// None where there is nothing to say. `retried` are the tags whose import had failed before this run.
fn of_tag(seen: &Observation, stream: &str, tag: Tag, retried: &[Tag]) -> Result<Option<Verdict>> {
    if tag.is_current() {
        return Ok(None);
    }
    if !tag.is_imported() {
        return copy(seen, stream, tag);
    }
    let name = tag.name();
    let pending = Verdict::progressing(RULE, format!("tag {name} is being imported"));
    let Some(failure) = tag.failure() else { return Ok(Some(pending)) };
    let reason = format!("tag {name} was not imported: {}", failure.explain());
    let again = |tags: &[Tag]| {
        let image = |tag: &Tag| {
            let [from, import, reference] =
                ["from", "importPolicy", "referencePolicy"].map(|it| tag.spec.get(it).to_value());
            json!({"from": from, "to": {"name": tag.name()}, "importPolicy": import, "referencePolicy": reference})
        };
        import(Verdict::failed(RULE, &reason), stream, "images", tags.iter().map(image).collect())
    };
    Ok(Some(match tag.is_about_spec(failure.field) {
        // The server does not record a failure whose words are those of the last one, so only a try of ours can tell.
        false if seen.may_request() && seen.clock().unchanged >= TO_RECOVER => again(&[tag]),
        false => pending.recheck(TO_RECOVER),
        true if !retried.iter().any(|it| it.name() == name) => Verdict::failed(RULE, &reason),
        true if seen.may_request() => again(retried),
        true => Verdict::failed(RULE, format!("{reason}; {} tries again", command(seen, &format!("{stream}:{name}")))),
    }))
}

/// The server copies another stream's image only as the tag is written, and then only if there is one.
fn copy(seen: &Observation, stream: &str, tag: Tag) -> Result<Option<Verdict>> {
    let Some((Some(source), _)) = tag.source() else { return Ok(None) };
    let (name, from) = (tag.name(), source.name());
    Ok(Some(match supply(seen, &source)? {
        Supply::Unknown => return Ok(None),
        Supply::Has(source) if tag.latest().is_some_and(|image| source.is(image)) => return Ok(None),
        Supply::Importing => Verdict::progressing(RULE, format!("tag {name} waits for the import of {from}")),
        Supply::Missing(_) => {
            Verdict::ready(RULE, format!("{from} has no image for tag {name} yet: apply again once it has"))
        }
        Supply::Has(source) if seen.may_request() && source.digest().is_some() => {
            // With this mark, the server names an image of its own registry by the stream that receives it.
            let marks = json!({"openshift.io/image.managed": source.is_pushed().to_string()});
            let image = json!({"metadata": {"name": source.digest(), "annotations": marks}, "dockerImageReference": source.latest()});
            let mapping = json!({"metadata": {"name": stream}, "tag": name, "image": image});
            Verdict::progressing(RULE, format!("tag {name} does not have the image of {from} yet"))
                .request(Request::create("ImageStreamMapping", mapping), format!("copying {from} to tag {name}"))
        }
        Supply::Has(_) => {
            let namespace = seen.subject().namespace().unwrap_or_default();
            let command = format!("oc tag {}/{from} {namespace}/{stream}:{name}", source.namespace.unwrap_or_default());
            super::advisory(seen, RULE, format!("tag {name} does not have the image of {from}: use `{command}`"))
        }
    }))
}

/// A whole repository is imported only for a stream that has never had an import, and a failure leaves no condition.
fn repository(seen: &Observation) -> Option<Verdict> {
    let (stream, live) = (seen.subject(), seen.subject().live());
    let repository = live.at("spec.dockerImageRepository").text().filter(|it| !it.is_empty())?;
    let is_checked = |body: Field| body.at("metadata.annotations").get(CHECKED).exists();
    if !is_checked(live) {
        return Some(Verdict::progressing(RULE, format!("the repository {repository} is being imported")));
    }
    let path = repository.trim_start_matches("docker.io/");
    let images = live.all("status.tags[].items[].dockerImageReference");
    let is_from_there = |image: &Field| image.scalar().split('@').next().is_some_and(|it| it.ends_with(path));
    let is_new = !seen.before().at("spec.dockerImageRepository").is(repository);
    // The stream's own tags may hide all of the repository's.
    let has_own = !images.is_empty()
        && live.at("spec.tags").items().any(|tag| Tag::of(live, tag.get("name").scalar()).is_current());
    if images.iter().any(is_from_there) || (has_own && !is_new) {
        return None;
    }
    let reason = format!("nothing was imported from the repository {repository}");
    Some(match is_checked(seen.before()) && seen.may_request() {
        true => {
            let is_insecure = stream.annotation("openshift.io/image.insecureRepository") == Some("true");
            let from = json!({"kind": "DockerImage", "name": repository});
            let spec = json!({"from": from, "importPolicy": {"insecure": is_insecure}});
            import(Verdict::failed(RULE, reason), stream.name(), "repository", spec)
        }
        false => {
            Verdict::failed(RULE, format!("{reason}; {} says why", command(seen, &format!("{} --all", stream.name()))))
        }
    })
}

/// The server answers this request once the stream has its outcome.
fn import(verdict: Verdict, stream: &str, key: &str, what: Value) -> Verdict {
    let body = json!({"metadata": {"name": stream}, "spec": {"import": true, key: what}});
    verdict.request(Request::create("ImageStreamImport", body), "importing again")
}

fn command(seen: &Observation, what: &str) -> String {
    format!("`oc import-image -n {} {what}`", seen.subject().namespace().unwrap_or_default())
}
