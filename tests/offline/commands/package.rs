//! `xtask/package`, given the binary under test.

use std::process::Command;

use orchestrate_harness::{Orchestrate, Outcome, repository};

#[test]
fn the_archive_runs_the_main_job_with_no_other_program() {
    let user = Orchestrate::new().env("PATH", "");
    let (home, binary) = (user.folder(), user.command(&[]));
    let run = |command: &mut Command| Outcome::from(command.current_dir(home).output().unwrap()).succeeds();
    let archive = run(Command::new(repository().join("xtask/package")).arg(".").arg(binary.get_program())).stdout;
    run(Command::new("tar").args(["-xf", archive.trim(), "--strip-components=1"]));

    for (file, text) in [
        ("doc/orchestrate/LICENSE", "Apache License"),
        ("doc/orchestrate/THIRD-PARTY-LICENSES", "Copyright (c) Tokio Contributors"),
        ("man/man1/orchestrate.1", ".SH EXAMPLES\n.nf\n"),
        ("man/man1/orchestrate-apply.1", r"\-\-prune"),
        ("man/man1/orchestrate-plugin-new.1", r"\-\-lang"),
        ("bash-completion/completions/orchestrate", "--keep-order"),
        ("zsh/site-functions/_orchestrate", "#compdef orchestrate"),
        ("fish/vendor_completions.d/orchestrate.fish", "complete -c orchestrate"),
    ] {
        assert!(std::fs::read_to_string(home.join("share").join(file)).unwrap().contains(text), "{file}");
    }
    let mut installed = Command::new(home.join("bin/orchestrate"));
    installed.env_clear().envs(binary.get_envs().filter_map(|(name, value)| Some((name, value?))));
    run(installed.args(["apply", "--simulate", "share/doc/orchestrate/examples/parks"])).says("7 ready");
}
