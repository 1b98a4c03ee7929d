//! CEL expressions: compiling them, and evaluating them on a resource.

mod checker;
mod library;
mod scope;
mod selections;
mod strict;
mod vacuous;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use cel::common::ast::Expr;
use cel::{ExecutionError, IdedExpr, Value};

pub(crate) use self::checker::METADATA;
pub(crate) use self::scope::Scope;
pub(crate) use self::selections::{Manner, Selection, Step};
use crate::rule::Role;
use crate::spelling::Mistake;

/// Deeper ones would overrun the sandbox's stack.
const MOST_NESTING: u16 = 64;

thread_local! {
    static COMPILED: RefCell<BTreeMap<(Role, String), Rc<Expression>>> = RefCell::default();
}

pub(crate) struct Expression {
    tree: IdedExpr,
    /// The fields that it selects, such as `self.spec.tier`.
    paths: Vec<String>,
    selections: Vec<Selection>,
}

/// Why an expression has no value.
pub(crate) enum Undecided {
    /// It reads this, which is not there.
    Missing(String),
    /// It reads this, which is masked.
    Sensitive(String),
    /// It reads this, which the saved objects do not tell.
    Unsaved(String),
    Wrong(String),
}

impl Undecided {
    /// The same, with what to do about it.
    pub fn with_remedy(&self) -> String {
        let remedy = match self {
            Self::Sensitive(_) => "rules do not see such a value, but has() can test that it is there",
            Self::Unsaved(_) => "only a run against the backend can tell",
            _ => "where a field may be left out, test it with has() or write a.?b.orValue(DEFAULT)",
        };
        format!("{self}; {remedy}")
    }

    pub fn of(&self, role: Role) -> String {
        format!("the rule's `{}` cannot be evaluated: {self}", role.name())
    }

    pub fn is_lack_of_old_self(&self) -> bool {
        matches!(self, Self::Missing(name) if name == scope::OLD_SELF)
    }
}

impl fmt::Display for Undecided {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(field) => write!(f, "{field} is not there"),
            Self::Sensitive(field) => write!(f, "{field} is sensitive"),
            Self::Unsaved(field) => write!(f, "{field} is not among what was saved"),
            Self::Wrong(message) => f.write_str(message),
        }
    }
}

impl Expression {
    pub fn compile(text: &str, role: Role) -> Result<Self, Mistake> {
        let parser = library::environment().parser().max_recursion_depth(MOST_NESTING).enable_ident_escape_syntax(true);
        let mut tree = parser.parse(text).map_err(|errors| match errors.errors.first() {
            Some(error) => syntax_error(text, &error.msg, error.pos.0),
            None => errors.to_string().into(),
        })?;
        let paths = checker::check(&mut tree, text, role)?;
        let selections = selections::of(&tree);
        vacuous::require_evidence(&mut tree, role);
        strict::require_values(&mut tree);
        Ok(Self { tree, paths, selections })
    }

    /// Parsing costs far more than evaluating, and one rule is asked about many resources.
    pub fn cached(text: &str, role: Role) -> Result<Rc<Self>, Undecided> {
        let key = (role, text.to_owned());
        if let Some(known) = COMPILED.with_borrow(|all| all.get(&key).cloned()) {
            return Ok(known);
        }
        let expression = Rc::new(Self::compile(text, role).map_err(|mistake| Undecided::Wrong(mistake.message))?);
        COMPILED.with_borrow_mut(|all| all.insert(key, expression.clone()));
        Ok(expression)
    }

    /// Whether it selects this top-level field of the resource.
    pub fn reads(&self, field: &str) -> bool {
        self.paths.iter().any(|path| path.strip_prefix("self.") == Some(field))
    }

    pub fn selections(&self) -> &[Selection] {
        &self.selections
    }

    pub fn holds(&self, scope: &Scope) -> Result<bool, Undecided> {
        match self.value(&self.tree, scope)? {
            Some(Value::Bool(holds)) => Ok(holds),
            Some(other) => {
                Err(Undecided::Wrong(format!("it gives a {}, and must give true or false", other.type_of())))
            }
            None => Err(self.missing(None)),
        }
    }

    /// The items of a list count one by one, so that a missing field costs no other its key.
    pub fn keys(&self, scope: &Scope) -> (Vec<String>, Vec<Undecided>) {
        let parts = match &self.tree.expr {
            Expr::List(list) => &list.elements[..],
            _ => std::slice::from_ref(&self.tree),
        };
        let (mut keys, mut doubts) = (Vec::new(), Vec::new());
        for part in parts {
            let outcome = self.value(part, scope).and_then(|value| value.map_or(Ok(()), |it| add_keys(&it, &mut keys)));
            doubts.extend(outcome.err());
        }
        (keys, doubts)
    }

    /// None for an optional that holds nothing.
    fn value(&self, tree: &IdedExpr, scope: &Scope) -> Result<Option<Value>, Undecided> {
        if let Some(selection) = self.selections.iter().find(|it| scope.lacks(it)) {
            return Err(Undecided::Unsaved(selection.path()));
        }
        match scope.context().resolve(tree) {
            Ok(value) => Ok(match <&cel::objects::OptionalValue>::try_from(&value) {
                Ok(optional) => optional.value().cloned(),
                Err(_) => Some(value),
            }),
            Err(ExecutionError::NoSuchKey(key)) => Err(self.missing(Some(&key))),
            Err(ExecutionError::UndeclaredReference(name)) => Err(Undecided::Missing(name.to_string())),
            Err(ExecutionError::IndexOutOfBounds(_)) => Err(Undecided::Missing("an item of a list".into())),
            Err(ExecutionError::FunctionError { function, .. }) if function == "value" => Err(self.missing(None)),
            Err(ExecutionError::FunctionError { function, message }) if function == strict::SENSITIVE => {
                Err(Undecided::Sensitive(message))
            }
            Err(ExecutionError::FunctionError { function, message }) if function == strict::UNLIKE => {
                Err(Undecided::Wrong(message))
            }
            Err(error) => Err(Undecided::Wrong(error.to_string())),
        }
    }

    fn missing(&self, key: Option<&str>) -> Undecided {
        let Some(key) = key else { return Undecided::Missing("an optional field".into()) };
        let mut paths = self.paths.iter().filter(|path| path.rsplit('.').next() == Some(key));
        let only = paths.next().filter(|first| paths.all(|other| other == *first));
        Undecided::Missing(only.cloned().unwrap_or_else(|| format!("the field `{key}`")))
    }
}

fn add_keys(value: &Value, keys: &mut Vec<String>) -> Result<(), Undecided> {
    match value {
        Value::Null => {}
        Value::String(none) if none.is_empty() => {}
        Value::String(key) if key.contains(strict::MASK) => return Err(Undecided::Sensitive("a key".into())),
        Value::List(items) => return items.iter().try_for_each(|item| add_keys(item, keys)),
        Value::String(key) if key.contains('/') => keys.push(key.to_string()),
        other => {
            return Err(Undecided::Wrong(format!(
                "it gives a {} that is no key: {}",
                other.type_of(),
                library::KEY_USAGE
            )));
        }
    }
    Ok(())
}

/// The parser lists every token that could have come, which hides the one that did.
fn syntax_error(text: &str, message: &str, line: isize) -> Mistake {
    let message = message.trim_start_matches("Syntax error: ");
    let message = match message.split(" expecting {").next().unwrap_or(message) {
        short if short.contains("input '<EOF>'") => "it ends too early",
        short if short.starts_with("token recognition error at: '=") => "`=` compares nothing: did you mean `==`?",
        short if short.contains("Recursion limit") => "it is nested too deeply",
        short => short,
    };
    let last = text.trim_end().lines().count().saturating_sub(1);
    Mistake { message: format!("this is not CEL: {message}"), line: usize::try_from(line - 1).unwrap_or(0).min(last) }
}
