//! What a person at a terminal sees and does. The simulated controller is the cheapest backend that takes real time.

use std::sync::mpsc;
use std::time::Duration;

use orchestrate_harness::juju::{Behaviour, Controller, Fault, MODEL, QUICK, Version};
use orchestrate_harness::terminal::{CTRL_C, Terminal};
use orchestrate_harness::{Orchestrate, Outcome};

const BUNDLE: &str = "
applications:
  db: {charm: db, num_units: 1}
  web: {charm: web, annotations: {orchestrate/after: application/db}}
";

fn site(database: Behaviour) -> (Controller, Orchestrate) {
    let controller = Controller::start(Version::V3);
    controller.publish("name: db", database);
    controller.publish("name: web", Behaviour::Active);
    let user = controller.user();
    user.write("bundle.yaml", BUNDLE);
    (controller, user)
}

fn start(user: &Orchestrate, arguments: &str) -> Terminal {
    Terminal::run(user, &format!("{} {arguments}", QUICK.join(" ")))
}

#[test]
fn a_deletion_asks_first_and_only_yes_goes_ahead() {
    let (controller, user) = site(Behaviour::Active);
    controller.run(&user, &["apply", "bundle.yaml"]).succeeds();
    controller.calls();
    let asked = |arguments| start(&user, arguments).shows("application/db").shows(" resources? [y/N] ");
    for answer in ["n\n", "\n", "yesterday\n"] {
        let terminal = asked("delete bundle.yaml");
        terminal.types(answer).ends().exits(1).says("Nothing was changed.");
    }
    controller.run(&user, &["delete", "bundle.yaml"]).exits(2).says("add --yes");
    assert_eq!(controller.writes(), [""; 0]);

    asked("delete - < bundle.yaml").types("y\n").ends().succeeds().says(" gone in ");
    assert!(controller.is_empty(MODEL));
}

#[test]
fn the_board_shows_each_wait_and_ctrl_c_says_what_is_in_flight() {
    let (controller, user) = site(Behaviour::Blocked("no licence yet".into()));
    let terminal = start(&user, "apply bundle.yaml");
    let terminal = terminal.shows("application/web: starts once application/db is ready").shows("1 of 3 done");
    let Outcome { stdout, .. } =
        terminal.shows("application/db: db/0 is blocked: no licence yet").types(CTRL_C).ends().exits(130);
    let (_, afterwards) = stdout.split_once("Interrupted: no further step starts").unwrap();
    for line in ["In flight: application/db", "1 ready, 1 in flight, 1 skipped", "Run the same command again"] {
        assert!(afterwards.contains(line), "no {line:?} in\n{afterwards}");
    }
    assert_eq!(Vec::from_iter(controller.status(MODEL)["applications"].as_object().unwrap().keys()), ["db"]);
}

#[test]
fn each_finished_line_says_what_the_write_did() {
    let (_controller, user) = site(Behaviour::Active);
    let user = user.env("NO_COLOR", "1");
    start(&user, "apply bundle.yaml").ends().succeeds().says("created   application/db").says("created   unit/db/0");
    user.write("bundle.yaml", BUNDLE.replace("charm: web", "charm: web, expose: true"));
    let outcome = start(&user, "apply bundle.yaml").ends().succeeds();
    outcome.says("unchanged application/db").says("updated   application/web");
    user.write("bundle.yaml", BUNDLE.replace("charm: web", "charm: web, expose: false"));
    start(&user, "apply --no-wait bundle.yaml").ends().succeeds().says("accepted  application/web: updated");
}

#[test]
fn a_second_ctrl_c_does_not_wait_for_a_request() {
    let (controller, user) = site(Behaviour::Active);
    let (sent, deployment) = mpsc::channel();
    controller.set_faults(move |name| match name.starts_with("Application.Deploy") {
        true => sent.send(()).map_or(Fault::None, |()| Fault::Silence),
        false => Fault::None,
    });
    let terminal = start(&user, "apply bundle.yaml");
    deployment.recv_timeout(Duration::from_secs(120)).unwrap();
    let outcome = terminal.types(CTRL_C).shows("Interrupt again to end at once").types(CTRL_C).ends();
    outcome.exits(130).never_says("skipped");
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let user = Orchestrate::new();
    user.write("bundle.yaml", BUNDLE);
    let commands = ["plan bundle.yaml", "apply --simulate bundle.yaml", "plan missing.yaml", "--help"];
    for command in commands {
        let terminal = Terminal::run(&user, command);
        terminal.ends().says("\x1b[0m");
    }
    let user = user.env("NO_COLOR", "1");
    for command in commands {
        Terminal::run(&user, command).shows("\n").ends().never_says("\x1b");
    }
}
