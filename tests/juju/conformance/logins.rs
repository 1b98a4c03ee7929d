//! Users who did not bootstrap the controller.

use orchestrate_harness::conformance::case;
use serde_json::json;

use super::{IMPATIENT, bundle};

#[test]
fn client_files_of_a_registered_user() {
    case(&[], |site| {
        let mut model = site.model();
        model.operator = model.grant(site.registered_user(), "write");
        model.pack("plain").apply(&bundle("app: {charm: ./plain.charm, num_units: 1}"));
        let status = model.call("Client.FullStatus", json!({"patterns": []}));
        let application = &status["applications"]["app"];
        assert!(application["charm"].to_string().contains("local:"), "{application}");
        assert_eq!(application["units"]["app/0"]["workload-status"]["status"], "active");

        model.input(&bundle("app: {charm: ./plain.charm, num_units: 1, options: {fail: config-changed}}"));
        let outcome = model.run(&format!("apply --yes {IMPATIENT} .")).exits(1);
        let (_, log) = outcome.stderr.split_once("last log lines of unit app/0:").expect(&outcome.stderr);
        let lines: Vec<_> = log.lines().skip(1).take(2).map(str::trim).collect();
        assert_eq!(lines[0], "config-changed was told to fail");
        assert!(lines[1].starts_with("hook \"config-changed\"") && lines[1].ends_with("exit status 1"), "{log}");
    });
}
