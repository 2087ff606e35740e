//! What the chart renders.

use std::fs;

use serde::Deserialize;
use serde_json::{Value, json};

use super::pods::sidecar_container;
use crate::support::{Outcome, Run, command, find, project_path, tool};

pub fn template(values: &Value) -> Outcome {
    command(tool("helm"))
        .args(["template", "avp", "--namespace", "argocd", "--values", "-"])
        .arg(project_path("charts/avp"))
        .run_with_input(values.to_string().as_bytes())
}

fn documents(text: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(text).map(|document| Value::deserialize(document).unwrap()).collect()
}

fn plugins(values: &Value) -> Vec<Value> {
    documents(find(&template(values).objects(), "ConfigMap", "avp-config")["data"]["plugin.yaml"].as_str().unwrap())
}

#[test]
fn the_charts_plugins_are_those_of_plugin_yaml() {
    let own = documents(&fs::read_to_string(project_path("plugin.yaml")).unwrap());
    assert_eq!(plugins(&json!({})), own);
    assert_eq!(plugins(&json!({"discovery": false})), own[..1]);
}

#[test]
fn the_chart_and_its_images_have_the_crates_version() {
    let objects = template(&json!({"watcher": {"enabled": true}})).objects();
    let watcher = find(&objects, "Deployment", "avp-watch");
    let image = concat!("registry.example.com/avp:", env!("CARGO_PKG_VERSION"));
    assert_eq!(watcher["metadata"]["labels"]["app.kubernetes.io/version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(watcher["spec"]["template"]["spec"]["containers"][0]["image"], image);
    assert_eq!(sidecar_container()["image"], image);
}

#[test]
fn text_in_values_stays_text() {
    let text = "a: \"b\" # {{ .Release.Name }}\n---\nkind: Secret\n  'c' \\ ";
    let spec = json!({"generate": {"command": ["echo", text, "0123", "true"]}});
    let values = json!({
        "secrets": [{"namespace": "123", "names": ["true", "1e3"]}],
        "settings": {"TEXT": text, "AVP_MAX_FILES": 2_000_000, "AVP_LITERAL": true},
        "extraPlugins": {"null": spec},
    });
    let objects = template(&values).objects();
    let settings = &find(&objects, "ConfigMap", "avp-settings")["data"];
    assert_eq!([&settings["TEXT"], &settings["AVP_MAX_FILES"], &settings["AVP_LITERAL"]], [text, "2000000", "true"]);
    let role = find(&objects, "Role", "avp-argocd-sidecar-secrets");
    assert_eq!(role["metadata"]["namespace"], "123");
    assert_eq!(role["rules"][0]["resourceNames"], json!(["true", "1e3"]));
    let extra = &plugins(&values)[2];
    assert_eq!((&extra["metadata"]["name"], &extra["spec"]), (&json!("null"), &spec));
}

#[test]
fn the_pod_monitor_names_the_port_of_the_sidecar_and_of_the_watcher() {
    let objects = template(&json!({"podMonitor": {"enabled": true}, "watcher": {"enabled": true}})).objects();
    let port = &find(&objects, "PodMonitor", "avp")["spec"]["podMetricsEndpoints"][0]["port"];
    let watcher = &find(&objects, "Deployment", "avp-watch")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!([&sidecar_container()["ports"][0]["name"], &watcher["ports"][0]["name"]], [port, port]);
    // One that nobody asked for would cut off a repo-server that has no other.
    assert!(objects.iter().all(|object| object["kind"] != "NetworkPolicy"));
}

#[test]
fn mistaken_values_are_refused_by_name() {
    for case in serde_yaml::from_str::<Vec<Value>>(include_str!("refused.yaml")).unwrap() {
        let message = template(&case["values"]).failure();
        assert!(message.contains(case["says"].as_str().unwrap()), "{case}: {message}");
    }
}
