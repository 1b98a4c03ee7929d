//! What a component may import: the log, and a WASI that reaches nothing.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, InstancePre, Linker};

use crate::guest::{Guest, charge};
use crate::wire::LogLevel;
use crate::{LoadError, PACKAGE, VERSION, limits, wasi};

/// `orchestrate:rules/log@1.0.0` as `("log", "1.0.0")`. None for a name from another package.
fn own_interface(name: &str) -> Option<(&str, &str)> {
    let rest = name.strip_prefix(PACKAGE)?.strip_prefix('/')?;
    Some(rest.split_once('@').unwrap_or((rest, "")))
}

pub(crate) fn link(component: &Component) -> Result<InstancePre<Guest>, LoadError> {
    let (engine, outline) = (component.engine(), component.component_type());
    for (name, _) in outline.exports(engine).chain(outline.imports(engine)) {
        if let Some((_, version)) = own_interface(name) {
            check_version(version)?;
        }
    }
    let mismatch = |error: wasmtime::Error| LoadError::new(format!("cannot be linked: {error:#}"));
    let mut linker = Linker::new(engine);
    let mut refused = Vec::new();
    for (name, import) in outline.imports(engine) {
        match (own_interface(name), import.ty) {
            (Some(("types", _)), _) | (_, ComponentItem::Type(_)) => {}
            (Some(("log", _)), _) => define_log(&mut linker, name).map_err(mismatch)?,
            (_, ComponentItem::ComponentInstance(interface)) if name.starts_with("wasi:") => {
                wasi::define(&mut linker, name, &interface).map_err(mismatch)?;
            }
            _ => refused.push(name),
        }
    }
    if !refused.is_empty() {
        let hint = if refused.iter().any(|name| own_interface(name).is_some()) {
            "it may need a newer orchestrate"
        } else {
            "a plugin may import only the log and WASI: take the rest out of its world"
        };
        return Err(LoadError::new(format!("imports {}, which plugins are not given", refused.join(", "))).hint(hint));
    }
    linker.instantiate_pre(component).map_err(mismatch)
}

fn check_version(version: &str) -> Result<(), LoadError> {
    let major = version.split('.').next().and_then(|major| major.parse::<u64>().ok());
    if major == Some(1) && !version.contains('-') {
        return Ok(());
    }
    let hint = if major > Some(1) {
        "upgrade orchestrate"
    } else {
        "build it again with the WIT and SDK that `orchestrate plugin new` writes"
    };
    let built = if version.is_empty() { format!("{PACKAGE} with no version") } else { format!("{PACKAGE}@{version}") };
    Err(LoadError::new(format!("was built for {built}, and this orchestrate has {VERSION}")).hint(hint))
}

fn define_log(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    linker.instance(name)?.func_wrap("write", |mut store, (level, message): (LogLevel, String)| {
        charge(&mut store, limits::HOST_CALL_FUEL)?;
        store.data_mut().log(level, message)
    })
}
