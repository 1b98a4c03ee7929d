//! Tells from a refusal which resource of the run should have come first.

use orchestrate_core::Resource;
use orchestrate_core::rules::Gate;
use serde_json::Value;

use super::connector::model_named;
use crate::backend::split_url;
use crate::client::{Lenient, ModelName};
use crate::desired::{Desired, Saas};

/// None when the refusal has nothing to do with order. `gate` tells a creation from a removal.
pub(super) fn awaited<'a>(subject: &Resource, gate: &Gate, message: &str, all: &'a [Resource]) -> Option<&'a Resource> {
    let quoted = message.split('"').nth(1).unwrap_or_default();
    let find = |kinds: &[&str], fits: &dyn Fn(&Resource) -> bool| {
        all.iter().find(|it| it.target == subject.target && kinds.contains(&it.name.kind.as_str()) && fits(it))
    };
    let named = |resource: &Resource| resource.name.name == quoted;
    if *gate == Gate::Exists {
        return match message.split(" \"").next()? {
            "model" => find(&["model"], &|_| true),
            "application" => find(&["application", "saas"], &named).filter(|_| message.ends_with("not found")),
            "machine" | "an option needs machine" => find(&["machine"], &named),
            "secret" | "an option needs secret" | "its value needs secret" | "an argument needs secret" => {
                find(&["secret"], &named)
            }
            "application offer" => offer_at(&Saas::of(subject)?.url, all),
            _ => None,
        };
    }
    if message.contains("has unit \"") {
        find(&["unit"], &|unit| live(unit)["name"] == quoted)
    } else if message.contains("is hosting containers") {
        find(&["machine"], &|machine| quoted.split(',').any(|id| live(machine)["id"] == id))
    } else if message.contains("application is used by") {
        find(&["offer"], &|offer| live(offer)["application"] == quoted)
    } else if message.contains("offer has") {
        relation_to(subject, all)
    } else {
        None
    }
}

fn live(resource: &Resource) -> &Value {
    resource.live.as_ref().map_or(&Value::Null, |body| body.value())
}

pub(super) fn offer_at<'a>(url: &str, all: &'a [Resource]) -> Option<&'a Resource> {
    let (model, name) = split_url(url);
    let model = model_named(model).name;
    let in_model = |offer: &Resource| model_named(ModelName::parse(&offer.target.name)).name == model;
    all.iter().find(|it| it.name.kind == "offer" && it.name.name == name && in_model(it))
}

/// A relation in another model that reaches `offer`.
fn relation_to<'a>(offer: &Resource, all: &'a [Resource]) -> Option<&'a Resource> {
    let is_it = |found: &Resource| found.target == offer.target && found.name == offer.name;
    let mut consumers =
        all.iter().filter(|it| it.name.kind == "saas" && offer_at(live(it)["url"].text(), all).is_some_and(is_it));
    consumers.find_map(|saas| {
        let uses = |it: &&Resource| live(it)["ends"].items().iter().any(|end| end["application"] == *saas.name.name);
        all.iter().filter(|it| it.target == saas.target).find(uses)
    })
}
