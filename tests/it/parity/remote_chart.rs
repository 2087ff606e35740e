//! A chart from a repository with values from git. The oracle is an Application with two sources and `$values`.

use serde_json::{Value, json};

use super::native::parameters;
use crate::{
    fixtures::{SECRETS, refused},
    support::{App, Authority, ChartRepo, GitRepo, RepoServer, Sidecar, Upload, temp_dir, write},
};

const TEMPLATE: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-{{ .Chart.Version }}}
data: {values: {{ toJson .Values | quote }}, upper: {{ upper .Values.user | quote }}}
";

fn naming(chart: &str, url: &str, version: &str, options: &Value) -> Value {
    json!(
        [parameters(&json!({"chart": chart, "repoURL": url, "targetRevision": version})), parameters(options)].concat()
    )
}

#[test]
fn a_remote_chart_with_values_from_git_renders_as_two_sources_do() {
    let (authority, no_plugins) = (Authority::new(), temp_dir());
    let charts = ChartRepo::start_tls(&authority, None);
    let files = [("values.yaml", "{user: default, size: 1}"), ("sizes/large.yaml", "{size: 9, user: large}")];
    for version in ["1.0.0", "1.1.0", "2.0.0"] {
        charts.publish_with("web", version, TEMPLATE, &files);
    }
    let repo =
        GitRepo::with_files(&[("app/values.yaml", "user: git"), ("common.yaml", "shared: true"), ("note.txt", "a")]);
    let options = |own: &str, root: &str, chart: &str| {
        json!({
            "valueFiles": [format!("{chart}sizes/large.yaml"), format!("{root}common.yaml"), format!("{own}values.yaml"), format!("{chart}gone.yaml")],
            "fileParameters": [{"name": "note", "path": format!("{root}note.txt")}],
            "parameters": [{"name": "set", "value": "1"}],
            "ignoreMissingValueFiles": true,
            "releaseName": "own",
        })
    };
    let source = json!({"repoURL": charts.url(), "chart": "web", "targetRevision": "^1.0.0"});
    let native = App { values_repo: Some(repo.url()), ..App::from_source(source) };
    let native = native.with("helm", options("$values/app/", "$values/", ""));
    let native = RepoServer::start(no_plugins.path()).generate(&native).unwrap();
    assert_eq!(native[0]["metadata"]["name"], "own-1.1.0");
    assert_eq!(native[0]["data"]["values"], r#"{"note":"a","set":1,"shared":true,"size":9,"user":"git"}"#);

    let host = charts.server.address();
    let entries = [charts.url(), &format!("oci://{host}")]
        .map(|url| json!({"name": url.len().to_string(), "url": url, "caFile": authority.file()}));
    let logins = write(temp_dir().keep().join("repositories.yaml"), json!({"repositories": entries}).to_string());
    for helm in ["helm", "helm4"] {
        let sidecar = Sidecar::avp().helm(helm).env("AVP_HELM_REPOSITORIES", &logins).start();
        let server = RepoServer::start(sidecar.socket_dir());
        for (chart, url) in [("web", charts.url()), ("web", &charts.oci_url()), ("charts/web", host)] {
            let given = naming(chart, url, "^1.0.0", &options("", "/", "$chart/"));
            let app = App::new(&repo, "app").with("plugin", json!({"name": "avp", "parameters": given}));
            assert_eq!(server.generate(&app).unwrap(), native, "{helm} {url}");
        }
    }
}

#[test]
fn a_remote_charts_values_are_discovered_and_filled_before_or_after_helm() {
    let (charts, sidecar) = (ChartRepo::start(), Sidecar::avp().secrets(SECRETS).start());
    charts.publish_with("web", "1.0.0", TEMPLATE, &[("values.yaml", "user: a")]);
    let repo =
        Upload::files(&[("password.yaml", "password: <path:db#password>"), ("user.yaml", "user: <path:db#user>")]);
    let app = |options| repo.clone().parameters(naming("web", charts.url(), "1.0.0", &options));
    let claims = |options| sidecar.client("avp-auto").matches(&app(options)).unwrap().is_supported;
    assert!(claims(json!({"valueFiles": ["password.yaml"]})) && !claims(json!({})));
    assert!(charts.server.requests().is_empty());

    let data = |options| sidecar.client("avp").generate(&app(options)).unwrap()[0]["data"].clone();
    assert!(data(json!({"valueFiles": ["password.yaml"]}))["values"].as_str().unwrap().contains("hunter2"));
    assert_eq!(data(json!({"valueFiles": ["user.yaml"], "fillValues": true}))["upper"], "ADMIN");
    refused(
        sidecar.client("avp").generate(&app(json!({"valueFiles": ["$chart/gone.yaml"]}))),
        &["the chart has no file"],
    );
}
