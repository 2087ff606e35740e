//! The same `plugin.yaml` gives the same answers under `argocd-cmp-server` and under `avp serve`.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
};

use futures::stream;
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::Status;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};

use crate::support::{App, Cluster, Cmp, GitRepo, RepoServer, Sidecar, Upload, avp_as, block_on, project_path};

#[derive(Deserialize)]
struct Suite {
    files: BTreeMap<String, String>,
    plugins: Vec<Plugin>,
}

#[derive(Deserialize)]
struct Plugin {
    shows: Vec<String>,
    spec: Value,
}

fn suite() -> (Vec<Plugin>, GitRepo) {
    let suite: Suite = serde_yaml::from_str(include_str!("plugins.yaml")).unwrap();
    let repo = GitRepo::new();
    for (name, content) in &suite.files {
        repo.write(name, content);
    }
    fs::set_permissions(repo.path().join("plain/run.sh"), Permissions::from_mode(0o755)).unwrap();
    repo.commit();
    (suite.plugins, repo)
}

fn plugin_yaml(name: &str, spec: &Value) -> String {
    let plugin = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ConfigManagementPlugin", "metadata": {"name": name}, "spec": spec});
    serde_yaml::to_string(&plugin).unwrap()
}

/// What all four calls answer for each folder. The wording of an error is each server's own.
fn transcript(client: &Cmp, repo: &Upload) -> String {
    let mut lines = vec![format!("{:?}", client.configuration().unwrap())];
    for path in ["chart", "plain", "other"] {
        let upload = repo.clone().path(path);
        let mut note = |call, answer: Result<String, Status>| {
            lines.push(format!("{path} {call}: {}", answer.unwrap_or_else(|_| "error".to_owned())));
        };
        note("match", client.matches(&upload).map(|it| format!("{} {}", it.is_supported, it.is_discovery_enabled)));
        note("generate", client.generate(&upload).map(|objects| json!(objects).to_string()));
        note("parameters", client.parameters(&upload).map(|announced| format!("{announced:?}")));
    }
    lines.join("\n")
}

#[test]
fn existing_plugins_answer_every_call_as_under_the_stock_server() {
    let (plugins, repo) = suite();
    let upload = Upload::folder(repo.path()).app("web").env("ARGOCD_ENV_FROM", "tenant");
    let files: Vec<_> = plugins.iter().enumerate().map(|(i, it)| plugin_yaml(&format!("p{i}"), &it.spec)).collect();
    // One process serves them all, by the stock server's name.
    let ours = Sidecar::from_command(avp_as("argocd-cmp-server")).plugin_yaml(&files.join("---\n"));
    let ours = ours.args(["--loglevel", "warn", "--logformat", "text"]).env("SET_BY", "operator").start();

    let mut faults = Vec::new();
    for (index, (plugin, file)) in plugins.iter().zip(&files).enumerate() {
        let stock = Sidecar::stock(file).env("SET_BY", "operator").start();
        let version = plugin.spec["version"].as_str().map(|version| format!("-{version}"));
        let socket = format!("p{index}{}", version.unwrap_or_default());
        let (wanted, got) = (transcript(&stock.client(&socket), &upload), transcript(&ours.client(&socket), &upload));
        assert!(plugin.shows.iter().all(|part| wanted.contains(part)), "no {:?} in\n{wanted}", plugin.shows);
        let differing = wanted.lines().zip(got.lines()).filter(|(wanted, got)| wanted != got);
        faults.extend(differing.map(|(wanted, got)| format!("{}\nstock: {wanted}\navp:   {got}", plugin.spec)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn both_servers_answer_health_and_reflection() {
    let file = plugin_yaml("p", &json!({"generate": {"command": ["true"]}}));
    for sidecar in [Sidecar::stock(&file).start(), Sidecar::avp().plugin_yaml(&file).start()] {
        let channel = sidecar.client("p").channel();
        let health = block_on(HealthClient::new(channel.clone()).check(HealthCheckRequest::default())).unwrap();
        assert_eq!(health.into_inner().status(), ServingStatus::Serving);

        let list = Some(MessageRequest::ListServices(String::new()));
        let request = stream::iter([ServerReflectionRequest { host: String::new(), message_request: list }]);
        let mut answers = block_on(ServerReflectionClient::new(channel).server_reflection_info(request)).unwrap();
        let answer = block_on(answers.get_mut().message()).unwrap().unwrap().message_response;
        let Some(MessageResponse::ListServicesResponse(listed)) = answer else { panic!("{answer:?}") };
        let names: Vec<_> = listed.service.iter().map(|service| service.name.as_str()).collect();
        for name in ["plugin.ConfigManagementPluginService", "grpc.health.v1.Health"] {
            assert!(names.contains(&name), "no {name} in {names:?}");
        }
    }
}

/// Renders the chart through the repo-server, by discovery, under each server, with its secret in the cluster.
fn assert_both_fill_the_chart(plugin_yaml: &str) {
    let (_, repo) = suite();
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("argocd");
    cluster.put_secret(&namespace, "db", &[("password", "hunter2")]);
    let account = cluster.secret_reader(&namespace);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "app"}, "stringData": {"password": "hunter2"}});
    for sidecar in [Sidecar::stock(plugin_yaml), Sidecar::avp().plugin_yaml(plugin_yaml)] {
        let sidecar = sidecar.kubernetes(&account.kubeconfig, &namespace).env("AVP_TYPE", "kubernetessecret").start();
        let rendered = RepoServer::start(sidecar.socket_dir()).generate_typed(&App::new(&repo, "chart"));
        assert_eq!(rendered.unwrap(), ("Plugin".to_owned(), vec![secret.clone()]));
    }
}

#[test]
fn the_usual_shell_pipeline_works_under_both_servers() {
    let find = "find . -name 'Chart.yaml' && find . -name 'values.yaml'";
    let generate = "helm template $ARGOCD_APP_NAME -n $ARGOCD_APP_NAMESPACE ${ARGOCD_ENV_HELM_ARGS} . | argocd-vault-plugin generate -";
    let spec = json!({
        "allowConcurrency": true,
        "lockRepo": false,
        "discover": {"find": {"command": ["sh", "-c", find]}},
        "generate": {"command": ["sh", "-c", generate]},
    });
    assert_both_fill_the_chart(&plugin_yaml("argocd-vault-plugin-helm", &spec));
}

#[test]
fn the_projects_own_plugin_works_under_both_servers() {
    let both = fs::read_to_string(project_path("plugin.yaml")).unwrap();
    assert_both_fill_the_chart(both.split("\n---\n").find(|document| document.contains("avp-auto")).unwrap());
}
