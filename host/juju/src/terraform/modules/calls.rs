//! Module calls.

use std::path::PathBuf;
use std::rc::Rc;

use orchestrate_hcl::{EvalError, Result, Value};
use orchestrate_input::included::read_plain;

use super::config::{Config, Declared};
use super::{Caller, Expansion, Module};

const META_ARGUMENTS: [&str; 6] = ["source", "version", "count", "for_each", "depends_on", "providers"];

const MOST_USES: usize = 20_000;
const DEEPEST: usize = 50;

impl Module<'_> {
    /// The instances of a call.
    pub fn children(self, call: &Rc<Declared>) -> Result<Rc<Expansion<usize>>> {
        self.once(&self.instance.children, call, || {
            let expansion = self.expand(call, |_, key| {
                let config = self.load(call)?;
                check_arguments(call, &config)?;
                let prefix = format!("{}{key}.", self.address_of(call));
                let caller = Caller { parent: self.instance.index, call: call.clone(), key: key.clone() };
                if self.plan.instances.borrow().len() > MOST_USES {
                    return Err(EvalError::fatal(format!("modules are used more than the limit of {MOST_USES} times")));
                }
                self.plan.budget.spend(config.declarations.len())?;
                self.plan.budget.keep(prefix.len())?;
                Ok(self.plan.add_instance(config, prefix, Some(caller)))
            });
            expansion.map(Rc::new)
        })
    }

    /// The value of `module.NAME`. Two modules may each use an output of the other, so where the reference goes on
    /// to one output, only that is evaluated.
    pub(super) fn outputs(self, call: &Rc<Declared>, after: &[&str], then: Option<&str>) -> Result<Value> {
        let children = self.children(call)?;
        let wanted = match after {
            _ if children.is_single() => after.first().copied(),
            [] => then.filter(|name| self.is_output(&children, name)),
            _ => after.get(1).copied(),
        };
        children.shaped(|_, child| {
            let instance = self.plan.instance(*child);
            let module = Module { plan: self.plan, instance: &instance };
            let outputs = instance.config.all("output").filter(|output| wanted.is_none_or(|name| name == output.name));
            self.plan.budget.spend(1)?;
            outputs.map(|output| Ok((output.name.clone(), Value::deferred(module.value(output))?))).collect()
        })
    }

    fn is_output(self, children: &Expansion<usize>, name: &str) -> bool {
        let config = children.instances.first().map(|(_, child)| self.plan.instance(*child).config.clone());
        config.is_some_and(|config| config.get(&format!("output.{name}")).is_some())
    }

    /// The calls that lead here, innermost first.
    pub fn callers(self) -> Vec<(usize, Rc<Declared>)> {
        let of = |caller: &Option<Caller>| caller.as_ref().map(|caller| (caller.parent, caller.call.clone()));
        std::iter::successors(of(&self.instance.caller), |(parent, _)| of(&self.plan.instance(*parent).caller))
            .collect()
    }

    fn load(self, call: &Declared) -> Result<Rc<Config>> {
        let source = self.scope(call).evaluate(call.argument("source").ok_or("a module needs a `source`")?)?.text()?;
        let is_local = source.starts_with("./") || source.starts_with("../");
        let folder = if is_local {
            self.instance.config.folder.join(source.trim_start_matches("./"))
        } else {
            self.downloaded(call, &source)?
        };
        let real = folder.canonicalize().map_err(|error| {
            EvalError::fatal(format!("cannot read the module {}: {error}", folder.display()))
                .at(|| call.origin_of("source"))
        })?;
        let callers = self.callers();
        let is_it = |config: &Config| config.real_folder == real;
        if is_it(&self.instance.config) || callers.iter().any(|(parent, _)| is_it(&self.plan.instance(*parent).config))
        {
            return Err(EvalError::fatal(format!("{} calls itself", self.address_of(call))));
        }
        if callers.len() >= DEEPEST {
            return Err(EvalError::fatal(format!("modules nest more than the limit of {DEEPEST} deep")));
        }
        let load = || Config::load(&folder, None, self.plan.budget).into();
        let config = self.plan.configs.borrow_mut().entry(real).or_insert_with(load).clone();
        config.problems.first().map_or(Ok(config.clone()), |problem| Err(problem.clone().into()))
    }

    /// Where `terraform init` has put the module.
    fn downloaded(self, call: &Declared, source: &str) -> Result<PathBuf> {
        let mut names: Vec<_> = self.callers().iter().rev().map(|(_, call)| call.name.clone()).collect();
        names.push(call.name.clone());
        let data = std::env::var_os("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into());
        let manifest = read_plain(&self.plan.folder.join(data).join("modules/modules.json")).unwrap_or_default();
        self.plan.budget.scan(manifest.len())?;
        let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap_or_default();
        let entry = manifest["Modules"].as_array().into_iter().flatten().find(|entry| entry["Key"] == names.join("."));
        let folder =
            entry.and_then(|entry| Some((self.plan.folder.join(entry["Dir"].as_str()?), entry["Source"].as_str()?)));
        // Terraform records a source in a longer form, but its query, which holds the ref, as it was written.
        let query = |source: &str| source.split_once('?').map(|(_, query)| query.replace("%2F", "/"));
        let state = match folder.filter(|(folder, _)| folder.is_dir()) {
            Some((folder, recorded)) if query(recorded) == query(source) => return Ok(folder),
            Some(_) => "has changed its source since it was downloaded",
            None if source.starts_with('/') => return Ok(source.into()),
            None => "has not been downloaded",
        };
        let message = format!("{} {state}", self.address_of(call));
        let fault = if self.plan.is_lenient { EvalError::unknown(message) } else { EvalError::fatal(message) };
        Err(fault.hint("run `terraform init` or `terraform get`").at(|| call.origin_of("source")))
    }
}

fn check_arguments(call: &Declared, config: &Config) -> Result<()> {
    let names = call.block.body.attributes().map(|attribute| attribute.key.as_str());
    match names.filter(|name| !META_ARGUMENTS.contains(name)).find(|name| config.get(&format!("var.{name}")).is_none())
    {
        Some(name) => {
            Err(EvalError::fatal(format!("{} has no variable `{name}`", call.address)).at(|| call.origin_of(name)))
        }
        None => Ok(()),
    }
}
