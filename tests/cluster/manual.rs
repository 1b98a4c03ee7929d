use orchestrate_harness::cluster::Cluster;
use orchestrate_harness::{Outcome, repository};

#[test]
fn the_steps_of_getting_started_deploy_and_delete() {
    let cluster = Cluster::shared();
    let page = std::fs::read_to_string(repository().join("docs/getting-started.md")).unwrap();
    let page = page.replace("-n parks", &format!("-n {}", cluster.namespace()));
    let user = cluster.namespace_admin().orchestrate();
    let mut has_route = Vec::new();
    for line in page.lines().filter_map(|line| line.strip_prefix("orchestrate ")) {
        let words: Vec<_> = line.split(' ').chain(line.starts_with("delete").then_some("--yes")).collect();
        Outcome::from(user.command(&words).current_dir(repository()).output().unwrap()).succeeds();
        has_route.push(cluster.get("Route", "web").is_some());
    }
    assert_eq!(has_route, [true, true, true, true, false]);
}
