//! The declarations in one module's files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hcl_edit::Ident;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Attribute, Block, Body, Structure};
use orchestrate_core::{Gap, Origin, Problem};
use orchestrate_hcl::{Budget, EvalError, File};

use super::json;

/// A top-level block. A local is a block of its own here, with its expression as `value`.
pub(crate) struct Declared {
    /// As a reference starts: `var.size`, `local.hosts`, `juju_model.main`, `data.juju_model.main`, `module.db`.
    pub address: String,
    /// All of the address but the name.
    pub kind: String,
    pub name: String,
    pub block: Block,
    pub file: Rc<File>,
    pub origin: Origin,
    /// False for JSON, and where an override file has had a part in it.
    pub has_positions: bool,
}

impl Declared {
    pub fn argument(&self, name: &str) -> Option<&Expression> {
        self.block.body.get_attribute(name).map(|attribute| &attribute.value)
    }

    /// A resource or a data source.
    pub fn is_resource(&self) -> bool {
        matches!(self.block.ident.as_str(), "resource" | "data" | "ephemeral")
    }

    /// Where an argument or a nested block is, or else the whole.
    pub fn origin_of(&self, name: &str) -> Origin {
        let is_named = |part: &&Structure| match part {
            Structure::Attribute(attribute) => attribute.has_key(name),
            Structure::Block(block) => block.has_ident(name),
        };
        let part = self.block.body.iter().find(is_named).filter(|_| self.has_positions);
        part.map_or_else(|| self.origin.clone(), |part| self.file.origin(part))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Config {
    pub folder: PathBuf,
    /// With links followed.
    pub real_folder: PathBuf,
    /// In the order of the files.
    pub declarations: Vec<Rc<Declared>>,
    by_address: HashMap<String, usize>,
    pub problems: Vec<Problem>,
    pub gaps: Vec<Gap>,
    /// Only some of the folder's files were asked for.
    pub is_partial: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum FileUse {
    Primary,
    Override,
    /// Beside the files that were asked for. It lends its variables, locals, data sources and providers, and deploys nothing.
    Beside,
}

/// The files that a module has by convention, often empty.
const WITHOUT_RESOURCES: [&str; 9] =
    ["variables", "outputs", "versions", "provider", "providers", "terraform", "backend", "locals", "data"];

fn stem(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let stem = name.strip_suffix(".tf").or_else(|| name.strip_suffix(".tf.json"));
    stem.filter(|_| !name.starts_with(['.', '#'])).map(Into::into)
}

fn is_override(path: &Path) -> bool {
    stem(path).is_some_and(|stem| stem == "override" || stem.ends_with("_override"))
}

/// The files of a folder, in Terraform's order.
pub(crate) fn files_of(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let path = |name| if folder == Path::new(".") { PathBuf::from(name) } else { folder.join(name) };
    let mut files: Vec<_> = entries.map(|entry| path(entry.file_name())).filter(|path| !path.is_dir()).collect();
    files.sort();
    files
}

impl Config {
    pub fn load(folder: &Path, only: Option<&[PathBuf]>, budget: &Budget) -> Self {
        let real_folder = folder.canonicalize().unwrap_or_default();
        let mut config = Self { folder: folder.into(), real_folder, ..Self::default() };
        let mut files: Vec<_> = files_of(folder).into_iter().filter(|path| stem(path).is_some()).collect();
        let missing =
            only.into_iter().flatten().filter(|path| !files.iter().any(|file| file.file_name() == path.file_name()));
        files.extend(missing.cloned().collect::<Vec<_>>());
        let role = |path: &Path| match () {
            _ if only.is_some_and(|only| !only.iter().any(|file| file.file_name() == path.file_name())) => {
                FileUse::Beside
            }
            _ if is_override(path) => FileUse::Override,
            _ => FileUse::Primary,
        };
        for wanted in [FileUse::Primary, FileUse::Override, FileUse::Beside] {
            for path in files.iter().filter(|path| role(path) == wanted) {
                config.is_partial |= wanted == FileUse::Beside;
                match config.add_file(path, wanted, budget) {
                    Err(fault) if wanted != FileUse::Beside || budget.is_spent() => {
                        config.problems.push(fault.problem())
                    }
                    _ => {}
                }
            }
        }
        if files.is_empty() {
            config.problems.push(Problem::error(format!("{} holds no Terraform files", folder.display())));
        }
        config
    }

    pub fn get(&self, address: &str) -> Option<&Rc<Declared>> {
        self.by_address.get(address).map(|index| &self.declarations[*index])
    }

    pub fn all(&self, kind: &'static str) -> impl Iterator<Item = &Rc<Declared>> {
        self.declarations.iter().filter(move |declared| declared.kind == kind)
    }

    /// The real folders of the modules that it calls by path.
    pub fn local_modules(&self) -> Vec<PathBuf> {
        let sources = self.all("module").filter_map(|call| call.argument("source")?.as_str());
        sources.filter_map(|source| self.folder.join(source).canonicalize().ok()).collect()
    }

    fn add_file(&mut self, path: &Path, role: FileUse, budget: &Budget) -> Result<(), EvalError> {
        let file = Rc::new(File::load(path, budget)?);
        if role != FileUse::Beside && !stem(path).is_some_and(|stem| WITHOUT_RESOURCES.contains(&stem.as_str())) {
            self.gaps.extend(Gap::if_blank(&file.source));
        }
        let is_json = file.is_json();
        let body = if is_json { json::parse(&file)? } else { file.parse()? };
        if role == FileUse::Beside
            && body.blocks().any(|block| block.has_ident("resource") || block.has_ident("module"))
        {
            let gap = Gap::new(format!("{} is of the same plan and was not asked for", path.display()));
            let gap =
                gap.hint("give the folder; a file that is deployed by itself needs a folder of its own to be pruned");
            self.gaps.push(Gap { may_hold_counts: is_override(path), ..gap });
        }
        for structure in body {
            let origin = file.origin(&structure);
            let Structure::Block(block) = structure else {
                return Err(EvalError::fatal("an argument belongs inside a block").at(|| origin));
            };
            let blocks = if block.has_ident("locals") { locals(block.body, &file) } else { vec![(block, origin)] };
            for (block, origin) in blocks {
                let (kind, name) = identify(&block).map_err(|fault| fault.at(|| origin.clone()))?;
                let (address, file) = (format!("{kind}.{name}"), file.clone());
                self.add(Declared { address, kind, name, block, file, origin, has_positions: !is_json }, role);
            }
        }
        Ok(())
    }

    fn add(&mut self, declared: Declared, role: FileUse) {
        let is_lent = ["var", "local"].contains(&declared.kind.as_str())
            || declared.block.has_ident("data")
            || declared.kind == "provider";
        let earlier = self.by_address.get(&declared.address).copied();
        match (role, earlier) {
            (FileUse::Beside, _) if earlier.is_some() || !is_lent => {}
            (FileUse::Override, Some(index)) => {
                self.declarations[index] = overridden(&self.declarations[index], declared)
            }
            (_, Some(index)) => {
                let message =
                    format!("{} is declared already, at {}", declared.address, self.declarations[index].origin);
                self.problems.push(Problem::error(message).at(declared.origin));
            }
            (_, None) => {
                if !declared.name.is_empty() {
                    self.by_address.insert(declared.address.clone(), self.declarations.len());
                }
                self.declarations.push(declared.into());
            }
        }
    }
}

fn locals(body: Body, file: &File) -> Vec<(Block, Origin)> {
    let block = |attribute: Attribute| {
        let origin = file.origin(&attribute);
        let value = Attribute::new(Ident::new("value"), attribute.value);
        (Block::builder(Ident::new("locals")).label(attribute.key.as_str()).attribute(value).build(), origin)
    };
    body.into_attributes().map(block).collect()
}

/// A block's kind and name. Those that nothing refers to have no name.
fn identify(block: &Block) -> Result<(String, String), EvalError> {
    let labels: Vec<&str> = block.labels.iter().map(|label| label.as_str()).collect();
    let (kind, name) = match (block.ident.as_str(), &labels[..]) {
        ("resource", [kind, name]) => ((*kind).to_owned(), *name),
        (mode @ ("data" | "ephemeral"), [kind, name]) => (format!("{mode}.{kind}"), *name),
        ("variable", [name]) => ("var".to_owned(), *name),
        ("locals", [name]) => ("local".to_owned(), *name),
        (kind @ ("module" | "output"), [name]) => (kind.to_owned(), *name),
        (kind @ ("terraform" | "moved" | "import" | "removed"), [])
        | (kind @ ("provider" | "check"), [_])
        | (kind @ "action", [_, _]) => {
            return Ok((kind.to_owned(), String::new()));
        }
        (other, _) => {
            return Err(EvalError::fatal(format!("Terraform has no `{other}` block with {} labels", labels.len())));
        }
    };
    Ident::try_new(name).map_err(|_| EvalError::fatal(format!("{name:?} is not a valid name")))?;
    Ok((kind, name.to_owned()))
}

/// An override replaces arguments one by one, and nested blocks type by type.
fn overridden(base: &Declared, over: Declared) -> Rc<Declared> {
    let name = |part: &Structure| match part {
        Structure::Attribute(attribute) => attribute.key.as_str().to_owned(),
        Structure::Block(block) if block.has_ident("dynamic") => {
            block.labels.iter().map(|label| label.as_str()).collect()
        }
        Structure::Block(block) => block.ident.as_str().to_owned(),
    };
    let replaced: Vec<String> = over.block.body.iter().map(name).collect();
    let kept = base.block.body.iter().filter(|part| !replaced.contains(&name(part)));
    let mut block = base.block.clone();
    block.body = kept.chain(over.block.body.iter()).cloned().collect();
    Declared { block, file: base.file.clone(), origin: base.origin.clone(), has_positions: false, ..over }.into()
}
