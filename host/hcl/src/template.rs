//! Evaluates string templates.

use std::mem::take;

use hcl_edit::template::{Directive, Element, ForDirective, IfDirective, Strip, Template};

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
        self.budget.scan(text.weight())?;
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
                    text.push(&value)
                        .map_err(|error| self.place(error.within("in a template"), &interpolation.expr))?;
                }
                Element::Directive(directive) => {
                    let before = text.weight();
                    self.budget.nested(|| match &**directive {
                        Directive::If(directive) => self.branch(directive, text),
                        Directive::For(directive) => self.repeat(directive, text),
                    })?;
                    self.budget.hold(text.weight() - before)?;
                }
            }
        }
        Ok(())
    }

    fn branch(
        self,
        IfDirective { if_expr, else_expr, endif_expr, .. }: &IfDirective,
        text: &mut TextBuilder,
    ) -> Result<()> {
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

/// Takes the common indentation off a heredoc's lines. As in Terraform, `~` acts first, and a line whose line
/// break it has taken is no longer a line.
pub(super) fn dedented(mut template: Template) -> Template {
    let indent_of = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let mut indent = usize::MAX;
    edit_line_starts(&mut template, (false, false), &mut true, &mut |line| {
        indent = indent.min(indent_of(line));
        0
    });
    edit_line_starts(&mut template, (false, false), &mut true, &mut |line| indent.min(indent_of(line)));
    template
}

/// Carries out and removes each `~`. `cut` sees the text at the start of each line that is not blank, and says
/// how much of it goes.
fn edit_line_starts(template: &mut Template, edges: Trim, at_start: &mut bool, cut: &mut dyn FnMut(&str) -> usize) {
    let around: Vec<Trim> = template.iter().map(trim_around).collect();
    for (index, element) in template.iter_mut().enumerate() {
        let (bodies, last) = match element {
            Element::Literal(literal) => {
                let start = index.checked_sub(1).map_or(edges.0, |before| around[before].1);
                let end = around.get(index + 1).map_or(edges.1, |after| after.0);
                let mut text = String::new();
                for line in trimmed(literal, (start, end)).split_inclusive('\n') {
                    let is_blank = line.trim().is_empty() && line.ends_with('\n');
                    text.push_str(&line[if *at_start && !is_blank { cut(line) } else { 0 }..]);
                    *at_start = line.ends_with('\n');
                }
                *literal.value_mut() = text;
                continue;
            }
            Element::Interpolation(interpolation) => (Vec::new(), &mut interpolation.strip),
            Element::Directive(directive) => bodies(directive),
        };
        let ends: Vec<bool> =
            bodies.iter().skip(1).map(|(strip, _)| **strip).chain([*last]).map(Strip::strip_start).collect();
        for ((strip, body), end) in bodies.into_iter().zip(ends) {
            if take(at_start) {
                cut("");
            }
            edit_line_starts(body, (take(strip).strip_end(), end), at_start, cut);
        }
        if take(at_start) {
            cut("");
        }
        take(last);
    }
}

/// A directive's bodies, each with the markers of the tag before it, and those of the closing tag.
fn bodies(directive: &mut Directive) -> (Vec<(&mut Strip, &mut Template)>, &mut Strip) {
    match directive {
        Directive::If(IfDirective { if_expr, else_expr, endif_expr, .. }) => {
            let otherwise = else_expr.as_mut().map(|otherwise| (&mut otherwise.strip, &mut otherwise.template));
            (
                [(&mut if_expr.strip, &mut if_expr.template)].into_iter().chain(otherwise).collect(),
                &mut endif_expr.strip,
            )
        }
        Directive::For(ForDirective { for_expr, endfor_expr, .. }) => {
            (vec![(&mut for_expr.strip, &mut for_expr.template)], &mut endfor_expr.strip)
        }
    }
}
