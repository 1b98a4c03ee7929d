//! The parts of a status that report for themselves, as the racks of a database or the tasks of a connector do.

use orchestrate_sdk::prelude::*;

use super::words::Words;

/// `racks.NAME` and `connector.tasks[]` lie this deep.
const DEPTH: usize = 3;

/// What is under such a key is over, yet to come or on the side, and may stay in trouble while all is well.
const ASIDE: &str = "backup backups conditions config desired events histories history last old previous recent \
    restore restores result results runs spec target template";

pub(super) fn is_aside(key: &str) -> bool {
    Words::of(key).has(ASIDE)
}

/// The objects below a status.
pub(super) fn of(status: Field<'_>) -> Vec<Field<'_>> {
    let (mut parts, mut level) = (Vec::new(), vec![status]);
    for _ in 0..DEPTH {
        let children = level.iter().flat_map(|field| field.items().chain(field.entries().map(|(_, child)| child)));
        level = children.filter(|child| (child.is_object() || child.is_list()) && !is_aside(child.key())).collect();
        parts.extend(level.iter().filter(|part| part.is_object()));
    }
    parts
}
