//! Changes that the run which waits for them did not see through itself.

use std::sync::mpsc;

use orchestrate_harness::conformance::{Model, case};
use orchestrate_harness::juju::Fault;

use super::{NONE, bundle, pods};

/// Kills an apply within the call `name`, which meets `fault`.
fn kill_within(model: &Model, name: &'static str, fault: Fault) {
    kill_run_within(model, "apply .", move |call| call == name, fault);
}

pub fn kill_run_within(model: &Model, line: &str, is_last: impl Fn(&str) -> bool + Send + 'static, fault: Fault) {
    let (controller, (reached, signal)) = (model.site.simulated.as_ref().unwrap(), mpsc::channel());
    controller.set_faults(
        move |call| if is_last(call) { reached.send(()).map_or(Fault::None, |()| fault) } else { Fault::None },
    );
    let mut command = model.command(&model.operator, line);
    let mut run = command.stdout(std::process::Stdio::null()).spawn().unwrap();
    signal.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
    run.kill().and_then(|()| run.wait()).unwrap();
    controller.set_faults(|_| Fault::None);
}

/// The unit runs another hook while the new charm is fetched, which is no sign that it has upgraded.
#[test]
fn a_refresh_is_awaited_though_its_run_was_killed_before_the_reply() {
    case(&["simulator"], |site| {
        let model = site.model();
        model.apply(&bundle("big: {charm: big, num_units: 1}"));
        kill_within(
            model.input(&bundle("big: {charm: big, channel: edge, num_units: 1}")),
            "Application.SetCharm",
            Fault::Silence,
        );
        super::set_option(&model, "big", "fail", "nothing");
        model.run("wait").succeeds();
        assert_eq!(model.ran("upgrade-charm"), ["big/0"]);
    });
}

#[test]
fn a_refresh_that_was_never_sent_is_not_awaited_for_ever() {
    case(&["simulator"], |site| {
        let model = site.model();
        model.apply(&bundle("app: {charm: plain, num_units: 1}"));
        kill_within(
            model.input(&bundle("app: {charm: plain, channel: edge, num_units: 1}")),
            "Application.SetCharm",
            Fault::Ignored,
        );
        super::set_option(&model, "app", "motd", "a hook");
        model.run("wait").succeeds();
        assert_eq!(model.ran("upgrade-charm"), NONE);
    });
}

#[test]
fn new_options_are_on_record_before_they_are_sent() {
    case(&["simulator"], |site| {
        let model = site.model();
        model.apply(&bundle("app: {charm: plain, num_units: 1}"));
        site.simulator().unwrap().lose_agent(&model.name, "0");
        model.input(&bundle("app: {charm: plain, num_units: 1, options: {motd: new}}"));
        kill_within(&model, "Application.SetConfigs", Fault::Silence);
        assert!(super::annotations(&model, "application-app")["orchestrate/changed"].is_string());
    });
}

#[test]
fn an_image_that_another_tool_attached_is_awaited() {
    case(&["kubernetes", "races"], |site| {
        let model = site.kubernetes_model();
        model.apply(&pods("app: {charm: kplain, scale: 1}"));
        model.run("wait --timeout 30s").succeeds();
        model.attach_resource("app", "app-image", "app-image", "registrypath: registry.invalid/hotfix:9\n");
        model.run("wait").succeeds();
        assert_eq!(model.ran("upgrade-charm"), ["app/0"]);
    });
}
