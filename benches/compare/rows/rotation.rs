//! `avp watch` with many records. No controller runs: the refresh request itself is what is timed.

use std::{thread, time::Duration};

use serde_json::json;

use crate::{
    lab::Lab,
    report::{Line, peak_mib},
    samples::{Samples, timed},
    support::{Cluster, Process, avp, eventually, free_port, http_client},
};

const ARGO: &str = "argoproj.io/v1alpha1";
const WRITERS: usize = 8;

pub fn watcher(lab: &Lab) -> Vec<Line> {
    let (cluster, apps) = (lab.cluster, lab.size(5000));
    cluster.install_argocd_crds();
    for name in ["argocd", "argocd-avp"] {
        cluster.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    }
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            scope
                .spawn(move || (writer..apps).step_by(WRITERS).for_each(|app| add_app(cluster, &format!("app-{app}"))));
        }
    });

    let address = format!("127.0.0.1:{}", free_port());
    let mut watch = avp();
    watch.args(["watch", "--metrics-address", &address, "--kubeconfig"]).arg(cluster.admin_kubeconfig());
    let mut watch = Process::spawn(watch.env("ARGOCD_NAMESPACE", "argocd"));
    let (http, loaded) = (http_client(None), format!("avp_watch_records {apps}"));
    let metrics = || http.get(format!("http://{address}/metrics")).send()?.text();
    watch.wait_until(|| metrics().is_ok_and(|text| text.lines().any(|line| line == loaded)));

    // A request stays until a controller takes it, so each sample has an app of its own. The first warms up.
    let times: Vec<_> = (0..=lab.rounds).map(|app| change_secret(cluster, &format!("app-{app}"))).collect();
    let times = Samples::new(times[1..].to_vec());
    let line = Line::new("From a Secret's change to the refresh request, with 5,000 records, apps and Secrets", &times)
        .goal("slowest 2 s at most", times.slowest() <= 2.0)
        .goal("50 MiB at most", peak_mib(&watch) <= 50.0)
        .memory(&watch, None);
    vec![line]
}

/// An Application, its Secret, and the record that a sidecar would have written.
fn add_app(cluster: &Cluster, name: &str) {
    let (metadata, repo) = (json!({"namespace": "argocd", "name": name}), "git.example.com/apps");
    let secret = cluster
        .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": "old"}}));
    let source = json!({"repoURL": format!("https://{repo}"), "path": name, "plugin": {"name": "avp"}});
    let spec =
        json!({"project": "default", "source": source, "destination": {"name": "in-cluster", "namespace": name}});
    cluster.apply(&json!({"apiVersion": ARGO, "kind": "Application", "metadata": metadata, "spec": spec}));
    let revision = &secret["metadata"]["resourceVersion"];
    let record = json!({
        "version": 1,
        "app": {"namespace": "argocd", "name": name, "project": "default"},
        "source": {"repo": repo, "path": name},
        "store": "kubernetessecret",
        "secrets": [{"path": format!("argocd:{name}"), "keys": ["password"], "state": "read", "revision": revision}],
    });
    cluster.apply(&json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": "argocd-avp", "name": name, "labels": {"avp.kubernetes.io/record": "1"}},
        "data": {"record.json": record.to_string()},
    }));
}

fn change_secret(cluster: &Cluster, name: &str) -> Duration {
    let requested = || {
        let app = cluster.get(ARGO, "Application", "argocd", name).unwrap();
        app["metadata"]["annotations"]["argocd.argoproj.io/refresh"] == "hard"
    };
    assert!(!requested(), "{name} was refreshed before its Secret changed");
    let (time, ()) = timed(|| {
        cluster.put_secret("argocd", name, &[("password", "new")]);
        eventually("the watcher asks for a refresh", || requested().then_some(()));
    });
    time
}
