//! Argo CD syncs templates, and sees no credential.

use serde_json::{Value, json};

use super::{
    hub::{ARGOCD, CANARY, HOST, Hub},
    lab::{data, secret},
    search::holds,
};
use crate::support::{App, GitRepo, copy_tree, eventually, find, project_path, tool};

fn credential(name: &str) -> String {
    format!("{name}: #{CANARY}&")
}

#[test]
fn the_example_and_a_third_party_chart_sync_with_a_sidecar_that_may_read_only_a_host_name() {
    let hub = Hub::shared();
    let (cluster, argo) = (hub.cluster, &hub.argo);
    let put = |namespace, name, keys: &[&str]| {
        cluster.put_secret(namespace, name, &keys.iter().map(|key| (*key, credential(key))).collect::<Vec<_>>());
    };
    // Argo CD reads its own repository Secret, and logs an id that is no number.
    let github = [("id", "1"), ("installation-id", "2"), ("private-key", &credential("private-key"))];
    cluster.put_secret(ARGOCD, "github-app", &github);
    put(ARGOCD, "dashboard", &["api-token", "ca.crt"]);
    put(ARGOCD, "backup", &["password"]);
    put(ARGOCD, "mlflow", &["password", "token"]);
    put("databases", "postgres", &["password"]);

    let repo = GitRepo::copy_of(project_path("examples/homelab"));
    let home = cluster.namespace("home");
    let values = json!({"apps.repoURL": repo.url(), "apps.namespace": home});
    let homelab = App { name: "homelab".into(), namespace: ARGOCD.into(), ..App::new(&repo, ".") }
        .with("plugin", json!({"name": "avp", "parameters": [{"name": "parameters", "map": values}]}));
    let chart = GitRepo::new();
    copy_tree(tool("mlflow-chart").canonicalize().unwrap(), chart.path());
    chart.commit();
    let paths = json!([{"path": "/", "pathType": "Prefix"}]);
    let values = json!({
        "storage": {"db": {"password": "<path:mlflow#password>"}},
        "env": [{"name": "MLFLOW_TRACKING_TOKEN", "value": "<path:mlflow#token>"}],
        "ingress": {"enabled": true, "type": "nginx", "hosts": [{"host": "<path:site#host>", "paths": paths}]},
    });
    let parameters = json!([{"name": "values", "string": values.to_string()}]);
    let mlflow = hub.app("mlflow", &chart, ".").with("plugin", json!({"name": "avp", "parameters": parameters}));
    argo.create(&homelab);
    argo.create(&mlflow);
    for app in ["homelab", "dashboard", "backup"] {
        argo.wait_until_synced(app);
        hub.wait_for_health(app, "Healthy");
    }
    argo.wait_until_synced("mlflow");

    let live = |namespace: &str, name: &str| eventually(name, || data(cluster, namespace, name));
    assert_eq!(live(ARGOCD, "homelab-repository")["githubAppPrivateKey"], credential("private-key") + "\n");
    assert_eq!(live(ARGOCD, "homelab-database")["password"], credential("password"));
    assert_eq!(live(&home, "backup")["RESTIC_PASSWORD"], credential("password"));
    let config: Value = serde_yaml::from_str(live(&home, "dashboard")["config.yaml"].as_str().unwrap()).unwrap();
    assert_eq!(config["router"]["token"], credential("api-token"));
    assert_eq!(live(&mlflow.namespace, "mlflow-postgres-env")["POSTGRES_PASSWORD"], credential("password"));
    let deployment = cluster.get("apps/v1", "Deployment", &mlflow.namespace, "mlflow").unwrap();
    let from = &deployment["spec"]["template"]["spec"]["containers"][0]["env"][0]["valueFrom"]["secretKeyRef"];
    assert_eq!(
        live(&mlflow.namespace, from["name"].as_str().unwrap())[from["key"].as_str().unwrap()],
        credential("token")
    );

    // A rotation needs no sync, and leaves the app Synced with its Secret in place.
    let synced_at = |app: Value| app["status"]["operationState"]["startedAt"].clone();
    let before = synced_at(argo.get("backup"));
    cluster.put_secret(ARGOCD, "backup", &[("password", credential("new"))]);
    eventually("the rotation", || (live(&home, "backup")["RESTIC_PASSWORD"] == credential("new")).then_some(()));
    argo.hard_refresh("backup");
    assert_eq!(synced_at(argo.wait_until_synced("backup")), before);

    let answers = [&homelab, &mlflow].map(|app| hub.server.generate(app).unwrap());
    assert_eq!(find(&answers[1], "Ingress", "mlflow")["spec"]["rules"][0]["host"], format!("{HOST}.example.com"));
    assert!(!holds(json!(answers).to_string().as_bytes(), CANARY));
    let redis = hub.assert_argo_cd_never_saw_the_canary();
    // The search finds what is there: the inline value, and a word that only a template holds.
    assert!(holds(&redis, HOST) && holds(&redis, "githubAppInstallationID"));
}

#[test]
fn a_hydrated_branch_holds_templates_and_syncs_with_no_plugin() {
    let hub = Hub::shared();
    hub.cluster.put_secret(ARGOCD, "dry", &[("password", credential("dry"))]);
    let repo =
        GitRepo::with_files(&[("app/web.yaml", &secret("web", json!({"a": "<path:dry#password>"})).to_string())]);
    let labels = json!({"argocd.argoproj.io/secret-type": "repository-write"});
    let mut login = secret("hydrator", json!({"url": repo.url()}));
    json_patch::merge(&mut login, &json!({"metadata": {"namespace": ARGOCD, "labels": labels}}));
    hub.cluster.apply(&login);
    let app = hub.app("hydrated", &repo, "app");
    let mut application = hub.argo.application(&app);
    let hydrator = json!({"drySource": app.source, "syncSource": {"targetBranch": "live", "path": "app"}});
    json_patch::merge(&mut application["spec"], &json!({"source": null, "sourceHydrator": hydrator}));
    hub.cluster.apply(&application);

    let synced = hub.argo.wait_until_synced("hydrated");
    assert_eq!(synced["status"]["sourceType"], "Directory");
    assert_eq!(eventually("the Secret", || data(hub.cluster, &app.namespace, "web"))["a"], credential("dry"));
    let commits = repo.git(&["log", "--all", "--patch"]);
    assert!(commits.contains("web.avp") && !holds(commits.as_bytes(), CANARY), "{commits}");
    hub.assert_argo_cd_never_saw_the_canary();

    // The agent fills no metadata, and no plugin sees the hydrated branch.
    let mut web = secret("web", json!({"a": "<path:dry#password>"}));
    web["metadata"]["labels"] = json!({"host": "<path:site#host>"});
    let commit = repo.write("app/web.yaml", web.to_string()).commit();
    application["spec"]["sourceHydrator"]["drySource"]["targetRevision"] = commit.into();
    hub.cluster.apply(&application);
    hub.argo.wait_for("hydrated", |app| app["status"]["sourceHydrator"].to_string().contains("nothing would fill"));
}

#[test]
fn a_template_that_cannot_be_filled_degrades_its_app_and_holds_back_the_next_wave() {
    let hub = Hub::shared();
    let mut hook = secret("hook", json!({"a": "<path:site#host>"}));
    hook["metadata"]["annotations"] = json!({"argocd.argoproj.io/hook": "PreSync"});
    let mut web = secret("web", json!({"a": "<path:late#password>"}));
    web["metadata"]["annotations"] = json!({"argocd.argoproj.io/sync-wave": "-1"});
    let later = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "later"}});
    let repo = GitRepo::with_files(&[("app.yaml", &format!("{hook}\n{web}\n{later}\n"))]);
    let app = hub.app("waves", &repo, ".");
    let mut application = hub.argo.application(&app);
    application["spec"]["syncPolicy"]["retry"] = json!({"limit": 100, "backoff": {"duration": "1s", "factor": 1}});
    hub.cluster.apply(&application);

    hub.wait_for_health("waves", "Degraded");
    hub.argo.wait_for("waves", |app| app["status"]["operationState"].to_string().contains("late does not exist"));
    assert_eq!(hub.cluster.get("v1", "ConfigMap", &app.namespace, "later"), None);
    hub.cluster.put_secret(ARGOCD, "late", &[("password", credential("late"))]);
    hub.argo.wait_until_synced("waves");
    hub.wait_for_health("waves", "Healthy");
    assert_eq!(data(hub.cluster, &app.namespace, "hook").unwrap()["a"], format!("{HOST}.example.com"));
}
