//! Which charts may be fetched, and how often they are.

use serde_json::json;

use crate::{
    fixtures::{config_map, refused, value},
    support::{ChartRepo, Sidecar, Upload, eventually, runtime},
};

fn app(url: &str, cache: bool) -> Upload {
    let given = [("chart", "web"), ("repoURL", url), ("targetRevision", "1.0.0"), ("cache", &cache.to_string())];
    Upload::files(&[("README.md", "")])
        .parameters(json!(given.map(|(name, text)| json!({"name": name, "string": text}))))
}

fn downloads(charts: &ChartRepo) -> usize {
    charts.server.requests().iter().filter(|request| request.ends_with(".tgz")).count()
}

#[test]
fn renders_that_want_a_chart_at_once_share_one_download() {
    let (charts, sidecar) = (ChartRepo::start(), Sidecar::avp().start());
    charts.publish("web", "1.0.0", &config_map("{{ .Release.Name }}"));
    let names = ["a", "b", "c", "d", "e", "f"];
    let calls = names.map(|name| {
        let (client, parts) = (sidecar.client("avp"), app(charts.url(), true).app(name).parts());
        runtime().spawn(async move { client.generate_from(futures::stream::iter(parts)).await })
    });
    assert_eq!(calls.map(|call| value(runtime().block_on(call).unwrap())), names);
    assert_eq!(downloads(&charts), 1);
}

#[test]
fn a_version_that_is_pushed_again_arrives_when_it_expires_or_the_cache_is_off() {
    let charts = ChartRepo::start();
    let (keeping, expiring) = (Sidecar::avp().start(), Sidecar::avp().env("AVP_DEPENDENCY_CACHE_TTL", "200ms").start());
    let render = |sidecar: &Sidecar, cache| value(sidecar.client("avp").generate(&app(charts.url(), cache).app("web")));
    charts.publish("web", "1.0.0", &config_map("old"));
    assert_eq!([render(&keeping, true), render(&expiring, true)], ["old", "old"]);
    charts.publish("web", "1.0.0", &config_map("new"));
    assert_eq!([true, false, true].map(|cache| render(&keeping, cache)), ["old", "new", "new"]);
    eventually("the chart expires", || (render(&expiring, true) == "new").then_some(()));
}

#[test]
fn only_the_repositories_that_the_operator_lists_are_asked() {
    let [ours, theirs] = [(); 2].map(|()| ChartRepo::start());
    ours.publish("web", "1.0.0", &config_map("ours"));
    let list = format!("oci://*.example.com/team, {}/", ours.url());
    let sidecar = Sidecar::avp().env("AVP_HELM_ALLOWED_REPOSITORIES", list).env("AVP_KUSTOMIZE_HELM", "true").start();
    assert_eq!(value(sidecar.client("avp").generate(&app(ours.url(), true))), "ours");

    let dependency = json!({"name": "web", "version": "1.0.0", "repository": theirs.url()});
    let umbrella = json!({"apiVersion": "v2", "name": "a", "version": "1.0.0", "dependencies": [dependency]});
    let kustomization = json!({"helmCharts": [{"name": "web", "version": "1.0.0", "repo": theirs.url()}]});
    for app in [
        app(theirs.url(), true),
        app(&format!("{}@{}", ours.url(), theirs.server.address()), true),
        app(&format!("{}/../other", ours.url()), true),
        Upload::files(&[("Chart.yaml", &umbrella.to_string())]),
        Upload::files(&[("kustomization.yaml", &kustomization.to_string())]),
    ] {
        refused(sidecar.client("avp").generate(&app), &["is not allowed", "AVP_HELM_ALLOWED_REPOSITORIES"]);
    }
    assert!(theirs.server.requests().is_empty());
}
