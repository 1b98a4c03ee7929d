//! What the words in phases and condition types mean, across operators.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sense {
    Good,
    /// Reached on the way, as `Initialized` is: its lack is bad, but it proves nothing.
    Milestone,
    Paused,
    Busy,
    /// Wrong, but a controller usually tries again.
    Trouble,
    Final,
}

/// The worst sense first. An entry may stand for several words, as `uptodate` does.
const SENSES: [(Sense, &str); 6] = [
    (Sense::Final, "aborted canceled cancelled denied failed fatal invalid rejected stalled terminal"),
    (Sense::Trouble, TROUBLE),
    (Sense::Paused, "halted hibernated hibernating paused stopped suspended"),
    (Sense::Busy, BUSY),
    (Sense::Good, GOOD),
    (Sense::Milestone, MILESTONES),
];
const TROUBLE: &str = "backoff blocked broken conflict conflicted conflicts crash crashed crashloop critical degraded \
    disconnected down err error errored errors exceeded expired fail failing failure failures faulted forbidden \
    incompatible incomplete inconsistent insufficient lost misconfigured missing noncompliant notenough notfound \
    notready offline orphan orphaned outofsync recoverable red stuck timedout timeout unauthorized unrecoverable \
    unschedulable unsupported";
const BUSY: &str = "applying awaiting bootstrapping building configuring connecting creating decommissioning deleting \
    deploying deprovisioning draining expanding finalising finalizing initialising initializing inprogress installing \
    issuing migrating modifying partial partially pending preparing processing progress progressing provisioning queued \
    reconciling reconfiguring recovering remediating replacing resizing restarting restoring resuming retrying rolling \
    scaling scheduling starting stopping submitted suspending switching syncing terminating uninstalling updating \
    upgrading wait waiting";
const GOOD: &str = "accepted active admitted advertised applied attached available bound complete completed compliant \
    configured connected created deployed done established exists finished green healthy installed insync issued \
    normal ok online operational passed programmed promoted provisioned published ready reconciled released resolved \
    running stable succeed succeeded success successful successfully synced synchronised synchronized uptodate valid";
const MILESTONES: &str = "authenticated bootstrapped initialised initialized joined launched met reachable registered \
    satisfied scheduled validated verified";

/// Trouble words that also name things, as in `FailureDomainsReady` and `ConflictsResolved`.
const ALSO_NAMES: &str = "conflict conflicts critical down errors failure offline orphan timeout";

/// What these mean as a phase, they do not mean in the type of a condition: `BackupEnabled` may well be false.
const PHASES: [(Sense, &str); 4] = [
    (Sense::Trouble, "abandoned deleted delayed outdated rolledback terminated"),
    (Sense::Paused, "disabled shutdown unmanaged"),
    (Sense::Busy, "init inqueue new retry scheduled"),
    (Sense::Good, GOOD_PHASES),
];
const GOOD_PHASES: &str = "activated enabled existing happy listening live monitoring pass processed replicating \
    serving started streaming up watching working";

/// The worst sense among the words of `text`: `ReconcileFailed` is final, and `NotReady` is trouble.
pub(super) fn sense(text: &str) -> Option<Sense> {
    Words::of(text).sense()
}

/// The sense of a phase, where more words mean something than in the type of a condition.
pub(super) fn phase_sense(text: &str) -> Option<Sense> {
    let words = Words::of(text);
    match words.sense() {
        None | Some(Sense::Good) if words.has("warn warning warnings yellow unknown") => Some(Sense::Trouble),
        known @ (None | Some(Sense::Milestone)) => match PHASES.iter().find(|(_, list)| words.has(list)) {
            Some((Sense::Good, _)) if words.is_negated() => Some(Sense::Trouble),
            // Whatever is still being done, as in `Attaching` and `Setting up primary`.
            None | Some((Sense::Good, _)) if words.is_under_way() => Some(Sense::Busy),
            found => found.map(|(sense, _)| *sense).or(known),
        },
        known => known,
    }
}

/// Lower-case words.
pub(super) struct Words(Vec<String>);

impl Words {
    /// Splits `camelCase`, `SNAKE_CASE` or a sentence.
    pub fn of(text: &str) -> Self {
        let chars: Vec<char> = text.chars().take(200).collect();
        let mut words = vec![String::new()];
        for (at, &c) in chars.iter().enumerate() {
            let follows_lower = at > 0 && chars[at - 1].is_ascii_lowercase();
            let ends_acronym = chars.get(at + 1).is_some_and(char::is_ascii_lowercase);
            if !c.is_ascii_alphanumeric() || (c.is_ascii_uppercase() && (follows_lower || ends_acronym)) {
                words.push(String::new());
            }
            if let Some(word) = words.last_mut().filter(|_| c.is_ascii_alphanumeric()) {
                word.push(c.to_ascii_lowercase());
            }
        }
        words.retain(|word| !word.is_empty());
        Self(words)
    }

    /// Whether it has an entry of `list`, which spaces divide.
    pub fn has(&self, list: &str) -> bool {
        self.places(list).next().is_some()
    }

    pub fn ends_in(&self, list: &str) -> bool {
        self.places(list).any(|(_, end)| end == self.0.len())
    }

    /// The first word, and the one after the last, of each run of words that spells an entry of `list`.
    fn places<'a>(&'a self, list: &'a str) -> impl Iterator<Item = (usize, usize)> + 'a {
        let spells = move |start: usize, entry: &str| {
            let (mut rest, mut end) = (entry, start);
            while !rest.is_empty() {
                (rest, end) = (rest.strip_prefix(self.0.get(end)?.as_str())?, end + 1);
            }
            Some((start, end))
        };
        list.split(' ').flat_map(move |entry| (0..self.0.len()).filter_map(move |start| spells(start, entry)))
    }

    fn sense(&self) -> Option<Sense> {
        let is_undone = self
            .0
            .iter()
            .filter_map(|word| word.strip_prefix("un"))
            .any(|stem| [GOOD, MILESTONES].iter().any(|list| list.split(' ').any(|known| known == stem)));
        let found = SENSES.iter().find_map(|(sense, list)| Some((*sense, self.places(list).next()?.0)));
        let follows = |start: usize, word| start > 0 && self.0[start - 1] == word;
        Some(match found {
            // `NoErrors` and `NotDegraded`.
            Some((Sense::Final | Sense::Trouble, start)) if self.0[0] == "no" || follows(start, "not") => {
                Sense::Milestone
            }
            Some((Sense::Final, _)) => Sense::Final,
            _ if is_undone => Sense::Trouble,
            Some((Sense::Good | Sense::Milestone, _)) if self.is_negated() => Sense::Trouble,
            Some((Sense::Paused | Sense::Busy, _)) if self.is_negated() => return None,
            // `ProvisioningSucceeded`, but not `WaitingForPodsReady`.
            Some((Sense::Busy, _)) if self.is_achievement() => Sense::Good,
            Some((Sense::Trouble, _)) if self.is_achievement() && self.has(ALSO_NAMES) => Sense::Good,
            _ => found?.0,
        })
    }

    fn is_negated(&self) -> bool {
        self.has("not no non")
    }

    fn is_achievement(&self) -> bool {
        self.ends_in(GOOD)
            && !self.is_negated()
            && !self.has("awaiting for partial partially pending until wait waiting")
    }

    fn is_under_way(&self) -> bool {
        let is_lasting = |word: &str| GOOD_PHASES.split(' ').any(|known| known == word);
        let mut ends = self.0.first().into_iter().chain(self.0.last());
        ends.any(|word| word.len() > 5 && word.ends_with("ing") && !is_lasting(word))
    }
}
