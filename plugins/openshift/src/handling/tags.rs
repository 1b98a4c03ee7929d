//! An ImageStreamTag and an entry in its stream's `spec.tags` are one thing, which an input may spell either way.

use std::collections::BTreeSet;

use orchestrate_sdk::prelude::*;

use crate::kinds::IMAGE;

/// To prune the ImageStreamTag would take away the tag that its stream now declares, with all its images.
pub(super) fn spare_moved(batch: &Batch, handling: &mut Handling) {
    let mut declared = BTreeSet::new();
    for stream in batch.of_kind(IMAGE, "ImageStream").filter(|it| it.intent() == Intent::Present) {
        let tags = stream.desired().all("spec.tags[].name");
        declared.extend(tags.iter().map(|tag| (stream.namespace(), format!("{}:{}", stream.name(), tag.scalar()))));
    }
    for tag in batch.of_kind(IMAGE, "ImageStreamTag").filter(|it| it.intent() == Intent::Pruned) {
        if declared.contains(&(tag.namespace(), tag.name().into())) {
            handling.add(tag, Treatment::Skip, "moved-tag", "its ImageStream declares it now");
        }
    }
}
