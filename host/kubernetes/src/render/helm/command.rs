//! What is asked of the user's `helm`, and what it answers.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use orchestrate_core::{Origin, Problem, shell_word};
use regex::Regex;
use serde_json::Value;

use super::Release;
use super::derived::subjects_in;
use super::relay::{Relay, Scene};
use crate::backend::api::ServedKind;
use crate::release::{HelmRelease, Lookups, Manifest, split_manifests};
use crate::render::last_error;
use crate::render::program::{Failure, Scratch, argument, run};

static UNKNOWN_KIND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"no matches for kind "([^"]+)" in version "([^"]+)""#).expect("it is a valid pattern")
});
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\w.-]+/((?:charts/[\w.-]+/)*templates/[^\s:]+):(\d+)(?::(\d+))?").expect("it is a valid pattern")
});

/// One run of a chart's templates against a cluster.
pub(super) struct Sample {
    pub release: HelmRelease,
    pub lookups: Lookups,
    /// Of its certificates, before any earlier one is put in their place.
    pub subjects: BTreeSet<String>,
}

impl Release {
    fn helm(
        &self,
        verb: &str,
        scratch: &Scratch,
        kubeconfig: &str,
        integers: &BTreeSet<String>,
    ) -> Result<Command, Problem> {
        let mut command = Command::new("helm");
        command.args([verb, "--namespace", &self.settings.namespace]);
        let integers = self.values.integers().into_iter().filter(|(key, _)| integers.contains(key));
        let assignments =
            integers.map(|(key, number)| format!("{key}={number}")).chain(self.values.assignments.clone());
        command.arg("--values=-").args(assignments.map(|text| format!("--set={text}")));
        // Any of these would lead Helm to another cluster or store than the one in the kubeconfig that it is given.
        let inherited = std::env::vars_os().map(|(name, _)| name);
        for name in inherited.filter(|name| name.to_string_lossy().starts_with("HELM_KUBE")) {
            command.env_remove(name);
        }
        command.env("KUBECONFIG", scratch.file(kubeconfig)?).env("KUBECACHEDIR", scratch.path());
        command.envs([
            ("HELM_DRIVER", "secret"),
            ("HELM_DEBUG", ""),
            ("HELM_QPS", "1000"),
            ("HELM_BURST_LIMIT", "1000"),
        ]);
        Ok(command)
    }

    fn run(&self, mut command: Command) -> Result<String, Failure> {
        run(command.arg("--").arg(&self.name).arg(argument(&self.chart.path)), &self.values.merged.to_string())
    }

    /// With no cluster, as a first installation. `kinds` are served besides those that Helm knows.
    pub(super) fn template(&self, kinds: &[Arc<ServedKind>]) -> Result<Vec<Manifest>, Problem> {
        let (scratch, settings) = (Scratch::new()?, &self.settings);
        let mut command = self.helm("template", &scratch, "", &BTreeSet::new())?;
        let versions = kinds.iter().flat_map(|it| [it.api_version(), format!("{}/{}", it.api_version(), it.kind)]);
        command.args(versions.chain(settings.api_versions.iter().cloned()).map(|it| format!("--api-versions={it}")));
        command.args(settings.kube_version.iter().map(|version| format!("--kube-version={version}")));
        command.args((!settings.skip_crds).then_some("--include-crds"));
        command.args((!settings.may_connect && self.chart.has_remote_schema()).then_some("--skip-schema-validation"));
        self.run(command).map(|output| split_manifests(&output)).map_err(|failure| self.problem(failure))
    }

    /// The only command that gives notes, and a revision other than 1.
    pub(super) fn dry_run(&self, scene: &Scene) -> Result<Sample, Problem> {
        let flags = ["--install", "--reset-values", "--output=json"];
        let (output, lookups) = self.through_relay(scene, "upgrade", &flags)?;
        let json: Option<Value> = output.find('{').and_then(|start| serde_json::from_str(&output[start..]).ok());
        let release = json.as_ref().and_then(HelmRelease::of);
        let release = release.ok_or_else(|| self.problem(Failure::Failed("it printed no release".into())))?;
        Ok(Sample { subjects: subjects_in(&release.manifests), release, lookups })
    }

    /// The only command that tells which CRDs are ignored, or belong to a dependency that is off.
    pub(super) fn with_definitions(&self, scene: &Scene) -> Result<String, Problem> {
        let flags = ["--include-crds", if scene.revision > 1 { "--is-upgrade" } else { "--is-upgrade=false" }];
        Ok(self.through_relay(scene, "template", &flags)?.0)
    }

    fn through_relay(&self, scene: &Scene, verb: &str, flags: &[&str]) -> Result<(String, Lookups), Problem> {
        let (mut scene, mut guesses) = (scene.clone(), scene.revision == 1);
        loop {
            let (scratch, relay) = (Scratch::new()?, Relay::open(scene.clone(), guesses)?);
            let mut command = self.helm(verb, &scratch, &relay.kubeconfig(), &scene.integers)?;
            command.args(flags).args(["--dry-run=server", "--take-ownership", "--disable-openapi-validation"]);
            let outcome = self.run(command);
            if !relay.has_told_the_truth() {
                guesses = false;
                continue;
            }
            let said = match outcome {
                Ok(output) => return Ok((output, relay.lookups())),
                Err(Failure::Failed(said)) => said,
                Err(failure) => return Err(self.problem(failure)),
            };
            // Helm refuses a kind that is not served yet. Whether it will be is for the plan to say.
            let unknown = UNKNOWN_KIND.captures_iter(&said).map(|found| assumed(&found[2], &found[1]));
            let unknown: Vec<_> = unknown.filter(|kind| !scene.kinds.contains(kind)).collect();
            if unknown.is_empty() {
                return Err(self.problem(Failure::Failed(said)));
            }
            scene.kinds.extend(unknown);
        }
    }

    fn problem(&self, failure: Failure) -> Problem {
        let path = &self.chart.path;
        let Failure::Failed(said) = failure else {
            return Problem::error(format!("{} is a Helm chart, and helm is not installed", path.display()))
                .hint("install it, as with `brew install helm` or `conda install -c conda-forge kubernetes-helm`");
        };
        let said = last_error(&said).replace("\n\nUse --debug flag to render out invalid YAML", "");
        let said = said.trim_start_matches("UPGRADE FAILED: ").trim_start_matches("INSTALLATION FAILED: ");
        let problem = Problem::error(format!("helm cannot render {}: {said}", path.display()));
        if said.contains("missing in charts/ directory") {
            problem.hint(format!("run `helm dependency build {}`", shell_word(&path.to_string_lossy())))
        } else if said.contains("unknown flag") {
            problem.hint("charts need Helm 3.17 or later")
        } else {
            problem.at(PLACE.captures(said).and_then(|found| {
                let column = found.get(3).and_then(|it| it.as_str().parse().ok()).map_or(1, |it: u32| it + 1);
                Some(Origin { source: self.chart.source(&found[1])?, line: found[2].parse().ok()?, column })
            }))
        }
    }
}

fn assumed(api_version: &str, kind: &str) -> Arc<ServedKind> {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let (group, version, plural) = (group.into(), version.into(), format!("{}s", kind.to_lowercase()));
    Arc::new(ServedKind { group, version, kind: kind.into(), plural, namespaced: true, stored: true, watched: true })
}
