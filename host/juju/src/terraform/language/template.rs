//! Evaluates string templates.

use hcl_edit::template::{Directive, Element, ForDirective, IfDirective, Template};

use super::{Result, Scope, TextBuilder, Value};

/// Whether a `~` asks for white space to go at the start, and at the end, of a run of elements.
type Trim = (bool, bool);

impl Scope<'_> {
    pub(super) fn template(self, template: &Template) -> Result<Value> {
        // A lone interpolation gives its value, of whatever type.
        if let Some(Element::Interpolation(only)) = template.as_single_element() {
            return self.evaluate(&only.expr);
        }
        let mut text = TextBuilder::default();
        self.render(template, (false, false), &mut text)?;
        let text = text.finish();
        self.budget.spend(text.weight() / 64)?;
        Ok(text)
    }

    fn render(self, template: &Template, edges: Trim, text: &mut TextBuilder) -> Result<()> {
        for (index, element) in template.iter().enumerate() {
            match element {
                Element::Literal(literal) => {
                    let before = index.checked_sub(1).and_then(|before| template.get(before));
                    let start = before.map_or(edges.0, |before| trim_around(before).1);
                    let end = template.get(index + 1).map_or(edges.1, |after| trim_around(after).0);
                    text.push(&trimmed(literal, (start, end)).into())?;
                }
                Element::Interpolation(interpolation) => {
                    let value = self.evaluate(&interpolation.expr)?;
                    text.push(&value).map_err(|fault| self.place(fault.within("in a template"), &interpolation.expr))?;
                }
                Element::Directive(directive) => match &**directive {
                    Directive::If(directive) => self.branch(directive, text)?,
                    Directive::For(directive) => self.repeat(directive, text)?,
                },
            }
        }
        Ok(())
    }

    fn branch(self, IfDirective { if_expr, else_expr, endif_expr, .. }: &IfDirective, text: &mut TextBuilder) -> Result<()> {
        let before_end = endif_expr.strip.strip_start();
        if self.condition(&if_expr.cond_expr)? {
            let end = else_expr.as_ref().map_or(before_end, |otherwise| otherwise.strip.strip_start());
            self.render(&if_expr.template, (if_expr.strip.strip_end(), end), text)
        } else if let Some(otherwise) = else_expr {
            self.render(&otherwise.template, (otherwise.strip.strip_end(), before_end), text)
        } else {
            Ok(())
        }
    }

    fn repeat(self, ForDirective { for_expr, endfor_expr, .. }: &ForDirective, text: &mut TextBuilder) -> Result<()> {
        let edges = (for_expr.strip.strip_end(), endfor_expr.strip.strip_start());
        let names = (for_expr.key_var.as_ref(), &*for_expr.value_var);
        self.for_each(names, &for_expr.collection_expr, |scope| scope.render(&for_expr.template, edges, text))
    }
}

/// Whether an element trims the text before it, and the text after it.
fn trim_around(element: &Element) -> Trim {
    let (first, last) = match element {
        Element::Literal(_) => return (false, false),
        Element::Interpolation(interpolation) => (interpolation.strip, interpolation.strip),
        Element::Directive(directive) => match &**directive {
            Directive::If(directive) => (directive.if_expr.strip, directive.endif_expr.strip),
            Directive::For(directive) => (directive.for_expr.strip, directive.endfor_expr.strip),
        },
    };
    (first.strip_start(), last.strip_end())
}

/// Terraform scans text line by line, so `~` reaches only into the line next to it.
fn trimmed(mut text: &str, (start, end): Trim) -> &str {
    if start {
        let line = text.split_inclusive('\n').next().unwrap_or_default();
        text = &text[line.len() - line.trim_start().len()..];
    }
    if end {
        let line = text.split_inclusive('\n').next_back().unwrap_or_default();
        text = &text[..text.len() - (line.len() - line.trim_end().len())];
    }
    text
}
