//! What a plugin answers, in the JSON form that recordings and test cases have. Names follow the WIT.

use orchestrate_core::rules::{
    Answer, Cascade, Cause, Decision, Edge, Instruction, Moment, Node, Order, Phase, Provision, Remark, Ruling,
    Sequence, Treatment, Verdict,
};
use orchestrate_core::{level_name, state_name};
use serde_json::{Value, json};

pub(super) trait ToJson {
    fn to_json(&self) -> Value;
}

impl ToJson for Answer {
    fn to_json(&self) -> Value {
        match self {
            Self::Ordering(order) => order.to_json(),
            Self::Handling(instructions) => instructions.to_json(),
            Self::Policy(remarks) => remarks.to_json(),
            Self::Readiness(verdict) => verdict.to_json(),
            Self::Deletion(ruling) => ruling.to_json(),
            Self::Diagnosis(cause) => cause.to_json(),
        }
    }
}

impl<T: ToJson> ToJson for Vec<T> {
    fn to_json(&self) -> Value {
        self.iter().map(T::to_json).collect()
    }
}

impl<T: ToJson> ToJson for Option<T> {
    fn to_json(&self) -> Value {
        self.as_ref().map_or("no-opinion".into(), T::to_json)
    }
}

impl ToJson for Order {
    fn to_json(&self) -> Value {
        json!({
            "edges": self.edges.to_json(),
            "provisions": self.provisions.to_json(),
            "sequences": self.sequences.to_json(),
            "findings": self.remarks.to_json(),
        })
    }
}

impl ToJson for Node {
    fn to_json(&self) -> Value {
        match self {
            Self::Step(id) => json!({"step": id}),
            Self::Key(key) => json!({"key": key}),
            Self::SharedKey(key) => json!({"shared-key": key}),
            Self::Named(id) => json!({"named": id}),
            Self::Group(name) => json!({"group": name}),
        }
    }
}

impl ToJson for Phase {
    fn to_json(&self) -> Value {
        json!(match self {
            Self::Apply => "apply",
            Self::Delete => "delete",
            Self::Both => "both",
            Self::Handover => "handover",
        })
    }
}

impl ToJson for Edge {
    fn to_json(&self) -> Value {
        json!({
            "dependent": self.dependent.to_json(),
            "needs": self.needs.to_json(),
            "gate": self.gate.to_string(),
            "holds": if self.holds == Moment::Start { "start" } else { "readiness" },
            "strength": self.strength.to_string(),
            "uses": self.uses,
            "phase": self.phase.to_json(),
            "rule": self.rule,
            "reason": self.reason,
            "field": self.field,
        })
    }
}

impl ToJson for Provision {
    fn to_json(&self) -> Value {
        let Self { id, key, shared, gate, strength, rule, reason } = self;
        let (gate, strength) = (gate.to_string(), strength.to_string());
        json!({"id": id, "key": key, "shared": shared, "gate": gate, "strength": strength, "rule": rule, "reason": reason})
    }
}

impl ToJson for Sequence {
    fn to_json(&self) -> Value {
        let stages: Value =
            self.stages.iter().map(|stage| json!({"name": stage.name, "members": stage.members})).collect();
        json!({"stages": stages, "phase": self.phase.to_json(), "rule": self.rule})
    }
}

impl ToJson for Remark {
    fn to_json(&self) -> Value {
        let level = level_name(self.level);
        json!({"id": self.id, "level": level, "rule": self.rule, "message": self.message, "field": self.field})
    }
}

impl ToJson for Instruction {
    fn to_json(&self) -> Value {
        let treatment = match &self.treatment {
            Treatment::Skip => json!("skip"),
            Treatment::AwaitOnly => json!("await-only"),
            Treatment::OnDelete => json!("on-delete"),
            Treatment::CreateOnly => json!("create-only"),
            Treatment::Recreate => json!("recreate"),
            Treatment::Replaceable => json!("replaceable"),
            Treatment::RemoveOnSuccess => json!("remove-on-success"),
            Treatment::RemoveOnFailure => json!("remove-on-failure"),
            Treatment::NoWait => json!("no-wait"),
            Treatment::LeaveFields(fields) => json!({"leave-fields": fields}),
            Treatment::MayRequest => json!("may-request"),
            Treatment::ReviewUpdate => json!("review-update"),
            Treatment::Warn => json!("warn"),
            Treatment::Hook => json!("hook"),
            Treatment::FieldRules(rules) => json!({"field-rules": rules}),
            Treatment::Foreign(marks) => json!({"foreign": marks}),
        };
        json!({"id": self.id, "treatment": treatment, "rule": self.rule, "reason": self.reason})
    }
}

impl ToJson for Verdict {
    fn to_json(&self) -> Value {
        let mut verdict = json!({
            "health": state_name(Some(self.health)),
            "generic": self.generic,
            "rule": self.rule,
            "reason": self.reason,
            "states": self.states,
            "hold": self.hold.map(|hold| hold.as_secs_f64()),
            "recheck": self.recheck.map(|recheck| recheck.as_secs_f64()),
        });
        // Left out otherwise, so that an earlier recording still matches.
        if let Some(request) = &self.request {
            verdict["request"] = json!(request);
        }
        verdict
    }
}

impl ToJson for Ruling {
    fn to_json(&self) -> Value {
        let (decision, cascade) = match self.decision {
            Decision::Delete(cascade) => ("delete", cascade),
            Decision::NotYet => ("not-yet", None),
            Decision::Refuse => ("refuse", None),
            Decision::Keep => ("keep", None),
        };
        let companions = self.companions.iter().map(|it| json!({"name": it.name.qualified(), "reason": it.reason}));
        let mut ruling = json!({
            "decision": decision,
            "cascade": cascade.map(|cascade| match cascade {
                Cascade::Foreground => "foreground",
                Cascade::Background => "background",
                Cascade::Orphan => "orphan",
            }),
            "rule": self.rule,
            "reason": self.reason,
            "companions": companions.collect::<Value>(),
            "losses": self.losses,
        });
        // Left out otherwise, so that an earlier recording still matches.
        if self.stays_member {
            ruling["stays_member"] = true.into();
        }
        ruling
    }
}

impl ToJson for Cause {
    fn to_json(&self) -> Value {
        let logs = self.logs.iter().map(|it| {
            json!({"kind": it.kind, "namespace": it.namespace, "name": it.name, "container": it.container, "previous": it.previous})
        });
        json!({"rule": self.rule, "message": self.message, "hopeless": self.hopeless, "logs": logs.collect::<Value>()})
    }
}
