use super::*;

#[test]
fn a_step_shows_both_directions_with_rules_and_lines() {
    let outcome = shop().run(&["explain", "Secret/shop/login", "-f", "shop.yaml"]).succeeds();
    insta::assert_snapshot!(outcome.stdout, @r"
    apply Secret/shop/login  shop.yaml:15

    It waits until
      Namespace/shop exists
        it is in namespace shop  [openshift/namespace, required] shop.yaml:15

    These wait for it
      Deployment/shop/web, until it exists
        spec.template.spec.containers[0].envFrom[0].secretRef.name names Secret login  [openshift/pod-config, required] shop.yaml:13
    ");
}

#[test]
fn the_path_between_two_steps_is_found_in_either_order() {
    let between = |first, second| shop().run(&["explain", first, second, "-f", "shop.yaml"]).succeeds();
    let forwards = between("Deployment/shop/web", "Secret/shop/login")
        .says("Deployment/shop/web waits until Secret/shop/login exists");
    assert_eq!(forwards.stdout, between("Secret/shop/login", "Deployment.apps/shop/web").stdout);
    between("Namespace/yard", "Secret/shop/login").says("Neither Namespace/yard nor Secret/shop/login waits");
    shop()
        .run(&["explain", "--delete", "Namespace/shop", "-f", "shop.yaml"])
        .succeeds()
        .says("Secret/shop/login is gone");
}

#[test]
fn a_path_goes_through_what_readiness_needs() {
    let parks = orchestrate_harness::repository().join("examples/parks");
    let orchestrate = Orchestrate::new();
    let metadata = "{name: later, annotations: {orchestrate/after: DeploymentConfig/default/web}}";
    orchestrate.write("later.yaml", format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {metadata}"));
    let outcome = orchestrate.run(&[
        "explain",
        "ConfigMap/default/later",
        "BuildConfig/default/web",
        "-f",
        "later.yaml",
        "-f",
        parks.to_str().unwrap(),
    ]);
    outcome
        .succeeds()
        .says("by 2 edges")
        .says("DeploymentConfig/default/web is ready only once BuildConfig/default/web is ready");
}

#[test]
fn a_dropped_edge_is_shown_with_its_reason() {
    let orchestrate = shop();
    orchestrate.write("late.yaml", "apiVersion: v1\nkind: Service\nmetadata:\n  {name: late, namespace: shop, annotations: {orchestrate/after: Deployment/shop/web}}");
    let outcome = orchestrate.run(&["explain", "Service/shop/late", "-f", "shop.yaml", "-f", "late.yaml"]).succeeds();
    outcome
        .says("Dropped to break a cycle\n  Deployment/shop/web would wait for Service/shop/late")
        .says("[openshift/services-first, preferred] shop.yaml:1");
}

#[test]
fn a_mistake_gets_a_suggestion() {
    shop()
        .run(&["explain", "Deploymnet/shop/web", "-f", "shop.yaml"])
        .exits(2)
        .says("did you mean Deployment/shop/web?");
    shop().run(&["explain", "login", "-f", "shop.yaml"]).exits(2).says("Secret/shop/login");
    shop().run(&["explain", "Secret/shop/login", "shop.yaml"]).exits(2).says("-f shop.yaml");
}
