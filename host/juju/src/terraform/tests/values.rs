//! Secrets, actions, and the values that Terraform keeps in its state.

use super::*;

fn block(kind: &str, name: &str, arguments: &str) -> String {
    format!("resource \"{kind}\" \"{name}\" {{\n{arguments}\n}}\n")
}

fn action(arguments: &str) -> String {
    block(
        "juju_action",
        "it",
        &format!("model_uuid = \"m\"\napplication_name = \"a\"\naction_name = \"go\"\n{arguments}"),
    )
}

#[test]
fn only_what_must_be_known_beforehand_is_derived_and_no_release_derives_it_otherwise() {
    let config = "config = {\n  word = random_string.word.result\n  port = random_integer.port.result + 0\n  \
                  pet = random_pet.it.id\n  zone = random_shuffle.zones.result[0]\n}";
    let text = block("random_string", "word", "length = 12")
        + &block("random_id", "tail", "byte_length = 4\nprefix = \"qa-\"")
        + &block("random_integer", "port", "min = 8000\nmax = 8999")
        + &block("random_pet", "it", "")
        + &block("random_shuffle", "zones", "input = [\"x\", \"y\", \"z\"]")
        + &block("juju_model", "it", "name = random_id.tail.hex")
        + &application("a", config);
    let bodies = plan(&text).bodies();
    let ids = Vec::from_iter(bodies.as_object().unwrap().keys().filter(|id| !id.starts_with("unit/")).cloned());
    let derived = json!([BTreeSet::from_iter(ids), bodies["application/a"]["options"]]);
    assert_eq!(
        derived.to_string(),
        r#"[["application/a","model/qa-637e3d3e","secret/random_string.word"],{"pet":"keen-toad","port":"8045","zone":"x"}]"#
    );
    let late = json!([{"random": {"name": "random_string.word", "attribute": "result"}}]);
    assert_eq!(bodies["application/a"]["late-options"], json!({"word": late}));
}

#[test]
fn terraform_data_passes_on_its_input_and_its_place_in_the_order() {
    let text = application("db", "")
        + &block("terraform_data", "it", "input = { size = 3 }\ndepends_on = [juju_application.db]")
        + &application("web", "units = terraform_data.it.output.size\ndepends_on = [terraform_data.it]");
    let web = &plan(&text).bodies()["application/web"];
    assert_eq!((&web["units"], &web["depends-on"]), (&json!(3), &json!([{"model": "m", "id": "application/db"}])));
}

#[test]
fn the_state_hands_over_a_secret_a_password_and_an_action_that_has_not_changed() {
    let instance = |kind, attributes| json!({"mode": "managed", "type": kind, "name": "it", "instances": [{"attributes": attributes}]});
    let state = json!({"version": 4, "resources": [
        instance("random_password", json!({"length": 8, "result": "hunter22"})),
        instance("juju_secret", json!({"secret_id": "coj8mulh8b41e8nv6p90"})),
        instance("juju_action", json!({"action_id": "7", "unit": "a/0", "args": null})),
    ]});
    let read = |length: u32, unit: &str| {
        let text = block("random_password", "it", &format!("length = {length}"))
            + &block("juju_secret", "it", "model = \"m\"\nvalue = { word = random_password.it.result }")
            + &action(&format!("unit = \"{unit}\""));
        let bodies = plan(&text).file("given.tfstate", &state.to_string()).bodies();
        let drawn = &bodies["secret/random_password.it"]["random"]["drawn"]["result"];
        json!([drawn, bodies["secret/juju_secret.it"]["id"], bodies["action/a/it"]["task"]])
    };
    assert_eq!(read(8, "a/0"), json!(["hunter22", "coj8mulh8b41e8nv6p90", "7"]));
    assert_eq!(read(9, "a/1"), json!([null, "coj8mulh8b41e8nv6p90", null]));
}

#[test]
fn what_the_providers_would_refuse_is_refused_by_name() {
    let secret = |arguments: &str| block("juju_secret", "it", &format!("model = \"m\"\n{arguments}"));
    let access = |arguments: &str| block("juju_access_secret", "it", &format!("model = \"m\"\n{arguments}"));
    let user = |name, model| application(name, "config = { word = random_password.it.result }").replace("\"m\"", model);
    for (text, words) in [
        (secret(""), "either it or `value_wo`"),
        (secret("value = {}"), "without an entry"),
        (secret("value_wo = { a = 1 }"), "needs `value_wo_version`"),
        (access("secret_id = \"hunter22\"\napplications = [\"a\"]"), "not the id of a secret"),
        (access("secret_id = \"coj8mulh8b41e8nv6p90\"\napplications = []"), "at least one"),
        (action("unit = \"b/0\""), "no unit of a"),
        (action("unit = \"a\""), "not a unit"),
        (block("juju_ssh_key", "it", "model = \"m\"\npayload = \"hunter22\""), "not one public SSH key"),
        (block("juju_storage_pool", "it", "model = \"m\"\nname = \"1\"\nstorage_provider = \"loop\""), "a pool's name"),
        (block("random_password", "it", "length = 2\nmin_upper = 3"), "less than the sum"),
        (block("random_password", "it", "length = 1e9"), "from 1 to"),
        (block("random_integer", "it", "min = 2\nmax = 1"), "`max` is less"),
        (block("random_password", "it", "length = 9") + &user("a", "\"m\"") + &user("b", "\"n\""), "in two models"),
        (
            block("random_uuid", "it", "") + &application("a", "config = { a = sha256(random_uuid.it.id) }"),
            "not known while planning",
        ),
    ] {
        let problems = plan(&text).problems();
        let is_it = |(level, _, message): &(Level, u32, String)| {
            *level == Level::Error && message.contains(words) && !message.contains("hunter22")
        };
        assert!(problems.iter().any(is_it), "{text}{problems:#?}");
    }
}

#[test]
fn fileset_matches_characters_as_terraform_does() {
    for (pattern, names) in [("a{,x}.txt", "a.txt"), ("?.txt", "a.txt é.txt"), ("[^a].*", "é.txt"), ("[!a].*", "a.txt")]
    {
        let output = format!("output \"o\" {{ value = join(\" \", fileset(\"d\", \"{pattern}\")) }}");
        let reading = plan(&output).file("d/a.txt", "").file("d/é.txt", "").reading();
        assert_eq!(reading.outputs[0].1.to_json(), names, "{pattern}");
    }
}
