use super::*;

fn reading(config: &str) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [{"envFrom": [{"configMapRef": {"name": config}}]}]}}}})
}

fn edges(order: &Order, rule: &str) -> Vec<Edge> {
    order.edges.iter().filter(|edge| edge.rule == rule).cloned().collect()
}

#[test]
fn what_only_the_live_version_uses_goes_after_the_update() {
    let web = wanted("Deployment/shop/web", reading("new")).with_live(reading("old"));
    let order = Test::new().order([web, live("ConfigMap/shop/old", json!({})).with_intent(Intent::Pruned)]);
    let needs: Vec<_> = edges(&order, "pod-config").into_iter().map(|edge| (edge.needs, edge.phase)).collect();
    assert_eq!(
        needs,
        [(Node::key("ConfigMap/shop/new"), Phase::Both), (Node::key("ConfigMap/shop/old"), Phase::Handover)]
    );
    assert_eq!(edges(&order, "prune-last")[0].phase, Phase::Handover);
}

#[test]
fn a_renamed_route_waits_for_its_host() {
    let host = |name| json!({"spec": {"host": name}});
    let old = live("Route/shop/old", host("a.example")).with_intent(Intent::Pruned);
    let order = Test::new().order([
        old,
        wanted("Route/shop/new", host("a.example")),
        wanted("Route/shop/other", host("b.example")),
    ]);
    let [edge] = &edges(&order, "address-in-use")[..] else { panic!("{order:?}") };
    assert_eq!((&edge.dependent, &edge.gate), (&Node::Step("Route/shop/new".into()), &Gate::Gone));
}

#[test]
fn a_webhook_reads_the_labels_of_a_namespace_outside_the_input() {
    let rule = json!({"operations": ["*"], "apiGroups": [""], "resources": ["configmaps"]});
    let webhooks = json!({"webhooks": [{"rules": [rule], "namespaceSelector": {"matchLabels": {"checked": "yes"}}}]});
    let input = [wanted("ValidatingWebhookConfiguration/check", webhooks), wanted("ConfigMap/shop/rates", json!({}))];
    let labelled = Test::new().related([live("Namespace/shop", json!({})).with_label("checked", "yes")]);
    assert_eq!([labelled, Test::new()].map(|test| edges(&test.order(input.clone()), "webhook").len()), [1, 0]);
}

#[test]
fn edges_grow_linearly_within_one_namespace() {
    let count = |size: usize| {
        let binding = json!({"subjects": [{"kind": "ServiceAccount", "name": "default"}], "roleRef": {"kind": "Role", "name": "r"}});
        let kinds = [
            ("Deployment", reading("rates")),
            ("Service", json!({})),
            ("RoleBinding", binding),
            ("ResourceQuota", json!({})),
            ("LimitRange", json!({})),
            ("PersistentVolumeClaim", json!({})),
            ("Subscription", json!({})),
            ("Widget", json!({})),
        ];
        let objects = (0..size)
            .flat_map(|n| kinds.iter().map(move |(kind, rest)| wanted(&format!("{kind}/shop/n{n}"), rest.clone())));
        let pruned = (0..size).map(|n| live(&format!("ConfigMap/shop/n{n}"), json!({})).with_intent(Intent::Pruned));
        Test::new().order(objects.chain(pruned)).edges.len()
    };
    assert_eq!(count(200), 2 * count(100));
}

#[test]
fn an_early_stage_waits_only_for_the_services_of_its_own() {
    let in_wave =
        |id: &str, wave: &str| wanted(id, reading("rates")).with_annotation("argocd.argoproj.io/sync-wave", wave);
    let input = [
        in_wave("Job/shop/first", "-2"),
        in_wave("Deployment/shop/db", "-1"),
        in_wave("Service/shop/db", "-1"),
        wanted("Deployment/shop/web", reading("rates")),
        wanted("Service/shop/web", json!({})),
    ];
    let pairs =
        |test: Test| edges(&test.order(input.clone()), "services-first").into_iter().map(|it| (it.dependent, it.needs));
    let pair =
        |pods, service| (Node::Step(format!("Deployment/shop/{pods}")), Node::Step(format!("Service/shop/{service}")));
    assert_eq!(pairs(Test::new()).collect::<Vec<_>>(), [pair("web", "db"), pair("web", "web"), pair("db", "db")]);
    assert_eq!(pairs(Test::new().disable("waves")).count(), 6);
}

#[test]
fn an_account_follows_the_secrets_that_it_lists_but_not_its_own_token() {
    let account = wanted("ServiceAccount/shop/bot", json!({"secrets": [{"name": "token"}, {"name": "git"}]}));
    let token = wanted("Secret/shop/token", annotated("kubernetes.io/service-account.name", "bot"));
    let needs: Vec<_> =
        edges(&Test::new().order([account, token]), "pull-secret").into_iter().map(|it| it.needs).collect();
    assert_eq!(needs, [Node::key("Secret/shop/git")]);
}

#[test]
fn a_successor_waits_for_a_host_port_a_claim_an_address_and_an_autoscalers_target() {
    let pod = |spec: Value| json!({"spec": {"template": {"spec": spec}}});
    let claim = pod(json!({"containers": [], "volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}));
    let gives_way = |kind: &str, body: &Value, beside: Option<Resource>| {
        let old = live(&format!("{kind}/shop/old"), body.clone()).with_intent(Intent::Pruned);
        let order =
            Test::new().order([old, wanted(&format!("{kind}/shop/new"), body.clone())].into_iter().chain(beside));
        !edges(&order, "address-in-use").is_empty()
    };
    assert!(gives_way("DaemonSet", &pod(json!({"containers": [{"ports": [{"hostPort": 80}]}]})), None));
    assert!(!gives_way("DaemonSet", &pod(json!({"containers": [{"ports": [{"containerPort": 80}]}]})), None));
    assert!(gives_way("Service", &json!({"spec": {"loadBalancerIP": "192.0.2.1"}}), None));
    assert!(gives_way("HorizontalPodAutoscaler", &json!({"spec": {"scaleTargetRef": {"name": "web"}}}), None));
    assert!(gives_way("Deployment", &claim, None));
    let shared = wanted("PersistentVolumeClaim/shop/data", json!({"spec": {"accessModes": ["ReadWriteMany"]}}));
    assert!(!gives_way("Deployment", &claim, Some(shared)));
}

#[test]
fn the_old_goes_first_only_where_a_quota_is_short_of_room() {
    let workload = |resources: Value| json!({"spec": {"replicas": 2, "template": {"spec": {"containers": [{"resources": resources}]}}}, "status": {"replicas": 2}});
    let gives_way = |name: &str, used: &str, hard: &str, resources: Value| {
        let quota =
            live("ResourceQuota/shop/room", json!({"spec": {"hard": {name: hard}}, "status": {"used": {name: used}}}));
        let range = live("LimitRange/shop/usual", json!({"spec": {"limits": [{"default": {"memory": "512Mi"}}]}}));
        let old = live("Deployment/shop/old", workload(resources.clone())).with_intent(Intent::Pruned);
        let order =
            Test::new().related([quota, range]).order([old, wanted("Deployment/shop/new", workload(resources))]);
        !edges(&order, "quota-in-use").is_empty()
    };
    let cpu = || json!({"limits": {"cpu": "300m"}});
    assert_eq!(["1.2", "1", "500m"].map(|hard| gives_way("requests.cpu", "600m", hard, cpu())), [false, true, false]);
    assert_eq!(["2Gi", "2G"].map(|hard| gives_way("limits.memory", "1Gi", hard, json!({}))), [false, true]);
    assert!(gives_way("count/deployments.apps", "1", "1", json!({})));
}
