//! Works out what to read and for where, from the command line and the project file.

use std::collections::BTreeSet;
use std::path::PathBuf;

use orchestrate_core::Problem;

use crate::args::{BackendArgs, InputArgs};
use crate::config::{Config, InputConfig};
use crate::connect::kubernetes::{check_namespace, default_namespace};
use crate::read::{Input, ReadArgs};

pub(crate) struct Inputs {
    pub each: Vec<Input>,
    /// The project's name, unless the run is about other files than the project's. Pruning under that
    /// name would take everything that those files lack.
    pub application: Option<String>,
    /// The namespace that the user gave, if there is only one.
    pub namespace: Option<String>,
}

pub(crate) fn resolve(
    config: &Config,
    paths: &[PathBuf],
    args: &InputArgs,
    backend: Option<&BackendArgs>,
) -> Result<Inputs, Problem> {
    let (project, own): (Vec<_>, Vec<_>) =
        paths.iter().chain(&args.files).cloned().partition(|path| config.is_meant_by(path));
    let configured = if own.is_empty() || !project.is_empty() { &config.inputs[..] } else { &[] };
    let flags = &args.target;
    let context = Key::new("--context", &flags.context, configured, |input| &input.context)?;
    let namespace = Key::new("--namespace", &flags.namespace, configured, |input| &input.namespace)?;
    let model = Key::new("--model", &flags.model, configured, |input| &input.model)?;
    let namespaces = configured.iter().map(|input| &input.namespace).chain([&flags.namespace]);
    namespaces.flatten().try_for_each(|name| check_namespace(name))?;

    let input = |paths, mut args: ReadArgs, config: Option<&InputConfig>| {
        let context = context.of(config).unwrap_or_default();
        let of_context = || default_namespace(&backend.filter(|backend| !backend.simulate)?.kubernetes, &context);
        args.namespace_is_given = namespace.of(config).is_some();
        let namespace = namespace.of(config).or_else(of_context).unwrap_or_else(|| "default".into());
        Input { paths, context, namespace, model: model.of(config).unwrap_or_default(), args }
    };
    let mut each = Vec::new();
    for (number, entry) in (1..).zip(configured) {
        let read = args.read.with_config(entry.reader_keys.clone(), config.folder());
        let read =
            read.map_err(|fault| Problem::error(format!("input {number} of {}: {fault}", crate::config::FILE_NAME)))?;
        each.push(input(entry.path.items().iter().map(|path| config.folder().join(path)).collect(), read, Some(entry)));
    }
    if !own.is_empty() {
        each.push(input(own, args.read.clone(), None));
    }
    let application = config.name.clone().filter(|_| configured.len() == config.inputs.len());
    Ok(Inputs { each, application, namespace: namespace.common })
}

/// Where an input goes. A flag replaces the project's value, so that one project can serve several stages.
struct Key<'a> {
    flag: &'a Option<String>,
    field: fn(&InputConfig) -> &Option<String>,
    common: Option<String>,
}

impl<'a> Key<'a> {
    fn new(
        name: &str,
        flag: &'a Option<String>,
        inputs: &[InputConfig],
        field: fn(&InputConfig) -> &Option<String>,
    ) -> Result<Self, Problem> {
        let values: BTreeSet<_> = inputs.iter().filter_map(|input| field(input).as_deref()).collect();
        if flag.is_some() && values.len() > 1 {
            let values = Vec::from_iter(values).join(" and ");
            return Err(Problem::error(format!("{name} cannot stand for the project's {values} at once")));
        }
        let common = flag.clone().or_else(|| values.first().filter(|_| values.len() == 1).map(|&value| value.into()));
        Ok(Self { flag, field, common })
    }

    fn of(&self, input: Option<&InputConfig>) -> Option<String> {
        self.flag.clone().or_else(|| (self.field)(input?).clone())
    }
}
