//! The faults that take minutes to show.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::Instant;

use super::*;

/// Juju never gives a number out twice, so a machine or a unit too many shows here even if it has gone again.
fn contents(site: &Site) -> Vec<String> {
    let status = site.simulator.status(MODEL).unwrap();
    let containers = status["machines"].entries().flat_map(|(_, machine)| machine["containers"].entries());
    let units = status["applications"].entries().flat_map(|(_, application)| application["units"].entries());
    let sections = ["machines", "applications", "offers", "remote-applications"];
    let named = sections.into_iter().flat_map(|section| status[section].entries()).chain(units);
    let containers = containers.map(|(id, _)| id.split_once('/').unwrap().1.to_owned());
    named.map(|(name, _)| name.clone()).chain(containers).collect()
}

#[test]
fn a_reply_that_never_comes_or_a_write_that_comes_late_adds_nothing_twice() {
    let whole = ["0", "1", "2", "db", "web", "data", "far", "db/0", "db/1", "web/0", "web/1", "lxd/0"];
    let faults = Arc::new(Mutex::new(0));
    for seed in seeds(12) {
        let (site, mut random, faults) = (Site::new(seed), StdRng::seed_from_u64(seed), faults.clone());
        site.meddle(move |method| {
            let meddling =
                match random.random_range(0..if ["AddMachines", "AddUnits"].contains(&method) { 8 } else { 60 }) {
                    0 => Meddling::Silence { takes_effect: false },
                    1 => Meddling::Silence { takes_effect: true },
                    2 => Meddling::Late(Duration::from_millis(random.random_range(0..9000))),
                    _ => return Meddling::None,
                };
            *lock(&faults) += 1;
            meddling
        });
        in_virtual_time(async {
            for (operation, left) in [(Operation::Apply, &whole[..]), (Operation::Delete, &[])] {
                site.run(operation, shop(1)).await.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                assert_eq!(contents(&site), left, "seed {seed}");
            }
        });
    }
    eprintln!("{} faults", lock(&faults));
}

#[test]
fn status_is_read_at_most_once_a_second_however_many_steps_ask() {
    for seed in 0..3 {
        let (site, times) = (Site::new(seed), Arc::new(Mutex::new(Vec::new())));
        let noted = times.clone();
        site.meddle(move |method| {
            lock(&noted).extend((method == "FullStatus").then(Instant::now));
            Meddling::None
        });
        in_virtual_time(async { site.run(Operation::Apply, shop(1)).await.unwrap() });
        // The first read waits for the login, and so arrives later than it was asked for.
        let shortest = lock(&times)[1..].windows(2).map(|pair| pair[1] - pair[0]).min();
        assert!(shortest >= Some(Duration::from_secs(1)), "seed {seed}: {shortest:?}");
    }
}

/// The engine tries each of these calls several times, so none may repeat a slow failure by itself.
#[tokio::test(start_paused = true)]
async fn a_controller_that_has_vanished_is_dialled_once_for_all_who_wait() {
    const DIAL: Duration = Duration::from_secs(15);
    let site = Site::new(1);
    let backend = site.connect().await.unwrap();
    site.meddle(|_| Meddling::Unreachable(DIAL));

    let started = Instant::now();
    assert!(join_all((0..10).map(|_| backend.applications())).await.iter().all(Result::is_err));
    assert_eq!(started.elapsed().as_secs(), DIAL.as_secs());

    // The model's socket, and then the controller's, to ask whether the model is still there.
    let (started, request) = (Instant::now(), Request::new(Operation::Apply));
    assert_eq!(backend.survey(shop(1), &request).await.unwrap_err().kind, ErrorKind::Retry(None));
    assert_eq!(started.elapsed().as_secs(), 2 * DIAL.as_secs());
}
