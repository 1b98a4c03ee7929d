//! Random values, which stay the same from run to run.

use orchestrate_harness::conformance::{case, text};

use super::secrets::entry;
use super::{WITH_SECRETS, all_annotations, resource, vault};

fn plan(key: &str, keeper: u32) -> String {
    let random = format!(
        "resource \"random_password\" \"{key}\" {{\nlength = 24\nspecial = false\nkeepers = {{ round = {keeper} }}\n}}\n\
         resource \"random_id\" \"gossip\" {{ byte_length = 16 }}\n"
    );
    let config = format!("password = random_password.{key}.result\nmotd = \"key ${{random_id.gossip.hex}}\"");
    random
        + "output \"uri\" { value = juju_secret.it.secret_uri }\noutput \"secret_id\" { value = juju_secret.it.secret_id }\n"
        + "output \"gossip\" { value = [random_id.gossip.hex] }\n"
        + &vault("app", 0, &config)
        + &resource("secret", "it", &format!("name = \"login\"\nvalue = {{ word = random_password.{key}.result }}"))
}

#[test]
fn a_random_password_is_drawn_once_for_each_model_and_never_shows() {
    case(&WITH_SECRETS, |site| {
        let (model, other) = (site.model(), site.model());
        let values =
            |model: &super::Model| ["password", "motd"].map(|name| text(&model.options("app")[name]).to_owned());
        let first = model.input(&plan("db", 1)).run("apply --name test -vv .").succeeds();
        let [password, motd] = values(&model);
        assert!(password.len() == 24 && password.chars().all(|it| it.is_ascii_alphanumeric()) && motd.len() == 36);
        assert_eq!(entry(&model.secrets()["login"], "word"), password);
        first.never_says(&password).never_says(&motd[4..]).never_says("retrying");
        assert!(!all_annotations(&model).contains(&password) && !all_annotations(&model).contains(&motd[4..]));
        let uri = text(&model.secrets()["login"]["uri"]).to_owned();
        assert_eq!(
            model.run("output .").succeeds().stdout,
            format!("uri = \"{uri}\"\nsecret_id = \"{}\"\ngossip = [<sensitive>]\n", &uri["secret:".len()..])
        );
        assert_eq!(model.run("output gossip .").exits(1).stdout, "");
        model.assert_converged();
        other.apply(&plan("db", 1));
        assert!(values(&other)[0] != password && values(&other)[1] != motd);

        let moved = "moved {\nfrom = random_password.db\nto = random_password.main\n}\n";
        model.apply_and_prune(&(plan("main", 1) + moved));
        assert_eq!(values(&model), [password.clone(), motd.clone()]);
        assert_eq!(Vec::from_iter(model.secrets().into_keys()), ["login", "random_id.gossip", "random_password.main"]);
        model.input(&vault("app", 0, "motd = \"hello\"")).run("diff .").exits(1).never_says(&motd[4..]);

        model.input(&plan("main", 2)).run("diff .").exits(1).says("options.password").never_says(&password);
        model.run("apply --name test .").succeeds();
        let [new, same] = values(&model);
        assert!(new != password && same == motd);
        assert_eq!(entry(&model.secrets()["login"], "word"), new);
        model.run("delete --yes --name test").succeeds();
        assert_eq!(model.secrets().len(), 0);
    });
}

#[test]
fn a_writer_who_could_not_read_a_random_value_back_is_refused_before_any_write() {
    case(&WITH_SECRETS, |site| {
        let model = site.model().with_writer();
        model.input(&plan("db", 1)).run("apply .").exits(2).says("only an admin");
        model.assert_untouched();
        model.run_as(&site.admin, "apply .").succeeds();
        model.run("status .").succeeds();
    });
}

#[test]
fn a_random_name_is_the_same_on_the_next_run() {
    case(&[], |site| {
        let model = site.model();
        let random = "resource \"random_string\" \"it\" {\nlength = 6\nspecial = false\nnumeric = false\n}\n";
        let named = vault("app", 0, "").replace("name = \"app\"", "name = \"app-${lower(random_string.it.result)}\"");
        model.apply(&(named + random));
        model.assert_converged();
        assert_eq!(Vec::from_iter(model.names("applications").iter().map(String::len)), [10]);
    });
}
