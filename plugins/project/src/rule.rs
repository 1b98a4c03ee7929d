//! One `[[rule]]`, as the host gives it.

use std::collections::BTreeMap;

use orchestrate_sdk::prelude::*;
use serde::Deserialize;

use crate::expression::{Expression, Scope, Undecided};
use crate::kinds::Kind;

pub(crate) const SETTING: &str = "rules";

/// The key under which an expression stands.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    When,
    Needs,
    Ready,
    Failed,
    InProgress,
    Deny,
    Warn,
    Keep,
    Refuse,
    Wait,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::When => "when",
            Self::Needs => "needs",
            Self::Ready => "ready",
            Self::Failed => "failed",
            Self::InProgress => "in-progress",
            Self::Deny => "deny",
            Self::Warn => "warn",
            Self::Keep => "keep",
            Self::Refuse => "refuse",
            Self::Wait => "wait",
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Rule {
    pub id: String,
    pub kinds: Vec<Kind>,
    pub expressions: BTreeMap<Role, String>,
    pub gate: Option<String>,
    pub uses: bool,
    pub reason: Option<String>,
    /// The file and line of each line of each expression, where it [needs definitions](Self::needs_definitions).
    pub places: BTreeMap<Role, Vec<String>>,
}

impl Rule {
    /// Those that are switched on.
    pub fn all(context: &Context) -> Result<Vec<Self>> {
        let mut rules: Vec<Self> = context.settings().get(SETTING).parse()?;
        rules.retain(|rule| context.is_enabled(&rule.id));
        Ok(rules)
    }

    /// Those that also have an expression in one of `roles`.
    pub fn with(context: &Context, roles: &[Role]) -> Result<Vec<Self>> {
        let mut rules = Self::all(context)?;
        rules.retain(|rule| roles.iter().any(|role| rule.has(*role)));
        Ok(rules)
    }

    /// Whether the host knows too little of its kinds, so that their fields are checked only in a run.
    pub fn needs_definitions(&self) -> bool {
        !self.places.is_empty()
    }

    pub fn kind_names(&self) -> String {
        let name = |kind: &Kind| if kind.kind == "*" { "an object".into() } else { kind.kind.clone() };
        self.kinds.iter().map(name).collect::<Vec<_>>().join(" or ")
    }

    pub fn has(&self, role: Role) -> bool {
        self.expressions.contains_key(&role)
    }

    pub fn is_about(&self, resource: &Resource) -> bool {
        self.kinds.iter().any(|kind| kind.matches(resource))
    }

    /// Its `when`, which holds where there is none.
    pub fn applies(&self, scope: &Scope) -> Result<bool, Undecided> {
        if self.has(Role::When) { self.holds(Role::When, scope) } else { Ok(true) }
    }

    /// False where it has no such expression.
    pub fn holds(&self, role: Role, scope: &Scope) -> Result<bool, Undecided> {
        self.expressions.get(&role).map_or(Ok(false), |text| Expression::cached(text, role)?.holds(scope))
    }

    /// The same, together with its `when`. As with CEL's `&&`, either being false settles it.
    pub fn applies_and_holds(&self, role: Role, scope: &Scope) -> Result<bool, Undecided> {
        match self.applies(scope) {
            Ok(false) => Ok(false),
            applies => Ok(self.holds(role, scope)? && applies?),
        }
    }

    /// The user's reason, or else the expression.
    pub fn reason(&self, role: Role) -> String {
        self.reason.clone().unwrap_or_else(|| self.quoted(role))
    }

    /// The expression on one line.
    pub fn quoted(&self, role: Role) -> String {
        let text = self.expressions.get(&role).map_or("", String::as_str);
        format!("`{}`", text.lines().map(str::trim).collect::<Vec<_>>().join(" ").trim())
    }
}
