//! Which resources an expression leads to, read from its text as Terraform does for its graph.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use hcl_edit::expr::Expression;
use hcl_edit::visit::{Visit, visit_expr};
use orchestrate_hcl::{Result, attribute_path};

use super::{Declared, Module, Plan};
use crate::terraform::schema::is_value;

/// A declaration in one use of a module: the index of that use, and the address in it.
pub(crate) type Owner = (usize, String);

#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Visit for Paths {
    fn visit_expr(&mut self, expression: &Expression) {
        if expression.is_traversal() {
            self.0.push(attribute_path(expression).into_iter().map(Into::into).collect());
        }
        visit_expr(self, expression);
    }
}

fn paths_in(expression: Option<&Expression>) -> Vec<Vec<String>> {
    let mut paths = Paths::default();
    expression.into_iter().for_each(|expression| paths.visit_expr(expression));
    paths.0
}

/// The resources, data sources and unavailable modules that references lead to.
struct Search<'a> {
    plan: &'a Plan<'a>,
    waiting: Vec<(usize, Vec<String>)>,
    seen: BTreeSet<(usize, Vec<String>)>,
    found: BTreeMap<Owner, Rc<Declared>>,
}

impl Module<'_> {
    /// What `depends_on` leads to, its own and that of the calls above it. With `implicit`, all its references count.
    pub fn dependencies(self, declared: &Declared, implicit: bool) -> Result<BTreeMap<Owner, Rc<Declared>>> {
        let mut search = Search { plan: self.plan, waiting: Vec::new(), seen: BTreeSet::new(), found: BTreeMap::new() };
        search.follow(self.instance.index, paths_in(declared.argument("depends_on")));
        for (parent, call) in self.callers() {
            search.follow(parent, paths_in(call.argument("depends_on")));
        }
        if implicit {
            let mut paths = Paths::default();
            paths.visit_body(&declared.block.body);
            search.follow(self.instance.index, paths.0);
        }
        while let Some((index, path)) = search.waiting.pop() {
            self.plan.budget.spend(1)?;
            search.step(index, &path);
        }
        search.found.remove(&(self.instance.index, declared.address.clone()));
        self.plan.budget.check().map(|()| search.found)
    }
}

impl Search<'_> {
    fn follow(&mut self, index: usize, paths: Vec<Vec<String>>) {
        let fresh = paths.into_iter().filter(|path| !path.is_empty() && self.seen.insert((index, path.clone())));
        self.waiting.extend(fresh.map(|path| (index, path)));
    }

    fn step(&mut self, index: usize, path: &[String]) {
        let instance = self.plan.instance(index);
        let module = Module { plan: self.plan, instance: &instance };
        let names: Vec<&str> = path.iter().map(String::as_str).collect();
        let Ok((declared, _)) = module.declared(&names) else { return };
        match (declared.kind.as_str(), &instance.caller) {
            ("var", Some(caller)) => self.follow(caller.parent, paths_in(caller.call.argument(&declared.name))),
            ("var", None) => {}
            ("local", _) => self.follow(index, paths_in(declared.argument("value"))),
            ("module", _) if module.children(declared).is_ok() => self.enter(module, declared, &names[2..]),
            (kind, _) => {
                // It is no step, so what comes after it comes after all that it refers to.
                if is_value(kind) {
                    let mut paths = Paths::default();
                    paths.visit_body(&declared.block.body);
                    self.follow(index, paths.0);
                }
                self.found.insert((index, declared.address.clone()), declared.clone());
            }
        }
    }

    fn enter(&mut self, module: Module, call: &Rc<Declared>, after: &[&str]) {
        let plan = self.plan;
        for (_, child) in module.children(call).iter().flat_map(|children| &children.instances) {
            let config = plan.instance(*child).config.clone();
            if let Some(output) = after.iter().take(2).find_map(|name| config.get(&format!("output.{name}"))) {
                self.follow(*child, paths_in(output.argument("value")));
                self.follow(*child, paths_in(output.argument("depends_on")));
                continue;
            }
            plan.walk(*child, &mut |module, declared| {
                let counts =
                    declared.is_resource() || (declared.kind == "module" && module.children(declared).is_err());
                if plan.budget.spend(1).is_ok() && counts {
                    self.found.insert((module.instance.index, declared.address.clone()), declared.clone());
                }
            });
        }
    }
}
