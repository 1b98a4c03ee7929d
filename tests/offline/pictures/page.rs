use super::browser::Browser;
use super::*;

fn open_plan(orchestrate: &Orchestrate, input: &str) -> Browser {
    let page = orchestrate.run(&["plan", "-o", "html", input]).succeeds().never_says("hunter2").stdout;
    Browser::open(&orchestrate.write("plan.html", page).folder().join("plan.html"))
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_shows_the_reasons_and_markup_stays_text() {
    let orchestrate = marked_up();
    let mut page = open_plan(&orchestrate, "roles.yaml");
    page.click(".step[data-step='1']");
    assert_eq!(page.texts("#details h3"), ["ClusterRoleBinding/all"]);
    assert_eq!(page.texts("#details p"), [format!("roleRef names ClusterRole {MARKUP}")]);
    assert!(page.texts("#details small").contains(&"openshift/role · required · roles.yaml:8".into()));
    page.click("#details button");
    assert_eq!(page.texts("#details h3"), [format!("ClusterRole/{MARKUP}")]);
    assert_eq!(page.evaluate("[document.images.length, document.scripts.length]"), serde_json::json!([0, 2]));
    page.assert_quiet();
}

#[test]
#[ignore = "needs Chromium"]
fn five_hundred_steps_do_not_overlap_and_can_be_searched_and_zoomed() {
    let orchestrate = Orchestrate::new();
    let copies = (0..125).map(|n| SHOP.replace("shop", &format!("shop{n}")).replace("yard", &format!("yard{n}")));
    orchestrate.write("many.yaml", copies.collect::<Vec<_>>().join("---\n"));
    let mut page = open_plan(&orchestrate, "many.yaml");
    let contains = |outer: [f64; 4], it: [f64; 4]| {
        outer[0] <= it[0] && outer[1] <= it[1] && it[2] <= outer[2] && it[3] <= outer[3]
    };
    let (window, rows, labels) = (page.boxes("#picture")[0], page.boxes(".step rect"), page.boxes(".step text"));
    assert_eq!(rows.len(), 500);
    for (index, (row, label)) in rows.iter().zip(labels).enumerate() {
        assert!(contains(window, *row) && label[2] <= row[2], "{label:?} in {row:?} in {window:?}");
        let overlaps = |it: &[f64; 4]| it[0] < row[2] && row[0] < it[2] && it[1] + 0.5 < row[3] && row[1] + 0.5 < it[3];
        assert!(!rows[..index].iter().any(overlaps), "{row:?}");
    }

    page.search("shop77 secret");
    assert_eq!(page.texts("#details button"), ["Secret/shop77/login"]);
    page.click("#details button");
    let chosen = page.boxes(".chosen rect")[0];
    assert!(contains(window, chosen) && chosen[3] - chosen[1] > 16.0, "{chosen:?}");
    assert_eq!(page.boxes(".step.related").len(), 3);
    page.click("#zoom-in");
    let zoomed = page.boxes(".chosen rect")[0];
    assert!(zoomed[3] - zoomed[1] > 1.3 * (chosen[3] - chosen[1]));
    page.assert_quiet();
}

#[test]
#[ignore = "needs Chromium"]
fn a_report_has_the_timeline_the_critical_path_and_the_failures() {
    let orchestrate = marked_up();
    let hurried = SHOP.replacen("namespace: shop}", "namespace: shop, annotations: {orchestrate/timeout: 1s}}", 1);
    let role = format!("ClusterRole/{MARKUP}");
    orchestrate.write("shop.yaml", hurried);
    orchestrate.write("orchestrate.toml", format!("[resource.'{role}']\nafter = 'Deployment/shop/web'"));
    orchestrate.run(&["apply", "--simulate", "--report", "run.html", "shop.yaml", "roles.yaml"]).exits(1);
    let mut page = Browser::open(&orchestrate.folder().join("run.html"));
    assert_eq!(page.texts("#failures button"), ["Deployment/shop/web"]);
    assert!(page.texts("#failures p")[0].contains("0 of 1 replicas available"));
    assert_eq!(page.texts("#critical-path button"), ["Namespace/shop", "Secret/shop/login", "Deployment/shop/web"]);
    page.click("#show-timeline");
    assert_eq!(page.texts("#timeline .step").len(), 6);
    assert_eq!(page.texts("#timeline .skipped > :first-child"), [&role, "ClusterRoleBinding/all"]);
    assert_eq!(page.texts("#timeline .result")[..2], ["created", "created"]);
    assert!(page.texts("#created button").contains(&"Secret/shop/login".into()));
    page.click("#timeline .failed");
    assert!(page.texts("#details small").iter().any(|line| line.ends_with("failed")));
    assert_eq!(page.evaluate("document.images.length"), 0);
    page.assert_quiet();
}
