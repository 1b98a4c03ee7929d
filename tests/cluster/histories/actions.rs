//! What can happen in a history.

use std::collections::BTreeMap;
use std::fmt;

use super::objects::{App, KEEP_MARKS, Key, Place, Version};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum User {
    Admin,
    /// Has every right in the home namespace, and none elsewhere.
    Tenant,
    /// May list only some kinds, and claims are not among them.
    Blind,
    /// May read Leases, but not write them.
    Lockless,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Helm,
    Argo,
    Flux,
    Kapp,
}

#[derive(Clone, Copy, Debug)]
pub enum Damage {
    Text(&'static str),
    Renamed(&'static str),
    /// It was in a folder behind a link, which now leads nowhere.
    DanglingLink,
    /// It was in a submodule, which is not checked out.
    EmptyFolder,
}

#[derive(Clone, Debug)]
pub struct Apply {
    pub app: App,
    pub user: User,
    /// One file for each object.
    pub files: BTreeMap<Key, Version>,
    pub prune: bool,
    pub adopt: bool,
    pub recreate: bool,
    pub destroy_storage: bool,
    pub damage: Option<(Key, Damage)>,
}

impl Apply {
    pub fn of(app: App, files: BTreeMap<Key, Version>) -> Self {
        let (prune, adopt, recreate, destroy_storage, damage) = Default::default();
        Self { app, user: User::Admin, files, prune, adopt, recreate, destroy_storage, damage }
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let flags = [
            (self.prune, "--prune"),
            (self.adopt, "--adopt"),
            (self.recreate, "--recreate"),
            (self.destroy_storage, "--destroy-storage"),
        ];
        flags.into_iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag).collect()
    }
}

#[derive(Clone, Debug)]
pub enum Action {
    Apply(Apply),
    /// Starts an apply that has a gate, and goes on when all else in its input is ready.
    Hold(Apply),
    /// Opens the gate, and waits for that run to end.
    Resume,
    Kill,
    Delete(App, User),
    /// A delete of the object's file.
    DeleteFile(App, Key),
    /// An apply of the object's file, which says `ensure: absent`.
    EnsureAbsent(App, Key),
    Forget(App),
    /// With that one of [`KEEP_MARKS`].
    Mark(Key, usize),
    /// By hand, or as a tool other than Helm would.
    Make(Key, Option<Tool>),
    Remove(Key),
    /// A release in that place. It takes over those of its objects that exist.
    Install(Place, BTreeMap<Key, Version>),
    Uninstall(Place),
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |files: &BTreeMap<Key, Version>| {
            files.iter().map(|(key, version)| format!("{key}={version}")).collect::<Vec<_>>().join(" ")
        };
        match self {
            Self::Apply(run) | Self::Hold(run) => {
                let verb = if matches!(self, Self::Hold(_)) { "Hold" } else { "Apply" };
                write!(f, "{verb}({:?}, {:?}) {}: {}", run.app, run.user, run.flags().join(" "), list(&run.files))?;
                run.damage.iter().try_for_each(|(key, damage)| write!(f, ", with {key} as {damage:?}"))
            }
            Self::Mark(key, mark) => write!(f, "Mark {key} with {:?}", KEEP_MARKS[*mark]),
            Self::Make(key, tool) => write!(f, "Make {key} as {tool:?}"),
            Self::Remove(key) => write!(f, "Remove {key}"),
            Self::Install(place, files) => write!(f, "Install in {place:?}: {}", list(files)),
            other => write!(f, "{other:?}"),
        }
    }
}
