mod manifests;
mod nulecule;
mod templates;

use std::sync::Arc;

use orchestrate_core::{Reading, Secrets, Source, Target};
use orchestrate_input::{Scalars, documents};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use super::{Options, Parameters, Reader};

fn read_source(source: &Arc<Source>, given: &[(&str, &str)], secrets: &Secrets) -> Reading {
    let mut parameters = Parameters::default();
    given.iter().for_each(|(name, value)| parameters.set(name, value));
    let target = Target::new(crate::PROVIDER, "");
    let reader = Reader::new(
        Options {
            target,
            namespace: "default".into(),
            namespace_is_given: false,
            parameters,
            answers: None,
            include_folders: Vec::new(),
            store_templates: false,
        },
        secrets,
    );
    let (documents, problems) = documents(source, Scalars::Typed);
    let mut reading = Reading { problems, ..Reading::default() };
    documents.into_iter().for_each(|document| reading.extend(reader.desired(document)));
    reader.finish(&mut reading);
    reading
}

fn read(text: &str, given: &[(&str, &str)]) -> Reading {
    read_source(&Source::from_text("f", text), given, &Secrets::default())
}

#[track_caller]
fn ids(reading: &Reading) -> Vec<&str> {
    assert!(!reading.problems.iter().any(|problem| problem.is_error()), "{:?}", reading.problems);
    reading.resources.iter().map(|resource| resource.id.as_str()).collect()
}

fn body(reading: &Reading, index: usize) -> &Value {
    reading.resources[index].desired.as_ref().unwrap().value()
}

fn messages(reading: &Reading) -> Vec<&str> {
    reading.problems.iter().map(|problem| problem.message.as_str()).collect()
}

fn seeded() -> Config {
    Config { cases: 300, rng_seed: RngSeed::Fixed(1), ..Config::default() }
}
