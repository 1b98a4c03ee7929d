//! Past each limit the binary refuses by naming it, with 1 GiB of address space.

use std::process::Command;

use orchestrate_harness::{Orchestrate, Outcome, repository};
use serde_json::{Value, json};

fn capped(user: &Orchestrate, arguments: &[&str]) -> Outcome {
    let plain = user.command(arguments);
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -v 1048576 && exec "$0" "$@""#]).arg(plain.get_program()).args(arguments);
    command.current_dir(user.folder()).env_clear();
    command.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.output().unwrap().into()
}

#[track_caller]
fn refused(files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>, limit: &str) {
    let user = Orchestrate::new();
    for (name, content) in files {
        user.write(name.as_ref(), content);
    }
    capped(&user, &["plan", "."]).exits(2).says(limit);
}

/// `line` that many times, with `#` as its number and `@` as the next one.
fn numbered(count: usize, line: &str) -> String {
    (0..count).map(|n| line.replace('#', &n.to_string()).replace('@', &(n + 1).to_string())).collect()
}

#[test]
fn every_format_deploys_under_the_cap() {
    for example in ["parks", "bundle/bundle.yaml", "terraform"] {
        let path = repository().join("examples").join(example);
        capped(&Orchestrate::new(), &["apply", "--simulate", path.to_str().unwrap()]).succeeds();
    }
}

const OBJECT: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

#[test]
fn yaml_and_json() {
    let user = Orchestrate::new();
    std::fs::File::create(user.folder().join("a.yaml")).unwrap().set_len(4 << 30).unwrap();
    capped(&user, &["plan", "a.yaml"]).exits(2).says("128 MiB");
    capped(&user, &["plan", "/dev/zero"]).exits(2).says("128 MiB");
    let aliases = format!("a0: &a0 [x]\n{}", numbered(30, "a@: &a@ [*a#, *a#, *a#]\n"));
    for (text, limit) in [
        (format!("{OBJECT}{aliases}"), "aliases expand to more than the limit of 128 MiB"),
        (format!("{OBJECT}a: {}", "[".repeat(100_000)), "100 levels"),
        (format!("{OBJECT}a:\n{}a", "- ".repeat(100_000)), "100 levels"),
        (r#"{"kind":"#.repeat(100_000) + "1" + &"}".repeat(100_000), "100 levels"),
        (format!(r#"{{"kind": [{}1]}}"#, "{},".repeat(1_000_000)), "MiB of memory"),
        ("kind\n---\n".repeat(13_000_000), "300000 documents"),
    ] {
        refused([("a.yaml", text)], limit);
    }
}

#[test]
fn templates() {
    let template = |parameters: Value, labels: Value, count: usize, text: &str| {
        let objects = vec![json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": text}); count];
        let template = json!({"apiVersion": "v1", "kind": "Template", "parameters": parameters, "labels": labels, "objects": objects});
        template.to_string()
    };
    let (long, limit) = ("x".repeat(1 << 20), "expand the input by more than the limit of 64 MiB");
    let generated = json!([{"name": "A", "generate": "expression", "from": "[a-z]{255}".repeat(100)}]);
    let many: Value = (0..3000).map(|n| json!({"name": format!("A{n}")})).collect();
    for (text, limit) in [
        (template(json!([{"name": "A", "value": long}]), json!({}), 1, &"${A}".repeat(5000)), limit),
        (
            template(json!([{"name": "A", "value": format!("[{}1]", "{},".repeat(9999))}]), json!({}), 999, "${{A}}"),
            limit,
        ),
        (template(generated, json!({}), 1, &"${A}".repeat(100_000)), limit),
        (template(json!([]), json!({"a": long}), 5000, ""), limit),
        (template(json!([{"name": "A", "generate": "expression", "from": "[a]{9999999}"}]), json!({}), 1, ""), "255"),
        (template(many, json!({}), 1, ""), "2000 parameters"),
    ] {
        refused([("t.json", text)], limit);
    }
}

#[test]
fn nulecule() {
    let graph = |items: &str| format!("specversion: 0.0.2\ngraph:\n{items}");
    let nested = |depth: usize, width: usize| {
        let level = move |n: usize| {
            let (name, source) = if n == 0 {
                ("Nulecule".into(), "1".into())
            } else {
                (format!("{n}/Nulecule"), format!("../{}", n + 1))
            };
            (
                name,
                graph(&if n < depth {
                    numbered(width, &format!("- {{name: a#, source: 'file://{source}'}}\n"))
                } else {
                    "  []".into()
                }),
            )
        };
        (0..=depth).map(level)
    };
    refused(nested(100, 1), "limit of 50 deep");
    refused(nested(6, 10), "limit of 10000 files");
    let item = "- {name: a, artifacts: {kubernetes: ['file://a.yaml']}, params: [{name: p, default: LONG}]}";
    let artifact = format!("{OBJECT}a: &a $p\nb: [{}]", "*a,".repeat(5000));
    refused(
        [("Nulecule", graph(&item.replace("LONG", &"x".repeat(1 << 20)))), ("a.yaml", artifact)],
        "limit of 64 MiB",
    );
    refused([("Nulecule", graph(&item.replace("a.yaml", "/dev/zero")))], "outside the input's folder");
}

#[test]
fn bundles() {
    let application = |fields: &str| format!("applications:\n  a: {{charm: a, {fields}}}\n");
    let memory = "the bundle needs more than the limit of 256 MiB";
    let copied = format!("num_units: 20000, to: ['lxd:new'], constraints: tags={}", "x".repeat(100_000));
    let scaled = format!("bundle: kubernetes\napplications:\n{}", numbered(3, "  a#: {charm: a, scale: 9000}\n"));
    for (text, limit) in [
        (application("num_units: 1000000000"), "limit of 20000 units"),
        (scaled, "limit of 20000 units"),
        (application(&copied), memory),
        (format!("{}? {}\n: [{}]", application(""), "x".repeat(100_000), "1,".repeat(20_000)), memory),
        (numbered(2000, "---\napplications: {a#: {charm: a}}\n"), "limit of 1000 documents"),
        (format!("applications:\n{}", numbered(2000, "  a#:\n")), "1500 more problems"),
    ] {
        refused([("bundle.yaml", text)], limit);
    }
    let included = |count| application(&format!("options: {{{}}}", numbered(count, "o#: 'include-file://f', ")));
    refused([("bundle.yaml", included(1)), ("f", "x".repeat(17 << 20))], "16 MiB");
    refused([("bundle.yaml", included(5000)), ("f", "x".repeat(15 << 20))], memory);
}

const VALUE: &str = "value is larger than the limit of 64 MiB";
const MEMORY: &str = "plan needs more than the limit of 256 MiB";
const STEPS: &str = "limit of 10000000 steps";

/// A thousand numbers, 10 kB of spaces, and 10 MB of them.
const LOCALS: &str = r#"locals {
  r = range(1000)
  k = format("%10000s", "")
  m = join("", [for i in local.r : local.k])
}
"#;

fn output(expression: &str) -> String {
    format!("{LOCALS}output \"o\" {{ value = {expression} }}\n")
}

#[test]
fn terraform_expressions() {
    for (expression, limit) in [
        ("range(1e9)", "1024"),
        ("format(\"%999999999999d\", 1)", "limit of 10000"),
        ("indent(1e12, \"a\")", "limit of 10000"),
        ("[for a in local.r : [for b in local.r : [for c in local.r : {c = local.k}]]]", MEMORY),
        ("[for a in local.r : [for b in local.r : [for c in local.r : c if false]]]", STEPS),
        ("[for a in local.r : \"${local.m}${a}\"]", MEMORY),
        ("\"%{for a in local.r}${local.m}%{endfor}\"", VALUE),
        ("setproduct(local.r, local.r, local.r)", VALUE),
        ("split(\"\", local.m)", VALUE),
        ("replace(local.k, \" \", local.m)", VALUE),
        ("replace(local.k, \"/ /\", local.m)", VALUE),
        ("jsondecode(join(\"\", [for a in local.r : replace(local.k, \" \", \"[],\")]))", VALUE),
        ("templatefile(\"again\", {})", "limit of 1000 deep"),
        (&"(".repeat(100_000), "64 nested levels"),
        (&("1 + ".repeat(100_000) + "1"), "128"),
        (&format!("[{}]", "1,".repeat(2_000_000)), MEMORY),
        (&format!("{{{}}}", numbered(50_000, "a# = 1,")), STEPS),
    ] {
        let again = format!("{}${{templatefile(\"again\", {{}})}}{}", "%{if true}".repeat(50), "%{endif}".repeat(50));
        refused([("main.tf", output(expression)), ("again", again)], limit);
    }
}

#[test]
fn terraform_references() {
    let chain = |count, link| {
        format!("locals {{\nl0 = \"text\"\n{}}}\n", numbered(count, link)) + &output(&format!("local.l{count}"))
    };
    for (text, limit) in [
        (chain(60, "l@ = \"${local.l#}${local.l#}\"\n"), VALUE),
        (chain(60, "l@ = [local.l#, local.l#]\n"), VALUE),
        (chain(5000, "l@ = upper(local.l#)\n"), "limit of 1000 deep"),
        (chain(20, "l@ = [[[[[[[[[[local.l#]]]]]]]]]]\n"), "limit of 100 levels"),
        (numbered(100, "output \"o#\" { value = \"${local.m}#\" }\n") + LOCALS, MEMORY),
    ] {
        refused([("main.tf", text)], limit);
    }
}

#[test]
fn terraform_resources_and_modules() {
    let machine =
        |name: &str, rest: &str| format!("resource \"juju_machine\" \"{name}\" {{\nmodel = \"m\"\n{rest}\n}}\n");
    let application = |rest: &str| {
        format!("resource \"juju_application\" \"a\" {{\nmodel = \"m\"\ncharm {{ name = \"a\" }}\n{rest}\n}}\n")
    };
    let sorted = "config = { a = join(\",\", sort(juju_machine.a[*].machine_id)) }";
    for (text, limit) in [
        (machine("a", "count = 1e9"), "limit of 20000"),
        (
            machine("a", "for_each = { for pair in setproduct(local.r, range(21)) : join(\"-\", pair) => 1 }"),
            "limit of 20000",
        ),
        (application("units = 1e9"), "limit of 20000"),
        (application("count = 1000\nname = \"a${count.index}\"\nunits = 20000"), MEMORY),
        (application("count = 1000\nname = \"a${count.index}\"\nconfig = { a = local.m }"), MEMORY),
        (machine("a", "count = 3000") + &application(sorted), MEMORY),
        (machine("a", "count = 1000") + &machine("b", "count = 1000\ndepends_on = [juju_machine.a]"), "200000 pairs"),
        ("module \"again\" { source = \"./\" }\n".into(), "calls itself"),
    ] {
        refused([("main.tf", text + LOCALS)], limit);
    }
    let modules = |depth: usize, count: usize| {
        let level = move |n: usize| {
            let (name, source) = if n == 0 { ("main.tf".into(), ".") } else { (format!("{n}/main.tf"), "..") };
            let call = format!("module \"m\" {{\nsource = \"{source}/{}\"\ncount = {count}\n}}\n", n + 1);
            (name, if n < depth { call } else { String::new() })
        };
        (0..=depth).map(level)
    };
    refused(modules(100, 1), "limit of 50 deep");
    refused(modules(3, 1000), "limit of 20000 times");
}
