//! `orchestrate completions` and `orchestrate man`.

use std::path::{Path, PathBuf};

use clap_mangen::Man;
use orchestrate_core::Problem;

use crate::app::App;
use crate::failure::{Exit, Outcome};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate completions bash > ~/.local/share/bash-completion/completions/orchestrate
  orchestrate completions fish > ~/.config/fish/completions/orchestrate.fish")]
pub(crate) struct CompletionsArgs {
    /// The shell
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  orchestrate man > orchestrate.1
  orchestrate man ~/.local/share/man/man1")]
pub(crate) struct ManArgs {
    /// Write all pages into this folder
    folder: Option<PathBuf>,
}

pub(crate) fn completions(app: &App, mut cli: clap::Command, args: &CompletionsArgs) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "orchestrate", &mut script);
    app.console.print_raw(&String::from_utf8_lossy(&script));
    Ok(Exit::Done)
}

pub(crate) fn man(app: &App, cli: clap::Command, args: &ManArgs) -> Outcome {
    let mut cli = cli.disable_help_subcommand(true);
    cli.build();
    match &args.folder {
        None => app.console.print_raw(&page(&cli)),
        Some(folder) => std::fs::create_dir_all(folder)
            .and_then(|()| write_pages(&cli, folder))
            .map_err(|error| Problem::error(format!("cannot write to {}: {error}", folder.display())))?,
    }
    Ok(Exit::Done)
}

fn write_pages(command: &clap::Command, folder: &Path) -> std::io::Result<()> {
    std::fs::write(folder.join(Man::new(command.clone()).get_filename()), page(command))?;
    command.get_subcommands().try_for_each(|command| write_pages(command, folder))
}

fn page(command: &clap::Command) -> String {
    let mut page = Vec::new();
    let source = concat!("orchestrate ", env!("CARGO_PKG_VERSION"));
    Man::new(command.clone()).source(source).render(&mut page).expect("writing to memory cannot fail");
    // Left as they are, the examples would be filled like a paragraph.
    String::from_utf8_lossy(&page).replace(".SH EXTRA\nExamples:\n", ".SH EXAMPLES\n.nf\n")
}
