//! Which fields of a resource an expression asks for, also through macros, optionals and lists of its own.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, operators};

use super::checker::literal;
use super::scope::{OLD_SELF, SELF};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Field(String),
    /// Any item of a list, or value of a map.
    Item,
    /// The expression has put it into a list.
    Listed,
}

/// A place in `self` or `oldSelf`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub is_old: bool,
    pub steps: Vec<Step>,
}

/// Where a value may come from. Empty where that is not the resource, or is not followed.
type Places = BTreeSet<Place>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    /// `a.b` and `a['b']`, which have no value without the field.
    Required,
    /// `has(a.b)`, `a.?b` and `a[?'b']`.
    Optional,
    /// `'b' in a`, where `a` may as well be a list.
    Member,
}

pub(crate) struct Selection {
    pub holders: Places,
    pub field: String,
    pub manner: Manner,
}

impl Selection {
    /// As in `self.spec.ports[].name`.
    pub fn path(&self) -> String {
        let holder = self.holders.first().into_iter().flat_map(|place| {
            let steps =
                place.steps.iter().map(|it| if let Step::Field(name) = it { format!(".{name}") } else { "[]".into() });
            [if place.is_old { OLD_SELF } else { SELF }.to_owned()].into_iter().chain(steps)
        });
        format!("{}.{}", holder.collect::<String>(), self.field)
    }
}

/// A holder's own selection comes before those of its fields.
pub(super) fn of(tree: &IdedExpr) -> Vec<Selection> {
    let root = |name: &str| (name.to_owned(), Places::from([Place { is_old: name == OLD_SELF, steps: Vec::new() }]));
    let mut walk = Walk { bound: vec![root(SELF), root(OLD_SELF)], found: Vec::new() };
    walk.places(tree);
    walk.found
}

struct Walk {
    bound: Vec<(String, Places)>,
    found: Vec<Selection>,
}

impl Walk {
    fn places(&mut self, tree: &IdedExpr) -> Places {
        match &tree.expr {
            Expr::Ident(name) => {
                self.bound.iter().rfind(|(bound, _)| bound == name).map(|(_, it)| it.clone()).unwrap_or_default()
            }
            Expr::Select(select) => {
                let holders = self.places(&select.operand);
                self.select(holders, &select.field, if select.test { Manner::Optional } else { Manner::Required })
            }
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(each) => self.comprehension(each),
            Expr::List(list) => below(list.elements.iter().flat_map(|it| self.places(it)).collect(), &Step::Listed),
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.places(&entry.key);
                        self.places(&entry.value);
                    }
                }
                Places::new()
            }
            _ => Places::new(),
        }
    }

    fn select(&mut self, mut holders: Places, field: &str, manner: Manner) -> Places {
        holders.retain(|place| place.steps.last() != Some(&Step::Listed));
        if !holders.is_empty() {
            self.found.push(Selection { holders: holders.clone(), field: field.into(), manner });
        }
        below(holders, &Step::Field(field.into()))
    }

    fn call(&mut self, call: &CallExpr) -> Places {
        let operands: Vec<_> = call.target.as_deref().into_iter().chain(&call.args).collect();
        let places: Vec<_> = operands.iter().map(|operand| self.places(operand)).collect();
        let of = |at: usize| places.get(at).cloned().unwrap_or_default();
        let name = |at: usize| operands.get(at).and_then(|operand| literal(operand));
        use operators::*;
        match (&*call.func_name, name(0), name(1)) {
            (INDEX, _, Some(field)) => self.select(of(0), field, Manner::Required),
            (OPT_INDEX | OPT_SELECT, _, Some(field)) => self.select(of(0), field, Manner::Optional),
            (IN, Some(field), _) => self.select(of(1), field, Manner::Member),
            (INDEX | OPT_INDEX | "first" | "last", ..) => below(of(0), &Step::Item),
            (CONDITIONAL, ..) => &of(1) | &of(2),
            (ADD | "or" | "orValue", ..) => &of(0) | &of(1),
            ("value" | "optional.of" | "distinct" | "reverse" | "slice" | "@sortByAssociatedKeys", ..) => of(0),
            // Among these is `dyn`, with which a rule asks not to be checked.
            _ => Places::new(),
        }
    }

    fn comprehension(&mut self, each: &ComprehensionExpr) -> Places {
        let (items, initial) = (below(self.places(&each.iter_range), &Step::Item), self.places(&each.accu_init));
        let outer = self.bound.len();
        self.bound.push((each.accu_var.clone(), initial.clone()));
        // Of two variables the first is the position or the key.
        self.bound.push((each.iter_var.clone(), Places::new()));
        self.bound.push((each.iter_var2.as_ref().unwrap_or(&each.iter_var).clone(), items));
        self.places(&each.loop_cond);
        let gathered = self.places(&each.loop_step);
        self.bound.truncate(outer);
        self.bound.push((each.accu_var.clone(), &initial | &gathered));
        let result = self.places(&each.result);
        self.bound.truncate(outer);
        result
    }
}

fn below(places: Places, step: &Step) -> Places {
    let go = |mut place: Place| {
        match (step, place.steps.last()) {
            (Step::Item, Some(Step::Listed)) => drop(place.steps.pop()),
            _ => place.steps.push(step.clone()),
        }
        place
    };
    places.into_iter().map(go).collect()
}
