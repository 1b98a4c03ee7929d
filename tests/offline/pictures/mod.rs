//! Explanations, pictures and reports.

mod browser;
mod diagrams;
mod explain;
mod page;

use orchestrate_harness::Orchestrate;

const SHOP: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: main
        image: example/web
        envFrom:
        - secretRef: {name: login}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
stringData: {password: hunter2-hunter2}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: yard}
";

/// A name with the markup of HTML, DOT and Mermaid. It is legal for a role, and turns up in a reason too.
const MARKUP: &str = r#"<img src=x onerror=alert(1)><!--<script>"]; x --> y {&lt; `a` \N #1;"#;

fn shop() -> Orchestrate {
    let orchestrate = Orchestrate::new();
    orchestrate.write("shop.yaml", SHOP);
    orchestrate
}

fn marked_up() -> Orchestrate {
    let orchestrate = Orchestrate::new();
    let head = "apiVersion: rbac.authorization.k8s.io/v1";
    let role = format!("{head}\nkind: ClusterRole\nmetadata: {{name: '{MARKUP}'}}");
    let reference = format!("roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: '{MARKUP}'}}");
    orchestrate.write(
        "roles.yaml",
        format!("{role}\n---\n{head}\nkind: ClusterRoleBinding\nmetadata: {{name: all}}\n{reference}\n"),
    );
    orchestrate
}
