//! The cache of unfilled renders changes nothing but the time, and a chart's random values.

use std::fs;

use serde_json::json;

use crate::{
    fixtures::{PLACEHOLDER, SECRETS, calls, chart, config_map, helm_after, refused, value},
    support::{Cluster, Sidecar, Upload, temp_dir, write},
};

const RANDOM: &str = "r{{ randAlphaNum 16 }}";

#[test]
fn a_render_is_reused_for_its_own_application_alone() {
    let sidecar = Sidecar::avp().start();
    let render = |app: &Upload| value(sidecar.client("avp").generate(app));
    let app = chart(RANDOM, &[]);
    let first = render(&app);
    assert_eq!(render(&app), first);
    assert_eq!(render(&chart(RANDOM, &[(".git/HEAD", "new")]).env("ARGOCD_APP_REVISION", "new")), first);
    for other in [
        app.clone().app("other"),
        app.clone().app("team_app"),
        app.clone().project("other"),
        app.clone().env("ARGOCD_APP_SOURCE_REPO_URL", "other"),
    ] {
        assert_ne!(render(&other), first, "{:?}", other.env);
    }
}

#[test]
fn an_app_and_the_sidecar_each_have_a_switch() {
    let (on, off) = (Sidecar::avp().start(), Sidecar::avp().env("AVP_CACHE_SIZE", "0").start());
    let app = chart(RANDOM, &[]);
    for (sidecar, app) in [(&on, app.clone().parameters(json!([{"name": "cache", "string": "false"}]))), (&off, app)] {
        assert_ne!(value(sidecar.client("avp").generate(&app)), value(sidecar.client("avp").generate(&app)));
    }
}

#[test]
fn changing_any_one_input_gives_what_no_cache_gives() {
    let template = config_map(
        "{{ list .Values.outside .Values.set .Values.inline (.Files.Get `file`) (include `lib` .) .Release.Name .Release.Namespace \
         .Capabilities.KubeVersion.Minor (.Capabilities.APIVersions.Has `x/v1`) | join `/` }}",
    );
    let app = |changed: &[(&str, &str)], set: &str, inline: &str| {
        let files = [
            (
                "app/Chart.yaml",
                "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]}",
            ),
            ("app/templates/a.yaml", &template),
            ("app/file", "1"),
            ("lib/Chart.yaml", "{apiVersion: v2, name: lib, version: 1.0.0, type: library}"),
            ("lib/templates/_a.tpl", "{{ define `lib` }}1{{ end }}"),
            ("prod.yaml", "outside: 1"),
        ];
        Upload::files(&[&files, changed].concat()).path("app").parameters(json!([
            {"name": "valueFiles", "array": ["../prod.yaml"]},
            {"name": "parameters", "map": {"set": set}},
            {"name": "values", "string": inline},
        ]))
    };
    let first = app(&[], "1", "inline: 1");
    let (cached, fresh) = (Sidecar::avp().start(), Sidecar::avp().env("AVP_CACHE_SIZE", "0").start());
    let before = value(cached.client("avp").generate(&first));
    assert_eq!(value(cached.client("avp").generate(&app(&[("elsewhere", "x")], "1", "inline: 1"))), before);
    assert_eq!(calls(&cached, 2)[1]["cached"], true);
    for changed in [
        app(&[("prod.yaml", "outside: 2")], "1", "inline: 1"),
        app(&[("app/file", "2")], "1", "inline: 1"),
        app(&[("lib/templates/_a.tpl", "{{ define `lib` }}2{{ end }}")], "1", "inline: 1"),
        app(&[], "2", "inline: 1"),
        app(&[], "$ARGOCD_APP_REVISION_SHORT", "inline: 1"),
        app(&[], "$ARGOCD_APP_REVISION_SHORT", "inline: 1").env("ARGOCD_APP_REVISION", "new"),
        app(&[], "1", "inline: 2"),
        first.clone().env("ARGOCD_APP_NAMESPACE", "other"),
        first.clone().env("KUBE_VERSION", "1.30.0"),
        first.clone().env("KUBE_API_VERSIONS", "x/v1"),
        first.clone().env("ARGOCD_ENV_HELM_ARGS", "--set set=2"),
    ] {
        let after = value(cached.client("avp").generate(&changed));
        assert_ne!(after, before, "{:?}", changed.env);
        assert_eq!(after, value(fresh.client("avp").generate(&changed)));
    }
}

#[test]
fn a_changed_base_or_filter_changes_a_kustomization_or_a_folder() {
    let sidecar = Sidecar::avp().start();
    for text in ["one", "two"] {
        let files = [
            ("app/kustomization.yaml", "resources: [../base]"),
            ("base/kustomization.yaml", "resources: [a.yaml]"),
            ("base/a.yaml", &config_map(text)),
        ];
        assert_eq!(value(sidecar.client("avp").generate(&Upload::files(&files).path("app"))), text);
        let folder = Upload::files(&[("one.yaml", &config_map("one")), ("two.yaml", &config_map("two"))]);
        let folder = folder.parameters(json!([{"name": "include", "string": format!("{text}.*")}]));
        assert_eq!(value(sidecar.client("avp").generate(&folder)), text);
    }
}

#[test]
fn a_replaced_helm_renders_again() {
    let (path, wrapper) = helm_after("");
    let sidecar = Sidecar::avp().env("PATH", path).env("AVP_LANDLOCK", "false").start();
    let first = value(sidecar.client("avp").generate(&chart(RANDOM, &[])));
    assert_eq!(value(sidecar.client("avp").generate(&chart(RANDOM, &[]))), first);
    fs::rename(helm_after("# newer").1, wrapper).unwrap();
    assert_ne!(value(sidecar.client("avp").generate(&chart(RANDOM, &[]))), first);
}

#[test]
fn a_reused_render_still_reads_its_secret() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("cache");
    let sidecar = Sidecar::avp().kubernetes(&cluster.secret_reader(&namespace).kubeconfig, &namespace).start();
    for password in ["first", "second"] {
        cluster.put_secret(&namespace, "db", &[("password", password)]);
        assert_eq!(value(sidecar.client("avp").generate(&chart(PLACEHOLDER, &[]))), password);
    }
    assert_eq!(calls(&sidecar, 2)[1]["cached"], true);
}

#[test]
fn a_reused_render_is_still_judged_by_the_policy() {
    let allowing = |project: &str| format!("{{version: 1, rules: [{{projects: [{project}], allow: ['argocd:db']}}]}}");
    let policy = write(temp_dir().keep().join("policy.yaml"), allowing("default"));
    let sidecar = Sidecar::avp().secrets(SECRETS).env("AVP_POLICY", &policy).start();
    let app = chart(PLACEHOLDER, &[]);
    assert_eq!(value(sidecar.client("avp").generate(&app)), "hunter2");
    refused(sidecar.client("avp").generate(&app.clone().project("other")), &["policy"]);
    write(&policy, allowing("other"));
    refused(sidecar.client("avp").generate(&app), &["policy"]);
    assert_eq!(calls(&sidecar, 3)[2]["cached"], true);
}
