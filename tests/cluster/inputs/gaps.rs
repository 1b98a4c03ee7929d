//! What was empty, unreadable or skipped stops a prune, and ordinary neighbours do not.

use std::fs;
use std::os::unix::fs::symlink;

use orchestrate_harness::cluster::Cluster;
use orchestrate_harness::{Orchestrate, Outcome};

use super::{config_map, config_maps};

const PRUNE: [&str; 5] = ["apply", "--name", "shop", "--prune", "--yes"];

/// An application of `own` and `ledger`, whose folder `m` is left with only `own`.
fn deployed(cluster: &Cluster) -> Orchestrate {
    let user = cluster.orchestrate();
    user.write("whole.yaml", config_map("own") + "---\n" + &config_map("ledger"));
    prune(&user, &["whole.yaml"]).succeeds();
    user.write("m/own.yaml", config_map("own"));
    user
}

fn prune(user: &Orchestrate, paths: &[&str]) -> Outcome {
    user.run(&[&PRUNE, paths].concat())
}

#[test]
fn a_damaged_or_skipped_file_stops_the_prune() {
    let cluster = Cluster::shared();
    let user = deployed(&cluster);
    let (ledger, other) = (config_map("ledger"), config_map("other"));
    let damaged = [
        "",
        " \r\n\t\n",
        "\u{feff}",
        "null\n",
        "{}",
        "[]\n",
        "apiVer",
        "apiVersion: v1\n",
        "Error: could not render the chart\n",
        "404: Not Found",
        "curl: (22) The requested URL returned error: 404\n",
        "Unable to connect to the server: EOF\n",
        "<html><body>502 Bad Gateway</body></html>\n",
        r#"{"message": "rate limit", "documentation_url": "https://docs.example"}"#,
        r#"{"errors": [{"code": "DENIED"}]}"#,
        r#"{"status": 503}"#,
        "version https://git-lfs.example/spec/v1\noid sha256:00\nsize 10\n",
        "$ANSIBLE_VAULT;1.1;AES256\n3031323334\n",
        "\0GITCRYPT\0",
        r#"{"data": "ENC[AES256_GCM,data:AA==]", "sops": {"version": "3.8.1"}}"#,
        "apiVersion: v1\nkind: List\nitems: []\n",
        "apiVersion: v1\nkind: Template\nmetadata: {name: t}\nobjects:\n",
        &format!("{other}Error: ledger.yaml is not valid\n"),
        &format!("{other}make: the target has failed\n"),
        &format!("{other}---\nError: no more\n"),
        other.strip_suffix("\n  a: b\n").unwrap(),
    ];
    let renamed = ["b.yaml.tmpl", "b.yaml.bak", "b.yaml.orig", "b.txt", "b", ".b.yaml", ".old/b.yaml"];
    let templated = config_map("{{ .name }}");
    let json = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ledger"}}"#;
    let others = [("b.tpl", &*templated), ("b.out", json), ("b.yaml.gpg", "\0\u{1}"), ("shared", "../shared")];
    let cases = damaged.map(|text| ("b.yaml", text)).into_iter().chain(renamed.map(|name| (name, &*ledger)));
    for (name, text) in cases.chain(others) {
        let outcome = prune(user.write(&format!("m/{name}"), text), &["m"]);
        assert_eq!(config_maps(&cluster), ["ledger", "own"], "after {name} with {text:?}");
        outcome.exits(2).says(&format!("m/{name}"));
        fs::remove_file(user.folder().join("m").join(name)).unwrap();
    }
    user.write("m/b.yaml", "");
    prune(&user, &["m", "--dry-run"]).exits(2).says("m/b.yaml is empty").says("put a comment in it");
    user.run(&["diff", "--name", "shop", "--prune", "m"]).exits(2).says("m/b.yaml is empty");

    // With nothing to prune, it is in nobody's way.
    user.write("m/c.yaml", ledger).write("m/d.yaml", other);
    prune(&user, &["m"]).succeeds();
    assert_eq!(config_maps(&cluster), ["ledger", "other", "own"]);
}

#[test]
fn so_does_a_link_a_folder_or_one_input_of_several() {
    let cluster = Cluster::shared();
    let user = deployed(&cluster);
    let vendor = user.folder().join("m/vendor");
    symlink("../gone", &vendor).unwrap();
    prune(&user, &["m"]).exits(2).says("the link m/vendor leads nowhere");
    fs::remove_file(&vendor).unwrap();
    fs::create_dir(&vendor).unwrap();
    prune(&user, &["m"]).exits(2).says("the folder m/vendor is empty");
    user.write("m/vendor/.git", "gitdir: ../../.git/modules/vendor\n");
    prune(&user, &["m"]).exits(2).says("the folder m/vendor is empty");
    fs::remove_dir_all(&vendor).unwrap();

    user.write("empty.yaml", "").write("rendered/README.md", "Run make.\n");
    prune(&user, &["m", "empty.yaml"]).exits(2).says("empty.yaml is empty");
    prune(&user, &["m", "rendered"]).exits(2).says("rendered holds no YAML");
    let piped = |text: &str| user.run_with_input(&[&PRUNE[..], &["--validate=warn", "m", "-"]].concat(), text);
    piped("").exits(2).says("<stdin> is empty");
    piped(config_map("other").trim_end()).exits(2).says("<stdin> ends in the middle of a line");
    piped(&(config_map("other") + "Error: UPGRADE FAILED\n")).exits(2).says("<stdin> has a program's message");

    let graph = "graph: [{name: a, artifacts: {kubernetes: ['file://artifacts']}}]";
    user.write("n/Nulecule", format!("specversion: 0.0.2\nid: n\n{graph}\n")).write("n/artifacts/ledger.yaml", "");
    prune(&user, &["m", "n"]).exits(2).says("ledger.yaml is empty");
    fs::remove_file(user.folder().join("n/artifacts/ledger.yaml")).unwrap();
    prune(&user, &["m", "n"]).exits(2).says("has no artifacts");

    user.write("orchestrate.toml", "[[input]]\npath = 'm'\n[[input]]\npath = 'empty.yaml'\n");
    prune(&user, &[]).exits(2).says("empty.yaml is empty");
    assert_eq!(config_maps(&cluster), ["ledger", "own"]);
}

#[test]
fn ordinary_neighbours_do_not() {
    let cluster = Cluster::shared();
    let user = deployed(&cluster);
    let (whole, example) = (config_map("own") + "---\n" + &config_map("ledger"), config_map("example"));
    for (name, text) in [
        ("README.md", &*whole),
        ("README", &whole),
        ("LICENSE", "Apache License\n"),
        ("OWNERS", "approvers: [ada]\n"),
        ("Makefile", "all:\n\tkubectl apply -f .\n"),
        ("values.yaml", "replicas: 2\nmessage: hello there\n"),
        ("values-dev.yaml", ""),
        ("values.yaml.gotmpl", "replicas: {{ .n }}\n"),
        ("prod.yaml", "kind: Deployment\nimage: {tag: '1'}\n"),
        ("secrets.yaml", "password: ENC[AES256_GCM,data:AA==]\nsops: {version: 3.8.1}\n"),
        ("patch.json", r#"[{"op": "remove", "path": "/spec"}]"#),
        ("renovate.json", r#"{"extends": ["config:base"]}"#),
        ("tsconfig.json", "// For the scripts\n{\"compilerOptions\": {\"strict\": true}}\n"),
        ("package.json", "{}"),
        ("node_modules/a/data.json", "{}"),
        ("once.yaml.tmpl", "apiVersion: batch/v1\nkind: Job\nmetadata: {name: $NAME}\n"),
        ("azure-pipelines.yml", "steps: [{script: make all}]\n"),
        (".gitlab-ci.yml", ""),
        (".github/workflows/ci.yml", &whole),
        (".DS_Store", "\0\u{1}"),
        ("later/.gitkeep", ""),
        ("docs/guide.md", &whole),
        ("docs/logo.png", "\0"),
        ("docs/example.yaml.txt", &example),
        ("off.yaml", "---\n# Source: shop/templates/ingress.yaml"),
        ("none.yaml", "---\n# Source: shop/templates/all.yaml\napiVersion: v1\nkind: List\nitems:\n"),
        ("rendered.yaml", "---\n\n---\n"),
        ("comment.yaml", "# Nothing yet"),
        ("own.yaml~", &whole),
        ("own.yaml.orig", &whole),
        ("own.yaml.tmpl", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: $NAME}\n"),
        ("own.bak", &whole),
        ("#own.yaml#", &whole),
        (".own.yaml.swp", "\0"),
        ("own.yaml", config_map("own").trim_end()),
    ] {
        user.write(&format!("m/{name}"), text);
    }
    symlink("ada@laptop.7", user.folder().join("m/.#own.yaml")).unwrap();
    symlink("..", user.folder().join("m/docs/up")).unwrap();
    prune(&user, &["m"]).succeeds();
    assert_eq!(config_maps(&cluster), ["own"]);
}
