//! The controller syncs the example.

use serde_json::{Value, json};

use super::homelab::{Homelab, secret};
use crate::support::{Controller, RepoServer, eventually};

#[test]
fn the_example_syncs_with_its_secrets_and_a_broken_chart_prunes_nothing() {
    let lab = Homelab::start();
    let (cluster, home) = (lab.cluster, lab.cluster.namespace("home"));
    let server = RepoServer::start(lab.sidecar.socket_dir());
    let argo = Controller::start(cluster, &lab.namespace, &server);
    let values = json!({"apps.repoURL": lab.repo.url(), "apps.namespace": home});
    argo.create(
        &lab.app().with("plugin", json!({"name": "avp", "parameters": [{"name": "parameters", "map": values}]})),
    );
    for app in ["homelab", "dashboard", "backup"] {
        argo.wait_until_synced(app);
    }

    let repository = |key| cluster.secret_value(&lab.namespace, "homelab-repository", key).unwrap();
    assert_eq!(repository("githubAppPrivateKey"), secret("github-app", "private-key") + "\n");
    assert_eq!(repository("githubAppID"), "123456");
    assert_eq!(repository("githubAppInstallationID"), "7890123");

    let database = |key| cluster.secret_value(&lab.namespace, "homelab-database", key).unwrap();
    assert_eq!(database("password"), "made&up/p@ssword");
    assert_eq!(database("url"), "postgres://homelab@postgres.databases.svc/homelab?password=made%26up%2Fp%40ssword");

    let config: Value =
        serde_yaml::from_str(&cluster.secret_value(&home, "dashboard", "config.yaml").unwrap()).unwrap();
    assert_eq!(config["router"], json!({"token": "made-up: #token", "ca": secret("dashboard", "ca.crt") + "\n"}));
    assert_eq!(cluster.secret_value(&home, "backup", "RESTIC_PASSWORD"), Some(secret("backup", "password")));

    let identities = || {
        let objects = [
            ("v1", "Secret", "homelab-repository"),
            ("v1", "Secret", "homelab-database"),
            ("argoproj.io/v1alpha1", "Application", "dashboard"),
            ("argoproj.io/v1alpha1", "Application", "backup"),
        ];
        // With no garbage collector running, a pruned object stays, marked as deleted.
        let live = |object: &Value| object["metadata"]["deletionTimestamp"].is_null();
        let uid = |object: Value| object["metadata"]["uid"].clone();
        objects.map(|(api, kind, name)| cluster.get(api, kind, &lab.namespace, name).filter(live).map(uid))
    };
    let before = identities();
    assert!(before.iter().all(Option::is_some));
    lab.repo.write("templates/broken.yaml", "{{ .Values.no.such.value }}").commit();
    argo.hard_refresh("homelab");
    let error = argo.wait_for_error("homelab");
    assert!(error.contains("templates/broken.yaml"), "{error}");
    // A second round gives a sync that the first might have started the time to act.
    argo.hard_refresh("homelab");
    assert_eq!(identities(), before);

    // Pruning was on all along: once the chart renders without an object, that object goes.
    lab.repo.write("templates/broken.yaml", "").write("charts/database/templates/secret.yaml", "").commit();
    argo.hard_refresh("homelab");
    eventually("the dropped Secret is pruned", || identities()[1].is_none().then_some(()));
    assert_eq!(identities()[0], before[0]);
}
