//! Rules in `orchestrate.toml`.

use orchestrate_harness::{Orchestrate, Outcome};
use serde_json::{Value, json};

const QUEUE: &str = "kind = 'Queue.acme.example'";

/// Each rule is its keys, one a line. The rules get the ids `r0`, `r1` and so on.
pub(super) fn project(rules: &[&str]) -> Orchestrate {
    let run = Orchestrate::new();
    let tables = rules.iter().enumerate().map(|(number, keys)| format!("[[rule]]\nid = 'r{number}'\n{keys}\n"));
    run.write("orchestrate.toml", tables.collect::<String>());
    run
}

pub(super) fn on_queues(keys: &str) -> Orchestrate {
    project(&[&format!("{QUEUE}\n{keys}")])
}

pub(super) fn object(api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
    let mut body = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "generation": 2}});
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    body
}

pub(super) fn queue(name: &str, fields: Value) -> Value {
    object("acme.example/v1", "Queue", name, fields)
}

pub(super) fn on(run: &Orchestrate, command: &str, objects: &[Value]) -> Outcome {
    run.run_with_input(&Vec::from_iter(command.split(' ').chain(["-"])), json!(objects).to_string())
}

/// The verdict on a Queue with each status.
fn states(run: &Orchestrate, statuses: &[Value]) -> Vec<String> {
    let queues = statuses.iter().enumerate().map(|(at, status)| queue(&format!("q{at}"), json!({"status": status})));
    let document = on(run, "status --observed -o json", &queues.collect::<Vec<_>>()).json();
    document["resources"].as_array().unwrap().iter().map(|it| it["state"].as_str().unwrap().into()).collect()
}

/// Each is `Type=Status`.
fn conditions(text: &str) -> Value {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    json!({"conditions": pairs.map(|(kind, status)| json!({"type": kind, "status": status})).collect::<Vec<_>>()})
}

fn expect(run: &Orchestrate, input: &[Value], observed: &[Value], lines: &str) {
    run.write("case/input.json", json!(input).to_string()).write("case/expect.txt", lines);
    if !observed.is_empty() {
        run.write("case/observed.json", json!(observed).to_string());
    }
    run.run(&["plugin", "test", "case"]).succeeds();
}

#[test]
fn a_mistake_is_an_error_with_its_line_though_no_resource_matches() {
    let cases = [
        ("raedy = 'true'", "did you mean `ready`?"),
        ("ready = 3", "takes text"),
        ("ready = 'self.status.stage =='", "it ends too early"),
        ("ready = 'self.status.stage = 1'", "did you mean `==`?"),
        ("ready = 'slef.status.up'", "did you mean `self`?"),
        ("ready = 'self.status.stage == Serving'", "text needs quotes"),
        ("ready = 'self.staus.up'", "did you mean `self.status`?"),
        ("ready = 'false && metadata.nmae == \"a\"'", "did you mean `name`?"),
        ("ready = 'status.list.exits(x, x.up)'", "did you mean `exists`?"),
        ("ready = 'status.name.startswith(\"a\")'", "did you mean `startsWith`?"),
        ("ready = 'status.name.startsWith()'", "string.startsWith(string)"),
        ("ready = 'sets.contain(status.a, status.b)'", "did you mean `sets.contains`?"),
        ("ready = 'size(status.members)'", "it gives a number"),
        ("ready = 'status.members.filter(m, m.up)'", "it gives a list"),
        ("ready = 'size(status.members) == \"3\"'", "cannot take a number and a string"),
        ("deny = 'metadata.name.matches(\"(\")'", "no regular expression"),
        ("keep = 'oldSelf.spec.up'", "only `deny` and `warn`"),
        ("refuse = 'now - timestamp(status.at) > duration(\"1h5d\")'", "is no duration"),
        ("needs = 'self.spec.a == 1'", "a key or a list of keys"),
        ("needs = 'key(\"Statefulset\", \"a\", \"b\")'", "did you mean `StatefulSet`?"),
        ("needs = 'key(\"Secret\")'", "key(KIND, NAMESPACE, NAME)"),
        ("gate = 'redy'\nneeds = 'key(\"Secret\", \"a\")'", "did you mean `ready`?"),
        ("gate = 'ready'\nready = 'true'", "no `needs`"),
        ("provider = 'kubernets'\nready = 'true'", "did you mean `kubernetes`?"),
    ];
    let other = [object("v1", "ConfigMap", "a", json!({}))];
    for (keys, words) in cases {
        on(&on_queues(keys), "plan", &other).exits(2).says(words).says("orchestrate.toml:4:");
    }
    for (kind, words) in [
        ("deployment", "did you mean `Deployment`?"),
        ("Deployments", "did you mean `Deployment`?"),
        ("Deployment.app", "did you mean `Deployment.apps`?"),
        ("deployment.apps", "`Deployment.apps`"),
        ("Queue.v1.acme.example", "did you mean `Queue.acme.example`?"),
        ("Queue.acme", "its whole group"),
        ("aplication", "did you mean `application`?"),
        ("apps/v1/Deployment", "is not a kind"),
    ] {
        let run = project(&[&format!("kind = '{kind}'\nkeep = true")]);
        on(&run, "plan", &other).exits(2).says(words).says("orchestrate.toml:3:");
    }
    let long = on_queues("ready = '''\n  status.up &&\n  stauts.other\n'''");
    on(&long, "plan", &other).exits(2).says("orchestrate.toml:6:3");
    on(&project(&["kind = 'unit'\nkeep = 'metadata.name == \"a\"'"]), "plan", &other).exits(2).says("self.name");
}

#[test]
fn a_rule_needs_an_id_of_its_own_a_kind_and_something_to_say() {
    let run = Orchestrate::new();
    run.write(
        "orchestrate.toml",
        "[[rule]]\nkeep = true\n[[rule]]\nid = 'a'\nkind = '*'\n[[rule]]\nid = 'a'\nkind = '*'\nkeep = true",
    );
    run.run(&["plugin", "list"])
        .exits(2)
        .says("no `id`")
        .says("no `kind`")
        .says("says nothing")
        .says("two rules have the id");
}

#[test]
fn a_kind_that_just_misses_the_input_is_pointed_out() {
    let (input, about) = ([queue("q", json!({}))], |kind| project(&[&format!("kind = '{kind}'\nkeep = true")]));
    on(&about("queue.acme.example"), "plan", &input).exits(2).says("did you mean `Queue.acme.example`?");
    on(&about("postgresql.acid.zalan.do"), "plan", &input).succeeds();
    on(&about("QUeue.acme.example"), "plan", &input).exits(2).says("did you mean `Queue.acme.example`?");
    on(&about("Queue.acme.exmple"), "plan", &input).succeeds().says("did you mean `Queue.acme.example`?");
}

#[test]
fn a_field_of_the_wrong_type_stops_the_plan() {
    for key in ["keep", "ready", "warn", "needs"] {
        let run = on_queues(&format!("{key} = 'self.spec.tier'"));
        on(&run, "plan", &[queue("q", json!({"spec": {"tier": "gold"}}))])
            .exits(2)
            .says("it gives a string")
            .says("orchestrate.toml:1");
    }
}

#[test]
fn what_is_missing_or_stale_is_not_ready() {
    let run = on_queues("ready = 'self.status.stage != \"Down\"'\nfailed = 'size(self.status.error) > 0'");
    let statuses = [
        json!(null),
        json!({"stage": null}),
        json!({"stage": "Up", "observedGeneration": 1}),
        json!({"error": "full", "observedGeneration": 1}),
        json!({"stage": "Up", "conditions": [{"type": "Seen", "observedGeneration": 1}]}),
        json!({"stage": "Up", "observedGeneration": 2}),
        json!({"stage": "Up", "error": "full"}),
    ];
    let found = states(&run, &statuses);
    assert!(found[..5].iter().all(|state| state == "progressing"), "{found:?}");
    assert_eq!(found[5..], ["ready", "failed"]);
}

#[test]
fn health_expressions_in_the_manner_of_flux_work() {
    let is = |kind: &str, status: &str| {
        format!("status.conditions.filter(e, e.type == '{kind}').all(e, e.status == '{status}')")
    };
    let keys = format!(
        "apiVersion = 'acme.example/v9'\nkind = 'Queue'\ninProgress = \"{}\"\nfailed = \"{}\"\ncurrent = \"{} && {}\"",
        is("Issuing", "True"),
        is("Ready", "False"),
        is("Ready", "True"),
        is("Degraded", "False"),
    );
    let statuses =
        ["", "Synced=True", "Ready=False Issuing=True", "Ready=True Degraded=True", "Ready=True", "Ready=False"];
    let expected = ["progressing", "progressing", "progressing", "progressing", "ready", "failed"];
    assert_eq!(states(&project(&[&keys]), &statuses.map(conditions)), expected);

    let status =
        json!({"phase": " Up,Good ", "size": 3, "load": 0.5, "zones": ["a", "b"], "at": "2020-01-01T00:00:00Z"});
    for expression in [
        "!status.?conditions.orValue([]).exists(e, e.type == 'Stalled') && has(status.phase)",
        "status.phase.trim().lowerAscii().split(',')[0] == 'up' && status.phase.matches('(?i)good')",
        "sets.contains(status.zones, ['a']) && status.zones.join('-') == 'a-b' && 'b' in status.zones",
        "status.size > status.load && status.size >= metadata.generation && kind == 'Queue'",
        "status.?size.optMap(n, n * 2).value() == 6 && status.zones.exists_one(status, status == 'a')",
        "cel.bind(n, status.size, math.greatest(n, 1) == 3) && string(base64.decode('YQ==')) == 'a'",
        "timestamp(status.at) + duration('1h') < now && '%d'.format([status.size]) == '3'",
        "type(status.size) == int && status.zones.all(i, z, i < 2) && status.zones.map(z, z + z)[1] == 'bb'",
    ] {
        assert_eq!(
            states(&on_queues(&format!("current = \"{expression}\"")), std::slice::from_ref(&status)),
            ["ready"],
            "{expression}"
        );
    }
}

#[test]
fn a_rule_replaces_what_is_presumed_of_an_operator_and_adds_to_other_rules() {
    let run = project(&["kind = ['Certificate.cert-manager.io', 'Deployment']\nready = true"]);
    let certificate = object("cert-manager.io/v1", "Certificate", "a", json!({"status": conditions("Ready=False")}));
    on(&run, "status --observed", &[certificate]).succeeds().says("project/r0").never_says("convention");
    let deployment = object("apps/v1", "Deployment", "a", json!({"spec": {"replicas": 1}, "status": {}}));
    on(&run, "status --observed", &[deployment]).exits(1).says("openshift/");

    let run = project(&["kind = '*.acme.example'\nready = false", &format!("{QUEUE}\nready = 'status.up'")]);
    assert_eq!(states(&run, &[json!({"up": true})]), ["ready"]);
    let run = on_queues("failed = 'status.stuck'");
    assert_eq!(states(&run, &[conditions("Ready=False"), json!({"stuck": true})]), ["progressing", "failed"]);
}

#[test]
fn a_policy_that_cannot_be_checked_has_not_passed() {
    let input = [queue("q", json!({"spec": {}}))];
    on(&on_queues("deny = 'self.spec.size > 9'"), "plan", &input).exits(2).says("self.spec.size is not there");
    on(&on_queues("warn = 'self.spec.size > 9'"), "plan", &input).succeeds().says("self.spec.size is not there");
    on(&on_queues("deny = 'self.spec.?size.orValue(1) > 9'"), "plan", &input).succeeds();
    on(&on_queues("deny = '!has(self.metadata.labels.team)'\nreason = 'no team'"), "plan", &input)
        .exits(2)
        .says("no team");
    on(&on_queues("deny = true"), "plan --delete", &input).succeeds();
    let knative = object("serving.knative.dev/v1", "Service", "a", json!({}));
    on(&project(&["kind = 'Service'\ndeny = true"]), "plan", &[knative]).succeeds();
}

#[test]
fn a_policy_can_compare_with_the_live_object() {
    let sized = |name, size: u32| queue(name, json!({"spec": {"size": size}}));
    expect(
        &on_queues("deny = 'self.spec.size < oldSelf.spec.size'"),
        &[sized("less", 1), sized("more", 9), sized("new", 1)],
        &[sized("less", 5), sized("more", 5)],
        "finding: Queue/default/less deny\nfinding: Queue/default/more none\nfinding: Queue/default/new none",
    );
}

#[test]
fn a_missing_reference_costs_only_its_own_edge() {
    let needs = "needs = '''[key('Queue', metadata.namespace, spec.gone), spec.after.map(n, key('Queue', metadata.namespace, n))]'''";
    expect(
        &on_queues(&format!("when = 'has(self.spec)'\n{needs}\ngate = 'exists'")),
        &[queue("last", json!({"spec": {"after": ["a", "b"]}})), queue("a", json!({})), queue("b", json!({}))],
        &[],
        "apply: Queue/default/b exists < Queue/default/last by project/r0\napply: Queue/default/a ready !< Queue/default/last\n\
         finding: Queue/default/last warn\nfinding: Queue/default/a none",
    );
}

#[test]
fn what_a_guard_cannot_decide_is_not_deleted() {
    let input = ["yes", "no", "unknown"].map(|name| queue(name, json!({})));
    let with = |name, busy: Value| queue(name, json!({"status": {"busy": busy}}));
    let observed = [with("yes", true.into()), with("no", false.into()), with("unknown", Value::Null)];
    for (key, ruling) in [("keep", "keep"), ("refuse", "refuse"), ("wait", "not-yet")] {
        let lines = format!(
            "delete: {ruling} Queue/default/yes by project/r0\ndelete: {ruling} Queue/default/unknown\ndelete: allow Queue/default/no"
        );
        expect(&on_queues(&format!("{key} = 'self.status.busy'")), &input, &observed, &lines);
    }
}

#[test]
fn a_rule_that_is_off_or_waived_hides_no_other() {
    let guard = format!("{QUEUE}\nkeep = true");
    let (run, input) = (project(&[&guard, &guard]), [queue("q", json!({}))]);
    on(&run, "plan --delete", &input).succeeds().says("project/r0");
    on(&run, "plan --delete --no-bundled-plugins --disable-rule project/r0", &input).succeeds().says("project/r1");
    on(&run, "plan --disable-rule project/r2", &input).exits(2).says("project/r1");
    let rules = std::fs::read_to_string(run.folder().join("orchestrate.toml")).unwrap();
    run.write("orchestrate.toml", rules + "[resource.'Queue/default/q'.waive]\n'project/r0' = 'it is a copy'");
    on(&run, "plan --delete", &input).succeeds().says("project/r1");
}

#[test]
fn the_plugin_is_there_only_with_rules_and_sees_only_their_kinds() {
    Orchestrate::new().run(&["plugin", "list"]).succeeds().never_says("project");
    let run = on_queues("keep = true\nreason = 'it holds orders'");
    run.run(&["plugin", "list"]).succeeds().says("project");
    let input = [queue("q", json!({})), object("v1", "ConfigMap", "unrelated", json!({}))];
    let shown = on(&run, "plugin inspect project --input", &input).succeeds();
    shown.says("it holds orders (orchestrate.toml:1) (protective)").says("Queue/default/q").never_says("unrelated");
}

#[test]
fn an_environment_adds_its_own_rules() {
    let (run, input) = (Orchestrate::new(), [queue("q", json!({}))]);
    let rule = |table: &str, key: &str| format!("[[{table}]]\nid = '{key}'\n{QUEUE}\n{key} = true\n");
    run.write("orchestrate.toml", rule("rule", "warn") + &rule("env.prod.rule", "deny") + "[env.test]");
    on(&run, "plan --env test", &input).succeeds().says("project/warn");
    on(&run, "plan --env prod", &input).exits(2).says("project/warn").says("(orchestrate.toml:5) [project/deny]");
}

#[test]
fn a_recording_is_replayed_against_the_rules_as_they_are_now() {
    let rule = |ready: &str| format!("[[rule]]\nid = 'filled'\nkind = 'ConfigMap'\nready = \"{ready}\"\n");
    let (run, good) = (Orchestrate::new(), rule("data.a == 'b'"));
    run.write("orchestrate.toml", &good);
    on(&run, "apply --simulate --record run.jsonl", &[object("v1", "ConfigMap", "a", json!({"data": {"a": "b"}}))])
        .succeeds();
    run.write("orchestrate.toml", format!("\n\n{good}")).run(&["plugin", "test", "run.jsonl"]).succeeds();
    run.write("orchestrate.toml", rule("data.a == 'c'"))
        .run(&["plugin", "test", "run.jsonl"])
        .exits(1)
        .says("progressing");
}

#[test]
fn juju_has_policies_guards_and_readiness_too() {
    let run = project(&[
        "kind = 'application'\nwarn = \"self.name == 'web'\"\nreason = 'it is old'",
        "kind = 'application'\nkeep = \"self.name == 'db'\"",
    ]);
    run.write("bundle.yaml", "applications: {web: {charm: web, num_units: 1}, db: {charm: db, num_units: 1}}");
    run.run(&["plan", "--delete", "bundle.yaml"]).succeeds().says("project/r1");
    run.run(&["apply", "--simulate", "bundle.yaml"]).succeeds().says("it is old");
    run.write("orchestrate.toml", "[[rule]]\nid = 'pair'\nkind = 'application'\nready = 'size(self.units) > 1'");
    run.run(&["apply", "--simulate", "bundle.yaml"]).exits(1).says("`size(self.units) > 1` does not hold yet");
}

#[test]
fn ordinary_policies_run_on_thousands_of_resources() {
    let rule = format!("{QUEUE}\ndeny = 'spec.images.exists(it, !it.matches(r\"^[\\w./-]+@sha256:[0-9a-f]{{4}}$\"))'");
    let queues = (0..2000).map(|at| queue(&format!("q{at}"), json!({"spec": {"images": ["a/b@sha256:00ff"]}})));
    on(&project(&[&*rule; 10]), "check", &queues.collect::<Vec<_>>()).succeeds();
}

#[test]
fn the_rule_that_is_suggested_for_a_convention_can_be_pasted() {
    for status in [conditions("Ready=True"), json!({"state": {"phase": "Running"}}), json!({"ready": true})] {
        let (run, input) = (Orchestrate::new(), [queue("q", json!({"status": status}))]);
        let note =
            on(&run, "status --observed", &input).succeeds().says("Only a convention judged Queue.acme.example").stderr;
        run.write("orchestrate.toml", &note[note.find("[[rule]]").unwrap()..]);
        on(&run, "status --observed", &input).succeeds().says("[project/queue-ready]").never_says("convention");
    }
}

/// A Secret, and a Queue that has copies of its value.
fn with_a_password() -> [Value; 2] {
    let word = "ledger-pass-123";
    let spec = json!({"tier": word, "zones": ["a", word], "url": format!("db://{word}/x"), "size": 3});
    [object("v1", "Secret", "s", json!({"stringData": {"password": word}})), queue("q", json!({"spec": spec}))]
}

/// Each of the rules must warn with these words, or else be silent.
fn warns(input: &[Value], rules: &[(&str, Option<&str>)]) {
    let keys: Vec<_> = rules.iter().map(|(it, _)| format!("{QUEUE}\nwarn = \"{it}\"\nreason = 'it holds'")).collect();
    let report = on(&project(&Vec::from_iter(keys.iter().map(String::as_str))), "check -o json", input).json();
    let findings = report["findings"].as_array().unwrap();
    assert!(findings.iter().all(|it| it["id"].is_string()), "{report}");
    for (number, (expression, words)) in rules.iter().enumerate() {
        let said = findings.iter().find(|it| it["rule"] == format!("project/r{number}"));
        let said = said.and_then(|it| it["message"].as_str());
        let is_right = words.map_or(said.is_none(), |words| said.is_some_and(|said| said.contains(words)));
        assert!(is_right, "{expression}: {said:?}");
    }
}

#[test]
fn what_a_mask_hides_cannot_be_told() {
    let (hidden, holds) = (Some(" is sensitive"), Some("it holds"));
    let rules = [
        ("spec.tier == 'ledger-pass-123'", Some("self.spec.tier is sensitive")),
        ("spec.tier != 'a'", hidden),
        ("spec['tier'] in ['a', 'b']", Some("self.spec['tier'] is sensitive")),
        ("spec.tier in {'a': 1}", hidden),
        ("'b' in spec.zones", Some("self.spec.zones is sensitive")),
        ("spec.zones == ['a', 'b']", hidden),
        ("spec.zones.exists(z, z.startsWith('b'))", hidden),
        ("spec.?url.orValue('').matches('ledger')", hidden),
        ("size(spec.tier) < 3", hidden),
        ("spec.tier < 'a'", hidden),
        ("sets.contains(spec.zones + ['c'], ['b'])", hidden),
        ("metadata.labels[?spec.tier].hasValue()", hidden),
        ("cel.bind(t, spec.tier, (t + 'x').endsWith('3x'))", hidden),
        ("has(spec.tier) && 'tier' in spec && spec.?tier.hasValue() && spec.exists(k, k == 'url')", holds),
        ("'a' in spec.zones && size(spec.zones.map(z, z)) == 2 && size(spec) == 4", holds),
        ("spec.url.contains('<sensitive>') && spec.tier == '<sensitive>'", holds),
        ("spec.tier == '' || spec.tier == null || spec.zones == ['b', 'c']", None),
        ("spec.tier == 'a' && spec.size == 4", None),
    ];
    let input = with_a_password();
    warns(&input, &rules);
    let guard = on_queues("keep = \"self.spec.tier in ['ledger', 'other']\"");
    let plan = on(&guard, "plan --delete", &input).succeeds();
    plan.says("self.spec.tier is sensitive").says("project/r0").never_says("pass-123");
    expect(&guard, &input, &[], "delete: keep Queue/default/q by project/r0");
    let policy = project(&["kind = 'Secret'\ndeny = \"self.stringData.password == 'changeme'\""]);
    on(&policy, "check", &input).exits(2).says("self.stringData.password is sensitive");
}

#[test]
fn unlike_types_cannot_be_compared() {
    let spec =
        json!({"on": "true", "size": 3, "load": 3.0, "limits": {"a": 1}, "ports": [80], "mixed": [1, "25%", null]});
    let input = [queue("q", json!({"spec": spec}))];
    let holds = Some("it holds");
    let rules = [
        ("spec.on == true", Some("it compares a string (self.spec.on) with a boolean")),
        ("spec.limits != 'a'", Some("a map (self.spec.limits) with a string")),
        ("spec.?size == '3'", Some("a number (self.spec.size) with a string")),
        ("'80' in spec.ports", Some("a string with a list that holds a number (self.spec.ports)")),
        ("spec.size in spec.limits", Some("a map that holds a string")),
        ("'t' in spec.on", Some("`in` looks in a list or a map")),
        ("spec.ports.exists(p, p == 'http')", Some("a number (p) with a string")),
        ("spec.size == spec.load && spec.size in [3u] && string(spec.size) == '3' && type(spec.on) != int", holds),
        ("spec.?size == 3 && spec.?size == optional.of(3) && spec.?none != 3 && spec.size != null", holds),
        ("spec.limits == {'a': 1.0} && spec.limits != {'b': 1} && spec.ports != [80, 81]", holds),
        ("'50%' in spec.mixed || spec.on in [] || 'b' in spec.limits || spec.mixed[2] == 1", None),
    ];
    warns(&input, &rules);
    on(&on_queues("keep = 'self.spec.on == true'"), "plan --delete", &input).exits(2).says("with a boolean");
    let run = project(&["kind = 'application'\ndeny = \"self.charm == 'db'\""]);
    run.write("bundle.yaml", "applications: {db: {charm: db, num_units: 1}}");
    run.run(&["check", "bundle.yaml"]).exits(2).says("a map (self.charm) with a string");
}

#[test]
fn quantities_compare_by_their_value() {
    let input = [queue("q", json!({"spec": {"memory": "1536Mi", "cpu": 1, "size": "big"}}))];
    let holds = Some("it holds");
    let rules = [
        ("quantity(spec.memory).isGreaterThan(quantity('1Gi')) && quantity(spec.memory) == quantity('1.5Gi')", holds),
        ("quantity(spec.cpu) > quantity('999m') && quantity('100m') == quantity(0.1)", holds),
        ("quantity(spec.memory).isLessThan(quantity('1600M'))", None),
        ("quantity(spec.size) > 1", Some("it takes an amount")),
    ];
    warns(&input, &rules);
}

#[test]
fn check_counts_a_kind_that_just_misses() {
    let sibling = project(&["kind = 'Deque.acme.example'\ndeny = true"]);
    on(&sibling, "check --strict", &[queue("q", json!({}))]).succeeds();
    let (run, input) = (project(&["kind = 'Queu.acme.example'\ndeny = true"]), [queue("q", json!({}))]);
    on(&run, "check --strict", &input).exits(2).says("0 errors, 1 warning");
    on(&run, "check -o github", &input).succeeds().says("::warning file=orchestrate.toml,line=3");
    let report = on(&run, "check -o json", &input).succeeds().json();
    assert!(report["findings"][0]["message"].as_str().unwrap().contains("did you mean `Queue.acme.example`?"));
}

#[test]
fn a_case_with_a_slip_does_not_pass() {
    let run = on_queues("keep = true");
    run.write("tests/a/input.json", json!([queue("orders", json!({})), queue("mail", json!({}))]).to_string());
    for (line, words) in [
        ("Queue/default/mail raedy !< Queue/default/orders", "did you mean ready?"),
        ("Queue/default/mail healthy !< Queue/default/orders", "there is no gate healthy"),
        ("lacks Queue/default/ordres", "did you mean Queue/default/orders?"),
        ("lacks Qeue/default/orders", "did you mean Queue/default/orders?"),
        ("lacks Queue/orders", "did you mean Queue/default/orders?"),
        ("lacks Queue/production/orders", "did you mean Queue/default/orders?"),
        ("lacks Job/default/migrate", "no file of the case names migrate"),
    ] {
        run.write("tests/a/expect.txt", format!("apply: {line}")).run(&["plugin", "test"]).exits(1).says(words);
    }
    run.write("tests/a/expect.txt", "apply: has Queue/default/mail").write("manifests/a.yaml", "{}");
    run.write("tests/a/more/empty.yaml", "").run(&["plugin", "test"]).succeeds();
    run.write("tests/b/input.yaml", "{}").run(&["plugin", "test"]).succeeds();
    run.write("tests/b/expected.txt", "").run(&["plugin", "test", "tests/b"]).exits(2).says("is expected.txt meant");
}
