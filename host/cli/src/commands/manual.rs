//! `orchestrate completions` and `orchestrate man`.

use clap::CommandFactory;
use orchestrate_core::Problem;

use crate::app::App;
use crate::args::Cli;
use crate::failure::{Exit, Outcome};

#[derive(clap::Args)]
pub(crate) struct CompletionsArgs {
    shell: clap_complete::Shell,
}

pub(crate) fn completions(app: &App, args: &CompletionsArgs) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "orchestrate", &mut script);
    app.console.print_raw(&String::from_utf8_lossy(&script));
    Ok(Exit::Done)
}

pub(crate) fn man(app: &App) -> Outcome {
    let mut page = Vec::new();
    let rendered = clap_mangen::Man::new(Cli::command()).render(&mut page);
    rendered.map_err(|error| Problem::error(format!("cannot render the manual page: {error}")))?;
    app.console.print_raw(&String::from_utf8_lossy(&page));
    Ok(Exit::Done)
}
