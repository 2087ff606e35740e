//! Both supported lines of the repo-server talk to the sidecar.

use serde_json::json;

use super::homelab::{Homelab, secret};
use crate::support::{App, GitRepo, RepoServer, Run, Sidecar, avp, find, project_path};

fn the_example_renders_as_on_the_command_line(argocd: &str) {
    let lab = Homelab::start();
    let server = RepoServer::start_with(argocd, "helm", lab.sidecar.socket_dir());
    let wanted = avp()
        .current_dir(project_path("examples/homelab"))
        .args(["generate", ".", "--name", "homelab", "--namespace", &lab.namespace, "--secrets", "secrets.yaml"])
        .run()
        .objects();
    let key = &find(&wanted, "Secret", "homelab-repository")["stringData"]["githubAppPrivateKey"];
    assert_eq!(*key, secret("github-app", "private-key") + "\n");

    for app in [lab.app().plugin("avp"), lab.app().plugin("avp-auto"), lab.app()] {
        assert_eq!(server.generate_typed(&app).unwrap(), ("Plugin".to_owned(), wanted.clone()), "{app:?}");
    }
}

#[test]
fn the_example_renders_through_3_4_named_and_discovered() {
    the_example_renders_as_on_the_command_line("argocd");
}

#[test]
fn the_example_renders_through_2_12_named_and_discovered() {
    the_example_renders_as_on_the_command_line("argocd2");
}

#[test]
fn every_render_gets_each_secret_once_and_sees_its_newest_value() {
    let lab = Homelab::start();
    let server = RepoServer::start(lab.sidecar.socket_dir());
    for (renders, id) in [(1, "1"), (2, "2")] {
        let data = [("id", id), ("installation-id", "3"), ("private-key", "key")];
        lab.cluster.put_secret(&lab.namespace, "github-app", &data);
        let objects = server.generate(&lab.app()).unwrap();
        assert_eq!(find(&objects, "Secret", "homelab-repository")["stringData"]["githubAppID"], id);
        // Five placeholders name two Secrets.
        assert_eq!(lab.cluster.secret_reads(&lab.account), 2 * renders);
    }
    assert!(lab.cluster.requests_by(&lab.account).iter().all(|request| request["verb"] == "get"));
}

const CHART: &str = "{apiVersion: v2, name: web, version: 1.0.0}";
const TEMPLATE: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {value: {{ quote .Values.value }}}";

#[test]
fn discovery_claims_an_app_wherever_its_placeholder_is_and_leaves_the_others() {
    let repo = GitRepo::with_files(&[
        ("plain/Chart.yaml", CHART),
        ("plain/templates/web.yaml", TEMPLATE),
        ("plain/values.yaml", "value: nothing secret"),
        ("secret/Chart.yaml", CHART),
        ("secret/templates/web.yaml", TEMPLATE),
        ("secret/values.yaml", "value: <path:db#password>"),
        ("production.yaml", "value: <path:db#password>"),
        (
            "annotated/web.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web, annotations: {avp.kubernetes.io/path: db}}\ndata: {value: <password>}",
        ),
    ]);
    let sidecar = Sidecar::avp().secrets("db: {password: hunter2}").start();
    let server = RepoServer::start(sidecar.socket_dir());
    let render = |app: App| {
        let (source_type, objects) = server.generate_typed(&app).unwrap();
        format!("{source_type}: {}", find(&objects, "ConfigMap", "web")["data"]["value"].as_str().unwrap())
    };

    assert_eq!(render(App::new(&repo, "plain")), "Helm: nothing secret");
    assert_eq!(render(App::new(&repo, "secret")), "Plugin: hunter2");
    assert_eq!(render(App::new(&repo, "annotated")), "Plugin: hunter2");
    for plugin in [
        json!({"parameters": [{"name": "values", "string": "value: <path:db#password>"}]}),
        json!({"parameters": [{"name": "parameters", "map": {"value": "<path:db#password>"}}]}),
        json!({"parameters": [{"name": "valueFiles", "array": ["../production.yaml"]}]}),
        json!({"env": [{"name": "HELM_VALUES", "value": "value: <path:db#password>"}]}),
    ] {
        assert_eq!(render(App::new(&repo, "plain").with("plugin", plugin.clone())), "Plugin: hunter2", "{plugin}");
    }
}

#[test]
fn an_app_that_names_the_plugin_fails_while_the_sidecar_is_down_and_renders_once_it_is_back() {
    let repo = GitRepo::with_files(&[
        ("Chart.yaml", CHART),
        ("templates/web.yaml", TEMPLATE),
        ("values.yaml", "value: <path:db#password>"),
    ]);
    let mut sidecar = Sidecar::avp().secrets("db: {password: hunter2}").start();
    let server = RepoServer::start(sidecar.socket_dir());
    let app = App::new(&repo, ".").plugin("avp");

    sidecar.process.kill();
    let error = server.generate(&app).unwrap_err();
    assert!(error.message().contains("avp"), "{error}");

    sidecar.restart();
    assert_eq!(find(&server.generate(&app).unwrap(), "ConfigMap", "web")["data"]["value"], "hunter2");
}
