//! The JavaScript toolchain reads only ES modules, so a project's packages are converted first.

use serde_json::Value;

use super::project::Project;

pub(super) const BUNDLER: &str = "esbuild";

pub(super) const ENTRY: &str = "sdk/component.js";

/// They make one ES module that imports only the host's interfaces. A package's code for browsers needs no Node API.
pub(super) const BUNDLER_FLAGS: &str =
    "--bundle --format=esm --platform=browser --log-level=warning --external:orchestrate:*";

pub(super) fn has_packages(project: &Project) -> bool {
    let manifest = std::fs::read(project.root().join("package.json")).unwrap_or_default();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
    manifest["dependencies"].as_object().is_some_and(|all| !all.is_empty())
}

/// What to do about a failed build, whose own error does not name CommonJS.
pub(super) fn hint(project: &Project, has_bundler: bool) -> Option<String> {
    let rules = std::fs::read_to_string(project.root().join(project.language.rules_file())).unwrap_or_default();
    if rules.contains("module.exports") || (!has_bundler && rules.contains("require(")) {
        let advice = "write `export default` for `module.exports =`, and `import x from \"x\"` for `require(\"x\")`";
        return Some(format!("{} must be an ES module: {advice}", project.language.rules_file()));
    }
    let advice =
        format!("a package in CommonJS needs {BUNDLER}: run `npm install --save-dev {BUNDLER}`, and build again");
    (!has_bundler && has_packages(project)).then_some(advice)
}
