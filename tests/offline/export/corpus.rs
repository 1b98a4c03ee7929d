//! Real applications. The check knows nothing of Argo CD's order of kinds, except where it says so.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use orchestrate_harness::cluster::tool;
use orchestrate_harness::corpus;
use rayon::prelude::*;

use super::*;

/// The steps of the plan's page, which alone has each edge's strength.
fn plan(user: &Orchestrate, input: &[&str]) -> Vec<Value> {
    let page = user.run(&[&["plan", "-o", "html"], input].concat()).succeeds().stdout;
    let data = page.split_once(r#"type="application/json">"#).unwrap().1.split_once("</script>").unwrap().0;
    serde_json::from_str::<Value>(data).unwrap()["steps"].as_array().unwrap().clone()
}

fn position(object: &Value) -> (i8, i64) {
    let events = annotation(object, "argocd.argoproj.io/hook").or(annotation(object, "helm.sh/hook"));
    let has = |start| events.is_some_and(|events| events.to_lowercase().contains(start));
    (if has("pre") { -1 } else { has("post").into() }, wave(object))
}

fn find<'a>(objects: &'a [Value], step: &Value) -> &'a Value {
    let id = step["id"].as_str().unwrap();
    let parts: Vec<_> = id.split('/').collect();
    let (kind, group) = parts[0].split_once('.').unwrap_or((parts[0], ""));
    let mut found = objects.iter().filter(|object| {
        let metadata = &object["metadata"];
        object["kind"] == kind
            && object["apiVersion"].as_str().unwrap().starts_with(group)
            && metadata["name"] == parts[parts.len() - 1]
            && (parts.len() == 2 || metadata["namespace"].as_str().unwrap_or("default") == parts[1])
    });
    found.next().unwrap_or_else(|| panic!("{id} is not exported"))
}

/// The resources that `step` cannot start without, each with its gate.
fn required<'a>(steps: &'a [Value], step: &'a Value) -> Vec<(&'a Value, &'a Value)> {
    let links = step["after"].as_array().unwrap().iter().filter(|link| link["strength"] != "preferred");
    let resolve = |link: &'a Value| match &steps[link["step"].as_u64().unwrap() as usize] {
        group if group["action"] == "group" => required(steps, group),
        awaited => vec![(awaited, &link["gate"])],
    };
    links.flat_map(resolve).filter(|(awaited, _)| awaited["action"] == "apply").collect()
}

/// Returns the number of edges that it has checked.
fn check(user: &Orchestrate, input: &[String]) -> usize {
    let input = &Vec::from_iter(input.iter().map(String::as_str));
    let objects = documents(
        &user.run(&[&["export", "--to", "argocd", "--overwrite-secrets"], &input[..]].concat()).succeeds().stdout,
    );
    let (steps, mut checked) = (plan(user, input), 0);
    for step in steps.iter().filter(|step| step["action"] == "apply") {
        let waiting = find(&objects, step);
        for (awaited, gate) in required(&steps, step) {
            let (object, ids) = (find(&objects, awaited), [&step["id"], &awaited["id"]]);
            // These are healthy only with what follows, and Argo CD applies them first within a wave.
            let pairs = [("PersistentVolumeClaim", ""), ("Deployment", "WebhookConfiguration")];
            let follower = waiting["kind"].as_str().unwrap();
            let may_share =
                gate == "exists" && pairs.iter().any(|(a, b)| object["kind"] == *a && follower.ends_with(b));
            let (first, then) = (position(object), position(waiting));
            assert!(first < then || (may_share && first == then), "{input:?}: {ids:?} are at {then:?} and {first:?}");
            checked += 1;
        }
    }
    for claim in objects.iter().filter(|object| object["kind"] == "PersistentVolumeClaim") {
        let mount = format!(r#""claimName":{}"#, claim["metadata"]["name"]);
        let first = objects.iter().filter(|object| object.to_string().contains(&mount)).map(position).min();
        assert!(first.is_none_or(|first| first == position(claim)), "{input:?}: {mount}");
    }
    // No more waves than the longest chain of edges has steps.
    let mut depths: Vec<usize> = Vec::new();
    for step in &steps {
        let awaited =
            step["after"].as_array().unwrap().iter().map(|link| depths[link["step"].as_u64().unwrap() as usize]);
        depths.push(awaited.max().unwrap_or(0) + usize::from(step["action"] != "group"));
    }
    // OLM's operators have to run before a wave waits for one of their objects, which adds one.
    let most = depths.into_iter().max().unwrap() + usize::from(input[0].ends_with("olm-install"));
    assert!(objects.iter().map(position).collect::<BTreeSet<_>>().len() <= most, "{input:?}");
    checked
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn folders_below(top: &Path) -> impl Iterator<Item = PathBuf> {
    walkdir::WalkDir::new(top).into_iter().map(|entry| entry.unwrap().into_path()).filter(|path| path.is_dir())
}

/// Every application, as the path that reads it.
fn applications() -> Vec<PathBuf> {
    let of = |app: PathBuf| match &*app.file_name().unwrap().to_string_lossy() {
        "config-connector" => folders_below(&app).filter(|it| entries(it).iter().all(|path| path.is_file())).collect(),
        name if name == "nulecule" || name.starts_with("template-") => entries(&app),
        name if name.starts_with("olm-") && name != "olm-install" => {
            folders_below(&app).filter(|folder| folder.join("kustomization.yaml").exists()).collect()
        }
        _ => vec![app.clone()],
    };
    entries(&corpus("k8s/apps")).into_iter().flat_map(of).collect()
}

/// Fills in what the application leaves open, and returns the arguments that read it.
fn prepare(user: &Orchestrate, path: &Path) -> Vec<String> {
    let read = |file: &Path| std::fs::read_to_string(file).unwrap();
    if path.join("kustomization.yaml").exists() {
        let built = Command::new(tool("kustomize")).arg("build").arg(path).output().unwrap();
        user.write("built.yaml", Outcome::from(built).succeeds().stdout);
        return vec!["built.yaml".into()];
    }
    if path.to_string_lossy().contains("config-connector") {
        let placeholder = regex::Regex::new(r"\$\{\w+\?\}").unwrap();
        for (number, file) in entries(path).iter().enumerate() {
            user.write(&format!("sample/{number}.yaml"), &*placeholder.replace_all(&read(file), "filled-in"));
        }
        return vec!["sample".into()];
    }
    let head = [path.join("Nulecule"), path.into()].into_iter().find(|file| file.is_file());
    let head = head.map(|file| documents(&read(&file)).remove(0)).unwrap_or_default();
    let holders = head["graph"].as_array().into_iter().flatten().chain([&head]);
    let declared = holders.flat_map(|it| ["params", "parameters"].map(|key| it[key].as_array())).flatten().flatten();
    let is_open = |it: &&Value| {
        (head["kind"] != "Template" && it["default"].is_null())
            || !it["generate"].is_null()
            || (it["required"] == true && it["value"].as_str().is_none_or(str::is_empty))
    };
    let parameters = declared.filter(is_open).map(|it| format!("-p{}=1234567", it["name"].as_str().unwrap()));
    parameters.chain([path.display().to_string()]).collect()
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn the_waves_alone_keep_every_required_edge() {
    let edges = |path: &PathBuf| {
        let user = Orchestrate::new();
        check(&user, &prepare(&user, path))
    };
    let applications = applications();
    let checked: usize = applications.par_iter().map(edges).sum();
    println!("{checked} edges of {} applications", applications.len());
    assert!(checked > 400, "only {checked} edges");
}
