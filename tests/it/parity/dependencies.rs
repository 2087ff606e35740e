//! Charts that come from repositories, which the tests serve on loopback.

use std::{fs, path::PathBuf, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::fixtures::{chart, value};
use crate::support::{
    App, Authority, ChartRepo, GitRepo, HttpServer, Rendered, RepoServer, Run, Sidecar, Upload, avp, command,
    eventually, folder, free_port, runtime, temp_dir, tool, write,
};

const HELMS: [&str; 2] = ["helm", "helm4"];
const PASSWORD: &str = "canary-repository-password";
const TEMPLATE: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Chart.Name }}-{{ .Chart.Version }}}
data: {value: {{ .Values.value | default `none` | quote }}}
";

fn publish(charts: &ChartRepo, versions: &[&str]) {
    for version in versions {
        charts.publish("part", version, TEMPLATE);
    }
}

fn umbrella(dependencies: Value) -> GitRepo {
    let chart = json!({"apiVersion": "v2", "name": "umbrella", "version": "1.0.0", "dependencies": dependencies});
    GitRepo::with_files(&[("Chart.yaml", &serde_yaml::to_string(&chart).unwrap())])
}

fn depending_on(repository: &str, version: &str) -> GitRepo {
    umbrella(json!([{"name": "part", "version": version, "repository": repository}]))
}

/// The objects' names, which tell each dependency's alias and version.
#[track_caller]
fn names(rendered: Rendered) -> Vec<String> {
    rendered.unwrap().iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

fn render(sidecar: &Sidecar, repo: &GitRepo) -> Rendered {
    sidecar.client("avp").generate(&Upload::folder(repo.path()))
}

/// The operator's file for `AVP_HELM_REPOSITORIES`.
fn repositories(entries: Value) -> PathBuf {
    write(temp_dir().keep().join("repositories.yaml"), json!({"repositories": entries}).to_string())
}

#[track_caller]
fn assert_renders_as_natively(repo: &GitRepo, objects: usize) {
    let no_plugins = temp_dir();
    let native = RepoServer::start(no_plugins.path()).generate(&App::new(repo, ".")).unwrap();
    assert_eq!(native.len(), objects, "{native:?}");
    for helm in HELMS {
        let sidecar = Sidecar::avp().helm(helm).start();
        let ours = RepoServer::start(sidecar.socket_dir()).generate(&App::new(repo, ".").plugin("avp"));
        assert_eq!(ours.unwrap(), native, "{helm}");
    }
}

#[test]
fn http_dependencies_with_ranges_aliases_and_conditions_render_as_they_do_natively() {
    let charts = ChartRepo::start();
    publish(&charts, &["0.9.0", "1.0.0", "1.1.0", "1.2.0-rc.1", "2.0.0"]);
    charts.publish("other", "0.3.1", TEMPLATE);
    let repo = umbrella(json!([
        {"name": "part", "version": "^1.0.0", "repository": charts.url(), "alias": "first"},
        {"name": "part", "version": "2.0.0", "repository": charts.url(), "alias": "second"},
        {"name": "part", "version": "0.9.0", "repository": charts.url(), "alias": "old", "condition": "old.enabled"},
        {"name": "other", "version": "0.x", "repository": format!("{}/", charts.url())},
    ]));
    repo.write("values.yaml", "{first: {value: one}, old: {enabled: false}}").commit();
    assert_renders_as_natively(&repo, 3);
}

/// Where two packages fit an alias, Helm 3 itself picks one at random, so there is no native answer to compare with.
#[test]
fn aliases_with_overlapping_ranges_each_get_a_version_in_their_own() {
    let charts = ChartRepo::start();
    publish(&charts, &["1.0.0", "1.1.0"]);
    let repo = umbrella(json!([
        {"name": "part", "version": "^1.0.0", "repository": charts.url(), "alias": "wide"},
        {"name": "part", "version": ">= 1.0, < 1.1", "repository": charts.url(), "alias": "narrow"},
    ]));
    for helm in HELMS {
        let names = names(render(&Sidecar::avp().helm(helm).start(), &repo));
        assert!(
            names == ["narrow-1.0.0", "wide-1.0.0"] || names == ["narrow-1.0.0", "wide-1.1.0"],
            "{helm}: {names:?}"
        );
    }
}

#[test]
fn a_chart_source_renders_as_it_does_natively_and_is_filled() {
    let charts = ChartRepo::start();
    publish(&charts, &["1.0.0", "1.1.0"]);
    let sidecar = Sidecar::avp().secrets("db: {password: hunter2}").start();
    let app = App::from_source(json!({"repoURL": charts.url(), "chart": "part", "targetRevision": "1.0.0"}));
    let plugin = json!({"name": "avp", "parameters": [{"name": "values", "string": "value: <path:db#password>"}]});
    for argocd in ["argocd", "argocd2"] {
        let server = RepoServer::start_with(argocd, "helm", sidecar.socket_dir());
        let native = server.generate(&app.clone().with("helm", json!({"values": "value: hunter2"}))).unwrap();
        assert_eq!(native[0]["data"]["value"], "hunter2");
        assert_eq!(server.generate(&app.clone().with("plugin", plugin.clone())).unwrap(), native, "{argocd}");
    }
}

#[test]
fn the_lock_file_outranks_a_newer_version_and_a_stale_one_is_refused() {
    let charts = ChartRepo::start();
    publish(&charts, &["1.0.0"]);
    let repo = depending_on(charts.url(), "^1.0.0");
    command(tool("helm")).args(["dependency", "update"]).arg(repo.path()).run().success();
    fs::remove_dir_all(repo.path().join("charts")).unwrap();
    publish(&charts, &["1.1.0", "2.0.0"]);
    let sidecars = HELMS.map(|helm| Sidecar::avp().helm(helm).start());
    for sidecar in &sidecars {
        assert_eq!(names(render(sidecar, &repo)), ["part-1.0.0"]);
    }

    fs::copy(depending_on(charts.url(), "^2.0.0").path().join("Chart.yaml"), repo.path().join("Chart.yaml")).unwrap();
    for sidecar in &sidecars {
        let error = render(sidecar, &repo).unwrap_err();
        assert!(error.message().contains("Chart.lock"), "{error}");
    }
}

#[test]
fn a_pinned_dependency_is_fetched_once_and_a_range_is_resolved_again() {
    let authority = Authority::new();
    for (helm, oci) in [("helm", false), ("helm", true), ("helm4", false), ("helm4", true)] {
        let charts = ChartRepo::start_tls(&authority, None);
        publish(&charts, &["1.0.0"]);
        let (url, entry) = match oci {
            true => (charts.oci_url(), format!("oci://{}", charts.server.address())),
            false => (charts.url().to_owned(), charts.url().to_owned()),
        };
        let file = repositories(json!([{"name": "ours", "url": entry, "caFile": authority.file()}]));
        let sidecar = Sidecar::avp().helm(helm).env("AVP_HELM_REPOSITORIES", file).start();
        let (pinned, ranged) = (depending_on(&url, "1.0.0"), depending_on(&url, "^1.0.0"));

        assert_eq!(names(render(&sidecar, &pinned)), ["part-1.0.0"], "{helm} {url}");
        let requests = charts.server.requests();
        // New values make helm run again.
        pinned.write("values.yaml", "part: {value: changed}");
        assert_eq!(render(&sidecar, &pinned).unwrap()[0]["data"]["value"], "changed", "{helm} {url}");
        assert_eq!(charts.server.requests(), requests, "{helm} {url}");

        assert_eq!(names(render(&sidecar, &ranged)), ["part-1.0.0"], "{helm} {url}");
        publish(&charts, &["1.1.0", "2.0.0"]);
        assert_eq!(names(render(&sidecar, &ranged)), ["part-1.1.0"], "{helm} {url}");
    }
}

#[test]
fn a_private_repository_needs_the_operators_password_and_authority() {
    let authority = Authority::new();
    let charts = ChartRepo::start_tls(&authority, Some(&format!("reader:{PASSWORD}")));
    publish(&charts, &["1.0.0"]);
    let repo = depending_on(charts.url(), "1.0.0");
    let entry = |password: &str, ca_file: Value| json!([{"name": "ours", "url": charts.url(), "username": "reader", "password": password, "caFile": ca_file}]);
    for helm in HELMS {
        let start = |entries| {
            let sidecar = Sidecar::avp().helm(helm).args(["--loglevel=debug"]);
            sidecar.env("AVP_HELM_REPOSITORIES", repositories(entries)).start()
        };
        let sidecar = start(entry(PASSWORD, json!(authority.file())));
        assert_eq!(names(render(&sidecar, &repo)), ["part-1.0.0"], "{helm}");
        assert_eq!(names(render(&sidecar, &depending_on("@ours", "1.0.0"))), ["part-1.0.0"], "{helm}");
        assert!(!sidecar.log().contains(PASSWORD));

        let wrong_password = entry(&format!("{PASSWORD}-wrong"), json!(authority.file()));
        for (entries, cause) in [(wrong_password, "401"), (entry(PASSWORD, json!("")), "certificate")] {
            let message = render(&start(entries), &repo).unwrap_err().message().to_owned();
            assert!(message.contains(charts.url()) && message.contains(cause), "{helm}: {message}");
            assert!(!message.contains(PASSWORD), "{helm}: {message}");
        }
    }
}

#[test]
fn a_repositorys_password_is_not_sent_to_another() {
    let authority = Authority::new();
    let [ours, theirs] = [(); 2].map(|()| ChartRepo::start_tls(&authority, Some(&format!("reader:{PASSWORD}"))));
    publish(&theirs, &["1.0.0"]);
    let file = repositories(json!([
        {"name": "ours", "url": ours.url(), "username": "reader", "password": PASSWORD, "caFile": authority.file()},
        {"name": "theirs", "url": theirs.url(), "caFile": authority.file()},
    ]));
    let sidecar = Sidecar::avp().env("AVP_HELM_REPOSITORIES", file).start();
    let error = render(&sidecar, &depending_on(theirs.url(), "1.0.0")).unwrap_err();
    assert!(error.message().contains("401"), "{error}");
}

#[test]
fn a_private_registry_needs_the_operators_login() {
    let (authority, login) = (Authority::new(), format!("reader:{PASSWORD}"));
    let charts = ChartRepo::start_tls(&authority, Some(&login));
    publish(&charts, &["1.0.0"]);
    let (repo, host) = (depending_on(&charts.oci_url(), "1.0.0"), charts.server.address());
    let file = repositories(json!([{"name": "ours", "url": format!("oci://{host}"), "caFile": authority.file()}]));
    let logins = json!({"auths": {host: {"auth": BASE64_STANDARD.encode(&login)}}});
    let logins = write(temp_dir().keep().join("config.json"), logins.to_string());
    for helm in HELMS {
        let sidecar = || Sidecar::avp().helm(helm).env("AVP_HELM_REPOSITORIES", &file);
        let logged_in = sidecar().env("AVP_HELM_REGISTRY_CONFIG", &logins).start();
        assert_eq!(names(render(&logged_in, &repo)), ["part-1.0.0"], "{helm}");
        let error = render(&sidecar().start(), &repo).unwrap_err();
        assert!(error.message().contains(host), "{helm}: {error}");
    }
}

#[test]
fn a_repository_that_is_down_or_lacks_the_version_is_named() {
    let (charts, down) = (ChartRepo::start(), format!("127.0.0.1:{}", free_port()));
    publish(&charts, &["1.0.0"]);
    let sidecar = Sidecar::avp().start();
    for url in [format!("http://{down}"), format!("oci://{down}/charts"), charts.url().to_owned()] {
        let error = render(&sidecar, &depending_on(&url, "3.0.0")).unwrap_err();
        assert!(error.message().contains(&url) && error.message().contains("part"), "{error}");
    }
}

#[test]
fn a_repository_that_hangs_is_named_and_holds_up_no_chart_that_does_without_it() {
    let hanging = HttpServer::start(axum::Router::new().fallback(std::future::pending::<()>));
    // Renders share the download of one version.
    let upload = |version: &str| {
        let entries =
            ["a", "b", "c", "d"].map(|name| json!({"name": name, "version": version, "repository": hanging.url()}));
        Upload::folder(umbrella(json!(entries)).path())
    };
    let sidecar = Sidecar::avp().env("AVP_PARALLELISM", "1").start();
    let late = sidecar.client("avp").deadline(Duration::from_secs(2)).generate(&upload("1.0.0")).unwrap_err();
    assert!(late.message().contains(&format!("while downloading from {}", hanging.url())), "{late}");

    let before = hanging.requests().len();
    let stuck = ["1.0.0", "2.0.0"].map(|version| {
        let (client, parts) = (sidecar.client("avp"), upload(version).parts());
        runtime().spawn(async move { client.generate_from(futures::stream::iter(parts)).await })
    });
    eventually("every turn is taken", || (hanging.requests().len() >= before + 5).then_some(()));
    assert_eq!(value(sidecar.client("avp").generate(&chart("other", &[]))), "other");
    assert!(stuck.iter().all(|call| !call.is_finished()));
}

#[test]
fn a_package_that_is_no_dependency_any_more_is_dropped_as_it_is_natively() {
    let charts = ChartRepo::start();
    publish(&charts, &["1.0.0"]);
    let repo = depending_on(charts.url(), "1.0.0");
    let gone =
        folder(&[("Chart.yaml", "{apiVersion: v2, name: gone, version: 1.0.0}"), ("templates/a.yaml", TEMPLATE)]);
    command(tool("helm"))
        .current_dir(repo.path())
        .args(["package", "--destination=charts"])
        .arg(gone.path())
        .run()
        .success();
    repo.commit();
    assert_renders_as_natively(&repo, 1);
}

#[test]
fn a_local_run_leaves_the_checkout_and_helms_configuration_untouched() {
    let charts = ChartRepo::start();
    publish(&charts, &["1.0.0"]);
    let (repo, home) = (depending_on(charts.url(), "1.0.0"), temp_dir());
    let objects = avp().env("HOME", home.path()).current_dir(repo.path()).args(["generate", "."]).run().objects();
    assert_eq!(names(Ok(objects)), ["part-1.0.0"]);
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), "");
    assert!(!repo.path().join("charts").exists());
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}
