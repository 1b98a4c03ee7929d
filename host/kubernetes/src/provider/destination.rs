//! Refuses a run whose flags and input disagree about where it acts.

use std::collections::BTreeSet;

use orchestrate_core::{Plan, Problem, Resource};

use crate::PROVIDER;

/// Where the objects go when `-n` was given and has no effect on any.
pub(super) struct Elsewhere {
    given: String,
    namespaces: BTreeSet<String>,
}

impl Elsewhere {
    pub fn of(given: Option<&str>, resources: &[Resource]) -> Option<Self> {
        let given = given?;
        let mut namespaces = BTreeSet::new();
        for Resource { name, .. } in resources.iter().filter(|resource| resource.target.provider == PROVIDER) {
            let is_namespace = matches!(name.kind.as_str(), "Namespace" | "Project" | "ProjectRequest");
            match name.namespace.as_deref() {
                Some(namespace) if namespace == given => return None,
                None if is_namespace && name.name == given => return None,
                // A chart asks for rights there wherever it is installed.
                Some("kube-system" | "kube-public") if name.group == "rbac.authorization.k8s.io" => {}
                namespace => namespaces.extend(namespace),
            }
        }
        let namespaces: BTreeSet<_> = namespaces.into_iter().map(str::to_owned).collect();
        (!namespaces.is_empty()).then(|| Self { given: given.into(), namespaces })
    }

    pub fn error(&self) -> Problem {
        let Self { given, namespaces } = self;
        let namespaces = namespaces.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        Problem::error(format!("the namespace {given} is given, but the input's objects name others: {namespaces}"))
            .hint(format!("render the input for {given}, as with `helm template -n {given}`, or leave out -n"))
    }

    pub fn warning(&self) -> Problem {
        Problem { level: orchestrate_core::Level::Warning, ..self.error() }
    }

    /// With a name, `-n` may be there to place the record. But `default` is what a chart says when it is rendered for
    /// no namespace, and is taken at its word only in an application that is there already.
    pub fn with_record(&self, plan: &Plan) -> Option<Problem> {
        let mut live = plan.steps.iter().filter_map(|step| step.resource.as_ref()?.live.as_ref());
        if live.any(|body| body.value()["metadata"]["labels"]["applyset.kubernetes.io/part-of"].is_string()) {
            None
        } else if self.namespaces.contains("default")
            && self.namespaces.iter().all(|it| it == "default" || it.starts_with("kube-"))
        {
            Some(self.error())
        } else {
            Some(self.warning().hint(format!("only the application's record is kept in {}", self.given)))
        }
    }
}
