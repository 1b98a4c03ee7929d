//! The plugin's kinds, rules and settings.

use orchestrate_sdk::Capability::{Deletion, Diagnosis, Handling, Ordering, Readiness};
use orchestrate_sdk::prelude::*;

use crate::deletion::HOLD_NOTHING;
use crate::kinds::{KUBERNETES_GROUPS, OPENSHIFT_GROUPS};

const ORDERING: &[(&str, &str)] = &[
    ("namespace", "An object needs its Namespace or Project"),
    ("custom-kind", "A custom resource needs its CustomResourceDefinition to be established"),
    ("aggregated-kind", "An object of an aggregated API needs its APIService to be available"),
    ("owner", "An object follows its owner, without which it is garbage-collected"),
    ("service-account", "Pods, builds and token Secrets need their ServiceAccount"),
    ("pod-class", "Pods need their PriorityClass and RuntimeClass"),
    ("pod-config", "Pods need the ConfigMaps and Secrets that they read"),
    ("pull-secret", "Pods and ServiceAccounts follow the Secrets that pull their images"),
    ("pod-claim", "Pods need their claims to exist, never to be bound"),
    ("storage", "Claims follow their class, volume and data source, and a storage driver outlives them"),
    ("services-first", "Pods follow the Services of their namespace, whose addresses they get at start"),
    ("namespace-policy", "Pods and what a quota counts follow the quotas, limits and network policies there"),
    ("role", "A binding needs its role"),
    ("rights", "Pods follow the bindings of their ServiceAccount"),
    ("security-context", "Pods follow the SecurityContextConstraints that admit them"),
    ("autoscaler-target", "An autoscaler follows what it scales"),
    ("route-backend", "Routes and Ingresses follow their Services, classes and certificates"),
    ("serving-cert", "A Service that asks for a serving certificate provides that Secret"),
    ("build-output", "A build needs the ImageStream that it pushes to"),
    ("build-input", "A build needs the images that it starts from"),
    ("build-config", "A build needs its Secrets and ConfigMaps"),
    ("image-trigger", "A workload needs the ImageStream of its trigger, and is ready only with the image"),
    ("before-image", "An update writes a BuildConfig or a workload before the new image that would trigger it"),
    ("image-tag", "An ImageStream follows the streams and pull Secrets that its tags come from"),
    ("admission-policy", "A policy binding follows its policy and parameters"),
    ("webhook-backend", "A webhook configuration follows its backend, which must be ready if its pods are intercepted"),
    ("webhook", "What a webhook intercepts waits for the configuration and a ready backend"),
    ("conversion", "Objects that may need conversion wait for the backend, which outlives their definition"),
    ("api-backend", "An APIService waits for its backend to be ready"),
    ("operator", "An operator starts after its definitions, and outlives them and their objects"),
    ("operator-group", "A Subscription needs the OperatorGroup of its namespace"),
    ("catalog", "A Subscription needs its CatalogSource to be ready"),
    ("subscription", "Kinds that nothing in the input defines wait for the Subscriptions"),
    ("installer", "A kind or namespace that the cluster lacks is waited for where something in the input may bring it"),
    ("prune-last", "All that is applied is ready before anything is pruned"),
    ("address-in-use", "What is removed gives up its host, port, claim or target before its successor asks for it"),
    ("quota-in-use", "What is removed goes first where a quota has no room for both it and what is applied"),
    ("waves", "Argo CD waves, Helm hook weights and werf weights follow one another"),
    ("chart-rendering", "What a chart gave is stored before any of it is applied"),
    ("chart-kinds", "An object comes after the chart that brings its kind, hooks included, and goes before it"),
    ("delete-hook", "Delete hooks run before or after the deletions"),
    ("depends-on", "config.kubernetes.io/depends-on and apply-time-mutation name what an object waits for"),
    ("kapp", "kapp's change rules and handling annotations"),
    ("werf", "werf's dependencies and handling annotations"),
];

const HANDLING: &[(&str, &str)] = &[
    ("hook", "Hooks run when Helm, Argo CD or werf would run them, and are cleaned up by their delete policy"),
    ("apply-option", "Argo CD's, Flux's and kpt's annotations that skip, replace or only create an object"),
    ("triggered-image", "An update leaves an image that a trigger sets"),
    ("account-pull-secret", "An update leaves the pull Secret that OpenShift adds to a ServiceAccount"),
    (
        "start-build",
        "An apply starts a build of a BuildConfig with triggers that has changed, or whose last build failed or whose image is gone",
    ),
    ("retry-rollout", "An apply starts a rollout of a DeploymentConfig with triggers whose last rollout failed"),
    ("retry-import", "An apply repeats an import that had failed, and fills a tag that had no image to copy"),
    ("moved-tag", "An ImageStreamTag is not pruned while its ImageStream declares that tag"),
    ("autoscaled-replicas", "An update leaves a replica count that an autoscaler sets"),
    (
        "operated-field",
        "An update leaves a scaling, a pause, a restart or an image tag that the input does not speak of",
    ),
    (
        "inherited-field",
        "An update leaves keep marks, a claim's binding, and the contents of a Secret that is declared empty",
    ),
    (
        "restored-field",
        "A Service keeps no dropped IP family policy, and only a new Service or Route is rid of `None` or a host",
    ),
    ("one-way-change", "A rollback leaves a grown claim, a CRD's stored versions, and replicas whose claims would go"),
    ("start-value", "An update leaves what a webhook's own server has made of its registration"),
    ("ca-bundle", "An update leaves an injected CA bundle"),
    ("assigned-field", "An update leaves a field that the input leaves blank for the cluster to fill"),
];

const READINESS: &[(&str, &str)] = &[
    ("exists", "An object with no status to wait for is ready once it exists"),
    ("terminating", "An object that is being deleted is not ready"),
    ("rollout", "A workload is ready when all its replicas are current and available"),
    ("job", "A Job is ready when it has completed"),
    ("pod", "A Pod is ready when its containers are, or have completed if it runs once"),
    ("claim", "A claim is ready when it is bound, or binds only on first use"),
    ("load-balancer", "A LoadBalancer Service is ready when it has an address"),
    ("ingress", "An Ingress is ready when it has an address"),
    ("route", "A Route is ready when its routers have admitted it"),
    ("api", "A definition is ready when established, and an APIService when available"),
    ("controller", "Quotas, budgets, autoscalers and the like are ready when their controller has seen them"),
    ("build", "A BuildConfig is ready when a build of its present version has completed"),
    ("image-import", "An ImageStream is ready when the tags that it imports have their present images"),
    ("olm", "A Subscription is ready when its ClusterServiceVersion has succeeded"),
];

const DELETION: &[(&str, &str)] = &[
    ("cascade", "A workload is gone only when its pods are"),
    ("data-loss", "The data that a deletion destroys is named before it is confirmed"),
    ("installed-operator", "Deleting a Subscription removes the ClusterServiceVersion that it installed"),
];

const PROTECTIVE: &[(&str, &str)] = &[
    ("keep", "The keep markers of Helm, Argo CD, Flux, kapp, kpt and werf are honoured"),
    ("contents", "Nothing is deleted that would take along something kept or somebody else's"),
    ("unlisted-contents", "A deletion is refused when not all that would go with it can be listed"),
    ("stored-data", "A prune or a replacement takes no claim or volume without --destroy-storage"),
    ("other-tool", "What Helm, Argo CD, Flux or kapp manages is neither changed nor deleted"),
    ("other-application", "What another application owns is not deleted"),
    ("system-namespace", "The cluster's own namespaces are not deleted"),
    ("generated-values", "A Template's generated values stay while a claim beside them is kept"),
];

const DIAGNOSIS: &[(&str, &str)] = &[
    ("pod-trouble", "Explains a stall by image pulls, crashes, mounts, probes and scheduling"),
    ("pod-refused", "Explains a stall by the quota or security constraint that refuses its pods"),
    ("build-trouble", "Explains a failed build, or an image that nothing makes"),
    ("finalizers", "Names what holds up a deletion"),
    ("events", "Explains a stall by the latest warning event"),
];

pub(crate) fn describe() -> Descriptor {
    let mut descriptor = Descriptor::new("openshift", env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
        .capabilities([Ordering, Handling, Readiness, Deletion, Diagnosis])
        .kind(KindPattern::kubernetes("*", "*").only([Ordering, Handling, Deletion, Diagnosis]))
        .related_kind(KindPattern::kubernetes("*", "*"))
        .optional_kinds(HOLD_NOTHING)
        .setting(
            Setting::new("crash-limit", SettingType::Integer, "How many restarts make a crash loop hopeless")
                .default(5),
        )
        .setting(
            Setting::new("grace", SettingType::Duration, "How long a fault that rarely heals may last before it fails")
                .default(60),
        );
    for group in KUBERNETES_GROUPS.iter().chain(OPENSHIFT_GROUPS) {
        descriptor = descriptor.kind(KindPattern::kubernetes(group, "*").only([Readiness]));
    }
    for (id, summary) in [ORDERING, HANDLING, READINESS, DELETION, DIAGNOSIS].concat() {
        descriptor = descriptor.rule(id, summary);
    }
    PROTECTIVE.iter().fold(descriptor, |descriptor, (id, summary)| descriptor.protective_rule(id, summary))
}

/// The setting `grace`, in seconds.
pub(crate) fn grace(context: &Context) -> f64 {
    context.settings().get("grace").number().unwrap_or_default()
}
