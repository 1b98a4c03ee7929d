//! Finds what is wrong with an expression before it meets any resource.
//!
//! The interpreter has no checker, and would report a slip only on the branch that some resource takes. The fields of
//! a resource have no known type, so this follows literals, operators and functions. It also resolves two shorthands:
//! Flux's `status` becomes `self.status`, and `matches` its cached twin.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, SelectExpr, operators};
use cel::common::types::{Kind as Type, Type as Declared};

use super::library::{self, CACHED_MATCHES, KEY, KEY_USAGE, NAMES, RESULTS};
use super::scope::{NOW, OLD_SELF, SELF};
use crate::kinds::Kind;
use crate::rule::Role;
use crate::spelling::{Mistake, advice, nearest, within};

/// The fields of a resource that Flux has as variables.
const TOP_LEVEL: [&str; 6] = ["status", "metadata", "spec", "data", "kind", "apiVersion"];
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
const DURATION: &str = r"^-?(0|([0-9.]+(h|m|s|ms|us|µs|ns))+)$";
const MACROS: [&str; 6] = ["all", "exists", "exists_one", "filter", "has", "map"];
pub(crate) const METADATA: [&str; 14] = [
    "name",
    "namespace",
    "labels",
    "annotations",
    "generation",
    "generateName",
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "finalizers",
    "ownerReferences",
    "managedFields",
];

/// Returns the fields that the expression selects.
pub(super) fn check(tree: &mut IdedExpr, text: &str, role: Role) -> Result<Vec<String>, Mistake> {
    let mut checker = Checker { text, role, bound: Vec::new(), paths: Vec::new() };
    let result = checker.type_of(tree)?;
    let wrong =
        |wanted: &str| Err(format!("it gives {}, and `{}` must give {wanted}", named(result), role.name()).into());
    match (role, result) {
        (Role::Needs, _) if literal(tree).is_some_and(|text| !text.contains('/')) => {
            Err(format!("it gives no key: {KEY_USAGE}").into())
        }
        (Role::Needs, Type::Dyn | Type::String | Type::List) => Ok(checker.paths),
        (Role::Needs, _) => wrong("a key or a list of keys"),
        (_, Type::Dyn | Type::Boolean) => Ok(checker.paths),
        _ => wrong("true or false"),
    }
}

struct Checker<'a> {
    text: &'a str,
    role: Role,
    /// The variables of the macros that the walk is inside.
    bound: Vec<(String, Type)>,
    paths: Vec<String>,
}

impl Checker<'_> {
    fn type_of(&mut self, tree: &mut IdedExpr) -> Result<Type, Mistake> {
        match &mut tree.expr {
            Expr::Literal(value) => Ok(known(value.to_val().get_type())),
            Expr::Ident(name) if TOP_LEVEL.contains(&&**name) && self.binding(name).is_none() => {
                let operand = Box::new(IdedExpr { id: 0, expr: Expr::Ident(SELF.into()) });
                tree.expr = Expr::Select(SelectExpr { operand, field: name.clone(), test: false });
                self.type_of(tree)
            }
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => self.select(select),
            Expr::Call(call) => {
                let result = self.call(call)?;
                self.try_constant(tree).map(|()| result)
            }
            Expr::Comprehension(each) => self.comprehension(each),
            Expr::List(list) => {
                list.elements.iter_mut().try_for_each(|it| self.type_of(it).map(drop)).map(|()| Type::List)
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.type_of(&mut entry.key)?;
                        self.type_of(&mut entry.value)?;
                    }
                }
                Ok(Type::Map)
            }
            Expr::Struct(message) => {
                Err(self.at(&message.type_name, format!("there is no type `{}`", message.type_name)))
            }
            Expr::Unspecified => Ok(Type::Dyn),
        }
    }

    fn binding(&self, name: &str) -> Option<Type> {
        self.bound.iter().rev().find(|(bound, _)| bound == name).map(|(_, kind)| *kind)
    }

    fn variable(&self, name: &str) -> Result<Type, Mistake> {
        let is_policy = matches!(self.role, Role::Deny | Role::Warn);
        match (name, self.binding(name)) {
            (_, Some(kind)) => Ok(kind),
            (SELF, _) => Ok(Type::Map),
            (OLD_SELF, _) if is_policy => Ok(Type::Map),
            (OLD_SELF, _) => Err(self.at(name, format!("only `deny` and `warn` have the variable `{OLD_SELF}`"))),
            (NOW, _) => Ok(Type::Timestamp),
            _ if TYPES.contains(&name) => Ok(Type::Dyn),
            _ => {
                let bound = self.bound.iter().map(|(name, _)| &**name).filter(|name| !name.starts_with(['@', '#']));
                let known = [SELF, NOW, OLD_SELF, "true", "false", "null"].into_iter().chain(bound).chain(TOP_LEVEL);
                let advice = match nearest(name, known) {
                    Some(right) => format!("did you mean `{right}`?"),
                    None => "the resource is `self`, and text needs quotes".into(),
                };
                Err(self.at(name, format!("there is no variable `{name}`: {advice}")))
            }
        }
    }

    fn select(&mut self, select: &mut SelectExpr) -> Result<Type, Mistake> {
        let (holder, field) = (self.type_of(&mut select.operand)?, &*select.field);
        if !matches!(holder, Type::Dyn | Type::Map) {
            return Err(self.at(field, format!("{} has no field `{field}`", named(holder))));
        }
        let parent = path(&select.operand);
        self.paths.extend(parent.iter().map(|parent| format!("{parent}.{field}")));
        let kind = match (parent.as_deref(), field) {
            (Some("self.metadata"), "name" | "namespace" | "uid") => Type::String,
            (Some("self.metadata"), "generation") => Type::Int,
            (Some("self.metadata"), _) if !METADATA.contains(&field) => {
                return Err(self.at(field, format!("metadata has no field `{field}`: {}", advice(field, &METADATA))));
            }
            // Cilium's policies have `specs`.
            (Some(SELF), _) if field != "specs" => match within(1, field, ["spec", "status", "metadata"]) {
                Some(right) if right != field => {
                    return Err(
                        self.at(field, format!("there is no field `self.{field}`: did you mean `self.{right}`?"))
                    );
                }
                _ => Type::Dyn,
            },
            _ => Type::Dyn,
        };
        Ok(if select.test { Type::Boolean } else { kind })
    }

    fn comprehension(&mut self, each: &mut ComprehensionExpr) -> Result<Type, Mistake> {
        let range = self.type_of(&mut each.iter_range)?;
        if !matches!(range, Type::Dyn | Type::List | Type::Map) {
            return Err(format!("only a list or a map has items, and this is {}", named(range)).into());
        }
        let (outer, accumulator) = (self.bound.len(), self.type_of(&mut each.accu_init)?);
        self.bound.push((each.accu_var.clone(), accumulator));
        let result = self.type_of(&mut each.result)?;
        self.bound.extend([&each.iter_var].into_iter().chain(&each.iter_var2).map(|name| (name.clone(), Type::Dyn)));
        self.type_of(&mut each.loop_cond)?;
        self.type_of(&mut each.loop_step)?;
        self.bound.truncate(outer);
        Ok(result)
    }

    fn call(&mut self, call: &mut CallExpr) -> Result<Type, Mistake> {
        // In `sets.contains(a, b)` what looks like a receiver is part of the name.
        let qualified = call.target.as_deref().and_then(path).map(|space| format!("{space}.{}", call.func_name));
        let is_function = |name: &String| {
            let space = name.split('.').next().unwrap_or_default();
            let is_space = NAMES.split(' ').any(|known| known.split_once('.').is_some_and(|(it, _)| it == space));
            (is_space && self.binding(space).is_none()) || library::environment().function(name).is_some()
        };
        if let Some(name) = qualified.filter(is_function) {
            (call.func_name, call.target) = (name, None);
        }
        // The variable of a misspelt macro would otherwise be blamed.
        let is_named = call.func_name.starts_with(char::is_alphabetic) && !call.func_name.contains('@');
        if is_named && library::environment().function(&call.func_name).is_none() {
            return Err(self.unknown_function(&call.func_name));
        }
        let operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
        let types = operands.map(|operand| self.type_of(operand)).collect::<Result<Vec<_>, _>>()?;
        let result = match self.operator(&call.func_name, &types) {
            Some(result) => result?,
            None => self.function(&call.func_name, call.target.is_some(), &types)?,
        };
        match (&*call.func_name, call.args.first().and_then(literal), call.args.last().and_then(literal)) {
            (KEY, Some(kind), _) => Kind::of_key(kind).mistake().map_or(Ok(()), |it| Err(self.at(kind, it)))?,
            // The interpreter would read `1h5d` as one hour.
            ("duration", Some(text), _) if library::is_match(DURATION, text) != Ok(true) => {
                return Err(
                    self.at(text, format!("`{text}` is no duration: use h, m, s and ms, as in `24h` or `1h30m`"))
                );
            }
            ("matches", _, Some(pattern)) => drop(library::is_match(pattern, "").map_err(|it| self.at("matches", it))?),
            _ => {}
        }
        if call.func_name == "matches" {
            call.args.splice(..0, call.target.take().map(|target| *target));
            call.func_name = CACHED_MATCHES.into();
        }
        Ok(result)
    }

    /// None for a function.
    fn operator(&self, name: &str, types: &[Type]) -> Option<Result<Type, Mistake>> {
        let symbol = name.trim_matches(['_', '@']);
        let is_number = |kind: Type| matches!(kind, Type::Int | Type::UInt | Type::Double);
        let agree = |a: Type, b: Type| a == b || a == Type::Dyn || b == Type::Dyn || (is_number(a) && is_number(b));
        let booleans = |types: &[Type]| match types.iter().find(|kind| !agree(**kind, Type::Boolean)) {
            Some(kind) => {
                Err(self.at(symbol, format!("a condition must be true or false, and this is {}", named(*kind))))
            }
            None => Ok(Type::Boolean),
        };
        let is_time = |kind: &Type| matches!(kind, Type::Timestamp | Type::Duration);
        let clash = |a, b| Err(self.at(symbol, format!("`{symbol}` cannot take {} and {}", named(a), named(b))));
        use operators::*;
        Some(match (name, types) {
            (LOGICAL_AND | LOGICAL_OR | LOGICAL_NOT | NOT_STRICTLY_FALSE, _) => booleans(types),
            (CONDITIONAL, &[test, a, b]) => booleans(&[test]).map(|_| if a == b { a } else { Type::Dyn }),
            (EQUALS | NOT_EQUALS | LESS | LESS_EQUALS | GREATER | GREATER_EQUALS, &[a, b]) => {
                if agree(a, b) {
                    Ok(Type::Boolean)
                } else {
                    clash(a, b)
                }
            }
            (IN, &[a, b]) if !matches!(b, Type::Dyn | Type::List | Type::Map) => clash(a, b),
            (IN, _) => Ok(Type::Boolean),
            (SUBSTRACT, [Type::Timestamp, Type::Timestamp]) => Ok(Type::Duration),
            (ADD | SUBSTRACT, [Type::Timestamp, Type::Duration]) => Ok(Type::Timestamp),
            (ADD | SUBSTRACT, &[a, b]) if types.iter().any(is_time) => {
                if types.iter().all(|it| is_time(it) || *it == Type::Dyn) { Ok(Type::Dyn) } else { clash(a, b) }
            }
            (ADD | SUBSTRACT | MULTIPLY | DIVIDE | MODULO, &[a, b]) => {
                if agree(a, b) {
                    Ok(if a == Type::Dyn { b } else { a })
                } else {
                    clash(a, b)
                }
            }
            (NEGATE, &[a]) => Ok(a),
            (INDEX | OPT_INDEX | OPT_SELECT, _) => Ok(Type::Dyn),
            // What macros expand to.
            _ if name.contains('@') => Ok(Type::Dyn),
            _ => return None,
        })
    }

    fn function(&self, name: &str, is_member: bool, types: &[Type]) -> Result<Type, Mistake> {
        let environment = library::environment();
        let function = environment.function(name).ok_or_else(|| self.unknown_function(name))?;
        let takes =
            |declared: &Declared, given: &Type| [Type::Dyn, *given].contains(&known(declared)) || *given == Type::Dyn;
        let fitting = function.overloads().filter(|overload| {
            overload.is_member_function() == is_member
                && overload.arg_types().len() == types.len()
                && overload.arg_types().zip(types).all(|(declared, given)| takes(declared, given))
        });
        let result = fitting.map(|it| known(it.result_type())).reduce(|a, b| if a == b { a } else { Type::Dyn });
        let listed = RESULTS.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
        result.map(|declared| listed.map_or(declared, |(kind, _)| *kind)).ok_or_else(|| {
            let usage = |overload: &cel::common::decls::OverloadDecl| {
                let mut names = overload.arg_types().map(Declared::name);
                let receiver = overload.is_member_function().then(|| names.next()).flatten();
                let receiver = receiver.map(|it| format!("{it}.")).unwrap_or_default();
                format!("{receiver}{name}({})", names.collect::<Vec<_>>().join(", "))
            };
            let usages = || format!("write {}", function.overloads().map(usage).collect::<Vec<_>>().join(" or "));
            self.at(
                name,
                format!("`{name}` cannot be called so: {}", if name == KEY { KEY_USAGE.into() } else { usages() }),
            )
        })
    }

    fn unknown_function(&self, name: &str) -> Mistake {
        let message = match nearest(name, NAMES.split(' ')) {
            _ if name == "has" => "`has` takes one field, as in has(self.spec.tier)".into(),
            _ if MACROS.contains(&name) => {
                format!("`{name}` takes a variable and an expression, as in list.{name}(x, ...)")
            }
            Some(right) if right != name => format!("there is no function `{name}`: did you mean `{right}`?"),
            _ => format!("there is no function `{name}`"),
        };
        self.at(name, message)
    }

    /// A call such as `timestamp('noon')` fails alike for every resource.
    fn try_constant(&self, tree: &IdedExpr) -> Result<(), Mistake> {
        let Expr::Call(call) = &tree.expr else { return Ok(()) };
        if call.target.as_deref().into_iter().chain(&call.args).all(|it| matches!(it.expr, Expr::Literal(_))) {
            let outcome = cel::Context::with_env(library::environment()).resolve(tree);
            return outcome.map(drop).map_err(|error| self.at(&call.func_name, error.to_string()));
        }
        Ok(())
    }

    fn at(&self, word: &str, message: String) -> Mistake {
        Mistake::at(self.text, word, message)
    }
}

/// The types that are told apart here. Any other could be anything.
fn known(declared: &Declared) -> Type {
    match declared.kind() {
        kind @ (Type::Boolean | Type::Int | Type::UInt | Type::Double | Type::String | Type::Bytes) => kind,
        kind @ (Type::List | Type::Map | Type::Timestamp | Type::Duration) => kind,
        _ => Type::Dyn,
    }
}

pub(super) fn named(kind: Type) -> &'static str {
    match kind {
        Type::Boolean => "a boolean",
        Type::Int | Type::UInt | Type::Double => "a number",
        Type::String => "a string",
        Type::Bytes => "bytes",
        Type::List => "a list",
        Type::Map => "a map",
        Type::Timestamp => "a timestamp",
        Type::Duration => "a duration",
        Type::Type => "a type",
        _ => "a field",
    }
}

pub(super) fn literal(tree: &IdedExpr) -> Option<&str> {
    if let Expr::Literal(LiteralValue::String(text)) = &tree.expr { Some(text.inner()) } else { None }
}

/// `a.b.c`, for an expression that is no more than that.
fn path(tree: &IdedExpr) -> Option<String> {
    match &tree.expr {
        Expr::Ident(name) => Some(name.clone()),
        Expr::Select(select) if !select.test => Some(format!("{}.{}", path(&select.operand)?, select.field)),
        _ => None,
    }
}
