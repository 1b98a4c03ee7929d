//! OpenShift's service CA: serving certificates and injected bundles.

use serde_json::json;

use super::pass::Pass;
use super::world::{Object, World};
use crate::cluster::api::items;
use crate::cluster::pki::base64;

pub(super) fn issue_certificates(world: &World, pass: &mut Pass) {
    for service in world.living("Service") {
        let annotation = |stage| service.annotation(&format!("service.{stage}.openshift.io/serving-cert-secret-name"));
        let Some(name) = annotation("beta").or(annotation("alpha")) else { continue };
        if world.get("Secret", service.namespace(), name).is_none() {
            let identity = pass.authority.server(&[&format!("{}.{}.svc", service.name(), service.namespace())]);
            let secret = json!({
                "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
                "metadata": {"name": name, "namespace": service.namespace(), "ownerReferences": service.as_owner()},
                "stringData": {"tls.crt": identity.certificate.pem(), "tls.key": identity.key.serialize_pem()},
            });
            pass.create("secrets", secret);
        }
    }
}

pub(super) fn inject_bundles(world: &World, pass: &mut Pass) {
    let bundle = json!(base64(&pass.authority.pem));
    let asking = |kind| world.living(kind).filter(|object| asks_for_bundle(object));
    for map in asking("ConfigMap") {
        // Only a ConfigMap's metadata is watched, so the bundle is sent once for each version of it.
        if pass.is_news(map, &map.version().to_string()) {
            pass.send("PATCH", &map.path, json!({"data": {"service-ca.crt": pass.authority.pem}}));
        }
    }
    for service in asking("APIService") {
        pass.patch(service, json!({"spec": {"caBundle": bundle}}));
    }
    for definition in asking("CustomResourceDefinition").filter(|it| it["spec"]["conversion"]["strategy"] == "Webhook")
    {
        pass.patch(definition, json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": bundle}}}}}));
    }
    for configuration in asking("ValidatingWebhookConfiguration").chain(asking("MutatingWebhookConfiguration")) {
        let field = |index| (format!("/webhooks/{index}/clientConfig/caBundle"), bundle.clone());
        pass.set_fields(configuration, (0..items(&configuration["webhooks"]).len()).map(field).collect());
    }
}

/// cert-manager's injector does the same job, so its annotation counts too.
fn asks_for_bundle(object: &Object) -> bool {
    object.annotation("service.beta.openshift.io/inject-cabundle") == Some("true")
        || object.annotation("cert-manager.io/inject-ca-from-secret").is_some()
}
