//! The ways in which a manifest allows its own replacement, where it cannot be updated in place.

use orchestrate_sdk::prelude::*;

use crate::hooks::Hook;
use crate::keep::SYNC_OPTIONS;
use crate::kinds::listed;

const FLUX: &str = "kustomize.toolkit.fluxcd.io/force";

/// An annotation, the values that allow it, and the rule. Argo CD's `Replace=true` alone is an update, and deletes nothing.
const PERMISSIONS: [(&str, &[&str], &str); 4] = [
    (FLUX, &["enabled"], "apply-option"),
    (SYNC_OPTIONS, &["Force=true"], "apply-option"),
    ("kapp.k14s.io/update-strategy", &["fallback-on-replace", "always-replace"], "kapp"),
    ("werf.io/delete-policy", &["before-creation", "before-creation-if-immutable"], "werf"),
];

const HOOK_POLICIES: [&str; 2] = ["helm.sh/hook-delete-policy", "argocd.argoproj.io/hook-delete-policy"];

/// The rule and the reason.
pub(super) fn permission(resource: &Resource) -> Option<(&'static str, String)> {
    let by_mark = PERMISSIONS.iter().find_map(|&(key, values, rule)| {
        let given = resource.annotation(key).or_else(|| resource.label(key).filter(|_| key == FLUX));
        let value = listed(given).find(|item| values.iter().any(|value| item.eq_ignore_ascii_case(value)))?;
        Some((rule, format!("{key} has `{value}`")))
    });
    by_mark.or_else(|| {
        // One that runs is made anew in any case.
        Hook::of(resource).filter(|hook| hook.runs_anew() && !super::runs(resource))?;
        // Both tools delete the old one first unless a policy says otherwise.
        let policies: Vec<_> = HOOK_POLICIES.iter().flat_map(|key| listed(resource.annotation(key))).collect();
        let allows = |policy: &&str| matches!(*policy, "before-hook-creation" | "BeforeHookCreation");
        (policies.is_empty() || policies.iter().any(allows)).then(|| ("hook", "a hook makes way for the next".into()))
    })
}
