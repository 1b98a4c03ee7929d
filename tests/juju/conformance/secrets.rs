//! Secrets and their grants.

use base64::prelude::{BASE64_STANDARD, Engine};
use orchestrate_harness::conformance::{Model, case, items, text};
use serde_json::{Value, json};

use super::{NONE, WITH_SECRETS, all_annotations, apply_as, resource, vault};

pub(super) const READS: &str = "reads = juju_secret.it.secret_uri";

pub(super) fn secret(word: &str) -> String {
    resource("secret", "it", &format!("name = \"login\"\nvalue = {{ word = \"{word}\", user = \"ann\" }}"))
}

pub(super) fn access(applications: &[&str]) -> String {
    resource("access_secret", "it", &format!("secret_id = juju_secret.it.secret_id\napplications = {applications:?}"))
}

pub(super) fn entry(secret: &Value, key: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text(&secret["value"]["data"][key])).unwrap()).unwrap()
}

fn readers(model: &Model) -> Vec<String> {
    let secret = model.secrets().remove("login").unwrap();
    let mut readers =
        Vec::from_iter(items(&secret["access"]).map(|it| text(&it["target-tag"]).replace("application-", "")));
    // Juju 4 goes on listing the grant of an application that has gone, with no name.
    readers.retain(|name| !name.is_empty());
    readers.sort();
    readers
}

fn add_by_hand(model: &Model, word: &str) -> String {
    let data = json!({"word": BASE64_STANDARD.encode(word), "user": BASE64_STANDARD.encode("ann")});
    let added = model.call("Secrets.CreateSecrets", json!({"args": [{"label": "login", "content": {"data": data}}]}));
    text(&added["results"][0]["result"]).into()
}

fn remove_by_hand(model: &Model) {
    model.call("Secrets.RemoveSecrets", json!({"args": [{"uri": "", "label": "login"}]}));
    model.eventually("its removal", || !model.secrets().contains_key("login"));
}

#[test]
fn a_writer_deploys_changes_and_deletes_a_secret_whose_value_never_shows() {
    case(&WITH_SECRETS, |site| {
        let model = site.model().with_writer();
        let plan = |word| secret(word) + &vault("app", 1, READS) + &access(&["app"]);
        let mut said = String::new();
        let mut run = |word, line: &str, code| {
            let outcome = model.input(&plan(word)).run(line).exits(code);
            said += &(outcome.stdout.clone() + &outcome.stderr + &all_annotations(&model));
            outcome
        };
        run("firstword", "diff .", 1).says("secret/login");
        run("firstword", "apply --name test -vv .", 0).never_says("retrying");
        assert_eq!(model.ran("read-firstword"), ["app/0"]);
        let first = model.secrets().remove("login").unwrap();
        model.run("apply --name test .").succeeds();
        model.assert_converged();
        assert_eq!(model.secrets()["login"]["latest-revision"], 1);

        run("otherword", "diff .", 1).says("revision: 1 -> 2");
        run("otherword", "apply --name test -o json .", 0);
        model.eventually("the new value", || model.ran("read-otherword") == ["app/0"]);
        model.assert_converged();
        let second = model.secrets().remove("login").unwrap();
        assert_eq!((&second["uri"], &second["latest-revision"]), (&first["uri"], &json!(2)));
        model.run("status --name test").succeeds().says("secret/login");
        model.run("rollback --yes --name test").exits(2);
        assert_eq!(entry(&model.secrets()["login"], "word"), "otherword");

        for (word, held) in [("firstword", first), ("otherword", second)] {
            for form in [word, &BASE64_STANDARD.encode(word), text(&held["latest-revision-checksum"])] {
                assert!(!said.contains(form), "{form} is in {said}");
            }
        }
        model.run("delete --yes --name test").succeeds();
        model.assert_empty();
        assert_eq!((model.secrets().len(), all_annotations(&model).contains("orchestrate/made")), (0, false));
    });
}

#[test]
fn a_running_application_is_granted_a_secret_before_it_hears_of_it() {
    case(&WITH_SECRETS, |site| {
        let model = site.model();
        model.apply_and_prune(&vault("app", 1, ""));
        model.apply_and_prune(&(secret("lateword") + &vault("app", 1, READS) + &access(&["app"])));
        assert_eq!(model.ran("read-lateword"), ["app/0"]);
        model.apply_and_prune(&vault("app", 1, ""));
        assert_eq!((model.secrets().len(), model.names("applications").len()), (0, 1));
    });
}

#[test]
fn a_dropped_grant_is_revoked_and_other_peoples_stay() {
    case(&WITH_SECRETS, |site| {
        let model = site.model();
        let rest = secret("someword") + &vault("a", 0, "") + &vault("b", 0, "") + &vault("c", 0, "");
        model.apply(&(rest.clone() + &access(&["a", "b"])));
        model.call("Secrets.GrantSecret", json!({"uri": "", "label": "login", "applications": ["c"]}));
        model.input(&(rest.clone() + &access(&["a"]))).run("diff .").exits(1).says("grant/login+b");
        model.run("apply --yes --name test .").succeeds();
        assert_eq!(readers(&model), ["a", "c"]);
        model.assert_converged();

        model.input(&rest).run("apply --yes --name test .").succeeds();
        assert_eq!(readers(&model), ["a", "c"], "what has left the input stays until a prune");
        model.apply_and_prune(&rest);
        assert_eq!(readers(&model), ["c"]);

        let without = vault("a", 0, "") + &vault("b", 0, "") + &vault("c", 0, "");
        apply_as(&model, "test", &without).exits(2).says("juju revoke-secret login c");
        assert_eq!(readers(&model), ["c"]);
    });
}

#[test]
fn two_plans_that_declare_one_secret_alike_keep_each_others_grants() {
    case(&WITH_SECRETS, |site| {
        let model = site.model();
        for application in ["a", "b", "a"] {
            model.input(&(secret("someword") + &vault(application, 0, "") + &access(&[application])));
            model.run("apply --yes .").succeeds();
        }
        assert_eq!(readers(&model), ["a", "b"]);
    });
}

#[test]
fn somebody_elses_secret_is_neither_changed_nor_deleted_until_it_is_adopted() {
    case(&WITH_SECRETS, |site| {
        let model = site.model();
        add_by_hand(&model, "theirword");
        let plan = |word| secret(word) + &vault("app", 0, READS) + &access(&["app"]);
        apply_as(&model, "test", &plan("ourword")).exits(2).says("--adopt").never_says("ourword");
        model.assert_untouched();

        apply_as(&model, "test", &plan("theirword")).succeeds().says("used as it is");
        model.run("delete --yes --name test").succeeds();
        assert_eq!((entry(&model.secrets()["login"], "word"), readers(&model)), ("theirword".into(), vec![]));

        model.input(&plan("ourword")).run("apply --adopt .").succeeds();
        assert_eq!(entry(&model.secrets()["login"], "word"), "ourword");
        let other = secret("anotherword") + &vault("other", 0, "");
        model.input(&other).run("apply .").exits(2).says("did not make it");
        model.input(&plan("ourword")).run("delete --yes .").succeeds();
        assert_eq!(model.secrets().len(), 0);
    });
}

#[test]
fn a_secret_that_was_made_anew_by_hand_is_no_member() {
    case(&WITH_SECRETS, |site| {
        let model = site.model();
        model.apply_and_prune(&secret("ourword"));
        remove_by_hand(&model);
        add_by_hand(&model, "theirword");
        model.run("delete --yes --name test").succeeds().says("kept");
        assert_eq!(entry(&model.secrets()["login"], "word"), "theirword");
    });
}

#[test]
fn a_data_source_or_an_id_grants_a_secret_that_must_exist_and_stays() {
    case(&WITH_SECRETS, |site| {
        let model = site.model();
        let data = "data \"juju_secret\" \"it\" {\nmodel_uuid = \"admin/$MODEL\"\nname = \"login\"\n}\n";
        let plan = (vault("app", 0, READS) + &access(&["app"])).replace("juju_secret.", "data.juju_secret.") + data;
        model.input(&plan).run("apply .").exits(2).says("secret login");
        model.assert_untouched();
        let uri = add_by_hand(&model, "theirword");
        model.apply_and_prune(&plan);
        assert_eq!((&model.options("app")["reads"], readers(&model)), (&json!(uri), vec!["app".into()]));
        model.run("delete --yes --name test .").succeeds();

        model
            .apply(&(vault("app", 0, "") + &access(&["app"]).replace("juju_secret.it.secret_id", &format!("{uri:?}"))));
        assert_eq!(readers(&model), ["app"]);
        model.assert_converged();
        model.run("delete --yes .").succeeds();
        assert_eq!(readers(&model), NONE);
    });
}

#[test]
fn a_kept_secret_stays_and_so_does_that_of_a_kept_application() {
    case(&WITH_SECRETS, |site| {
        let keep = |block: String| block.replacen("{\n", "{\nlifecycle { prevent_destroy = true }\n", 1);
        let (own, of_application) = (site.model(), site.model());
        own.apply_and_prune(&(keep(secret("keptword")) + &vault("app", 0, READS) + &access(&["app"])));
        own.run("delete --yes --name test").succeeds();
        assert_eq!((own.names("applications"), readers(&own)), (vec![], vec![]));

        of_application.apply_and_prune(&(secret("keptword") + &keep(vault("app", 0, READS)) + &access(&["app"])));
        of_application.run("delete --yes --name test").succeeds();
        assert_eq!(readers(&of_application), ["app"]);
    });
}

#[test]
fn a_write_only_value_changes_with_its_version() {
    case(&WITH_SECRETS, |site| {
        let model = site.model();
        for (word, version, held) in [("oneword", 1, "oneword"), ("twoword", 1, "oneword"), ("twoword", 2, "twoword")] {
            let arguments =
                format!("value_wo = {{ word = \"{word}\" }}\nvalue_wo_version = {version}\ninfo = \"{word:.3}\"");
            model.apply(&resource("secret", "it", &arguments));
            let secret = model.secrets().remove("juju_secret.it").unwrap();
            assert_eq!((&*entry(&secret, "word"), text(&secret["description"])), (held, &word[..3]));
        }
    });
}

#[test]
fn a_model_is_not_deleted_with_somebody_elses_secret_in_it() {
    case(&WITH_SECRETS, |site| {
        let model = site.future_model();
        let plan = "resource \"juju_model\" \"it\" { name = \"$MODEL\" }\n".to_owned()
            + &resource("secret", "ours", "value = { word = \"ourword\" }")
                .replace("\"admin/$MODEL\"", "juju_model.it.uuid");
        model.apply(&plan);
        add_by_hand(&model, "theirword");
        model.run("delete --yes .").exits(2).says("secret/login");
        remove_by_hand(&model);
        model.run("delete --yes .").succeeds();
        assert_eq!(model.uuid(), None);
    });
}

#[test]
fn juju_2_refuses_a_secret_before_any_write() {
    case(&["2.9"], |site| {
        let model = site.model();
        model.input(&(secret("someword") + &vault("app", 1, ""))).run("apply .").exits(2).says("only from 3.3 on");
        model.assert_untouched();
    });
}
