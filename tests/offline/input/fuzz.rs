//! Valid samples, changed at random. Each gives resources or an error with a place in its file, and never a panic.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use orchestrate_core::directives::{AFTER, Directives, ENSURE, KEEP, TIMEOUT};
use orchestrate_core::{Directory, Name, Problem, Reading, Resource, Secrets, Source, Target, assign_ids, similar_ids};
use orchestrate_input::{Scalars, documents, load, locate};
use orchestrate_juju::{bundle, terraform};
use orchestrate_kubernetes::read::{Options, Parameters, Reader};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::samples::{ANSWERS, ARTIFACT, BUNDLE, MODULE, NULECULE, OVERLAY, TEMPLATE, TERRAFORM, TERRAFORM_JSON};

/// What means something to one of the parsers, divided by spaces.
const WORDS: &str = "$ $$ ${ ${{ } }} %{ ~} { [ ] ( ) \" ' \\ : / . , = * & ! # - ... <<-E\n \n \t \r é \u{f8f0} \u{f8f2} \
    0 -1 0.5 1e308 18446744073709551616 null true [] {} [*] lxd lxd: kvm: new db/9 /0 ${NAME} ${{COUNT}} $port ${port} \
    [a-z]{3} [\\w]{ [z-a]{1} file:// file://. include-file:// inherit count.index each.value self for <generated:";

fn word() -> impl Strategy<Value = &'static str> {
    select(WORDS.split(' ').chain([" ", ""]).collect::<Vec<_>>())
}

/// Replaces, adds, drops and repeats words and signs.
fn retyped(sample: String) -> impl Strategy<Value = String> {
    vec((0..5, any::<Index>(), any::<Index>(), word()), 1..4).prop_map(move |edits| {
        let is_sign = |c: char| !c.is_alphanumeric() && c != '_';
        let halves = sample.split_inclusive(is_sign).map(|part| part.split_at(part.find(is_sign).unwrap_or(0)));
        let mut tokens: Vec<&str> = halves.flat_map(<[_; 2]>::from).filter(|token| !token.is_empty()).collect();
        for (edit, at, other, word) in edits {
            let (at, other) = (at.index(tokens.len()), other.index(tokens.len()));
            match edit {
                0 => tokens[at] = word,
                1 => tokens[at] = tokens[other],
                2 => tokens.insert(at, word),
                3 => tokens[at] = "",
                _ => drop(tokens.splice(at..at, tokens[other..tokens.len().min(other + 12)].to_vec())),
            }
        }
        tokens.concat()
    })
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().zip(0..).for_each(|(item, n)| pointers(item, format!("{at}/{n}"), all)),
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| pointers(it, orchestrate_core::pointer_to(&at, key), all))
        }
        _ => {}
    }
    all.push(at);
}

/// Keeps the syntax right, and puts other values or other parts of the document in the place of some.
fn reshaped(sample: &str) -> impl Strategy<Value = String> + use<> {
    let document = documents(&Source::from_text("", sample), Scalars::Typed).0.remove(0).value;
    let mut all = Vec::new();
    pointers(&document, String::new(), &mut all);
    let odd = [json!(null), json!(true), json!(-1), json!(3), json!(0.5), json!([]), json!({}), json!([[null]])];
    let parts: Vec<_> = all.iter().filter_map(|at| document.pointer(at).cloned()).collect();
    let texts: Vec<_> =
        parts.iter().filter_map(|part| Some(part.as_str()?.to_owned())).filter(|it| !it.is_empty()).collect();
    let text = select(texts).prop_flat_map(retyped).prop_map(Value::from);
    vec((select(all), prop_oneof![select(odd.to_vec()), select(parts), text]), 1..4).prop_map(move |edits| {
        let mut document = document.clone();
        for (at, value) in edits {
            document.pointer_mut(&at).into_iter().for_each(|part| *part = value.clone());
        }
        format!("{document:#}")
    })
}

/// Keeps HCL's syntax right, and gives some arguments other expressions, its own or odd ones.
fn reassigned(sample: &'static str) -> impl Strategy<Value = String> {
    let is_whole = |value: &str| !value.starts_with("<<") && value.matches('{').count() == value.matches('}').count();
    let lines = sample.lines().enumerate().filter_map(|(at, line)| Some((at, line.split_once(" = ")?)));
    let (arguments, own): (Vec<_>, Vec<_>) =
        lines.filter(|(_, (_, value))| is_whole(value)).map(|(at, (name, value))| ((at, name, value), value)).unzip();
    let odd = ["null", "0", "-1", "0.5", "true", "\"\"", "\"lxd:\"", "\"0,é\"", "[]", "{}", "[null]", "timestamp()"];
    let forms =
        ["NEW", "NEW", "[NEW]", "[OLD, NEW]", "{ a = NEW }", "\"${OLD}:${NEW}\"", "try(NEW, OLD)", "sensitive(OLD)"];
    let edit = (select(arguments), select(forms.to_vec()), prop_oneof![select(own), select(odd.to_vec())]);
    vec(edit, 1..3).prop_map(move |edits| {
        let mut lines: Vec<_> = sample.lines().map(String::from).collect();
        for ((at, name, old), form, new) in edits {
            lines[at] = format!("{name} = {}", form.replace("OLD", old).replace("NEW", new));
        }
        lines.join("\n")
    })
}

fn changed(sample: &str) -> impl Strategy<Value = String> + use<> {
    prop_oneof![1 => retyped(sample.into()), 2 => reshaped(sample)]
}

/// One of the files changed, and the others as they are.
fn one_of(files: Vec<(&'static str, &'static str)>) -> impl Strategy<Value = BTreeMap<&'static str, String>> {
    let each = files.iter().map(|&(name, sample)| {
        let text = match name.rsplit('.').next() {
            Some("tf") => prop_oneof![1 => retyped(sample.into()), 3 => reassigned(sample)].boxed(),
            Some("conf") => retyped(sample.into()).boxed(),
            _ => changed(sample).boxed(),
        };
        let files = files.clone();
        text.prop_map(move |text| files.iter().map(|&(name, it)| (name, it.to_owned())).chain([(name, text)]).collect())
    });
    prop::strategy::Union::new(each.collect::<Vec<_>>())
}

fn in_folder<T>(files: &BTreeMap<&str, String>, work: impl FnOnce(&Path) -> T) -> T {
    let user = orchestrate_harness::Orchestrate::new();
    for (name, text) in files {
        user.write(&format!("top/{name}"), text);
    }
    work(&user.folder().join("top"))
}

fn assert_placed(problems: &[Problem]) {
    for problem in problems {
        let Some(origin) = &problem.origin else { continue };
        let line = locate(origin, problem.field.as_deref().unwrap_or_default()).line as usize;
        assert!((1..=origin.source.text.split(['\n', '\r']).count()).contains(&line), "{problem}");
    }
}

fn assert_sound(mut reading: Reading) {
    for resource in &reading.resources {
        Directives::of(resource, &mut reading.problems);
    }
    assert_placed(&reading.problems);
    if !reading.problems.iter().any(Problem::is_error) {
        for resource in &reading.resources {
            assert!(!resource.name.name.is_empty() && resource.origin.is_some(), "{}", resource.id);
            assert!(resource.desired.as_ref().unwrap().value().is_object(), "{}", resource.id);
        }
    }
}

fn read_kubernetes(source: &std::sync::Arc<Source>) -> Reading {
    let options = Options {
        target: Target::new(orchestrate_kubernetes::PROVIDER, ""),
        namespace: "default".into(),
        namespace_is_given: false,
        parameters: Parameters::default(),
        answers: None,
        include_folders: Vec::new(),
        store_templates: false,
    };
    let secrets = Secrets::default();
    let reader = Reader::new(options, &secrets);
    let (documents, problems) = documents(source, Scalars::Typed);
    let mut reading = Reading { problems, ..Reading::default() };
    documents.into_iter().for_each(|document| reading.extend(reader.desired(document)));
    reader.finish(&mut reading);
    reading
}

fn resource((target, group, kind, namespace, name): (String, String, String, Option<String>, String)) -> Resource {
    Resource::new(Target::new("test", &target), Name::new(&group, &kind, namespace.as_deref(), &name))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), failure_persistence: None, cases: 400, ..Default::default() })]

    #[test]
    fn templates(text in changed(TEMPLATE)) {
        assert_sound(read_kubernetes(&Source::from_text("t", text)));
    }

    #[test]
    fn nulecule(files in one_of(vec![("Nulecule", NULECULE), ("pod.yaml", ARTIFACT), ("answers.conf", ANSWERS)])) {
        assert_sound(in_folder(&files, |top| read_kubernetes(&load(&top.join("Nulecule")).unwrap())));
    }

    #[test]
    fn bundles(files in one_of(vec![("bundle", BUNDLE), ("overlay", OVERLAY)])) {
        let [base, overlay] = ["bundle", "overlay"].map(|name| Source::from_text(name, &files[name]));
        let settings = bundle::Settings { model: "", include_folders: &[], machine_prefix: "", secrets: &Secrets::default() };
        let reading = bundle::read(&base, &[overlay], settings);
        if !reading.problems.iter().any(Problem::is_error) {
            let ids: HashSet<_> = reading.resources.iter().map(|resource| resource.id.as_str()).collect();
            for body in reading.resources.iter().map(|resource| resource.desired.as_ref().unwrap().value()) {
                for key in ["machine", "host"].into_iter().filter_map(|field| body[field].as_str()) {
                    prop_assert!(ids.contains(format!("machine/{key}").as_str()), "{key}");
                }
            }
        }
        assert_sound(reading);
    }

    #[test]
    fn terraform(files in one_of(vec![("main.tf", TERRAFORM), ("app/main.tf", MODULE), ("more.tf.json", TERRAFORM_JSON)])) {
        let (secrets, environment) = (&Secrets::default(), &BTreeMap::new());
        let settings = terraform::Settings {
            model: "", variables: &[], variable_files: &[], environment, state: None, include_folders: &[], secrets,
        };
        let (reading, migration) =
            in_folder(&files, |top| (terraform::read(&[top.into()], settings).0, terraform::migrate(&[top.into()], settings)));
        assert_sound(reading);
        assert_placed(&migration.problems);
    }

    #[test]
    fn annotations(
        key in prop_oneof![select(vec![AFTER, ENSURE, KEEP, TIMEOUT]).prop_map(String::from), retyped(AFTER.into())],
        value in select(vec!["A/b, c:D.e/f/g exists\nm/x[\"p, q\"] is idle", "1h 30m 0.5s", "absent", "true"])
            .prop_flat_map(|sample| retyped(sample.into())),
    ) {
        let mut resource = Resource::new(Target::new("test", ""), Name::new("", "Door", None, "a"));
        resource.annotations.insert(key.clone(), value.clone());
        let mut problems = Vec::new();
        let directives = Directives::of(&resource, &mut problems);
        prop_assert!(problems.is_empty() || (directives == Directives::default() && problems[0].message.contains(&key)));
        prop_assert!(directives.after.iter().all(|(id, _)| id.contains('/') && value.contains(id)));
    }

    #[test]
    fn ids(
        names in prop::collection::btree_set(("a|b|c:d", "|x|x\\.io", "Door|Lamp", prop::option::of("n|m"), "[aé.:]{1,2}"), 1..8),
        typed in retyped("c:d:Door.x.io/n/a".into()),
    ) {
        let mut resources: Vec<_> = names.into_iter().map(resource).collect();
        assign_ids(&mut resources);
        let directory = Directory::new(&resources);
        for (index, resource) in resources.iter().enumerate() {
            prop_assert_eq!(directory.named(&resource.id, None), [index], "{}", resource.id);
        }
        prop_assert!(directory.named(&typed, None).iter().all(|found| typed.ends_with(&resources[*found].name.name)));
        prop_assert!(similar_ids(&typed, resources.iter().map(|resource| resource.id.as_str())).len() <= 3);
    }
}

/// The tests of untidy files plan the other samples.
#[test]
fn the_overlay_is_valid_before_it_is_changed() {
    let user = orchestrate_harness::Orchestrate::new();
    user.write("bundle.yaml", BUNDLE).write("overlay.yaml", OVERLAY);
    user.run(&["plan", "bundle.yaml", "--overlay", "overlay.yaml"]).succeeds().says("unit/cache/1");
}
