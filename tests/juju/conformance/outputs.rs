//! A plan's outputs have the values that the controller chose.

use orchestrate_harness::conformance::{case, entries, text};
use serde_json::json;

const PLAN: &str = r#"
resource "juju_model" "m" {
  name   = "$MODEL"
  config = { charmhub-url = "$STORE" }
}
resource "juju_machine" "node" {
  model_uuid = juju_model.m.uuid
  base       = "ubuntu@22.04"
}
resource "juju_application" "db" {
  model_uuid = juju_model.m.uuid
  charm { name = "db" }
  machines = [juju_machine.node.machine_id]
}
resource "juju_offer" "db" {
  model_uuid       = juju_model.m.uuid
  application_name = juju_application.db.name
  endpoints        = ["db"]
}
output "model_uuid" { value = juju_model.m.uuid }
output "offer_url" { value = juju_offer.db.url }
output "node" {
  value = { at = "lxd:${juju_machine.node.machine_id}", ids = sort([juju_machine.node.instance_id, "zz"]), size = 2 }
}
output "hidden" {
  value     = { planted-key = ["planted-value", juju_machine.node.hostname] }
  sensitive = true
}
"#;

#[test]
fn outputs_stay_placeholders() {
    case(&[], |site| {
        let model = site.future_model();
        let early = model.input(PLAN).run("output model_uuid .").exits(1).says("is not known yet");
        assert_eq!((early.stdout.as_str(), model.uuid()), ("", None));

        let applied = model.run("apply .").succeeds().never_says("planted");
        let (uuid, url) = (model.uuid().unwrap(), format!("{}.db", model.path()));
        let status = model.call("Client.FullStatus", json!({"patterns": []}));
        let (id, machine) = entries(&status["machines"]).next().unwrap();
        let instance = text(&machine["instance-id"]);
        let lines = [
            "hidden = <sensitive>".to_owned(),
            format!("model_uuid = \"{uuid}\""),
            format!("node = {{at = \"lxd:{id}\", ids = [\"{instance}\", \"zz\"], size = 2}}"),
            format!("offer_url = \"{url}\""),
        ];
        lines.iter().fold(applied, |applied, line| applied.says(line));
        let mut listed = Vec::from_iter(model.run("output .").succeeds().stdout.lines().map(String::from));
        listed.sort();
        assert_eq!(listed, lines);

        let node = json!({"at": format!("lxd:{id}"), "ids": [instance, "zz"], "size": 2});
        let outputs = json!({"hidden": "<sensitive>", "model_uuid": uuid, "node": node, "offer_url": url});
        assert_eq!(model.run("output -o json .").succeeds().json(), json!({"version": 1, "outputs": outputs}));
        assert_eq!(model.run("output offer_url .").succeeds().stdout, format!("{url}\n"));
        assert_eq!(model.run("output hidden -f .").exits(1).says("never printed").stdout, "");
        model.run("output offer_ulr .").exits(2).says("did you mean offer_url?");
    });
}
