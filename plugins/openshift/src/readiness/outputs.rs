//! Whether the tag that a BuildConfig pushes to has the image of its latest build.

use orchestrate_sdk::prelude::*;

use super::recipes::last_edit;
use crate::images::Image;
use crate::kinds::BUILD;
use crate::streams::{Supply, supply};

pub(super) struct Output<'a> {
    config: &'a Resource,
    /// `stream:tag`, or empty where the image goes elsewhere.
    name: String,
    supply: Supply<'a>,
    /// All the builds of a BuildConfig that runs them side by side. Others end in their order.
    rivals: &'a [Resource],
}

impl<'a> Output<'a> {
    pub fn of(seen: &'a Observation) -> Result<Self> {
        let (config, live) = (seen.subject(), seen.subject().live());
        let image = Image::read(live.at("spec.output.to"), config);
        let supply = image.as_ref().map_or(Ok(Supply::Unknown), |image| supply(seen, image));
        let rivals = match kubernetes::uid(config).filter(|_| live.at("spec.runPolicy").is("Parallel")) {
            Some(uid) => seen.lookup(Query::new(BUILD, "Build").within(config.namespace()).owned_by(uid))?.found(),
            None => &[],
        };
        Ok(Self { config, name: image.map(|image| image.name()).unwrap_or_default(), supply: supply?, rivals })
    }

    /// Whether it can tell what became of a build that is gone.
    pub fn is_known(&self) -> bool {
        matches!(self.supply, Supply::Has(_) | Supply::Missing(_))
    }

    pub fn is(&self, image: &Image) -> bool {
        self.name == image.name()
    }

    /// Why the tag does not have the image of `latest`, which has completed. That of a build of this run may be
    /// on its way.
    pub fn lacks(&self, latest: &Resource, is_earlier: bool) -> Option<String> {
        let tag = match self.supply {
            Supply::Missing(_) if is_earlier => {
                return Some(format!("{} no longer has the image of build {}", self.name, latest.name()));
            }
            Supply::Has(tag) => Some(tag),
            _ => None,
        };
        let has_pushed_later = |rival: &&Resource| {
            let [theirs, ours] = [*rival, latest].map(|it| it.live().at("status.completionTimestamp").text());
            let digests = rival.live().at("status.output.to.imageDigest").text().zip(tag.and_then(|it| it.digest()));
            phase(rival) == "Complete"
                && digests.map_or(theirs > ours, |(pushed, held)| pushed == held && theirs >= ours)
        };
        let rival = self.earlier(latest).find(has_pushed_later)?;
        Some(format!("build {} has pushed its image over that of build {}", rival.name(), latest.name()))
    }

    /// An earlier build that may yet push over the image of `latest`.
    pub fn unfinished(&self, latest: &Resource) -> Option<&'a Resource> {
        self.earlier(latest).find(|rival| matches!(phase(rival), "" | "New" | "Pending" | "Running"))
    }

    /// Why the tag cannot have the image of a latest build that is gone. Times in UTC sort as text.
    pub fn predates(&self) -> Option<String> {
        let live = self.config.live();
        let triggered = live.all("status.imageChangeTriggers[].lastTriggerTime").into_iter().filter_map(Field::text);
        let due = triggered.chain(last_edit(live)).max();
        match self.supply {
            Supply::Missing(_) => Some(format!("{} has no image", self.name)),
            Supply::Has(tag) if tag.filled_at().is_some_and(|at| Some(at) < due) => {
                Some(format!("the image of {} is from before its last change", self.name))
            }
            _ => None,
        }
    }

    fn earlier(&self, latest: &Resource) -> impl Iterator<Item = &'a Resource> + use<'a> {
        let number = |build: &Resource| build.annotation("openshift.io/build.number")?.parse::<u64>().ok();
        let (last, target) = (number(latest), latest.live().at("spec.output.to").to_value());
        self.rivals.iter().filter(move |it| number(it) < last && it.live().at("spec.output.to").to_value() == target)
    }
}

fn phase(build: &Resource) -> &str {
    build.live().at("status.phase").scalar()
}
