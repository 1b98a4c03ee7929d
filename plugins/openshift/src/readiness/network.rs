//! Services, Ingresses and Routes. None waits for endpoints: pods come after them.

use orchestrate_sdk::kubernetes::Condition;
use orchestrate_sdk::prelude::*;

pub(super) fn service(live: Field) -> Verdict {
    if live.at("spec.type").is("LoadBalancer") {
        addressed(live, "load-balancer")
    } else {
        Verdict::ready("exists", "it exists")
    }
}

pub(super) fn ingress(live: Field) -> Verdict {
    addressed(live, "ingress")
}

fn addressed(live: Field, rule: &str) -> Verdict {
    match live.at("status.loadBalancer.ingress").items().next() {
        Some(entry) => match entry.get("hostname").text().or(entry.get("ip").text()) {
            Some(address) => Verdict::ready(rule, format!("it is served at {address}")),
            None => Verdict::ready(rule, "it is served"),
        },
        None => Verdict::progressing(rule, "it has no address yet"),
    }
}

pub(super) fn route(seen: &Observation) -> Verdict {
    let live = seen.subject().live();
    let mut verdict = Verdict::progressing("route", "no router has admitted it yet");
    // A router's entry for another host is about an earlier version.
    let host = live.at("spec.host").text();
    let is_current =
        |router: &Field| host.zip(router.get("host").text()).is_none_or(|(wanted, served)| wanted == served);
    let mut routers: Vec<_> = live.at("status.ingress").items().collect();
    if routers.iter().any(is_current) || seen.written_generation().is_some() {
        routers.retain(is_current);
    }
    let mut is_pending = false;
    for router in routers {
        let admission = router.get("conditions").items().map(Condition::read).find(|it| it.kind == "Admitted");
        match admission {
            Some(refusal) if refusal.is_false() => {
                return Verdict::failed(
                    "route",
                    format!("router {} refused it: {}", router.get("routerName").scalar(), refusal.explain()),
                );
            }
            Some(admission) if admission.is_true() => {
                verdict = Verdict::ready("route", format!("it is served at {}", router.get("host").scalar()));
            }
            _ => is_pending = true,
        }
    }
    if is_pending { Verdict::progressing("route", "a router has not admitted it yet") } else { verdict }
}
