//! Writing an input for another tool.

use orchestrate_core::{Plan, Problem, Resource, Secrets};

use crate::Printout;

/// Says a plan's order in the terms of a tool that will do the deploying.
pub trait Exporter: Sync {
    /// The value of `--to`.
    fn name(&self) -> &'static str;

    /// Refuses what the tool cannot deploy, and has the rest planned as the tool will treat it. `read_again` reads
    /// the input once more, which shows what it draws at random. It is None where the user wants that.
    fn prepare(
        &self,
        resources: &mut [Resource],
        secrets: &Secrets,
        read_again: Option<&dyn Fn() -> Vec<Resource>>,
    ) -> Vec<Problem>;

    /// `resources` include those that the plans leave out. The results are printed as they are, secrets included.
    fn write(&self, resources: &[Resource], plans: Plans<'_>) -> Printout;
}

/// Both are made with no backend.
#[derive(Clone, Copy)]
pub struct Plans<'a> {
    pub apply: &'a Plan,
    /// None where the deletion cannot be planned.
    pub delete: Option<&'a Plan>,
}
