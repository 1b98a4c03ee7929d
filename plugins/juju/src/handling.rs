//! Exceptions to a plain apply.

use orchestrate_sdk::prelude::*;

use crate::inventory::is_existing;

pub(crate) fn handle(batch: &Batch, handling: &mut Handling) {
    for resource in batch.resources().iter().filter(|resource| is_existing(resource)) {
        let treatment = if resource.intent() == Intent::Present { Treatment::AwaitOnly } else { Treatment::Skip };
        handling.add(resource, treatment, "existing", "the input refers to it and does not declare it");
    }
}
