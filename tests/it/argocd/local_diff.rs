//! `argocd app diff --local --server-side-generate`, with which whoever may view an app renders files of their own.

use serde_json::json;

use crate::{
    fixtures::{CHART, PLACEHOLDER, SECRETS, calls, chart, config_map, plain, plugin, value},
    support::{App, Cluster, GitRepo, RepoServer, Sidecar, Upload, folder},
};

fn streamed(upload: Upload) -> Upload {
    upload.env("ARGOCD_APP_REVISION", "streamed")
}

#[test]
fn through_the_repo_server_it_returns_no_value_and_causes_no_read() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("argocd");
    let account = cluster.secret_reader(&namespace);
    cluster.put_secret(&namespace, "db", &[("password", "hunter2")]);
    let command = plugin(json!({"generate": {"command": ["argocd-vault-plugin", "generate", "."]}}));
    let sidecar = Sidecar::avp().kubernetes(&account.kubeconfig, &namespace).env("AVP_TRACK_REFS", "true").start();
    let _commands = Sidecar::avp()
        .kubernetes(&account.kubeconfig, &namespace)
        .plugin_yaml(&command)
        .sockets_in(sidecar.socket_dir())
        .start();
    let server = RepoServer::start(sidecar.socket_dir());
    let repo = GitRepo::with_files(&[("app.yaml", &config_map("harmless"))]);
    let app = App::new(&repo, ".");

    let manifests = folder(&[("app.yaml", &config_map(PLACEHOLDER))]);
    let computing = folder(&[
        CHART,
        ("values.yaml", &format!("password: {PLACEHOLDER}")),
        ("templates/app.yaml", &config_map("{{ .Values.password | quote }}")),
    ]);
    let filling = json!({"name": "avp", "parameters": [{"name": "fillValues", "string": "true"}]});
    for (app, files) in [
        (app.clone(), &manifests),
        (app.clone().plugin("avp"), &manifests),
        (app.clone().plugin("own"), &manifests),
        (app.clone().with("plugin", filling), &computing),
    ] {
        let shown = value(server.local_diff(&app, files.path()));
        assert!(shown.contains("password") && !shown.contains("<path:"), "{app:?}: {shown}");
    }
    assert_eq!(cluster.requests_by(&account), [json!(null); 0]);
    assert!(sidecar.log().contains(r#""purpose":"local-diff""#), "{}", sidecar.log());

    repo.write("app.yaml", config_map(PLACEHOLDER)).commit();
    assert_eq!(value(server.generate(&app)), "hunter2");
}

#[test]
fn only_the_operator_can_have_it_filled() {
    let filling = Sidecar::avp().secrets(SECRETS).env("AVP_LOCAL_DIFF", "fill").start();
    assert_eq!(value(filling.client("avp").generate(&streamed(plain(PLACEHOLDER)))), "hunter2");

    let sidecar = Sidecar::avp().secrets(SECRETS).start();
    let asking = streamed(plain(PLACEHOLDER)).env("ARGOCD_ENV_AVP_LOCAL_DIFF", "fill");
    let answer = format!("{:?}", sidecar.client("avp").generate(&asking));
    assert!(!answer.contains("hunter2"), "{answer}");
}

#[test]
fn it_does_not_push_the_live_render_out_of_the_cache() {
    let sidecar = Sidecar::avp().start();
    let (client, live) = (sidecar.client("avp"), chart("x{{ randAlphaNum 16 }}", &[]));
    let first = value(client.generate(&live));
    for draft in ["a", "b", "c"] {
        assert_eq!(value(client.generate(&streamed(chart(draft, &[])))), draft);
    }
    assert_eq!(value(client.generate(&live)), first);
    assert_eq!(calls(&sidecar, 5)[4]["cached"], true);
}
