//! Parsed files, and places in them.

use std::sync::Arc;

use hcl_edit::expr::{Expression, TraversalOperator};
use hcl_edit::structure::Body;
use hcl_edit::template::HeredocTemplate;
use hcl_edit::visit_mut::{VisitMut, visit_heredoc_template_mut};
use hcl_edit::{Span, parser};
use orchestrate_core::{Origin, Source};

use super::{Fault, Result};

pub(crate) struct File {
    pub source: Arc<Source>,
    line_starts: Vec<usize>,
}

impl File {
    pub fn new(source: Arc<Source>) -> Self {
        let line_starts = std::iter::once(0).chain(source.text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { source, line_starts }
    }

    pub fn parse(&self) -> Result<Body> {
        let mut body = parser::parse_body(&self.source.text).map_err(|error| {
            Fault::fatal(format!("this is not valid HCL: {}", error.message())).at(|| self.at(error.location().offset()))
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

/// The parser leaves the lines inside a `<<-` heredoc's directives indented, so those are read again.
struct Dedent<'a>(&'a str);

impl VisitMut for Dedent<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expression) {
        let written = expression.span().and_then(|span| self.0.get(span));
        match (expression, written) {
            (Expression::HeredocTemplate(heredoc), Some(written)) if written.starts_with("<<-") => {
                dedent(heredoc, written);
            }
            (Expression::HeredocTemplate(heredoc), _) => visit_heredoc_template_mut(self, heredoc),
            (other, _) => hcl_edit::visit_mut::visit_expr_mut(self, other),
        }
    }
}

fn dedent(heredoc: &mut HeredocTemplate, written: &str) {
    let lines: Vec<&str> = written.split_inclusive('\n').skip(1).collect();
    let Some((_delimiter, lines)) = lines.split_last() else { return };
    let indent_of = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let is_blank = |line: &str| line.trim().is_empty();
    let indent = lines.iter().filter(|line| !is_blank(line)).map(|line| indent_of(line)).min().unwrap_or_default();
    let text: String = lines.iter().map(|line| if is_blank(line) { line } else { &line[indent..] }).collect();
    if let Ok(template) = parser::parse_template(&text) {
        heredoc.template = template;
    }
}

/// The names in `a.b[0].c`, without the indexes that are not literal strings. Empty for any other expression.
pub(crate) fn attribute_path(expression: &Expression) -> Vec<&str> {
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
