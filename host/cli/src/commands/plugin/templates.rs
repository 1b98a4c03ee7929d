//! The files of a new project, built into the binary.

use super::project::Language;

/// A path in the project, and the text that goes there.
pub(super) type Files = &'static [(&'static str, &'static str)];

/// Files of a folder of the repository, each under its own name unless another follows `as`.
macro_rules! embed {
    ($folder:literal: $($name:literal $(as $other:literal)?),+ $(,)?) => {
        &[$(([$($other,)? $name][0], include_str!(concat!("../../../../../", $folder, "/", $name)))),+]
    };
}

pub(super) const WIT: Files = embed!("wit":
    "deletion.wit", "describe.wit", "diagnosis.wit", "handling.wit", "ordering.wit", "policy.wit", "readiness.wit",
    "types.wit", "world.wit",
);

pub(super) const COMMON: Files = embed!("host/cli/templates/common":
    "README.md", "tests/backup/expect.txt", "tests/backup/input.yaml", "tests/backup/observed.yaml",
);

/// The SDK's own manifest inherits from this repository's workspace.
pub(super) const RUST_SDK_MANIFEST: Files = embed!("host/cli/templates/rust": "sdk.toml" as "Cargo.toml");

pub(super) fn starter(language: Language) -> Files {
    match language {
        Language::Rust => embed!("host/cli/templates/rust":
            "Cargo.toml.in" as "Cargo.toml", "gitignore" as ".gitignore", "src/lib.rs",
        ),
        Language::Python => embed!("host/cli/templates/python":
            "gitignore" as ".gitignore", "requirements.txt", "rules.py",
        ),
        Language::Js => embed!("host/cli/templates/js":
            "gitignore" as ".gitignore", "jsconfig.json", "package.json", "rules.js",
        ),
    }
}

pub(super) fn sdk(language: Language) -> Files {
    match language {
        Language::Rust => embed!("plugins/sdk":
            "src/answers.rs", "src/bindings.rs", "src/context.rs", "src/descriptor.rs", "src/export.rs",
            "src/json/document.rs", "src/json/mod.rs", "src/kubernetes.rs", "src/lib.rs", "src/log.rs", "src/order.rs",
            "src/query.rs", "src/resource.rs", "src/testing.rs",
        ),
        Language::Python => embed!("plugins/sdk-python/orchestrate_sdk":
            "__init__.py", "answers.py", "component.py", "plugin.py", "py.typed", "questions.py", "wire.py",
        ),
        Language::Js => embed!("plugins/sdk-js":
            "answers.js", "component.js", "host.d.ts", "index.js", "questions.js", "types.d.ts",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_file_of_the_wit_or_of_an_sdk_is_left_out() {
        for (folder, extensions, embedded) in [
            ("wit", &["wit"][..], WIT),
            ("plugins/sdk", &["rs"], sdk(Language::Rust)),
            ("plugins/sdk-python/orchestrate_sdk", &["py", "typed"], sdk(Language::Python)),
            ("plugins/sdk-js", &["js", "ts"], sdk(Language::Js)),
        ] {
            let folder = orchestrate_harness::repository().join(folder);
            for entry in walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap) {
                let path = entry.path().strip_prefix(&folder).unwrap();
                let is_test = path.iter().any(|part| part == "tests" || part == "tests.rs");
                if !is_test && path.extension().is_some_and(|it| extensions.iter().any(|wanted| it == *wanted)) {
                    assert!(embedded.iter().any(|(name, _)| path == *name), "{}", entry.path().display());
                }
            }
        }
    }
}
