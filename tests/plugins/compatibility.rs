//! A plugin built against WIT 1.0.0 keeps working.

use std::path::Path;

use orchestrate_harness::{Orchestrate, repository};
use wit_component::WitPrinter;
use wit_parser::Resolve;

use crate::support::{FIXTURE, with_fixture, words};

#[test]
fn the_fixture_is_the_one_that_was_released() {
    assert_eq!(
        orchestrate_sandbox::digest(FIXTURE),
        "sha256:678f806db708f4b28af3f353ba49b1bbe48e9cb5cfa71a25094db2ece843d0ed"
    );
}

#[test]
fn the_fixture_answers_in_every_capability() {
    let project = with_fixture();
    project.write("everything.jsonl", include_str!("fixture/everything.jsonl"));
    project.run(&words("plugin test everything.jsonl")).succeeds();
}

/// The package as text, with no comments and one layout.
fn printed(folder: &Path) -> String {
    let mut resolve = Resolve::default();
    let (package, _) = resolve.push_dir(folder).unwrap();
    let mut printer = WitPrinter::default();
    printer.emit_docs(false).print(&resolve, package, &[]).unwrap();
    printer.output.to_string()
}

/// The released interfaces that `folder` changes or lacks, and the lines that its world has lost.
fn breaks(folder: &Path) -> Vec<String> {
    let (released, current) = (printed(&repository().join("tests/plugins/fixture/wit-1.0.0")), printed(folder));
    let mut breaks = Vec::new();
    if !current.starts_with("package orchestrate:rules@1.") {
        breaks.push("package".into());
    }
    let (_, items) = released.split_once(';').unwrap();
    for item in items.split_inclusive("\n}").map(str::trim).filter(|item| !item.is_empty()) {
        if item.starts_with("world") {
            breaks.extend(item.lines().filter(|line| !current.contains(line)).map(|line| line.trim().into()));
        } else if !current.contains(item) {
            breaks.push(item.lines().next().unwrap().trim_end_matches(" {").into());
        }
    }
    breaks
}

#[test]
fn the_wit_has_only_grown() {
    assert_eq!(breaks(&repository().join("wit")), [""; 0]);
}

#[test]
fn growth_is_told_from_change() {
    for (old, new, expected) in [
        ("world plugin {", "interface more { f: func(); }\nworld plugin { export more;", &[][..]),
        ("/// JSON text.", "/// Some JSON.", &[]),
        ("@1.0.0", "@1.1.0", &[]),
        ("@1.0.0", "@2.0.0", &["package"]),
        ("generic: bool,", "generic: bool, more: bool,", &["interface readiness"]),
        ("not-yet,", "not-yet, never,", &["interface deletion"]),
        ("export policy;", "", &["export policy;"]),
    ] {
        let copy = Orchestrate::new();
        for file in repository().join("wit").read_dir().unwrap().map(Result::unwrap) {
            let text = std::fs::read_to_string(file.path()).unwrap();
            copy.write(file.file_name().to_str().unwrap(), text.replace(old, new));
        }
        assert_eq!(breaks(copy.folder()), expected, "{new}");
    }
}
