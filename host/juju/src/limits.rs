//! What holds for bundles and Terraform plans alike.

use orchestrate_core::{Origin, Problem};
use orchestrate_input::limits::drop_excess;
use orchestrate_input::may_show_secret;

/// The memory that one bundle may take while it is read.
pub(crate) const MEMORY: usize = orchestrate_hcl::MEMORY;

/// Roughly what a resource takes in memory, apart from its text.
pub(crate) const RESOURCE_WEIGHT: usize = 2_000;

/// Searching a larger file for secrets, once for each problem, would take long. It gets no snippets.
const SEARCHED_BYTES: usize = 256 << 10;

/// Keeps as many problems as anyone reads, errors first, and takes away the snippets that could show a secret.
pub(crate) fn prepare_for_showing(problems: &mut Vec<Problem>) {
    if let Some(left_out) = drop_excess(problems) {
        problems.push(Problem::warning(format!("there are {left_out} more problems")));
    }
    for problem in problems {
        problem.sensitive |= problem.origin.as_ref().is_some_and(|Origin { source, line, .. }| {
            source.text.len() > SEARCHED_BYTES || may_show_secret(&source.text, *line as usize)
        });
    }
}
