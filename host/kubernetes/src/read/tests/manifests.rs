use proptest::prelude::*;
use serde_json::{Value, json};

use super::{body, ids, messages, read, seeded};

#[test]
fn lists_of_every_shape_give_their_items_with_their_own_lines() {
    let text = "kind: List\napiVersion: v1\nitems:\n\
        - {kind: List, apiVersion: v1, items: null}\n\
        - kind: RouteList\n  apiVersion: v1\n  items:\n  - metadata: {name: a}\n\
        - {kind: AllowList, apiVersion: acme.example/v1, metadata: {name: b}}\n";
    let reading = read(text, &[]);
    assert_eq!(ids(&reading), ["Route/default/a", "AllowList/default/b"]);
    assert_eq!(body(&reading, 0)["apiVersion"], "route.openshift.io/v1");
    assert_eq!(reading.resources[0].origin.as_ref().unwrap().line, 8);
}

#[test]
fn scope_comes_from_the_kind_or_from_a_later_definition() {
    let text = "{apiVersion: a.example/v1, kind: Zone, metadata: {name: z, namespace: n1}}\n---\n\
        {apiVersion: v1, kind: Namespace, metadata: {name: n1, namespace: n1}}\n---\n\
        {apiVersion: batch/v1, kind: Job, metadata: {generateName: once-}}\n---\n\
        {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: d},\n\
         spec: {group: a.example, scope: Cluster, names: {kind: Zone}}}";
    let reading = read(text, &[]);
    assert_eq!(ids(&reading), ["Zone/z", "Namespace/n1", "Job/default/once-", "CustomResourceDefinition/d"]);
    assert_eq!(body(&reading, 0)["metadata"], json!({"name": "z"}));
}

#[test]
fn an_export_loses_what_its_server_chose_and_a_manifest_keeps_it() {
    let service = |extra| {
        format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: s{extra}}}, spec: {{clusterIP: 10.0.0.9}}, status: {{}}}}"
        )
    };
    let exported =
        read(&service(", uid: u, resourceVersion: '1', managedFields: [], ownerReferences: [{uid: o}]"), &[]);
    let expected =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s", "namespace": "default"}, "spec": {}});
    assert_eq!(body(&exported, 0), &expected);
    assert!(messages(&exported)[0].contains("ownerReferences"));
    assert_eq!(body(&read(&service(""), &[]), 0)["spec"]["clusterIP"], "10.0.0.9");
}

#[test]
fn mistakes_are_named() {
    let cases = [
        ("{apiVersion: v1, kind: pod, metadata: {name: a}}", "\"pod\" cannot be a kind"),
        ("{apiVersion: a.example/v1, kind: 'Zone ', metadata: {name: a}}", "\"Zone \" cannot be a kind"),
        ("{image: {tag: v2}}", "this is no Kubernetes object: it has no apiVersion, kind or metadata"),
        ("{apiversion: v1, kind: Pod, metadata: {name: a}}", "this object has no apiVersion"),
        ("{apiVersion: v1, kind: Pod, metadata: {name: 12}}", "metadata.name must be text, but is a number"),
        ("{apiVersion: v1, kind: Pod, metadata: {name: a/b}}", "\"a/b\" cannot be a name"),
        (
            "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {ok: yes}}}",
            "\"ok\" in metadata.labels must be text, but is a boolean",
        ),
        (
            "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{env: [{name: P, value: 1}]}]}}",
            "the value of P must be text, but is a number",
        ),
        ("{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {k: plain text}}", "\"k\" in data is not base64"),
        (
            "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nkind: Pod\nmetadata: {name: b}",
            "metadata is given twice, so one object would replace another",
        ),
    ];
    for (text, expected) in cases {
        let reading = read(text, &[]);
        assert_eq!((messages(&reading), reading.resources.len()), (vec![expected], 0));
    }
}

#[test]
fn a_faulty_object_with_a_secret_is_not_quoted() {
    for text in
        ["{apiVersion: v1, Kind: secret, data: {k: v}}", "{kind: Pod, spec: {env: [{name: PASSWORD, value: x}]}}"]
    {
        assert!(read(text, &[]).problems.iter().all(|problem| problem.sensitive), "{text}");
    }
    assert!(!read("{kind: ConfigMap, data: {k: v}}", &[]).problems[0].sensitive);
}

/// Any tree of the keys and values that the readers look at.
fn tree() -> impl Strategy<Value = Value> {
    let keys = "apiVersion|kind|metadata|name|namespace|labels|annotations|uid|spec|items|data|objects|parameters|value|\
                generate|from|required|specversion|graph|params|artifacts|kubernetes|inherit|resource|default|source";
    let texts = r"v1|List|Secret|Service|Template|expression|kubernetes|\[a-z\]\{3\}|A|\$\{A\}|\$\{\{A\}\}|é|";
    let leaf = prop_oneof![4 => texts.prop_map(Value::from), 1 => Just(json!(1)), 1 => Just(json!(true)), 1 => Just(Value::Null)];
    leaf.prop_recursive(3, 30, 4, move |inner| {
        let entries = prop::collection::vec((keys, inner.clone()), 0..5).prop_map(Value::from_iter);
        prop_oneof![3 => entries, 1 => prop::collection::vec(inner, 0..3).prop_map(Value::from)]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_part_of_any_format_may_be_anything(part in tree()) {
        let object = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "${A}", "uid": "u", "labels": {}}, "spec": {}});
        let parameter = json!({"name": "A", "generate": "expression", "from": "[a-z]{3}", "value": ""});
        let template = json!({"apiVersion": "v1", "kind": "Template", "metadata": {}, "labels": {"a": "b"}, "objects": [object], "parameters": [parameter]});
        let nulecule = json!({"specversion": 1, "params": [], "graph": [{"name": "a", "params": [{"name": "A"}], "artifacts": {"kubernetes": []}}]});
        let places = [
            "", "/metadata", "/labels", "/objects", "/objects/0", "/objects/0/metadata", "/objects/0/metadata/labels", "/objects/0/spec",
            "/parameters", "/parameters/0", "/parameters/0/value", "/params", "/graph", "/graph/0", "/graph/0/params/0", "/graph/0/artifacts/kubernetes",
        ];
        for (mut document, place) in places.iter().flat_map(|place| [(template.clone(), place), (nulecule.clone(), place)]) {
            let Some(field) = document.pointer_mut(place) else { continue };
            *field = part.clone();
            for resource in read(&document.to_string(), &[]).resources {
                prop_assert!(!resource.name.kind.is_empty() && !resource.name.name.is_empty());
            }
        }
    }
}
