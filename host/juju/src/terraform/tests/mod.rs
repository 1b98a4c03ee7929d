use orchestrate_core::Level;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

mod values;

/// A folder of files, with the variables to read it with.
struct Folder {
    top: TempDir,
    variables: Vec<String>,
    environment: BTreeMap<String, String>,
    secrets: Secrets,
}

fn plan(main: &str) -> Folder {
    let top = TempDir::new().unwrap();
    Folder { top, variables: Vec::new(), environment: BTreeMap::new(), secrets: Secrets::default() }
        .file("main.tf", main)
}

/// An application in the model `m`, on lines of its own.
fn application(name: &str, arguments: &str) -> String {
    format!(
        "resource \"juju_application\" \"{name}\" {{\n  model = \"m\"\n  charm {{ name = \"{name}\" }}\n  {arguments}\n}}\n"
    )
}

fn machine(name: &str, arguments: &str) -> String {
    format!("resource \"juju_machine\" \"{name}\" {{\n  model = \"m\"\n  {arguments}\n}}\n")
}

impl Folder {
    fn file(self, name: &str, text: &str) -> Self {
        let path = self.top.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        self
    }

    fn with<T>(&self, path: &str, work: impl FnOnce(&[PathBuf], Settings) -> T) -> T {
        let state = self.top.path().join("given.tfstate");
        let Self { variables, environment, secrets, .. } = self;
        let state = state.exists().then_some(state.as_path());
        let settings =
            Settings { model: "", variables, variable_files: &[], environment, state, include_folders: &[], secrets };
        work(&[self.top.path().join(path)], settings)
    }

    fn reading(&self) -> Reading {
        self.with("", read).0
    }

    /// The desired bodies by id.
    #[track_caller]
    fn bodies(&self) -> Value {
        let Reading { resources, problems, .. } = self.reading();
        assert!(!problems.iter().any(Problem::is_error), "{problems:#?}");
        resources.into_iter().map(|it| (it.id, it.desired.unwrap().value().clone())).collect()
    }

    /// Each as its level, line and message.
    fn problems(&self) -> Vec<(Level, u32, String)> {
        let line = |problem: &Problem| problem.origin.as_ref().map_or(0, |origin| origin.line);
        self.reading().problems.into_iter().map(|problem| (problem.level, line(&problem), problem.message)).collect()
    }

    fn migrated(&self) -> (Option<String>, Vec<String>) {
        let Migration { mut rewrites, problems } = self.with("", migrate);
        (rewrites.pop().map(|rewrite| rewrite.text), problems.into_iter().map(|problem| problem.message).collect())
    }
}

#[test]
fn machine_ids_stay_symbolic_through_functions_and_templates() {
    let text = machine("host", "count = 2")
        + &machine("box", r#"placement = join(":", ["lxd", juju_machine.host[1].machine_id])"#)
        + &application("a", r#"machines = toset(sort([for m in juju_machine.host : "${m.machine_id}"]))"#)
        + &application(
            "b",
            "units = 3\nplacement = join(\",\", formatlist(\"lxd:%s\", sort(juju_machine.host[*].machine_id)))",
        )
        + &application("c", r#"config = { peer = "at ${sort(juju_machine.host.*.hostname)[0]}" }"#);
    let bodies = plan(&text).bodies();
    assert_eq!(bodies["machine/box"], json!({"format": "terraform", "container": "lxd", "host": "host[1]"}));
    assert_eq!([&bodies["unit/a/0"]["machine"], &bodies["unit/a/1"]["machine"]], ["host[0]", "host[1]"]);
    assert_eq!([&bodies["unit/b/1"]["machine"], &bodies["machine/b.1"]["host"]], ["b.1", "host[1]"]);
    assert_eq!(bodies["unit/b/2"].get("machine"), None);
    let name = |key| json!([{"machine": {"key": key, "field": "hostname"}}]);
    let sorted = json!({"sorted": {"items": [name("host[0]"), name("host[1]")], "index": 0}});
    assert_eq!(bodies["application/c"]["late-options"]["peer"], json!([{"text": "at "}, sorted]));
}

#[test]
fn an_id_cannot_be_a_key() {
    let text = machine("a", "") + &machine("b", "for_each = toset([juju_machine.a.machine_id])");
    let message = "the id of machine/a is not known while planning, and juju_machine.b depends on it";
    assert_eq!(plan(&text).problems(), [(Level::Error, 7, message.into())]);
}

#[test]
fn each_source_of_variables_wins_over_the_one_before() {
    let declared: String = ["a", "b", "c", "d"].map(|name| format!("variable \"{name}\" {{}}\n")).concat();
    let object =
        r#"variable "o" { type = list(object({ n = number, s = optional(string, "x"), m = optional(bool) })) }"#;
    let config = "config = { all = join(\"\", [var.a, var.b, var.c, var.d]), o = jsonencode(var.o) }";
    let mut folder = plan(&format!("{declared}{object}\n{}", application("app", config)))
        .file("terraform.tfvars", "b = 2\nc = 2\nd = 2\n")
        .file("z.auto.tfvars.json", r#"{"c": 3, "d": 3}"#);
    folder.environment = ["a", "b", "c", "d"].map(|name| (name.into(), "1".into())).into();
    folder.variables = vec!["d=4".into(), r#"o=[{n = "5", extra = 1}]"#.into()];
    assert_eq!(
        folder.bodies()["application/app"]["options"],
        json!({"all": "1234", "o": r#"[{"m":null,"n":5,"s":"x"}]"#})
    );
}

#[test]
fn what_derives_from_a_sensitive_variable_is_sensitive() {
    let text = "variable \"pin\" {\n sensitive = true\n default = 12\n}\noutput \"o\" { value = [var.pin + 1, 5] }\n"
        .to_owned()
        + &application(
            "a",
            r#"config = merge({ plain = 1, cert = file("c") }, { x = base64encode("${var.pin}-and-more") })"#,
        );
    let folder = plan(&text).file("c", "content\n");
    let Reading { resources, outputs, .. } = folder.reading();
    assert_eq!(resources[0].desired.as_ref().unwrap().sensitive(), ["/options/cert", "/options/x"]);
    assert!(folder.secrets.occur_in("MTItYW5kLW1vcmU="));
    assert_eq!(format!("{} = {}", outputs[0].0, outputs[0].1), "o = [<sensitive>, 5]");
}

const MODULE: &str = r#"
variable "name" {}
variable "peer" { default = null }
resource "juju_machine" "own" { model = "m" }
resource "juju_application" "this" {
  model    = "m"
  name     = var.name
  machines = [juju_machine.own.machine_id]
  config   = { peer = var.peer, path = path.module }
  charm { name = "x" }
  dynamic "expose" {
    for_each = var.peer == null ? [] : [1]
    content { cidrs = "10.0.0.${expose.value}/32" }
  }
}
output "name" { value = var.name }
output "application" { value = juju_application.this }
"#;

#[test]
fn local_and_downloaded_modules_may_use_each_others_outputs() {
    let main = r#"
module "a" {
  source   = "./m"
  for_each = toset(["one"])
  name     = each.key
  peer     = module.b[0].name
}
module "b" {
  source     = "git::https://example.invalid/m?ref=1"
  count      = 1
  name       = "two"
  peer       = one(values(module.a)[*].name)
}"#;
    let manifest = r#"{"Modules": [{"Key": "b", "Source": "git::https://example.invalid/m?ref=1", "Dir": ".terraform/modules/b"}]}"#;
    let folder = plan(main).file("m/main.tf", MODULE).file(".terraform/modules/b/main.tf", MODULE);
    let bodies = folder.file(".terraform/modules/modules.json", manifest).bodies();
    assert_eq!(bodies["application/one"]["options"], json!({"peer": "two", "path": "m"}));
    assert_eq!(bodies["application/two"]["options"]["peer"], "one");
    assert_eq!(bodies["application/two"]["expose"], json!({"": {"cidrs": ["10.0.0.1/32"]}}));
    assert_eq!(bodies["unit/one/0"]["machine"], r#"module.a["one"].own"#);
}

#[test]
fn depends_on_reaches_into_modules_and_prevent_destroy_keeps() {
    let main = "module \"a\" {\n source = \"./m\"\n name = \"one\"\n}\n".to_owned()
        + &application(
            "late",
            "depends_on = [module.a]\nlifecycle {\n prevent_destroy = true\n ignore_changes = [config[\"x\"]]\n}",
        );
    let folder = plan(&main).file("m/main.tf", MODULE);
    let before = json!([{"model": "m", "id": "application/one"}, {"model": "m", "id": "machine/module.a.own"}]);
    assert_eq!(folder.bodies()["application/late"]["depends-on"], before);
    assert_eq!(folder.bodies()["application/late"]["ignore-changes"][0], "/options/x");
    let kept = folder.reading().resources.into_iter().filter(|it| it.annotations.contains_key("orchestrate/keep"));
    assert_eq!(kept.map(|it| it.id).collect::<Vec<_>>(), ["application/late"]);
}

#[test]
fn what_cannot_be_honoured_is_refused_only_where_something_depends_on_it() {
    let provisioned = application("p", "provisioner \"local-exec\" { command = \"true\" }");
    for (cause, line, reference) in [
        ("resource \"juju_user\" \"s\" {}\n", 1, "juju_user.s.name"),
        ("data \"external\" \"s\" {}\n", 1, "data.external.s.result"),
        (provisioned.as_str(), 4, "juju_application.p.name"),
    ] {
        let outcome = |arguments: &str| {
            let text = format!(
                "{cause}locals {{ both = {{ used = {reference}, other = 1 }} }}\n{}",
                application("a", arguments)
            );
            plan(&text).problems().into_iter().map(|(level, line, _)| (level, line)).collect::<Vec<_>>()
        };
        assert_eq!(outcome(""), [(Level::Warning, line)], "{cause}");
        assert_eq!(outcome("config = { x = try(local.both.used, 1) }"), [(Level::Error, line)], "{cause}");
        assert_eq!(outcome("depends_on = [local.both]"), [(Level::Error, line)], "{cause}");
    }
    assert_eq!(plan("resource \"juju_user\" \"s\" { count = 0 }").problems(), []);
}

#[test]
fn faults_are_named_at_their_line() {
    for (arguments, expected) in [
        ("units = -1", "`units` of juju_application.a: the number must not be negative"),
        ("units = 1e9", "limit of 20000"),
        ("count = 1e9", "limit of 20000"),
        ("unit = 2", "no argument `unit`"),
        ("name = local.missing", "local.missing is not declared"),
        ("name = \"A\"", "does not accept the name"),
        ("machines = [\"lxd:0\"]", "ids of machines"),
        ("for_each = [\"a\"]", "a map or a set"),
        ("config = { a = [] }", "a string is required"),
        ("config = { a = formatdate(\"YY\", timestamp()) }", "differs on every run"),
        ("config = { a = file(\"..\") }", "--allow-include"),
        ("trust = = true", "not valid HCL"),
    ] {
        let problems = plan(&application("a", arguments)).problems();
        assert!(
            matches!(&problems[..], [(Level::Error, 4, message)] if message.contains(expected)),
            "{arguments}: {problems:?}"
        );
    }
}

#[test]
fn an_offer_has_names_that_juju_accepts() {
    for (name, application, endpoint) in [("A b", "a", "a"), ("a", "A b", "a"), ("a", "a", "A b")] {
        let offer = json!({"model": "m", "name": name, "application_name": application, "endpoint": endpoint});
        let folder = plan("").file("a.tf.json", &json!({"resource": {"juju_offer": {"a": offer}}}).to_string());
        assert!(matches!(&folder.problems()[..], [(Level::Error, _, message)] if message.contains("`A b`")));
    }
}

#[test]
fn a_cycle_of_references_is_spelt_out() {
    let text = "locals {\na = local.b\nb = local.a\n}\noutput \"o\" { value = local.a }";
    assert_eq!(plan(text).problems()[0].2, "the references form a cycle: local.a needs local.b needs local.a");
}

#[test]
fn a_machines_id_can_be_cut_out_of_the_providers() {
    let text = machine("a", "") + &application("a", r#"placement = "lxd:${split(":", juju_machine.a.id)[1]}""#);
    assert_eq!(plan(&text).bodies()["machine/a.0"]["host"], "a");
}

#[test]
fn the_newest_revision_of_the_same_channel_is_no_revision() {
    let text = |lookup: &str| {
        let charm =
            "charm {\nname = \"a\"\nchannel = \"edge\"\nrevision = coalesce(null, data.juju_charm.a.revision)\n}";
        format!("data \"juju_charm\" \"a\" {{\ncharm = \"a\"\n{lookup}\n}}\n")
            + &application("a", "").replace("charm { name = \"a\" }", charm)
    };
    let charm = |lookup| plan(&text(lookup)).bodies()["application/a"]["charm"].clone();
    assert_eq!(charm("channel = \"edge\""), json!({"name": "a", "channel": "edge"}));
    assert_eq!(charm("revision = 7")["revision"], 7);
    assert!(plan(&text("channel = \"beta\"")).problems()[0].2.starts_with("the newest revision of a is not known"));
}

#[test]
fn a_heredoc_keeps_windows_line_ends_as_in_terraform() {
    let text = application("a", "config = { a = <<-E\n  one\n    two\n  E\n}").replace('\n', "\r\n");
    assert_eq!(plan(&text).bodies()["application/a"]["options"]["a"], "one\r\n  two\r\n");
}

#[test]
fn the_state_says_which_machine_is_which_even_after_a_move() {
    let instance = |key: u8, id: &str| json!({"index_key": key, "attributes": {"machine_id": id}});
    let old = json!({"mode": "managed", "type": "juju_machine", "name": "old", "instances": [instance(0, "9"), instance(1, "10")]});
    let text = machine("new", "count = 2")
        + "moved {\n from = juju_machine.old\n to = juju_machine.new\n}\n"
        + &application("a", "placement = sort(juju_machine.new[*].machine_id)[0]")
        + &application("b", "machines = [9, 3]");
    let bodies = plan(&text).file("given.tfstate", &json!({"version": 4, "resources": [old]}).to_string()).bodies();
    assert_eq!(bodies["machine/new[0]"]["id"], "9");
    assert_eq!([&bodies["unit/a/0"]["machine"], &bodies["unit/b/0"]["machine"]], ["new[1]", "new[0]"]);
    assert_eq!(bodies["machine/3"], json!({"format": "terraform", "existing": true, "id": "3"}));
}

#[test]
fn json_and_override_files_are_read() {
    let machines = json!({"resource": {"juju_machine": {"m": {"model": "m", "count": "${1 + 1}", "base": "ubuntu@${var.v}"}}},
        "variable": {"v": {"type": "string", "default": "24.04"}}});
    let bodies = plan(&application("a", "units = 1"))
        .file("more.tf.json", &machines.to_string())
        .file("a_override.tf", "resource \"juju_application\" \"a\" { units = 2 }")
        .bodies();
    assert_eq!(bodies["machine/m[1]"]["base"], "ubuntu@24.04");
    assert_eq!(bodies["application/a"]["units"], 2);
}

#[test]
fn one_file_borrows_the_variables_beside_it_and_deploys_only_its_own() {
    let other = "variable \"n\" { default = 0 }\n".to_owned() + &application("b", "");
    let reading = plan(&application("a", "units = var.n")).file("other.tf", &other).with("main.tf", read).0;
    assert_eq!(reading.resources.iter().map(|it| &it.id).collect::<Vec<_>>(), ["application/a"]);
}

#[test]
fn migration_changes_only_the_two_arguments() {
    let before = "  name      = \"a\"\r\n  units     = 2 # one each\r\n  placement = \"${juju_machine.m.machine_id}, 7\" // pinned";
    let after = "  name      = \"a\"\r\n  # one each\r\n  machines  = [juju_machine.m.machine_id, \"7\"] // pinned";
    let text = |arguments| machine("m", "") + &application("a", arguments);
    assert_eq!(plan(&text(before)).migrated(), (Some(text(after)), Vec::new()));
}

#[test]
fn a_list_that_is_joined_is_written_plain() {
    let (ids, first) = ("juju_machine.m[*].machine_id", "juju_machine.m[0].machine_id");
    let pair = format!("[{first}, juju_machine.m[1].machine_id]");
    for (units, placement, machines) in [
        (2, format!(r#""${{join(",", sort({pair}))}}""#), pair.clone()),
        (2, format!(r#"(join(", ", sort({ids})))"#), ids.into()),
        (3, format!(r#""${{join(",", {ids})}}, 7""#), format!(r#"flatten([{ids}, "7"])"#)),
        (
            2,
            format!(r#"join(",", /* both */ {ids})"#),
            format!(r#"[for id in split(",", join(",", /* both */ {ids})) : trimspace(id)]"#),
        ),
        (1, r#""${"1"}0""#.into(), r#"[for id in split(",", "${"1"}0") : trimspace(id)]"#.into()),
    ] {
        let text = |arguments: String| machine("m", "count = 2") + &application("a", &arguments);
        let before = plan(&text(format!("units = {units}\n  placement = {placement}")));
        let after = text(format!("machines = {machines}"));
        assert_eq!(before.migrated(), (Some(after.clone()), Vec::new()));
        assert_eq!(plan(&after).bodies()["unit/a/0"], before.bodies()["unit/a/0"]);
    }
}

#[test]
fn what_has_no_equivalent_is_left_with_the_reason() {
    for (arguments, reason) in [
        ("units = 3\nplacement = \"0,1\"", "more units (3) than targets (2)"),
        ("placement = \"0,1\"", "fewer units"),
        ("placement = \"lxd:0\"", "new container"),
        ("units = 2\nplacement = \"0,0\"", "two units on one machine"),
        ("placement = \"zone=a\"", "not a machine"),
        ("placement = var.unset", "`unset` has no value"),
    ] {
        let (text, problems) = plan(&(application("a", arguments) + "variable \"unset\" {}")).migrated();
        assert!(text.is_none() && problems[0].contains(reason), "{arguments}: {problems:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 150, ..Default::default() })]

    #[test]
    fn migration_keeps_the_plan_and_is_idempotent(
        entries in prop::collection::vec(prop::sample::select(vec![
            "\"0\"", "\"3/lxd/1\"", "juju_machine.m[0].machine_id", "juju_machine.m[1].machine_id", "local.pair", "\"lxd:0\"",
        ]), 1..4),
        form in 0..4,
        extra_units in prop::sample::select(vec![0, 0, 0, 1]),
    ) {
        let template = entries.iter().map(|entry| format!("${{{entry}}}")).collect::<Vec<_>>().join(", ");
        let placement = match form {
            0 => format!("join(\",\", [{}])", entries.join(", ")),
            1 => format!("\"{template}\""),
            2 => format!("<<E\n{template}\nE"),
            _ => format!("join(\",\", sort([{}]))", entries.join(",\n")),
        };
        let arguments = format!("units = {}\nplacement = {placement}", entries.len() + extra_units);
        let original = plan(&(machine("m", "count = 2") + "locals { pair = \"5,6\" }\n" + &application("a", &arguments)));
        let (Some(text), _) = original.migrated() else { return Ok(()) };
        let (migrated, mut expected) = (plan(&text), original.bodies());
        expected["application/a"]["sized-by"] = json!(["machines"]);
        prop_assert_eq!(migrated.bodies(), expected, "{}", text);
        prop_assert_eq!(migrated.migrated(), (None, Vec::new()));
    }
}
