//! Reads one `[[rule]]`. Its expressions stay text, which only the sandbox parses.

use std::collections::BTreeMap;
use std::ops::Range;

use orchestrate_core::rules::{Capability, KindPattern};
use orchestrate_core::{Origin, Positions, Problem, nearest_hint};
use serde_json::json;
use toml::{Spanned, Value};

use super::ProjectFile;

pub(super) type Table = Spanned<BTreeMap<Spanned<String>, Spanned<Value>>>;

/// The keys that say something of a resource.
const ACTIONS: [(&str, Capability); 9] = [
    ("needs", Capability::Ordering),
    ("ready", Capability::Readiness),
    ("failed", Capability::Readiness),
    ("in-progress", Capability::Readiness),
    ("deny", Capability::Policy),
    ("warn", Capability::Policy),
    ("keep", Capability::Deletion),
    ("refuse", Capability::Deletion),
    ("wait", Capability::Deletion),
];
const OTHER_KEYS: [&str; 8] = ["id", "kind", "apiVersion", "provider", "when", "gate", "uses", "reason"];

/// Flux's names for the same keys.
const ALIASES: [(&str, &str); 2] = [("current", "ready"), ("inProgress", "in-progress")];

pub(super) struct WrittenRule {
    pub id: String,
    pub origin: Origin,
    pub kinds: Vec<KindPattern>,
    /// For each of `kinds`, its fields as its provider describes them.
    shapes: Vec<Option<serde_json::Value>>,
    expressions: BTreeMap<&'static str, String>,
    gate: Option<String>,
    uses: bool,
    reason: Option<String>,
    /// Where each key's value stands.
    spans: BTreeMap<&'static str, Range<usize>>,
    positions: Positions,
}

impl WrittenRule {
    /// Adds all that is wrong with it to `problems`.
    pub fn read(table: &Table, positions: &Positions, file: &ProjectFile, problems: &mut Vec<Problem>) -> Self {
        let origin = positions.at(table.span().start);
        let mut keys = Keys { positions, origin: &origin, values: BTreeMap::new(), problems };
        let all_known = table.get_ref().iter().filter(|(key, value)| !keys.add(key, value)).count() == 0;
        let mut expressions = BTreeMap::new();
        for key in ACTIONS.map(|(key, _)| key).into_iter().chain(["when"]) {
            expressions.extend(keys.expression(key).map(|text| (key, text)));
        }
        let (id, kinds, uses) = (keys.id(), keys.kinds(&file.providers), keys.flag("uses"));
        let (gate, reason) = (keys.text("gate"), keys.text("reason"));
        // A misspelt key has been reported, and is the likely cause of what is missing.
        if all_known {
            keys.check_complete();
        }
        let spans = keys.values.iter().map(|(key, value)| (*key, value.span())).collect();
        let (shapes, positions) = (kinds.iter().map(file.shape).collect(), positions.clone());
        let mut rule = Self { id, origin, kinds, shapes, expressions, gate, uses, reason, spans, positions };
        // The plugin tries the later expressions on the input, so that a wrong type shows before anything changes.
        let tried = [Capability::Readiness, Capability::Deletion].iter().any(|it| rule.has(*it));
        let wanted = |capability: &Capability| match capability {
            Capability::Policy if tried => true,
            Capability::Ordering if rule.needs_definitions() => true,
            _ => rule.has(*capability),
        };
        let capabilities: Vec<_> = Capability::ALL.into_iter().filter(wanted).collect();
        rule.kinds.iter_mut().for_each(|kind| kind.capabilities.clone_from(&capabilities));
        rule
    }

    pub fn has(&self, capability: Capability) -> bool {
        ACTIONS.iter().any(|(key, its)| *its == capability && self.expressions.contains_key(key))
    }

    /// One line: the user's reason, or else what it says.
    pub fn summary(&self) -> String {
        let said = self.expressions.iter().map(|(key, text)| format!("{key} `{}`", text.trim()));
        let text = self.reason.clone().unwrap_or_else(|| said.collect::<Vec<_>>().join(", "));
        format!("{} ({})", text.split_whitespace().collect::<Vec<_>>().join(" "), self.origin)
    }

    /// Whether only a run can find the fields of its kinds. The plugin then checks them as it orders.
    pub fn needs_definitions(&self) -> bool {
        self.shapes.contains(&None) && self.kinds.iter().all(|it| it.kind != "*")
    }

    /// As the plugin takes it. Shapes are large, so they are left out once they have served.
    pub fn json(&self, is_checked: bool) -> serde_json::Value {
        let Self { id, expressions, gate, uses, reason, .. } = self;
        let is_settled = is_checked && !self.needs_definitions();
        let kind = |(KindPattern { provider, group, kind, .. }, shape): (&KindPattern, &Option<_>)| {
            let shape = shape.as_ref().filter(|_| !is_settled);
            json!({"provider": provider, "group": group, "kind": kind, "shape": shape})
        };
        let kinds: Vec<_> = self.kinds.iter().zip(&self.shapes).map(kind).collect();
        let lines =
            |key, text: &str| Vec::from_iter((0..text.lines().count()).map(|at| self.place(key, at).to_string()));
        let unchecked = expressions.iter().filter(|_| self.needs_definitions());
        let places: BTreeMap<_, _> = unchecked.map(|(key, text)| (key, lines(key, text))).collect();
        json!({
            "id": id, "kinds": kinds, "expressions": expressions, "gate": gate, "uses": uses, "reason": reason,
            "places": places,
        })
    }

    /// The place of a key's value, or of a later line of it.
    pub fn place(&self, key: &str, line: usize) -> Origin {
        let Some(span) = self.spans.get(key) else { return self.origin.clone() };
        let written = &self.positions.source.text[span.clone()];
        // TOML drops a line break that follows the opening quotes.
        let opens_alone = written.lines().next().is_some_and(|first| matches!(first, "\"\"\"" | "'''" | "["));
        let starts = written.match_indices('\n').map(|(at, _)| written.len() - written[at..].trim_start().len());
        self.positions.at(span.start + starts.take(line + usize::from(opens_alone)).last().unwrap_or(0))
    }
}

struct Keys<'a> {
    positions: &'a Positions,
    origin: &'a Origin,
    values: BTreeMap<&'static str, &'a Spanned<Value>>,
    problems: &'a mut Vec<Problem>,
}

impl<'a> Keys<'a> {
    /// Whether a rule has such a key.
    fn add(&mut self, key: &Spanned<String>, value: &'a Spanned<Value>) -> bool {
        let (written, place) = (key.get_ref().as_str(), self.positions.at(key.span().start));
        let known = || OTHER_KEYS.into_iter().chain(ACTIONS.map(|(key, _)| key));
        let Some((_, name)) = known().map(|it| (it, it)).chain(ALIASES).find(|(it, _)| *it == written) else {
            let problem = Problem::error(format!("a rule has no key `{written}`")).at(place);
            self.problems.push(problem.hint(advice(written, known().chain(ALIASES.map(|(alias, _)| alias)))));
            return false;
        };
        if self.values.insert(name, value).is_some() {
            self.problems.push(Problem::error(format!("the rule gives `{name}` twice, once by Flux's name")).at(place));
        }
        true
    }

    fn report(&mut self, key: &str, message: String, hint: impl Into<String>) {
        let place = self.values.get(key).map(|value| self.positions.at(value.span().start));
        self.problems.push(Problem::error(message).at(place.unwrap_or_else(|| self.origin.clone())).hint(hint));
    }

    fn check_complete(&mut self) {
        let given: Vec<_> = self.values.keys().copied().collect();
        let has = |key: &str| given.contains(&key);
        if !has("id") {
            self.report("id", "the rule has no `id`".into(), "add one, such as id = \"pinned-images\"");
        }
        if !has("kind") && !has("apiVersion") {
            self.report("kind", "the rule has no `kind`".into(), "add one, or kind = \"*\" for every resource");
        }
        if !ACTIONS.iter().any(|(key, _)| has(key)) {
            let hint = format!("give it one of {}", ACTIONS.map(|(key, _)| key).join(", "));
            self.report("", "the rule says nothing".into(), hint);
        }
        for key in ["gate", "uses"].into_iter().filter(|key| has(key) && !has("needs")) {
            self.report(key, format!("the rule has `{key}` but no `needs`"), "say what the resource needs");
        }
    }

    fn text(&mut self, key: &str) -> Option<String> {
        let text = self.values.get(key)?.get_ref().as_str().filter(|text| !text.trim().is_empty());
        if text.is_none() {
            self.report(key, format!("`{key}` takes text that is not empty"), "write it between quotes");
        }
        text.map(String::from)
    }

    fn texts(&mut self, key: &str) -> Option<Vec<String>> {
        let Value::Array(items) = self.values.get(key)?.get_ref() else { return self.text(key).map(|it| vec![it]) };
        let texts: Option<Vec<_>> = items.iter().map(|item| item.as_str().map(String::from)).collect();
        let texts = texts.filter(|texts| !texts.is_empty());
        if texts.is_none() {
            self.report(key, format!("`{key}` takes text or a list of texts"), "give one at least, between quotes");
        }
        texts
    }

    fn flag(&mut self, key: &str) -> bool {
        let flag = self.values.get(key).map_or(Some(false), |value| value.get_ref().as_bool());
        if flag.is_none() {
            self.report(key, format!("`{key}` takes true or false"), "write it without quotes");
        }
        flag.unwrap_or_default()
    }

    fn expression(&mut self, key: &str) -> Option<String> {
        match self.values.get(key)?.get_ref() {
            Value::Boolean(always) => Some(always.to_string()),
            Value::Array(_) if key == "needs" => Some(format!("[{}]", self.texts(key)?.join(",\n"))),
            _ => self.text(key),
        }
    }

    fn id(&mut self) -> String {
        let id = self.text("id").unwrap_or_default();
        if !id.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-')) {
            self.report("id", format!("`{id}` cannot be a rule's id"), "use lower-case letters, digits and dashes");
        }
        id
    }

    fn kinds(&mut self, providers: &[&str]) -> Vec<KindPattern> {
        let provider = self.text("provider");
        if let Some(unknown) = provider.as_deref().filter(|it| !providers.contains(it)) {
            self.report("provider", format!("there is no provider `{unknown}`"), advice(unknown, providers.to_vec()));
        }
        // Only its group counts, as in Flux. Without a version, a dot tells a group from the core group's `v1`.
        let api_version = self.text("apiVersion");
        let api_group = api_version.as_deref().map(|text| match text.split_once('/') {
            Some((group, _)) => group,
            None if text.contains('.') => text,
            None => "",
        });
        let mut patterns = Vec::new();
        for text in self.texts("kind").unwrap_or_else(|| vec!["*".into()]) {
            let (kind, group) = text.split_once('.').map_or((&*text, None), |(kind, group)| (kind, Some(group)));
            let is_name =
                |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
            let is_group = |group: &str| {
                let parts = group.strip_prefix("*.").unwrap_or(group);
                parts.split('.').all(is_name) && !parts.contains(char::is_uppercase)
            };
            if !(kind == "*" || is_name(kind)) || !group.is_none_or(is_group) {
                let hint = "write Kind, Kind.group, *.group or *, with the group in lower case and with no version";
                self.report("kind", format!("`{text}` is not a kind"), hint);
            } else if group.is_some() && api_group.is_some() {
                self.report("kind", "the rule gives its group twice".into(), "leave it out here, or drop `apiVersion`");
            }
            let (provider, group) =
                (provider.as_deref().unwrap_or("*").into(), group.or(api_group).unwrap_or("*").into());
            patterns.push(KindPattern { provider, group, kind: kind.into(), capabilities: Vec::new() });
        }
        patterns
    }
}

fn advice<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    nearest_hint(word, known.iter().copied()).unwrap_or_else(|| format!("use one of {}", known.join(", ")))
}
