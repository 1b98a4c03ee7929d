//! A root module and those that it calls. Each declaration is evaluated once, when it is first needed.

mod calls;
mod config;
mod json;
mod references;
mod resources;
mod triggers;
mod variables;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use orchestrate_core::{Gap, Problem};
use orchestrate_hcl::{Budget, Environment, EvalError, Result, Scope, Value};
use orchestrate_input::included::confine;

pub(super) use config::{Config, Declared};
pub(super) use references::Owner;
pub(super) use resources::Expansion;
use resources::Key;
pub(super) use variables::unused_assignments;

use super::Settings;
use super::random::Draws;
use super::schema::Arguments;
use super::state::State;

const MOST_GAPS: usize = 100;

pub(super) struct Plan<'a> {
    pub settings: Settings<'a>,
    pub budget: &'a Budget,
    pub state: RefCell<State>,
    pub draws: Draws,
    pub folder: PathBuf,
    /// What was found while loading files.
    pub problems: RefCell<Vec<Problem>>,
    pub gaps: RefCell<Vec<Gap>>,
    is_lenient: bool,
    given: BTreeMap<String, Result<Value>>,
    /// The root comes first.
    instances: RefCell<Vec<Rc<Instance>>>,
    /// By real folder.
    configs: RefCell<BTreeMap<PathBuf, Rc<Config>>>,
    /// The addresses being evaluated, outermost first.
    pending: RefCell<Vec<String>>,
    included: RefCell<HashSet<String>>,
}

/// One use of a module.
pub(super) struct Instance {
    pub index: usize,
    pub config: Rc<Config>,
    /// What comes before the addresses in it: `module.db[0].`, or nothing in the root.
    pub prefix: String,
    pub caller: Option<Caller>,
    values: Memo<Value>,
    resources: Memo<Rc<Expansion<Arguments>>>,
    children: Memo<Rc<Expansion<usize>>>,
}

pub(super) struct Caller {
    pub parent: usize,
    pub call: Rc<Declared>,
    key: Key,
}

/// By address. None while it is being worked out.
type Memo<T> = RefCell<HashMap<String, Option<Result<T>>>>;

#[derive(Clone, Copy)]
pub(super) struct Module<'a> {
    pub plan: &'a Plan<'a>,
    pub instance: &'a Instance,
}

impl<'a> Plan<'a> {
    pub fn new(
        config: Config,
        settings: Settings<'a>,
        budget: &'a Budget,
        state: State,
        is_lenient: bool,
    ) -> std::result::Result<Self, Vec<Problem>> {
        let mut problems = config.problems.clone();
        let mut gaps = config.gaps.clone();
        let given = variables::given(&config, settings, budget, &mut problems, &mut gaps);
        if problems.iter().any(Problem::is_error) {
            return Err(problems);
        }
        let (instances, configs, pending, included) = Default::default();
        let (folder, state, problems) = (config.folder.clone(), state.into(), problems.into());
        let plan = Self {
            settings,
            budget,
            state,
            draws: Draws::default(),
            folder,
            problems,
            gaps: gaps.into(),
            is_lenient,
            given,
            instances,
            configs,
            pending,
            included,
        };
        plan.add_instance(config.into(), String::new(), None);
        Ok(plan)
    }

    pub fn with_draws(self, draws: Draws) -> Self {
        Self { draws, ..self }
    }

    pub fn instance(&self, index: usize) -> Rc<Instance> {
        self.instances.borrow()[index].clone()
    }

    /// The modules that have been called.
    pub fn called(&self) -> Vec<Rc<Config>> {
        self.configs.borrow().values().cloned().collect()
    }

    /// Whether `text` is the content of a file that the plan has read.
    pub fn is_included(&self, text: &str) -> bool {
        self.included.borrow().contains(text.trim())
    }

    fn add_instance(&self, config: Rc<Config>, prefix: String, caller: Option<Caller>) -> usize {
        for moved in config.all("moved") {
            let end = |name| moved.argument(name).map(|address| format!("{prefix}{}", address.to_string().trim()));
            if let Some((from, to)) = end("from").zip(end("to")) {
                self.state.borrow_mut().add_move(from, to);
            }
        }
        let mut instances = self.instances.borrow_mut();
        let index = instances.len();
        let (values, resources, children) = Default::default();
        instances.push(Instance { index, config, prefix, caller, values, resources, children }.into());
        index
    }

    /// Visits every declaration of every module, a called module's in the place of its call.
    pub fn walk(&self, index: usize, visit: &mut dyn FnMut(Module, &Rc<Declared>)) {
        let instance = self.instance(index);
        let module = Module { plan: self, instance: &instance };
        for declared in instance.config.declarations.iter().take_while(|_| !self.budget.is_spent()) {
            visit(module, declared);
            if let Some(Ok(children)) = (declared.kind == "module").then(|| module.children(declared)) {
                children.instances.iter().for_each(|(_, child)| self.walk(*child, visit));
            }
        }
    }
}

impl Module<'_> {
    pub fn scope<'s>(&'s self, declared: &'s Declared) -> Scope<'s> {
        let file = Some(&*declared.file).filter(|_| declared.has_positions);
        Scope { environment: self, budget: self.plan.budget, file, bindings: None }
    }

    pub fn address_of(self, declared: &Declared) -> String {
        format!("{}{}", self.instance.prefix, declared.address)
    }

    fn once<T: Clone>(self, memo: &Memo<T>, declared: &Declared, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let known = memo.borrow().get(&declared.address).cloned();
        match known {
            Some(Some(result)) => return result,
            Some(None) => return Err(self.cycle(declared)),
            None => {}
        }
        memo.borrow_mut().insert(declared.address.clone(), None);
        self.plan.pending.borrow_mut().push(self.address_of(declared));
        let result = self.plan.budget.nested(work).map_err(|fault| fault.uncatchable().at(|| declared.origin.clone()));
        self.plan.pending.borrow_mut().pop();
        memo.borrow_mut().insert(declared.address.clone(), Some(result.clone()));
        result
    }

    fn cycle(self, declared: &Declared) -> EvalError {
        let address = self.address_of(declared);
        let mut ring: Vec<_> = self.plan.pending.borrow().iter().skip_while(|it| **it != address).cloned().collect();
        ring.push(address);
        ring.dedup();
        let ring = if let [only] = &ring[..] { format!("{only} needs itself") } else { ring.join(" needs ") };
        EvalError::fatal(format!("the references form a cycle: {ring}"))
    }

    /// The value of a variable, a local, an output, a resource or a data source.
    pub fn value(self, declared: &Declared) -> Result<Value> {
        self.once(&self.instance.values, declared, || {
            let value = self.fresh_value(declared)?;
            self.plan.budget.keep(value.weight()).map(|()| value)
        })
    }

    fn fresh_value(self, declared: &Declared) -> Result<Value> {
        match declared.kind.as_str() {
            "var" => self.variable(declared),
            "local" | "output" => {
                let scope = self.scope(declared);
                let mut rules = declared.block.body.get_blocks("precondition");
                rules.try_for_each(|rule| variables::require(scope, rule, &self.address_of(declared)))?;
                let value = scope.evaluate(declared.argument("value").ok_or("an output needs a `value`")?)?;
                let is_sensitive =
                    declared.argument("sensitive").map_or(Ok(false), |switch| scope.condition(switch))?;
                Ok(if is_sensitive { value.marked(true) } else { value })
            }
            _ => self.resource(declared),
        }
    }

    /// The declaration that a reference starts with, and how many of the names that takes.
    fn declared(&self, names: &[&str]) -> Result<(&Rc<Declared>, usize)> {
        let skipped = usize::from(names[0] == "resource");
        let taken = if ["resource", "data", "ephemeral"].contains(&names[0]) { 3 } else { 2 };
        let Some(address) = names.get(skipped..taken).map(|names| names.join(".")) else {
            let fault = EvalError::fatal(format!("`{}` is not a reference to anything", names.join(".")));
            return Err(if names.len() == 1 { fault.hint("put text in quotes") } else { fault });
        };
        let config = &self.instance.config;
        config.get(&address).filter(|declared| declared.kind != "output").map(|it| (it, taken)).ok_or_else(|| {
            let fault = EvalError::fatal(format!("{address} is not declared"));
            if config.is_partial {
                fault.hint("give the whole folder, to read the resources of its other files")
            } else {
                fault
            }
        })
    }

    /// As Terraform gives it: from the root's folder.
    fn module_path(self) -> String {
        let folder = &self.instance.config.folder;
        let below = folder.strip_prefix(&self.plan.folder).unwrap_or(folder).to_string_lossy();
        if below.is_empty() { ".".into() } else { below.into_owned() }
    }
}

impl Environment for Module<'_> {
    fn resolve(&self, names: &[&str], then: Option<&str>) -> Result<(Value, usize)> {
        let text = match names {
            ["path", "module", ..] => self.module_path(),
            ["path", "root", ..] => ".".into(),
            ["path", "cwd", ..] => std::path::absolute(&self.plan.folder).unwrap_or_default().to_string_lossy().into(),
            ["terraform", "workspace", ..] => std::env::var("TF_WORKSPACE").unwrap_or_else(|_| "default".into()),
            ["count", ..] => return Err(EvalError::fatal("`count` has a value only in a block that sets count")),
            ["each", ..] => return Err(EvalError::fatal("`each` has a value only in a block that sets for_each")),
            _ => {
                let (declared, taken) = self.declared(names)?;
                let is_call = declared.kind == "module";
                return Ok((
                    if is_call { self.outputs(declared, &names[2..], then) } else { self.value(declared) }?,
                    taken,
                ));
            }
        };
        Ok((text.into(), 2))
    }

    fn folder(&self) -> &Path {
        &self.plan.folder
    }

    fn confine(&self, path: &Path) -> Result<PathBuf> {
        let configs = self.plan.configs.borrow();
        let folders = configs.keys().chain([&self.plan.folder]).chain(self.plan.settings.include_folders);
        // `try(file(...))` may allow for a missing file, but must not hide that we refused to read one.
        confine(path, folders)
            .map_err(|why| if path.exists() { EvalError::unknown(why) } else { EvalError::invalid(why) })
    }

    fn note_gap(&self, gap: Gap) {
        let mut gaps = self.plan.gaps.borrow_mut();
        // A loop may meet the same one many times.
        if gaps.len() < MOST_GAPS {
            gaps.push(gap);
        }
    }

    fn note_included(&self, text: &str) {
        self.plan.included.borrow_mut().insert(text.trim().to_owned());
    }
}
