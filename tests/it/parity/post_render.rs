//! Helm, then kustomize. The oracle is Argo CD twice: its Helm's objects are committed for its kustomize.

use serde_json::{Value, json};

use super::native::parameters;
use crate::support::{App, GitRepo, RepoServer, Sidecar, temp_dir};

const TEMPLATE: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
spec: {template: {spec: {containers: [{name: web, image: 'web:{{ .Values.tag }}'}]}}}
";
const EXTRA: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}";

#[test]
fn helm_then_kustomize_gives_what_the_two_give_natively() {
    let repo = GitRepo::with_files(&[
        ("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
        ("chart/templates/web.yaml", TEMPLATE),
        ("chart/kustomization.yaml", "{resources: [all.yaml, extra.yaml], namePrefix: own-}"),
        ("chart/extra.yaml", EXTRA),
        ("base/kustomization.yaml", "resources: [manifest.yaml]"),
        ("overlay/kustomization.yaml", "{resources: [../base], nameSuffix: -overlay}"),
        ("silent/kustomization.yaml", "{resources: [extra.yaml], nameSuffix: -added}"),
        ("silent/extra.yaml", EXTRA),
        (
            "part/kustomization.yaml",
            "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, namePrefix: part-}",
        ),
    ]);
    let (sidecar, no_plugins, native_repo) = (Sidecar::avp().start(), temp_dir(), GitRepo::new());
    let (oracle, server) = (RepoServer::start(no_plugins.path()), RepoServer::start(sidecar.socket_dir()));
    let helm = json!({"values": "tag: v1", "namespace": "release"});
    let rendered = oracle.generate(&App::new(&repo, "chart").with("helm", helm.clone())).unwrap();
    for file in repo.git(&["ls-files"]).lines() {
        native_repo.write(file, std::fs::read(repo.path().join(file)).unwrap());
    }
    for file in ["chart/all.yaml", "base/manifest.yaml", "silent/helm.yaml", "bare/helm.yaml"] {
        native_repo.write(file, rendered[0].to_string());
    }
    native_repo.write("silent/kustomization.yaml", "{resources: [extra.yaml, helm.yaml], nameSuffix: -added}");
    native_repo.write("bare/kustomization.yaml", "resources: [helm.yaml]").commit();

    let overrides = json!({"images": ["web:v2"], "replicas": [{"name": "app", "count": 2}], "components": ["../part"]});
    for (own, native_folder, kustomize, name) in [
        (("postRender", "."), "chart", json!({}), "own-app"),
        (("postRender", "../overlay"), "overlay", overrides.clone(), "part-app-overlay"),
        (("postRender", "/silent"), "silent", json!({}), "app-added"),
        (("sourceType", "Helm"), "bare", overrides, "part-app"),
    ] {
        let native =
            oracle.generate(&App::new(&native_repo, native_folder).with("kustomize", kustomize.clone())).unwrap();
        assert!(native.iter().any(|object| object["metadata"]["name"] == name), "{native:?}");
        let given: Vec<Value> =
            [parameters(&helm), parameters(&kustomize), vec![json!({"name": own.0, "string": own.1})]].concat();
        let app = App::new(&repo, "chart").with("plugin", json!({"name": "avp", "parameters": given}));
        assert_eq!(server.generate(&app).unwrap(), native, "{own:?}");
    }
}
