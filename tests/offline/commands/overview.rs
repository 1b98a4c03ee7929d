//! The default view of a plan fits a screen, and hides nothing that deletes, replaces or keeps.

use orchestrate_harness::Orchestrate;

use super::{SHOP, config_map};

/// A namespace with `count` Deployments, each with a Secret and a Service.
fn application(count: usize) -> String {
    let part = |number| {
        format!(
            "---\n{{apiVersion: v1, kind: Secret, metadata: {{name: shop-login{number}, namespace: shop}}}}\n---
{{apiVersion: v1, kind: Service, metadata: {{name: shop-web{number}, namespace: shop}}, spec: {{ports: [{{port: 80}}]}}}}\n---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: shop-web{number}, namespace: shop}}
spec:
  selector: {{matchLabels: {{app: web{number}}}}}
  template:
    metadata: {{labels: {{app: web{number}}}}}
    spec: {{containers: [{{name: web, image: 'web:1', envFrom: [{{secretRef: {{name: shop-login{number}}}}}]}}]}}\n"
        )
    };
    "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n".to_owned() + &String::from_iter((0..count).map(part))
}

fn plan(input: &str, flags: &[&str]) -> String {
    Orchestrate::new().write("input.yaml", input).run(&[&["plan", "input.yaml"], flags].concat()).succeeds().stdout
}

fn assert_fits(text: &str) {
    assert!(text.lines().count() <= 24 && text.lines().all(|line| line.chars().count() <= 100), "{text}");
}

#[test]
fn a_small_plan_has_a_line_for_each_step() {
    insta::assert_snapshot!(plan(SHOP, &[]), @r"
    1  apply  Namespace/shop
    2  apply  Secret/shop/login     after Namespace/shop
    3  apply  Deployment/shop/till  after Secret/shop/login

    3 to apply.
    Each step starts as soon as those that it needs allow. -v lists every step, with its reasons.
    ");
}

#[test]
fn waits_whose_names_do_not_fit_are_counted() {
    let text = plan(&application(1).replace("shop-", &"long-".repeat(8)), &[]);
    assert!(text.contains("-web0  after 2 steps\n"), "{text}");
    assert_fits(&text);
}

#[test]
fn steps_of_one_kind_share_a_line() {
    insta::assert_snapshot!(plan(&application(30), &[]), @r"
    1  apply  Namespace/shop
    2  apply  Secret/shop/shop-{login0, login1, login2, login3, login4, login5, login6 and 23 more}
       apply  Service/shop/shop-{web0, web1, web2, web3, web4, web5, web6, web7, web8, web9 and 20 more}
    3  apply  Deployment/shop/shop-{web0, web1, web2, web3, web4, web5, web6, web7, web8 and 21 more}

    91 to apply.
    Each step starts as soon as those that it needs allow. -v lists every step, with its reasons.
    ");
    let verbose = plan(&application(30), &["-v"]);
    assert_eq!(verbose.matches("  apply  ").count(), 91);
    assert_eq!(verbose.matches("Services that exist when they start").count(), 31, "{verbose}");
}

#[test]
fn many_kinds_become_counts() {
    let object = |kind| format!("---\n{{apiVersion: acme.example/v1, kind: Kind{kind}, metadata: {{name: a}}}}\n");
    let text = plan(&(application(2) + &String::from_iter((0..40).map(object))), &[]);
    assert_fits(&text);
    assert!(text.contains("1 Kind39") && text.contains("Deployment/shop/shop-{web0, web1}"), "{text}");
}

#[test]
fn a_long_chain_loses_its_middle_but_no_deletion() {
    let link = |n: usize| config_map(&format!("c{n}"), &format!("orchestrate/after: ConfigMap/default/c{}", n - 1));
    let chain = config_map("c0", "a: b") + &String::from_iter((1..200).map(link));
    let text = plan(&chain, &[]);
    assert_fits(&text);
    assert!(text.contains("... stages 11 to 191\n") && text.contains("200  apply  ConfigMap/default/c199"), "{text}");
    assert_eq!(plan(&chain, &["--delete"]).matches("DELETE ConfigMap/default/c").count(), 200);
}

#[test]
fn whatever_is_deleted_or_kept_is_named_however_large_the_plan() {
    let absent = String::from_iter((0..3).map(|n| config_map(&format!("old{n}"), "orchestrate/ensure: absent")));
    let text = plan(&(application(30) + &absent), &[]);
    assert_fits(&text);
    assert!((0..3).all(|n| text.contains(&format!("DELETE ConfigMap/default/old{n}\n"))), "{text}");

    let text = plan(&(application(30) + &config_map("ledger", "orchestrate/keep: 'true'")), &["--delete"]);
    assert_fits(&text);
    let named = |name: String| text.split(['{', '}', ',', ' ', '\n']).filter(|word| *word == name).count();
    assert!((0..30).all(|n| named(format!("login{n}")) == 1 && named(format!("web{n}")) == 2), "{text}");
    assert!(text.contains("keep   ConfigMap/default/ledger: ") && !text.contains("more"), "{text}");
}

#[test]
fn a_dry_run_names_the_changes_and_counts_the_rest() {
    let user = Orchestrate::new();
    user.write("saved.yaml", application(30));
    user.write("input.yaml", application(31).replacen("web:1", "web:2", 1));
    let run = user.run(&["apply", "--simulate", "--dry-run", "--observed", "saved.yaml", "input.yaml"]).succeeds();
    assert_fits(&run.stdout);
    run.says("create Secret/shop/shop-login30").says("update Deployment/shop/shop-web0\n").says("90 unchanged.");
}

#[test]
fn a_large_bundle_fits_too() {
    let application = |n| format!("  app{n}: {{charm: app, num_units: 3}}\n");
    let relation = |n: usize| format!("- [app{n}, app{}]\n", n - 1);
    let (applications, relations) =
        (String::from_iter((0..50).map(application)), String::from_iter((1..50).map(relation)));
    let text = plan(&format!("applications:\n{applications}relations:\n{relations}"), &[]);
    assert_fits(&text);
    assert!(text.contains("249 to apply."), "{text}");
}
