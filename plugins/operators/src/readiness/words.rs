//! What the words in phases and condition types mean, across operators.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sense {
    Good,
    Paused,
    Busy,
    /// Wrong, but a controller usually tries again.
    Trouble,
    Final,
}

const FINAL: &str = "aborted canceled cancelled denied failed fatal invalid rejected stalled terminal";
const TROUBLE: &str = "backoff blocked broken conflict conflicted crash critical degraded disconnected down err error \
    errored errors exceeded expired fail failing failure failures incomplete insufficient lost misconfigured missing \
    noncompliant notfound offline orphan orphaned outofsync red timeout unavailable unhealthy unreachable unready \
    unrecoverable unschedulable unsuccessful";
const PAUSED: &str = "halted hibernated paused stopped suspended";
const BUSY: &str = "applying awaiting bootstrapping building configuring connecting creating deleting deploying \
    expanding finalising finalizing initialising initializing installing issuing migrating modifying partial partially \
    pending preparing processing progress progressing provisioning queued reconciling restarting restoring retrying \
    rolling scaling scheduling starting stopping submitted syncing terminating updating upgrading wait waiting";
const GOOD: &str = "accepted active admitted advertised applied attached available bound complete completed compliant \
    configured connected created deployed done established exists finished green healthy installed issued normal ok \
    online operational passed programmed promoted provisioned published ready reconciled released resolved running \
    stable succeed succeeded success successful successfully synced synchronized uptodate valid";

/// The worst sense among the words of `text`: `ReconcileFailed` is final, and `NotReady` is trouble.
pub(super) fn sense(text: &str) -> Option<Sense> {
    let words = split(text);
    let joined = words.concat();
    // Only a phrase such as `UpToDate` is long enough not to end another word by chance.
    let is_in = |known: &str| words.iter().any(|word| word == known) || (known.len() > 7 && joined.ends_with(known));
    let is_negated = words.iter().any(|word| matches!(word.as_str(), "not" | "no" | "non") || is_undone(word));
    let senses = [
        (FINAL, Sense::Final),
        (TROUBLE, Sense::Trouble),
        (PAUSED, Sense::Paused),
        (BUSY, Sense::Busy),
        (GOOD, Sense::Good),
    ];
    match senses.into_iter().find(|(list, _)| list.split(' ').any(is_in))?.1 {
        Sense::Good if is_negated => Some(Sense::Trouble),
        // `NoErrors` and `Unsuspended` say little.
        Sense::Trouble | Sense::Final if words[0] == "no" => None,
        Sense::Paused | Sense::Busy if is_negated => None,
        // `ProvisioningSucceeded`, but not `WaitingForPodsReady`.
        Sense::Busy if is_achievement(&words) => Some(Sense::Good),
        sense => Some(sense),
    }
}

fn is_achievement(words: &[String]) -> bool {
    let ends_well = words.last().is_some_and(|last| GOOD.split(' ').any(|good| good == last));
    ends_well && !["wait", "await", "pending", "partial"].iter().any(|start| words[0].starts_with(start))
}

fn is_undone(word: &str) -> bool {
    word.starts_with("un") && (word.ends_with("ed") || word.ends_with("ble"))
}

/// The sense of a phase, where a few more words mean something than in the type of a condition.
pub(super) fn phase_sense(text: &str) -> Option<Sense> {
    let words = split(text);
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    match sense(text) {
        None | Some(Sense::Good) if has(&["warn", "warning", "warnings", "yellow", "unknown"]) => Some(Sense::Trouble),
        None if has(&["new", "init", "scheduled"]) => Some(Sense::Busy),
        sense => sense,
    }
}

/// The lower-case words of `camelCase`, `SNAKE_CASE` or a phrase.
fn split(text: &str) -> Vec<String> {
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
    words
}
