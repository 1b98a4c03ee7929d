use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use orchestrate_core::rules::Operation;
use orchestrate_core::{Body, Reading, Secrets, Source};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{body, ids, messages, read, seeded};
use crate::read::{Parameters, settle_generated};

const SHOP: &str = r#"
apiVersion: v1
kind: Template
metadata: {name: shop}
objects:
- {apiVersion: v1, kind: Secret, metadata: {name: "${NAME}"}, stringData: {password: "${PASSWORD}"}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: "${NAME}"}, data: {conf: "a=1\nurl=db://${USER}:${PASSWORD}@db\n"}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "${NAME}"}}
parameters:
- {name: NAME, value: db}
- {name: USER, generate: expression, from: "user[0-9]{9}"}
- {name: PASSWORD, generate: expression, from: "[a-z]{20}"}
"#;
const STORE: usize = 0;
const SECRET: usize = 1;
const CONFIG: usize = 2;
const CLAIM: usize = 3;

/// The Template as it would be applied to a cluster that holds `live`.
fn settled(live: &[(usize, Value)]) -> Reading {
    let mut reading = read(SHOP, &[]);
    for (index, object) in live {
        reading.resources[*index].live = Some(Body::new(object.clone()));
    }
    reading.problems.extend(settle_generated(&mut reading.resources, Operation::Apply, &Secrets::default()).problems);
    reading
}

/// As a server returns it.
fn served(reading: &Reading, index: usize) -> (usize, Value) {
    let mut object = body(reading, index).clone();
    if let Some(Value::Object(plain)) = object.as_object_mut().unwrap().remove("stringData") {
        object["data"] = plain.into_iter().map(|(key, text)| (key, STANDARD.encode(text.as_str().unwrap()))).collect();
    }
    (index, object)
}

fn values(reading: &Reading) -> &Value {
    assert_eq!(messages(reading), [""; 0]);
    &body(reading, STORE)["stringData"]
}

#[test]
fn generated_values_are_placeholders_in_a_secret_that_comes_first() {
    let reading = read(SHOP, &[]);
    assert_eq!(ids(&reading)[STORE], "Secret/default/shop-generated");
    assert_eq!(body(&reading, SECRET)["stringData"]["password"], "<generated:shop-generated:PASSWORD>");
    assert_eq!(reading.resources[SECRET].annotations["orchestrate/after"], "Secret/default/shop-generated exists");
    assert_eq!(reading.resources[STORE].annotations["orchestrate-template/claims"], "PersistentVolumeClaim/default/db");
    assert_eq!(reading.resources[SECRET].annotations["orchestrate/validate"], "warn");
    assert_eq!(read(SHOP, &[("USER", "u"), ("PASSWORD", "p")]).resources.len(), 3);
}

#[test]
fn a_renamed_copy_has_its_own_secret() {
    let store = |name| read(SHOP, &[("NAME", name)]).resources[STORE].name.name.clone();
    assert!(store("db") == "shop-generated" && store("a") != store("b"));
}

#[test]
fn a_value_is_drawn_once_and_then_found_in_any_of_its_places() {
    let first = settled(&[]);
    assert_ne!(values(&first), values(&settled(&[])));
    assert_eq!(body(&first, SECRET)["stringData"]["password"], values(&first)["PASSWORD"]);
    for survivors in [&[STORE, CLAIM][..], &[CONFIG], &[SECRET, CONFIG, CLAIM]] {
        let live: Vec<_> = survivors.iter().map(|&index| served(&first, index)).collect();
        assert_eq!(values(&settled(&live)), values(&first), "{survivors:?}");
    }
}

#[test]
fn a_password_that_was_changed_everywhere_is_adopted() {
    let first = settled(&[]);
    let changed = (SECRET, json!({"kind": "Secret", "data": {"password": STANDARD.encode("rotated")}}));
    assert_eq!(values(&settled(&[served(&first, STORE), changed.clone()]))["PASSWORD"], "rotated");
    assert_eq!(values(&settled(&[served(&first, STORE), changed, served(&first, CONFIG)])), values(&first));
}

#[test]
fn a_lost_value_is_not_replaced_while_its_data_exists() {
    let reading = settled(&[served(&settled(&[]), CLAIM)]);
    let expected =
        "PersistentVolumeClaim/default/db exists, but the value that was generated for PASSWORD cannot be found";
    assert_eq!(messages(&reading)[0], expected);
}

#[test]
fn a_generated_name_is_reported_as_changed() {
    let mut reading = read(&SHOP.replace("value: db", "generate: expression, from: 'db[a-z]{4}'"), &[]);
    let secrets = Secrets::default();
    assert_eq!(settle_generated(&mut reading.resources, Operation::Apply, &secrets).renamed, [SECRET, CONFIG, CLAIM]);
    let claim = &reading.resources[CLAIM];
    assert!(claim.name.name.len() == 6 && body(&reading, CLAIM)["metadata"]["name"] == claim.name.name);
    assert!(!secrets.occur_in(&claim.id));
}

#[test]
fn a_parameter_that_names_an_object_is_required() {
    assert_eq!(messages(&read(&SHOP.replace(", value: db", ""), &[])), ["the required parameter NAME has no value"]);
}

#[test]
fn expansion_is_limited() {
    let template = |uses: String| {
        format!("{{apiVersion: v1, kind: Template, parameters: [{{name: A}}], objects: [[[[{uses}]]]]}}")
    };
    assert!(messages(&read(&template("'${{A}}'".into()), &[("A", &"[1],".repeat(1 << 18))]))[0].contains("64 MiB"));
    let deep = "[".repeat(99) + &"]".repeat(99);
    assert!(messages(&read(&template("'${{A}}'".into()), &[("A", &deep)]))[0].contains("100 levels"));
}

#[test]
fn a_parameter_file_is_read_like_a_shell_s() {
    let mut parameters = Parameters::default();
    let text = "# c\r\nexport A=1=2 # c\r\nB = \"x # \\\"y\\n\"\r\nC='$d\\n'\r\nD=\r\nnonsense\r\n";
    let problems = parameters.add_file(&Source::from_text("f", text));
    assert_eq!(["A", "B", "C", "D"].map(|name| parameters.get(name).unwrap()), ["1=2", "x # \"y\n", "$d\\n", ""]);
    assert!(matches!(&problems[..], [only] if only.to_string() == "f:6: expected NAME=VALUE"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_given_value_arrives_as_it_is(value in r#"(\$\{NAME\}|\$\{\{USER\}\}|[ -~é\n]){1,12}"#) {
        let reading = read(SHOP, &[("USER", "u"), ("PASSWORD", &value)]);
        prop_assert_eq!(&body(&reading, 0)["stringData"]["password"], &value);
    }

    #[test]
    fn any_pattern_is_drawn_from_or_refused(from in r"(\[|\]|\{|\}|\]\{2\}|a-z|z-a|-|\\\\|\\\\w|9|é){1,8}") {
        let mut reading = read(&SHOP.replace("[a-z]{20}", &from), &[]);
        settle_generated(&mut reading.resources, Operation::Apply, &Secrets::default());
        prop_assert!(reading.problems.len() == 1 || reading.resources.len() == 4);
        prop_assert!(reading.resources.iter().all(|each| !each.desired.as_ref().unwrap().json().contains("<generated")));
    }
}
