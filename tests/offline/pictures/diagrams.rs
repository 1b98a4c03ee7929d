use super::*;

#[test]
fn dot_leaves_out_implied_edges_and_spells_out_deletions() {
    let dot =
        shop().run(&["plan", "--delete", "-o", "dot", "shop.yaml"]).succeeds().says(r#"label="DELETE Namespace/shop""#);
    assert_eq!(dot.stdout.matches(" -> ").count(), 2, "{}", dot.stdout);
}

#[test]
fn mermaid_has_each_step_and_gate() {
    insta::assert_snapshot!(shop().run(&["plan", "-o", "mermaid", "shop.yaml"]).succeeds().stdout, @r#"
    flowchart LR
      s0["Namespace/shop"]:::apply
      s1["Secret/shop/login"]:::apply
      s2["Deployment/shop/web"]:::apply
      s3["Namespace/yard"]:::apply
      s0 -->|"exists"| s1
      s1 -->|"exists"| s2
      classDef apply fill:#eef4ff,stroke:#5b7fc7,color:#1c2330
    "#);
}

#[test]
fn markup_stays_text_in_dot() {
    let outcome = marked_up().run(&["plan", "-o", "dot", "roles.yaml"]).succeeds();
    outcome
        .says(r#"[label="ClusterRole/<img src=x onerror=alert(1)><!--<script>\"]; x --> y {&amp;lt; `a` \\N #1;", "#);
}

#[test]
fn markup_stays_text_in_mermaid() {
    let outcome = marked_up().run(&["plan", "-o", "mermaid", "roles.yaml"]).succeeds();
    let label = outcome.stdout.split('"').nth(1).unwrap();
    assert!(!label.contains(['<', '>', '&', '`', '\\', ']', '{']), "{label}");
    let entity = regex::Regex::new(r"#(\d+);").unwrap();
    let read = entity
        .replace_all(label, |code: &regex::Captures| char::from_u32(code[1].parse().unwrap()).unwrap().to_string());
    assert_eq!(read, format!("ClusterRole/{MARKUP}"));
}
