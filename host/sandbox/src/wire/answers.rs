//! What a call answers, on its way out: counted, checked, and made safe to print.

use std::time::Duration;

use orchestrate_core::rules::{
    Cascade, Cause, Companion, Decision, Descriptor, Health, Instruction, LogSource, Query, Remark, Reply, Ruling,
    Suggestion, Treatment, Verdict, View, WorkRequest,
};
use orchestrate_core::{Level, Name};
use serde::de::DeserializeOwned;

use super::{deletion, diagnosis, handling, policy, readiness, types};
use crate::limits::{self, Budget};
use crate::text::{is_plain, line};

/// Longer than any run, and short enough that adding it to an instant cannot overflow.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// The extensions that this release knows. The WIT's comments describe them.
const FOREIGN: &str = "foreign";
const HOOK: &str = "hook";
const WARN: &str = "warn";
const REPLACEABLE: &str = "replaceable";
const RESTORABLE: &str = "restorable";
const TAKES_ALONG: &str = "takes-along";
const FIELD_RULES: &str = "field-rules";
const MAY_REQUEST: &str = "may-request";
const REQUEST: &str = "request";
const SUGGESTED_RULE: &str = "suggested-rule";
const SUGGESTION_IS_DRAFT: &str = "suggestion-is-draft";
const GIVES_WAY: &str = "gives-way";
const REVIEW_UPDATE: &str = "review-update";
const STAYS_MEMBER: &str = "stays-member";
pub(super) const OPTIONAL_KINDS: &str = "optional-kinds";

/// Reads the answer to one question.
pub(crate) struct Answers<'a> {
    pub descriptor: &'a Descriptor,
    pub budget: Budget,
    pub resources: &'a [&'a View],
    /// Otherwise its requests are dropped.
    pub may_request: bool,
}

fn lines(texts: Vec<String>) -> Vec<String> {
    texts.into_iter().map(line).collect()
}

impl Answers<'_> {
    pub fn instructions(&self, reply: handling::HandlingReply) -> Result<Reply<Vec<Instruction>>, String> {
        let instructions = match reply {
            handling::HandlingReply::Ask(queries) => return self.ask(queries),
            handling::HandlingReply::Answer(instructions) => instructions,
        };
        self.count(instructions.len(), "instructions")?;
        let read =
            |instruction: handling::Instruction| {
                let (id, rule, reason) = (self.id(instruction.id), line(instruction.rule), line(instruction.reason));
                let treatment = treatment(instruction.treatment)?;
                Ok(treatment
                    .filter(|it| self.may_request || *it != Treatment::MayRequest)
                    .map(|treatment| Instruction { id, treatment, rule, reason }))
            };
        instructions.into_iter().map(read).filter_map(Result::transpose).collect::<Result<_, _>>().map(Reply::Answer)
    }

    pub fn remarks(&self, reply: policy::PolicyReply) -> Result<Reply<Vec<Remark>>, String> {
        let findings = match reply {
            policy::PolicyReply::Ask(queries) => return self.ask(queries),
            policy::PolicyReply::Answer(findings) => findings,
        };
        self.count(findings.len(), "findings")?;
        Ok(Reply::Answer(findings.into_iter().map(|finding| self.remark(finding)).collect()))
    }

    pub fn verdict(&self, reply: readiness::ReadinessReply) -> Result<Reply<Option<Verdict>>, String> {
        let verdict = match reply {
            readiness::ReadinessReply::Ask(queries) => return self.ask(queries),
            readiness::ReadinessReply::NoOpinion => return Ok(Reply::Answer(None)),
            readiness::ReadinessReply::Answer(verdict) => verdict,
        };
        self.count(verdict.states.len(), "states")?;
        let is_draft = extension(&verdict.extensions, SUGGESTION_IS_DRAFT)?.unwrap_or(false);
        Ok(Reply::Answer(Some(Verdict {
            health: match verdict.health {
                readiness::Health::Ready => Health::Ready,
                readiness::Health::Progressing => Health::Progressing,
                readiness::Health::Failed => Health::Failed,
            },
            generic: verdict.generic,
            rule: line(verdict.rule),
            reason: line(verdict.reason),
            states: lines(verdict.states),
            hold: verdict.hold.map(|seconds| duration("hold", seconds)).transpose()?,
            recheck: verdict.recheck.map(|seconds| duration("recheck", seconds)).transpose()?,
            request: extension(&verdict.extensions, REQUEST)?
                .filter(|_| self.may_request)
                .map(|request: WorkRequest| WorkRequest { note: line(request.note), ..request }),
            suggestion: extension(&verdict.extensions, SUGGESTED_RULE)?
                .map(|rule| Suggestion { rule: crate::text::paragraph(rule), is_draft }),
            gives_way: extension(&verdict.extensions, GIVES_WAY)?.unwrap_or(false),
        })))
    }

    pub fn ruling(&self, reply: deletion::DeletionReply) -> Result<Reply<Option<Ruling>>, String> {
        let ruling = match reply {
            deletion::DeletionReply::Ask(queries) => return self.ask(queries),
            deletion::DeletionReply::NoOpinion => return Ok(Reply::Answer(None)),
            deletion::DeletionReply::Answer(ruling) => ruling,
        };
        self.count_requests(ruling.companions.len(), "companions")?;
        self.count(ruling.losses.len(), "losses")?;
        // It may be given more than once.
        let lists = ruling.extensions.chunks(1).map(|one| extension(one, TAKES_ALONG));
        Ok(Reply::Answer(Some(Ruling {
            decision: decision(ruling.decision),
            rule: line(ruling.rule),
            reason: line(ruling.reason),
            companions: ruling.companions.into_iter().map(|each| self.companion(each)).collect::<Result<_, _>>()?,
            losses: lines(ruling.losses),
            stays_member: extension(&ruling.extensions, STAYS_MEMBER)?.unwrap_or(false),
            is_restorable: extension(&ruling.extensions, RESTORABLE)?.unwrap_or(false),
            takes_along: lists.collect::<Result<Vec<Option<Vec<_>>>, _>>()?.into_iter().flatten().flatten().collect(),
        })))
    }

    pub fn cause(&self, reply: diagnosis::DiagnosisReply) -> Result<Reply<Option<Cause>>, String> {
        let cause = match reply {
            diagnosis::DiagnosisReply::Ask(queries) => return self.ask(queries),
            diagnosis::DiagnosisReply::NoOpinion => return Ok(Reply::Answer(None)),
            diagnosis::DiagnosisReply::Answer(cause) => cause,
        };
        self.count_requests(cause.logs.len(), "log sources")?;
        let source = |source: diagnosis::LogSource| LogSource {
            kind: line(source.kind),
            namespace: source.namespace.map(line),
            name: line(source.name),
            container: source.container.map(line),
            previous: source.previous,
        };
        Ok(Reply::Answer(Some(Cause {
            rule: line(cause.rule),
            message: line(cause.message),
            hopeless: cause.hopeless,
            logs: cause.logs.into_iter().map(source).collect(),
        })))
    }

    pub(super) fn ask<T>(&self, queries: Vec<types::Query>) -> Result<Reply<T>, String> {
        if queries.is_empty() {
            return Err("it asked to be called again, with no query".into());
        }
        self.count_requests(queries.len(), "queries")?;
        let query = |query: types::Query| {
            Ok(Query {
                group: line(query.group),
                kind: line(query.kind),
                namespace: query.namespace.map(line),
                name: query.name.map(line),
                labels: query.labels.map(line),
                owner: query.owner.map(line),
                optional_kinds: extension(&query.extensions, OPTIONAL_KINDS)?.map(lines).unwrap_or_default(),
            })
        };
        queries.into_iter().map(query).collect::<Result<_, _>>().map(Reply::Ask)
    }

    pub(super) fn remark(&self, finding: types::Finding) -> Remark {
        Remark {
            id: self.id(finding.id),
            level: match finding.level {
                types::Level::Warn => Level::Warning,
                types::Level::Deny => Level::Error,
            },
            rule: line(finding.rule),
            message: line(finding.message),
            field: finding.field.map(line),
        }
    }

    fn companion(&self, companion: deletion::Companion) -> Result<Companion, String> {
        let deletion::Companion { group, kind, namespace, name, reason, .. } = companion;
        let name = Name { group: line(group), kind: line(kind), namespace: namespace.map(line), name: line(name) };
        // Backends put names in paths, where an empty one or `..` would stand for a whole collection.
        let parts = [&name.kind, &name.name].into_iter().chain(&name.namespace);
        if parts.flat_map(|part| part.split('/')).any(|segment| matches!(segment, "" | "." | ".." | "*")) {
            return Err(format!("its companion `{name}` does not name one object"));
        }
        // So that its descriptor tells a reviewer all that it could have deleted.
        if !self.resources.iter().any(|subject| self.descriptor.may_see(subject.provider, &name.group, &name.kind)) {
            return Err(format!("its companion `{name}` is of a kind that it does not declare"));
        }
        Ok(Companion { name, reason: line(reason) })
    }

    /// An id that came from the input must still match it, whatever it holds.
    pub(super) fn id(&self, id: String) -> String {
        if is_plain(&id) || self.resources.iter().any(|view| view.id == id) { id } else { line(id) }
    }

    pub(super) fn count(&self, count: usize, what: &str) -> Result<(), String> {
        within(count, self.budget.answer_items(), what)
    }

    fn count_requests(&self, count: usize, what: &str) -> Result<(), String> {
        within(count, limits::REQUESTS, what)
    }
}

fn within(count: usize, limit: usize, what: &str) -> Result<(), String> {
    if count > limit {
        return Err(format!("it answered with {count} {what}, and the limit is {limit}"));
    }
    Ok(())
}

fn duration(field: &str, seconds: f64) -> Result<Duration, String> {
    if seconds.is_nan() || seconds < 0.0 {
        return Err(format!("its verdict has a {field} of {seconds} seconds"));
    }
    Ok(Duration::try_from_secs_f64(seconds).map_or(LONGEST_WAIT, |wait| wait.min(LONGEST_WAIT)))
}

fn extension<T: DeserializeOwned>(all: &[types::Extension], name: &str) -> Result<Option<T>, String> {
    let value = all.iter().find(|each| each.name == name).map(|each| serde_json::from_str(&each.value));
    value.transpose().map_err(|error| line(format!("its extension `{name}` cannot be read: {error}")))
}

/// None for an extension that this release does not know.
fn treatment(treatment: handling::Treatment) -> Result<Option<Treatment>, String> {
    Ok(Some(match treatment {
        handling::Treatment::Skip => Treatment::Skip,
        handling::Treatment::AwaitOnly => Treatment::AwaitOnly,
        handling::Treatment::OnDelete => Treatment::OnDelete,
        handling::Treatment::CreateOnly => Treatment::CreateOnly,
        handling::Treatment::Recreate => Treatment::Recreate,
        handling::Treatment::RemoveOnSuccess => Treatment::RemoveOnSuccess,
        handling::Treatment::RemoveOnFailure => Treatment::RemoveOnFailure,
        handling::Treatment::NoWait => Treatment::NoWait,
        handling::Treatment::LeaveFields(fields) => Treatment::LeaveFields(lines(fields)),
        handling::Treatment::Other(other) if other.name == HOOK => Treatment::Hook,
        handling::Treatment::Other(other) if other.name == MAY_REQUEST => Treatment::MayRequest,
        handling::Treatment::Other(other) if other.name == REVIEW_UPDATE => Treatment::ReviewUpdate,
        handling::Treatment::Other(other) if other.name == WARN => Treatment::Warn,
        handling::Treatment::Other(other) if other.name == REPLACEABLE => Treatment::Replaceable,
        handling::Treatment::Other(other) if other.name == FIELD_RULES => {
            let rules: Vec<(String, serde_json::Value)> = extension(&[other], FIELD_RULES)?.unwrap_or_default();
            let known = |(pointer, rule)| Some((line(pointer), serde_json::from_value(rule).ok()?));
            Treatment::FieldRules(rules.into_iter().filter_map(known).collect())
        }
        handling::Treatment::Other(other) => {
            return Ok(extension(&[other], FOREIGN)?.map(lines).map(Treatment::Foreign));
        }
    }))
}

fn decision(decision: deletion::Decision) -> Decision {
    match decision {
        deletion::Decision::Delete(cascade) => Decision::Delete(cascade.map(|cascade| match cascade {
            deletion::Cascade::Foreground => Cascade::Foreground,
            deletion::Cascade::Background => Cascade::Background,
            deletion::Cascade::Orphan => Cascade::Orphan,
        })),
        deletion::Decision::NotYet => Decision::NotYet,
        deletion::Decision::Refuse => Decision::Refuse,
        deletion::Decision::Keep => Decision::Keep,
    }
}
