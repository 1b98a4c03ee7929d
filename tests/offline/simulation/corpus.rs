//! Real applications and bundles, on the simulators.
//!
//! `ORCHESTRATE_REHEARSALS` sets how many runs each gets.

use std::path::{Path, PathBuf};
use std::process::Command;

use orchestrate_harness::cluster::{documents, tool};
use orchestrate_harness::{Orchestrate, Outcome, corpus};
use rayon::prelude::*;
use regex::Regex;

const RUNS: &str = "ORCHESTRATE_REHEARSALS";

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn folders_below(top: &Path) -> Vec<PathBuf> {
    let folders = walkdir::WalkDir::new(top).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    folders.filter(|path| path.is_dir()).collect()
}

/// `prepare` may write an application into the working folder, and gives the arguments that read it.
fn all_pass(applications: &[PathBuf], prepare: impl Fn(&Orchestrate, &Path) -> Vec<String> + Sync) {
    assert!(!applications.is_empty());
    let runs = std::env::var(RUNS).unwrap_or_else(|_| "3".into());
    let fault = |application: &PathBuf| {
        let orchestrate = Orchestrate::new();
        let input = prepare(&orchestrate, application);
        let commands = [
            &["apply", "--simulate"][..],
            &["delete", "--simulate", "--destroy-storage"],
            &["rehearse", "--runs", &runs],
        ];
        commands.into_iter().find_map(|command| {
            let arguments: Vec<&str> = command.iter().copied().chain(input.iter().map(String::as_str)).collect();
            let outcome = orchestrate.run(&arguments);
            let last_lines: Vec<&str> = outcome.stderr.lines().rev().take(15).collect();
            let stderr = last_lines.into_iter().rev().collect::<Vec<_>>().join("\n");
            (outcome.code != Some(0)).then(|| format!("{command:?} {application:?}:\n{}{stderr}", outcome.stdout))
        })
    };
    let faults: Vec<String> = applications.par_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

fn as_it_is(_: &Orchestrate, path: &Path) -> Vec<String> {
    vec![path.display().to_string()]
}

fn with_parameters<'a>(path: &Path, names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.map(|name| format!("-p{name}=1234567")).chain([path.display().to_string()]).collect()
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn manifests() {
    let apps = corpus("k8s/apps");
    let is_plain = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name == "olm-install"
            || !["config-connector", "nulecule", "olm-", "template-"].iter().any(|it| name.starts_with(it))
    };
    all_pass(&entries(&apps).into_iter().filter(is_plain).collect::<Vec<_>>(), as_it_is);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn templates() {
    let apps = corpus("k8s/apps");
    let folders = entries(&apps).into_iter().filter(|path| path.to_string_lossy().contains("/template-"));
    all_pass(&folders.flat_map(|folder| entries(&folder)).collect::<Vec<_>>(), |_, path| {
        let template = documents(&std::fs::read_to_string(path).unwrap()).remove(0);
        let parameters = template["parameters"].as_array().into_iter().flatten();
        let unset = parameters.filter(|it| it["required"] == true && it["generate"].is_null());
        let unset = unset.filter(|it| it["value"].as_str().is_none_or(str::is_empty));
        with_parameters(path, unset.filter_map(|it| it["name"].as_str()))
    });
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn nulecules() {
    let top = corpus("k8s/apps/nulecule");
    all_pass(&entries(&top), |_, path| {
        let nulecule = documents(&std::fs::read_to_string(path.join("Nulecule")).unwrap()).remove(0);
        let items = nulecule["graph"].as_array().into_iter().flatten().chain([&nulecule]);
        let parameters = items.flat_map(|item| item["params"].as_array().into_iter().flatten());
        with_parameters(path, parameters.filter(|it| it["default"].is_null()).filter_map(|it| it["name"].as_str()))
    });
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn kustomizations() {
    let (apps, kustomize) = (corpus("k8s/apps"), tool("kustomize"));
    let build = |folder: &Path| Command::new(&kustomize).arg("build").arg(folder).output().unwrap();
    let mut folders = folders_below(&apps);
    folders.retain(|folder| folder.join("kustomization.yaml").exists());
    assert_eq!(folders.len(), 13);
    all_pass(&folders, |orchestrate, folder| {
        orchestrate.write("built.yaml", Outcome::from(build(folder)).succeeds().stdout);
        vec!["built.yaml".into()]
    });
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn config_connector_samples() {
    let top = corpus("k8s/apps/config-connector");
    let placeholder = Regex::new(r"\$\{\w+\?\}").unwrap();
    let mut samples = folders_below(&top);
    samples.retain(|folder| entries(folder).iter().all(|path| path.is_file()));
    all_pass(&samples, |orchestrate, folder| {
        for (number, file) in entries(folder).iter().enumerate() {
            let text = std::fs::read_to_string(file).unwrap();
            orchestrate.write(&format!("sample/{number}.yaml"), &*placeholder.replace_all(&text, "filled-in"));
        }
        vec!["sample".into()]
    });
}

/// The corpus's other four bundles name charm files that it lacks. The `juju` suite deploys all, with stand-ins.
const BUNDLES: [&str; 17] = [
    "canonical-k8s-ceph",
    "charmed-kubernetes-1.16-services",
    "charmed-kubernetes-1.24",
    "charmed-kubernetes-1.35",
    "cos-lite",
    "cos-lite-exported",
    "cross-model-saas",
    "easyrsa-include-file",
    "hadoop-kafka-services",
    "hadoop-processing-services",
    "kubeflow-1.10",
    "kubeflow-lite-1.4",
    "kubernetes-converged-fragment",
    "kubernetes-core-fragment",
    "lxd-placement",
    "multi-document",
    "telegraf-subordinate",
];

fn bundles_pass(names: &[&str]) {
    all_pass(&Vec::from_iter(names.iter().map(|name| corpus(&format!("juju/bundles/{name}/bundle.yaml")))), as_it_is);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn bundles() {
    bundles_pass(&BUNDLES);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn bundles_of_hundreds_of_steps() {
    bundles_pass(&["openstack-ha-lxd-yoga-jammy", "openstack-jammy-yoga", "openstack-noble-caracal"]);
}
