//! Where `machines` and `placement` put things.

use orchestrate_hcl::{EvalError, Piece, Result, TextBuilder, Value};

use super::arguments::Instance;
use super::drafts::Drafts;
use crate::desired::naming::id_number;
use crate::desired::{Common, Machine, MachineField};
use crate::terraform::late::Late;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    /// A machine of the plan, by its key.
    Declared(String),
    /// A machine that is there already.
    Id(String),
    /// A new container of that type: on a machine, or on a new one.
    Container(String, Option<Box<Target>>),
    /// A new machine, with a hint for the cloud.
    Directive(String),
    Anywhere,
}

/// The entries of an application's `placement`.
pub(crate) fn targets(placement: &Value, model: Option<&str>) -> Result<Vec<Target>> {
    if placement.trimmed()?.pieces()?.is_empty() {
        return Ok(Vec::new());
    }
    placement.split(",")?.iter().map(|entry| Target::parse(entry, model)).collect()
}

fn is_machine_id(text: &str) -> bool {
    let parts: Vec<&str> = text.split('/').collect();
    let is_container = |pair: &[&str]| matches!(pair, ["lxd" | "kvm", number] if id_number(number).is_some());
    id_number(parts[0]).is_some() && parts[1..].chunks(2).all(is_container)
}

impl Target {
    pub fn parse(value: &Value, model: Option<&str>) -> Result<Self> {
        let pieces = value.trimmed()?.unsorted_pieces()?;
        match pieces.first().filter(|_| pieces.len() == 1).and_then(Piece::placeholder) {
            Some(Late::Machine { model: other, key, .. }) if model.is_some_and(|model| model != &**other) => {
                return Err(format!("machine/{key} is in another model").into());
            }
            Some(Late::Machine { key, field: MachineField::Id, .. }) => return Ok(Self::Declared(key.to_string())),
            _ => {}
        }
        let (first, rest) = match &pieces[..] {
            [] => return Ok(Self::Anywhere),
            [Piece::Text(first), rest @ ..] => (first, rest),
            _ => return Err(value.text().err().unwrap_or_else(|| "this is not a placement".into())),
        };
        let (scope, after) = first.split_once(':').unwrap_or((first, ""));
        if !["lxd", "kvm"].contains(&scope) {
            let text = value.trimmed()?.text()?.to_string();
            return Ok(if is_machine_id(&text) { Self::Id(text) } else { Self::Directive(text) });
        }
        let mut host = TextBuilder::default();
        host.push_str(after);
        rest.iter().for_each(|piece| host.push_piece(piece));
        let host =
            if after.contains(':') { Self::Directive(after.into()) } else { Self::parse(&host.finish(), model)? };
        match host {
            Self::Anywhere => Ok(Self::Container(scope.into(), None)),
            host if host.is_machine() => Ok(Self::Container(scope.into(), Some(host.into()))),
            _ => Err(EvalError::invalid(format!("what follows `{scope}:` must be a machine's id"))),
        }
    }

    pub fn is_machine(&self) -> bool {
        matches!(self, Self::Declared(_) | Self::Id(_))
    }

    /// The key of the machine that is named. None where a new one is asked for.
    pub(super) fn key(&self, instance: &Instance, model: &str, drafts: &mut Drafts) -> Option<String> {
        match self {
            Self::Declared(key) => Some(key.clone()),
            Self::Id(id) => {
                let common = Common { existing: true, ..Common::default() };
                drafts.add(instance, model, id, &Machine { common, id: Some(id.clone()), ..Machine::default() });
                Some(id.clone())
            }
            _ => None,
        }
    }

    /// Places the new machine `key`, and adds its host if that is new too.
    pub(super) fn place(
        &self,
        key: &str,
        machine: &mut Machine,
        instance: &Instance,
        model: &str,
        drafts: &mut Drafts,
    ) {
        match self {
            Self::Directive(directive) => machine.directive = Some(directive.clone()),
            Self::Container(kind, host) => {
                machine.container = Some(kind.clone());
                machine.host = host.as_ref().and_then(|host| host.key(instance, model, drafts)).or_else(|| {
                    let (base, constraints) = (machine.base.clone(), machine.constraints.clone());
                    let key = format!("{key}-host");
                    drafts.add(
                        instance,
                        model,
                        &key,
                        &Machine { implied: true, base, constraints, ..Machine::default() },
                    );
                    Some(key)
                });
            }
            _ => {}
        }
    }
}
