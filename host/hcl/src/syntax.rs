//! Parsed files, and places in them.

use std::path::Path;
use std::sync::Arc;

use hcl_edit::expr::{Expression, TraversalOperator};
use hcl_edit::structure::Body;
use hcl_edit::visit_mut::{VisitMut, visit_expr_mut};
use hcl_edit::{Span, parser};
use orchestrate_core::{Origin, Source};

use super::template::dedented;
use super::{Budget, EvalError, Result, repeated};

pub struct File {
    pub source: Arc<Source>,
    line_starts: Vec<usize>,
}

/// Roughly what the tree of some HCL, JSON or YAML would take in memory. Each part of it follows or ends in a sign.
pub(super) fn tree_weight(text: &str) -> usize {
    const SIGN_WEIGHT: usize = 256;
    text.len() + SIGN_WEIGHT * text.bytes().filter(|byte| b"\n,=.:?([{+-*/%!<>&|".contains(byte)).count()
}

/// The parser compares each key of an object with all that came before.
pub(super) fn parsing_steps(text: &str) -> usize {
    const COMPARISONS_PER_STEP: usize = 32;
    let (mut outer, mut keys, mut comparisons) = (Vec::new(), 0, 0usize);
    for byte in text.bytes() {
        match byte {
            b'{' => outer.push(std::mem::take(&mut keys)),
            b'}' => keys = outer.pop().unwrap_or_default(),
            b'=' | b':' if !outer.is_empty() => {
                keys += 1;
                comparisons = comparisons.saturating_add(keys);
            }
            _ => {}
        }
    }
    comparisons / COMPARISONS_PER_STEP
}

impl File {
    pub fn load(path: &Path, budget: &Budget) -> Result<Self> {
        let source = orchestrate_input::load(path)?;
        let afford = budget.keep(tree_weight(&source.text)).and_then(|()| budget.spend(parsing_steps(&source.text)));
        afford.map_err(|error| error.within(&source.name))?;
        Ok(Self::new(source))
    }

    pub fn is_json(&self) -> bool {
        self.source.name.to_lowercase().ends_with(".json")
    }

    pub(super) fn new(source: Arc<Source>) -> Self {
        let line_starts = std::iter::once(0).chain(source.text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { source, line_starts }
    }

    pub fn parse(&self) -> Result<Body> {
        let mut body = repeated::parse(&self.source.text).map_err(|error| {
            EvalError::fatal(format!("this is not valid HCL: {}", error.message()))
                .at(|| self.at(error.location().offset()))
        })?;
        Dedent(&self.source.text).visit_body_mut(&mut body);
        Ok(body)
    }

    pub fn origin(&self, syntax: &impl Span) -> Origin {
        self.at(syntax.span().map_or(0, |span| span.start))
    }

    fn at(&self, offset: usize) -> Origin {
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let before = self.source.text.get(self.line_starts[line - 1]..offset).unwrap_or_default();
        Origin { source: self.source.clone(), line: line as u32, column: before.chars().count() as u32 + 1 }
    }
}

/// The parser takes the indentation off a `<<-` heredoc differently from Terraform, so those are read again.
struct Dedent<'a>(&'a str);

impl VisitMut for Dedent<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expression) {
        let written = expression.span().and_then(|span| self.0.get(span)).filter(|text| text.starts_with("<<-"));
        let lines = written.and_then(|text| text.get(text.find('\n')? + 1..text.rfind('\n')? + 1));
        match (expression, lines.and_then(|lines| parser::parse_template(lines).ok())) {
            (Expression::HeredocTemplate(heredoc), Some(template)) => heredoc.template = dedented(template),
            (other, _) => visit_expr_mut(self, other),
        }
    }
}

/// The names in `a.b[0].c`, without the indexes that are not literal strings. Empty for any other expression.
pub fn attribute_path(expression: &Expression) -> Vec<&str> {
    match expression {
        Expression::Variable(name) => vec![name.as_str()],
        Expression::String(text) => text.split('.').collect(),
        Expression::Traversal(traversal) if traversal.expr.is_variable() => {
            let names = traversal.operators.iter().filter_map(|operator| match operator.value() {
                TraversalOperator::GetAttr(name) => Some(name.as_str()),
                TraversalOperator::Index(key) => key.as_str(),
                _ => None,
            });
            attribute_path(&traversal.expr).into_iter().chain(names).collect()
        }
        _ => Vec::new(),
    }
}
