//! Evaluates expressions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hcl_edit::expr::{
    BinaryOp, BinaryOperator, Conditional, Expression, ForExpr, Object, ObjectKey, Traversal, TraversalOperator,
    UnaryOperator,
};
use hcl_edit::{Decorated, Ident};

use super::{Budget, Data, EvalError, File, Result, Value, functions};

/// What the names in an expression mean.
pub trait Environment {
    /// The value of a reference that starts with `names`, and how many of them it took. `then` is the first
    /// attribute that is read of whatever an index or a splat picks after them.
    fn resolve(&self, names: &[&str], then: Option<&str>) -> Result<(Value, usize)>;

    /// Where relative paths start.
    fn folder(&self) -> &Path;

    /// The real place of a file or folder that the plan may read.
    fn confine(&self, path: &Path) -> Result<PathBuf>;

    /// Notes text that came from a file.
    fn note_included(&self, text: &str);

    /// Notes a file or folder that a function found empty.
    fn note_gap(&self, _: orchestrate_core::Gap) {}
}

/// Where nothing can be named or read, as in a `.tfvars` file.
pub struct Isolated;

impl Environment for Isolated {
    fn resolve(&self, names: &[&str], _: Option<&str>) -> Result<(Value, usize)> {
        Err(EvalError::fatal(format!("`{}` means nothing here", names[0])).hint("put text in quotes"))
    }

    fn folder(&self) -> &Path {
        Path::new(".")
    }

    fn confine(&self, _: &Path) -> Result<PathBuf> {
        Err(EvalError::fatal("no file can be read here"))
    }

    fn note_included(&self, _: &str) {}
}

pub struct Binding<'a> {
    pub name: &'a str,
    pub value: Value,
    pub outer: Option<&'a Binding<'a>>,
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub environment: &'a dyn Environment,
    pub budget: &'a Budget,
    /// None where the syntax has no true positions, so that an error takes that of what is around it.
    pub file: Option<&'a File>,
    pub bindings: Option<&'a Binding<'a>>,
}

type Operators<'a> = &'a [Decorated<TraversalOperator>];

impl Scope<'_> {
    pub fn with<T>(self, name: &str, value: Value, work: impl FnOnce(Scope) -> T) -> T {
        work(Scope { bindings: Some(&Binding { name, value, outer: self.bindings }), ..self })
    }

    /// Never returns an unknown value, though one may be inside what it returns.
    pub fn evaluate(self, expression: &Expression) -> Result<Value> {
        let value = self.budget.nested(|| self.unplaced(expression)).and_then(|value| {
            value.known()?.check_size()?;
            self.budget.hold(value.weight())?;
            // Whatever uses a string goes through it at least once.
            self.budget.scan(if value.is_text() { value.weight() / 16 } else { 0 })?;
            Ok(value)
        });
        value.map_err(|error| self.place(error, expression))
    }

    pub fn place(self, error: EvalError, syntax: &impl hcl_edit::Span) -> EvalError {
        match self.file {
            Some(file) => error.at(|| file.origin(syntax)),
            None => error,
        }
    }

    pub fn deferred(self, expression: &Expression) -> Result<Value> {
        Value::deferred(self.evaluate(expression))
    }

    pub fn condition(self, expression: &Expression) -> Result<bool> {
        self.evaluate(expression)?.boolean().map_err(|error| self.place(error, expression))
    }

    fn unplaced(self, expression: &Expression) -> Result<Value> {
        match expression {
            Expression::Null(_) => Ok(Value::null()),
            Expression::Bool(value) => Ok((*value.value()).into()),
            Expression::Number(number) => Ok(number.value().as_f64().unwrap_or_default().into()),
            Expression::String(text) => Ok(text.as_str().into()),
            Expression::Array(items) => items.iter().map(|item| self.deferred(item)).collect(),
            Expression::Object(entries) => self.object(entries),
            Expression::StringTemplate(template) => self.template(template),
            Expression::HeredocTemplate(heredoc) => Scope { file: None, ..self }.template(&heredoc.template),
            Expression::Parenthesis(inner) => self.evaluate(inner.inner()),
            Expression::Variable(name) => self.reference(name, &[]),
            Expression::Traversal(traversal) => self.traversal(traversal),
            Expression::Conditional(conditional) => self.conditional(conditional),
            Expression::FuncCall(call) => functions::call(self, call),
            Expression::UnaryOp(operation) => match operation.operator.value() {
                UnaryOperator::Neg => Ok((-self.evaluate(&operation.expr)?.number()?).into()),
                UnaryOperator::Not => Ok((!self.condition(&operation.expr)?).into()),
            },
            Expression::BinaryOp(operation) => self.binary(operation),
            Expression::ForExpr(expression) => self.comprehension(expression),
        }
    }

    fn object(self, entries: &Object) -> Result<Value> {
        let key = |key: &ObjectKey| match key {
            ObjectKey::Ident(name) => Ok(name.as_str().to_owned()),
            ObjectKey::Expression(Expression::Null(_)) => Ok("null".to_owned()),
            ObjectKey::Expression(expression) => self.evaluate(expression)?.text().map(|text| text.to_string()),
        };
        entries.iter().map(|(name, item)| Ok((key(name)?, self.deferred(item.expr())?))).collect()
    }

    fn traversal(self, traversal: &Traversal) -> Result<Value> {
        match &traversal.expr {
            Expression::Variable(name) => self.reference(name, &traversal.operators),
            other => self.traverse(self.evaluate(other)?, &traversal.operators),
        }
    }

    fn reference(self, root: &Ident, operators: Operators) -> Result<Value> {
        let mut bindings = std::iter::successors(self.bindings, |binding| binding.outer);
        if let Some(binding) = bindings.find(|binding| binding.name == root.as_str()) {
            return self.traverse(binding.value.clone(), operators);
        }
        let names: Vec<&str> =
            std::iter::once(root.as_str()).chain(operators.iter().map_while(attribute_name)).collect();
        let (value, taken) = self.environment.resolve(&names, operators.get(names.len()).and_then(attribute_name))?;
        self.traverse(value, &operators[taken - 1..])
    }

    fn traverse(self, mut value: Value, mut operators: Operators) -> Result<Value> {
        while let Some((operator, mut rest)) = operators.split_first() {
            value = match operator.value() {
                TraversalOperator::GetAttr(name) => value.attribute(name)?,
                TraversalOperator::Index(key) => value.index(&self.evaluate(key)?)?,
                TraversalOperator::LegacyIndex(index) => value.index(&(*index.value() as f64).into())?,
                TraversalOperator::FullSplat(_) => self.splat(&value, std::mem::take(&mut rest))?,
                TraversalOperator::AttrSplat(_) => {
                    let is_dotted = |next: &&Decorated<TraversalOperator>| {
                        matches!(next.value(), TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
                    };
                    let each;
                    (each, rest) = rest.split_at(rest.iter().take_while(is_dotted).count());
                    self.splat(&value, each)?
                }
            };
            operators = rest;
        }
        Ok(value)
    }

    fn splat(self, value: &Value, operators: Operators) -> Result<Value> {
        let items = match &value.known()?.data {
            Data::Null => Vec::new(),
            Data::List(_) | Data::Set(_) => value.items()?,
            _ => vec![value.clone()],
        };
        let each = |item| self.budget.nested(|| Value::deferred(self.traverse(item, operators)));
        Value::bounded(items.into_iter().map(each)).map(Value::from)
    }

    fn conditional(self, Conditional { cond_expr, true_expr, false_expr, .. }: &Conditional) -> Result<Value> {
        let (chosen, other) =
            if self.condition(cond_expr)? { (true_expr, false_expr) } else { (false_expr, true_expr) };
        let value = self.evaluate(chosen)?;
        // Terraform gives both results one type.
        let other_is_text = matches!(other, Expression::String(_));
        if other_is_text && matches!(value.data, Data::Bool(_) | Data::Number(_)) {
            value.stringified()
        } else {
            Ok(value)
        }
    }

    fn binary(self, BinaryOp { lhs_expr, operator, rhs_expr, .. }: &BinaryOp) -> Result<Value> {
        use BinaryOperator::*;
        let operator = *operator.value();
        if matches!(operator, And | Or) {
            let decisive = operator == Or;
            return match self.condition(lhs_expr) {
                Ok(left) if left == decisive => Ok(left.into()),
                Ok(_) => self.condition(rhs_expr).map(Into::into),
                Err(error) if error.is_unknown() && self.condition(rhs_expr)? == decisive => Ok(decisive.into()),
                Err(error) => Err(error),
            };
        }
        let (left, right) = (self.evaluate(lhs_expr)?, self.evaluate(rhs_expr)?);
        if matches!(operator, Eq | NotEq) {
            let is_trivial = left.is_null() || right.is_null();
            self.budget.scan(if is_trivial { 0 } else { left.weight() + right.weight() })?;
            return Ok((left.equals(&right)? == (operator == Eq)).into());
        }
        let (a, b) = (left.number()?, right.number()?);
        let result = match operator {
            Less => (a < b).into(),
            LessEq => (a <= b).into(),
            Greater => (a > b).into(),
            GreaterEq => (a >= b).into(),
            Plus => decimal(a + b)?,
            Minus => decimal(a - b)?,
            Mul => decimal(a * b)?,
            Div => decimal(a / b)?,
            _ if b == 0.0 => a.into(),
            _ => decimal(a % b)?,
        };
        Ok(result.derived_from([&left, &right]))
    }

    pub(super) fn for_each(
        self,
        names: (Option<&Decorated<Ident>>, &Ident),
        collection: &Expression,
        mut work: impl FnMut(Scope) -> Result<()>,
    ) -> Result<()> {
        let pairs = self.evaluate(collection)?.pairs().map_err(|error| self.place(error, collection))?;
        let key_name = names.0.map_or("", |name| name.as_str());
        self.budget.spend(pairs.len())?;
        for (key, item) in pairs {
            self.with(key_name, key, |scope| scope.with(names.1, item, &mut work))?;
        }
        Ok(())
    }

    fn comprehension(self, expression: &ForExpr) -> Result<Value> {
        let ForExpr { intro, key_expr, value_expr, grouping, cond, .. } = expression;
        let mut items = Vec::new();
        let mut groups = BTreeMap::<String, Vec<Value>>::new();
        self.for_each((intro.key_var.as_ref(), &intro.value_var), &intro.collection_expr, |scope| {
            if !cond.as_ref().map_or(Ok(true), |cond| scope.condition(&cond.expr))? {
                return Ok(());
            }
            let group = match key_expr {
                Some(key) => groups.entry(scope.evaluate(key)?.text()?.to_string()).or_default(),
                None => &mut items,
            };
            if key_expr.is_some() && !grouping && !group.is_empty() {
                return Err(
                    EvalError::invalid("two items have the same key").hint("write `...` after the value to group them")
                );
            }
            group.push(scope.deferred(value_expr)?);
            Ok(())
        })?;
        let entry =
            |(key, mut group): (String, Vec<Value>)| (key, if *grouping { group.into() } else { group.remove(0) });
        Ok(if key_expr.is_some() { groups.into_iter().map(entry).collect() } else { items.into() })
    }
}

fn attribute_name(operator: &Decorated<TraversalOperator>) -> Option<&str> {
    if let TraversalOperator::GetAttr(name) = operator.value() { Some(name.as_str()) } else { None }
}

/// Terraform computes with far more digits, so that 0.1 + 0.2 is 0.3. Rounding away the last ones does the same.
pub(super) fn decimal(number: f64) -> Result<Value> {
    if !number.is_finite() {
        return Err("the result is not a finite number".into());
    }
    let rounded = format!("{number:.14e}").parse::<f64>().unwrap_or(number);
    let is_noise = number.fract() != 0.0 && (rounded - number).abs() <= number.abs() * 2.0 * f64::EPSILON;
    Ok(if is_noise { rounded } else { number }.into())
}
