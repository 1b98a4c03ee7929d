//! A problem as text.

use orchestrate_core::Problem;

use super::Console;

pub(super) fn render(console: &Console, problem: &Problem) -> String {
    console.clean(&problem.to_string())
}
