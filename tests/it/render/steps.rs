//! Renders of more than one step, and what they tell when they fail.

use serde_json::json;

use crate::{
    fixtures::{SECRETS, calls, chart, config_map, refused, value},
    support::{Sidecar, Upload},
};

fn after_helm(app: Upload) -> Upload {
    app.parameters(json!([{"name": "postRender", "string": "."}]))
}

#[test]
fn a_fault_after_kustomize_still_names_its_template() {
    let sidecar = Sidecar::avp().secrets(SECRETS).start();
    let generator = "configMapGenerator: [{name: own, literals: ['v=<path:db#absent>']}]";
    let render = |value, kustomization| {
        sidecar.client("avp").generate(&after_helm(chart(value, &[("kustomization.yaml", kustomization)])))
    };
    refused(render("<path:db#gone>", "namePrefix: x-"), &["ConfigMap/x-app", "templates/app.yaml"]);
    assert!(!refused(render("x", generator), &["ConfigMap/own-", "kustomize's output"]).contains("templates/"));
    refused(render("x", "resources: [all.yaml, typo.yaml]"), &["all.yaml and typo.yaml"]);
    refused(render("x", "resources: [all.yaml, gone]"), &["gone", "Helm's output, as all.yaml"]);
}

#[test]
fn a_folder_with_a_chart_and_a_kustomization_is_told_about_post_render() {
    let sidecar = Sidecar::avp().start();
    let app = chart("x", &[("kustomization.yaml", "resources: [all.yaml]")]);
    refused(sidecar.client("avp").generate(&app), &["all.yaml", "Chart.yaml", "postRender"]);
    let with_values = app.parameters(json!([{"name": "values", "string": "a: b"}]));
    refused(sidecar.client("avp").generate(&with_values), &["is a kustomization", "postRender"]);
}

#[test]
fn a_file_outside_a_kustomizations_folder_is_told_about_the_setting() {
    let app = Upload::files(&[("app/kustomization.yaml", "resources: [../a.yaml]"), ("a.yaml", &config_map("x"))]);
    refused(Sidecar::avp().start().client("avp").generate(&app.path("app")), &["AVP_KUSTOMIZE_LOAD_RESTRICTOR=repo"]);
}

#[test]
fn a_render_is_reused_only_while_the_inputs_of_every_step_stand() {
    let sidecar = Sidecar::avp().secrets(SECRETS).start();
    let patch =
        |value| format!("patches: [{{target: {{name: app}}, patch: '- {{op: add, path: /data/v, value: {value}}}'}}]");
    let kustomized = |value, kustomization: &str| after_helm(chart(value, &[("kustomization.yaml", kustomization)]));
    let jsonnet = |library| {
        let code = "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'a'}, data: {v: importstr '../v'}}";
        Upload::files(&[("app/a.jsonnet", code), ("v", library)]).path("app")
    };
    let renders = [
        (kustomized("a", "{}"), "a", false),
        (kustomized("a", "{}"), "a", true),
        (kustomized("b", "{}"), "b", false),
        (kustomized("b", &patch("c")), "c", false),
        (jsonnet("d"), "d", false),
        (jsonnet("d"), "d", true),
        (jsonnet("<path:db#user>"), "admin", false),
    ];
    for (index, (app, expected, is_reused)) in renders.into_iter().enumerate() {
        assert_eq!(value(sidecar.client("avp").generate(&app.app("web"))), expected);
        assert_eq!(calls(&sidecar, index + 1)[index]["cached"] == true, is_reused, "{index}");
    }
}

#[test]
fn jsonnet_has_the_same_memory_limit_as_helm() {
    let sidecar = Sidecar::avp().env("AVP_MAX_RENDER_MEMORY", "300MiB").start();
    let app = Upload::files(&[("a.jsonnet", "std.makeArray(1e8, function(i) i)")]);
    refused(sidecar.client("avp").generate(&app), &["AVP_MAX_RENDER_MEMORY"]);
}
