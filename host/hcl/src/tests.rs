//! `expressions.txt` holds expressions, each followed by what Terraform 1.11 gives for it. `⏎` is a new line.

use std::io::Write;
use std::process::{Command, Stdio};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use orchestrate_core::Source;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;

fn recorded() -> Vec<(String, &'static str)> {
    let lines: Vec<_> = include_str!("expressions.txt").lines().collect();
    lines.chunks(2).map(|pair| (pair[0].replace('⏎', "\n"), &pair[1]["  => ".len()..])).collect()
}

fn guarded(expression: &str) -> String {
    format!("try(jsonencode(\n{expression}\n), \"error\")")
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Id;

impl Placeholder for Id {
    fn describe(&self) -> String {
        "an id".into()
    }

    fn foreseen(&self) -> Option<&str> {
        None
    }

    fn may_hold_colon(&self) -> bool {
        false
    }
}

struct Here;

impl Environment for Here {
    fn resolve(&self, names: &[&str], then: Option<&str>) -> Result<(Value, usize)> {
        if names == ["late"] {
            return Ok((Id.into(), 1));
        }
        Isolated.resolve(names, then)
    }

    fn folder(&self) -> &std::path::Path {
        Isolated.folder()
    }

    fn confine(&self, path: &std::path::Path) -> Result<std::path::PathBuf> {
        orchestrate_input::included::confine(path, [&std::path::PathBuf::from(".")]).map_err(EvalError::from)
    }

    fn note_included(&self, _: &str) {}
}

fn ours(expression: &str) -> Result<String> {
    let file = File::new(Source::from_text("test.tf", format!("x = {}\n", guarded(expression))));
    let scope = Scope { environment: &Here, budget: &Budget::default(), file: Some(&file), bindings: None };
    Ok(scope.evaluate(&file.parse()?.get_attribute("x").unwrap().value)?.text()?.to_string())
}

fn terraforms(expressions: &[String]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let all: String = expressions.iter().map(|expression| guarded(expression) + ",\n").collect();
    std::fs::write(folder.path().join("main.tf"), format!("locals {{\n  all = [{all}]\n}}\n")).unwrap();
    let mut command = Command::new("terraform");
    command.arg("console").current_dir(&folder).env("HOME", folder.path()).env("CHECKPOINT_DISABLE", "1");
    let mut console = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    console.stdin.take().unwrap().write_all(b"base64encode(jsonencode(local.all))").unwrap();
    let output = console.wait_with_output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    let encoded = printed.lines().last().unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    serde_json::from_slice(&STANDARD.decode(encoded.trim_matches('"')).unwrap()).unwrap()
}

#[track_caller]
fn assert_agree<'a>(cases: impl IntoIterator<Item = (&'a String, &'a str)>) {
    let difference = |(expression, expected): (&String, &str)| {
        let found = ours(expression).unwrap_or_else(|error| error.message().into());
        (found != expected).then(|| format!("{expression}\n  ours: {found}\n  real: {expected}\n"))
    };
    let differences: String = cases.into_iter().filter_map(difference).collect();
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn expressions_give_what_terraform_gave() {
    assert_agree(recorded().iter().map(|(expression, expected)| (expression, *expected)));
}

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, cases: 1000, ..Default::default() }
}

/// Expressions that give a list of strings, a string or a number, or that fail.
fn well_typed(kind: char, depth: usize) -> BoxedStrategy<String> {
    let forms: &[&str] = match (kind, depth) {
        ('N', 0) => &["0", "1", "2", "7", "-3"],
        ('S', 0) => &["\"\"", "\"a\"", "\"b,a\"", "\" 10\"", "\"9\"", "\"é-B\""],
        ('L', 0) => &["[\"b\", \"a\", \"b\"]", "[\"\"]", "[\"10\", \"9\"]"],
        ('N', _) => &["N + N * N", "(N - N)", "length(L)", "length(S)", "max(N, N)", "index(L, S)", "(N < N ? N : N)"],
        ('S', _) => &[
            "join(S, L)",
            "element(tolist(L), N)",
            "L[0]",
            "substr(S, N, N)",
            "trimspace(S)",
            "replace(S, S, S)",
            "format(\"%s:%03d\", S, N)",
            "\"${S}-${N}\"",
            "coalesce(S, S)",
            "try(L[N], S)",
            "lookup({for v in L : v => upper(v)...}, S, [S])[0]",
            "title(S)",
        ],
        _ => &[
            "split(S, S)",
            "sort(L)",
            "distinct(L)",
            "compact(L)",
            "concat(L, L)",
            "slice(L, 0, N)",
            "tolist(setsubtract(L, L))",
            "[for v in toset(L) : \"${v}!\" if v != S]",
            "flatten([L, S])",
        ],
    };
    let filled = move |form: &'static str| {
        let part = |c| match c {
            'N' | 'S' | 'L' => well_typed(c, depth - 1),
            other => Just(other.to_string()).boxed(),
        };
        form.chars().map(part).collect::<Vec<_>>().prop_map(|parts| parts.concat())
    };
    prop::sample::select(forms).prop_flat_map(filled).boxed()
}

#[test]
#[ignore = "needs terraform on the PATH"]
fn recorded_and_random_expressions_agree_with_the_real_terraform() {
    let mut runner = TestRunner::new(config());
    let kinds = "NSL".chars().cycle().take(450).enumerate();
    let random = kinds.map(|(index, kind)| well_typed(kind, 1 + index / 150).new_tree(&mut runner).unwrap().current());
    let expressions: Vec<_> = recorded().into_iter().map(|(expression, _)| expression).chain(random).collect();
    let real = terraforms(&expressions);
    assert!(real.iter().filter(|result| *result != "error").count() > expressions.len() / 2);
    assert_agree(expressions.iter().zip(real.iter().map(String::as_str)));
}

const ODD: [&str; 24] = [
    "null",
    "0",
    "-1",
    "1e300",
    "0.5",
    "200",
    "9223372036854775807",
    "true",
    "\"\"",
    "\"é%[0]s%-099999999999999999999d\"",
    "\"%+08.3e %[1]q %#v\"",
    "\"/(?P<é>\\\\p{L}[[:a\\\\/\"",
    "\"/(a*)|{1,}/\"",
    "\"a,\\\"b\\n1, é \\n\"",
    "\"$${[for a in [] : \"",
    "\"::/0\"",
    "\"10.0.0.0/8\"",
    "[]",
    "[null]",
    "{}",
    "late",
    "\"lxd:${late},é\"",
    "sort([late, \"a\"])",
    "[timestamp()]",
];

/// Any operator or function, on arguments of any type.
fn ill_typed() -> impl Strategy<Value = String> {
    const FORMS: [&str; 16] = [
        "[X, X]",
        "{a = X, (X) = X}",
        "toset([X, X])",
        "sensitive(X)",
        "(X)[X]",
        "(X)[*].a",
        "(X + X * X % X / -(X))",
        "(X == X)",
        "(X || !(X) && X < X)",
        "(X ? X : X)",
        "[for k, v in X : [k, v, X] if X != v]",
        "{for v in X : v => X...}",
        "\"a ${X} %{if X ~} b %{endif}\"",
        "\"%{for v in X}${v}%{endfor}\"",
        "try(X, X)",
        "format(X...)",
    ];
    let call = |inner: BoxedStrategy<String>| {
        let parts = (prop::sample::select(functions::names()), prop::collection::vec(inner, 0..4));
        parts.prop_map(|(name, arguments)| format!("{name}({})", arguments.join(", ")))
    };
    let nested = prop::sample::select(&ODD[..]).prop_map(String::from).prop_recursive(2, 8, 3, move |inner| {
        let fill = |(form, parts): (&str, Vec<String>)| {
            parts.iter().fold(form.to_owned(), |text, part| text.replacen('X', part, 1))
        };
        let form = (prop::sample::select(&FORMS[..]), prop::collection::vec(inner.clone(), 5)).prop_map(fill);
        prop_oneof![2 => form, 1 => call(inner)]
    });
    prop_oneof![4 => call(nested.clone().boxed()), 1 => nested]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, ..config() })]

    /// `try` catches what Terraform would refuse. That leaves the limits, and what we cannot know.
    #[test]
    fn no_expression_panics(expression in ill_typed()) {
        if let Err(error) = ours(&expression) {
            prop_assert!(error.is_unknown() || error.message().contains("the limit of"), "{}", error.message());
        }
    }
}
