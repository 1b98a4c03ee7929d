//! Conventions that Kubernetes kinds share: conditions, generations, pod templates and label selectors.

mod grace;

use std::fmt;

pub use self::grace::grace_left;
use crate::{Field, Observation, Resource};

/// One entry of `status.conditions`. What it lacks is empty.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Condition<'a> {
    /// Its `type`.
    pub kind: &'a str,
    /// `True`, `False` or `Unknown`.
    pub status: &'a str,
    /// One word, for programs.
    pub reason: &'a str,
    /// A sentence, for people.
    pub message: &'a str,
    /// The whole entry.
    pub field: Field<'a>,
}

impl<'a> Condition<'a> {
    /// Reads an entry, wherever its list is.
    pub fn read(field: Field<'a>) -> Self {
        let [kind, status, reason, message] =
            ["type", "status", "reason", "message"].map(|key| field.get(key).scalar());
        Self { kind, status, reason, message, field }
    }

    /// Its status is `True`.
    pub fn is_true(&self) -> bool {
        self.status.eq_ignore_ascii_case("true")
    }

    /// Its status is `False`.
    pub fn is_false(&self) -> bool {
        self.status.eq_ignore_ascii_case("false")
    }

    /// `Reason: message`, or as much of that as there is, or else `Type is Status`.
    pub fn explain(&self) -> String {
        match (self.reason, self.message.trim()) {
            ("", "") => format!("{} is {}", self.kind, self.status),
            (only, "") | ("", only) => only.into(),
            (reason, message) => format!("{reason}: {message}"),
        }
    }
}

/// The `status.conditions` of a body.
pub fn conditions(body: Field<'_>) -> impl Iterator<Item = Condition<'_>> + Clone {
    body.at("status.conditions").items().map(Condition::read)
}

/// The condition of this type. Where a controller appends instead of replacing, that is the last.
pub fn condition<'a>(body: Field<'a>, kind: &str) -> Option<Condition<'a>> {
    conditions(body).filter(|condition| condition.kind == kind).last()
}

/// The condition of this type, if it is true.
pub fn true_condition<'a>(body: Field<'a>, kind: &str) -> Option<Condition<'a>> {
    condition(body, kind).filter(Condition::is_true)
}

/// The generation that a status must have seen: the live one, or a later one that this run wrote.
pub fn generation(seen: &Observation) -> Option<i64> {
    seen.subject().live().at("metadata.generation").integer().max(seen.written_generation())
}

/// Whether `status.observedGeneration` is behind [`generation`]. A status without one is not stale.
pub fn is_stale(seen: &Observation) -> bool {
    let observed = seen.subject().live().at("status.observedGeneration").scalar().parse::<i64>();
    observed.is_ok_and(|observed| Some(observed) < generation(seen))
}

/// Whether the object was there before the run, and has since been given another `spec` or generation.
pub fn is_updated(seen: &Observation) -> bool {
    let (before, live) = (seen.before(), seen.subject().live());
    match before.at("metadata.generation").integer() {
        Some(generation) => seen.written_generation() > Some(generation),
        None => before.exists() && before.get("spec").to_value() != live.get("spec").to_value(),
    }
}

/// Whether the object has the very status that it had before the run.
pub fn has_old_status(seen: &Observation) -> bool {
    let (before, live) = (seen.before(), seen.subject().live());
    before.exists() && before.get("status").to_value() == live.get("status").to_value()
}

/// Whether Kueue decides when the object starts, which it does by lifting its suspension.
pub fn is_queued(resource: &Resource) -> bool {
    resource.live().at("metadata.labels").get("kueue.x-k8s.io/queue-name").exists()
}

/// The live object has been deleted, and waits for its finalizers.
pub fn is_terminating(resource: &Resource) -> bool {
    resource.live().at("metadata.deletionTimestamp").exists()
}

/// The uid of the live object, for [`Query::owned_by`](crate::Query::owned_by).
pub fn uid(resource: &Resource) -> Option<&str> {
    resource.live().at("metadata.uid").text()
}

/// The group of an `apiVersion`: `apps` for `apps/v1`, and empty for `v1`.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The value of a size or an amount, such as `500m` or `2Gi`.
pub fn quantity(text: &str) -> Option<f64> {
    let digits = text.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    let (number, suffix) = (digits.parse::<f64>().ok()?, &text[digits.len()..]);
    let power = |letter: &str| ["k", "M", "G", "T", "P", "E"].iter().position(|it| it.eq_ignore_ascii_case(letter));
    Some(match (suffix, suffix.strip_suffix('i')) {
        ("", _) => number,
        ("m", _) => number / 1000.0,
        (_, Some(letter)) => number * 1024_f64.powi(power(letter)? as i32 + 1),
        (letter, None) => number * 1000_f64.powi(power(letter)? as i32 + 1),
    })
}

/// The usual name of a kind in URLs, roles and webhook rules: `policies` for `Policy`. A definition may choose another.
pub fn guess_plural(kind: &str) -> String {
    let kind = kind.to_ascii_lowercase();
    match kind.strip_suffix('y') {
        _ if kind == "endpoints" || kind == "securitycontextconstraints" => kind,
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if kind.ends_with(['s', 'x']) || kind.ends_with("ch") || kind.ends_with("sh") => kind + "es",
        _ => kind + "s",
    }
}

/// The `metadata` and `spec` of the pods that a body makes, whatever its kind. A Pod is its own template.
pub fn pod_template(body: Field<'_>) -> Field<'_> {
    let places = [body.at("spec.template"), body.at("spec.jobTemplate.spec.template"), body];
    places.into_iter().find(|template| template.at("spec.containers").is_list()).unwrap_or_default()
}

/// A label selector. An empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector<'a> {
    requirements: Vec<Requirement<'a>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Requirement<'a> {
    key: &'a str,
    /// None when any value will do.
    values: Option<Vec<&'a str>>,
    negated: bool,
}

impl<'a> Selector<'a> {
    /// Reads `matchLabels` and `matchExpressions`, or a plain map of labels as a Service has.
    pub fn read(selector: Field<'a>) -> Self {
        let labels = selector.entries().chain(selector.get("matchLabels").entries());
        let labels = labels.filter(|(_, value)| value.exists() && !value.is_object() && !value.is_list());
        let labels = labels.map(|(key, value)| Requirement { key, values: Some(vec![value.scalar()]), negated: false });
        let expressions = selector.get("matchExpressions").items().map(|expression| {
            let operator = expression.get("operator").scalar();
            let values = expression.get("values").items().map(Field::scalar);
            Requirement {
                key: expression.get("key").scalar(),
                values: matches!(operator, "In" | "NotIn").then(|| values.collect()),
                negated: matches!(operator, "NotIn" | "DoesNotExist"),
            }
        });
        Self { requirements: labels.chain(expressions).collect() }
    }

    /// Reads the text form: `app=web,tier notin (db,cache),!legacy`.
    pub fn parse(text: &'a str) -> Self {
        let mut in_set = false;
        let terms = text.split(|character| {
            in_set = character == '(' || (in_set && character != ')');
            character == ',' && !in_set
        });
        Self { requirements: terms.map(str::trim).filter(|term| !term.is_empty()).map(Requirement::parse).collect() }
    }

    /// It has no requirement.
    pub fn is_empty(&self) -> bool {
        self.requirements.is_empty()
    }

    /// Whether it selects something with these labels, such as `|key| resource.label(key)`.
    pub fn matches<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        self.requirements.iter().all(|Requirement { key, values, negated }| {
            let found = label(key).is_some_and(|value| values.as_ref().is_none_or(|values| values.contains(&value)));
            found != *negated
        })
    }

    /// Whether it selects something whose labels are this object, such as a pod template's `metadata.labels`.
    pub fn matches_field(&self, labels: Field) -> bool {
        self.matches(|key| Some(labels.get(key)).filter(|value| value.exists()).map(Field::scalar))
    }
}

impl<'a> Requirement<'a> {
    fn parse(term: &'a str) -> Self {
        if let Some((head, set)) = term.split_once('(') {
            let (key, operator) = head.trim().split_once(' ').unwrap_or((head, ""));
            let values = set.trim_end_matches(')').split(',').map(str::trim).collect();
            Self { key, values: Some(values), negated: operator.trim() == "notin" }
        } else if let Some((key, value)) = term.split_once('=') {
            let values = Some(vec![value.trim_start_matches('=').trim()]);
            Self { key: key.trim_end_matches('!').trim(), values, negated: key.ends_with('!') }
        } else {
            Self { key: term.trim_start_matches('!').trim(), values: None, negated: term.starts_with('!') }
        }
    }
}

/// The text form, for [`Query::labelled`](crate::Query::labelled).
impl fmt::Display for Selector<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, Requirement { key, values, negated }) in self.requirements.iter().enumerate() {
            let (comma, not) = (if position == 0 { "" } else { "," }, if *negated { "!" } else { "" });
            match values.as_deref() {
                None => write!(f, "{comma}{not}{key}")?,
                Some([value]) => write!(f, "{comma}{key}{not}={value}")?,
                Some(values) => {
                    write!(f, "{comma}{key} {} ({})", if *negated { "notin" } else { "in" }, values.join(","))?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{json, testing};

    #[test]
    fn plurals_follow_english() {
        let plurals = ["Policy", "Gateway", "Ingress", "Mesh", "Endpoints"].map(guess_plural);
        assert_eq!(plurals, ["policies", "gateways", "ingresses", "meshes", "endpoints"]);
    }

    #[test]
    fn a_selector_reads_the_same_as_an_object_and_as_text() {
        let holder = testing::object(json!({"matchLabels": {"app": "web"}, "matchExpressions": [
            {"key": "tier", "operator": "NotIn", "values": ["db", "cache"]},
            {"key": "zone", "operator": "NotIn", "values": ["a"]},
            {"key": "legacy", "operator": "DoesNotExist"},
            {"key": "team", "operator": "Exists"},
        ]}));
        let selector = Selector::read(holder.body());
        let text = selector.to_string();
        assert_eq!(text, "app=web,tier notin (db,cache),zone!=a,!legacy,team");
        assert_eq!(Selector::parse(&text), selector);

        let selects = |labels| selector.matches_field(testing::object(labels).body());
        assert!(selects(json!({"app": "web", "team": ""})));
        assert!(!selects(json!({"app": "web", "team": "x", "tier": "db"})));
        assert!(!selects(json!({"app": "web", "team": "x", "legacy": "1"})));
        assert!(!selects(json!({"app": "web"})));
    }
}
