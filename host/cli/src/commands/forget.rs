//! `orchestrate forget`.

use orchestrate_core::backend::Simulation;

use crate::app::{App, real_runtime};
use crate::args::{BackendArgs, InputArgs, TargetArgs};
use crate::by_name::not_recorded;
use crate::failure::{Exit, Failure, Outcome};
use crate::output::count;
use crate::{connect, inputs};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate forget -n shop --name shop
  orchestrate forget -m prod --name shop")]
pub(crate) struct ForgetArgs {
    /// The application
    #[arg(long, value_name = "APP")]
    name: String,
    /// Accepted as by `delete`; nothing is deleted, so nothing is asked
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    backend: BackendArgs,
}

pub(crate) fn run(app: &App, args: &ForgetArgs) -> Outcome {
    let input = InputArgs { target: args.target.clone(), ..InputArgs::default() };
    let inputs = inputs::resolve(&app.config, &[], &input, Some(&args.backend))?;
    let simulation = args.backend.simulate.then(Simulation::default);
    let connectors = connect::connectors(&args.backend, inputs.namespace.as_deref(), simulation, &app.secrets);
    let name = &args.name;
    real_runtime()?.block_on(async {
        let records = connect::records(&connectors, &args.target, &inputs.each, &app.console).await?;
        let mut is_forgotten = false;
        for (target, _) in records.iter().filter(|(_, all)| all.iter().any(|each| each.name == *name)) {
            let backend = connectors[target.provider].connect(&target.name).await?;
            let forgotten = orchestrate_engine::forget(&*backend, name).await;
            let Some(members) = forgotten.map_err(|problem| Failure { problems: vec![problem], exit: Exit::Failed })?
            else {
                continue;
            };
            let (members, place) = (count(members, "resource"), backend.describe());
            app.console.print(&format!("Application {name} is forgotten on {place}, and its {members} left in place."));
            is_forgotten = true;
        }
        if !is_forgotten {
            return Err(not_recorded(name).into());
        }
        Ok(Exit::Done)
    })
}
