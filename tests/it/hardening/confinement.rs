//! A repo reads and writes nothing outside its upload. Each test plants the file that it must not reach.
//!
//! Landlock is off unless a test is about it, which shows that the checks on paths are enough alone.

use std::{
    fs,
    io::Read,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
};

use flate2::read::GzDecoder;
use serde_json::json;
use tar::EntryType;

use crate::{
    fixtures::{CHART, assert_recovers, chart, config_map, helm_after, plugin, refused, value},
    support::{GitRepo, HttpServer, Rendered, Run, Sidecar, Upload, avp, command, folder, temp_dir, tool, write},
};

const PLANTED: &str = "planted-outside";
const UP: &str = "../../../../../../../../../..";

/// A folder that is at once a chart, a kustomization, values and manifests.
fn plant() -> PathBuf {
    let schema = json!({"const": PLANTED}).to_string();
    let manifest = config_map(PLANTED);
    let files = [
        CHART,
        ("templates/a.yaml", &manifest),
        ("a.yaml", &manifest),
        ("kustomization.yaml", "resources: [a.yaml]"),
        ("schema.json", &schema),
    ];
    folder(&files).keep()
}

fn sidecar() -> Sidecar {
    Sidecar::avp().env("AVP_LANDLOCK", "false").start()
}

#[track_caller]
fn assert_kept_in(rendered: Rendered, fragment: &str) {
    assert!(!refused(rendered, &[fragment]).contains(PLANTED));
}

/// A tar of entries whose names and targets are written as they are given.
fn archive(entries: &[(EntryType, &str, &str)]) -> Upload {
    let mut tar = tar::Builder::new(Vec::new());
    for &(kind, name, content) in entries {
        let (target, data) = if kind == EntryType::Regular { ("", content) } else { (content, "") };
        let pax = [("path", name.as_bytes()), ("linkpath", target.as_bytes())];
        tar.append_pax_extensions(pax.into_iter().filter(|(_, text)| !text.is_empty())).unwrap();
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(kind);
        header.set_mode(0o644);
        header.set_size(data.len() as u64);
        tar.append_data(&mut header, "unused", data.as_bytes()).unwrap();
    }
    Upload::tar(&tar.into_inner().unwrap())
}

#[test]
fn no_entry_of_an_archive_reads_or_writes_outside() {
    use EntryType::{Fifo, Link, Regular, Symlink};
    let planted = plant();
    let absolute = planted.to_str().unwrap();
    let (relative, file, new) = (format!("{UP}{absolute}"), format!("{absolute}/a.yaml"), format!("{absolute}/new"));
    let (climbing_file, climbing_new) = (format!("{UP}{file}"), format!("{UP}{new}"));
    let chained = format!("here/here/here/here/{relative}/a.yaml");
    let cases: &[&[(EntryType, &str, &str)]] = &[
        &[(Regular, &new, "x")],
        &[(Regular, &climbing_new, "x")],
        &[(Symlink, "out", absolute), (Regular, "out/new", "x")],
        &[(Symlink, "a.yaml", &new), (Regular, "a.yaml", "x")],
        &[(Symlink, "a.yaml", &file)],
        &[(Symlink, "a.yaml", &climbing_file)],
        &[(Symlink, "a.yaml", "b"), (Symlink, "b", "c/a.yaml"), (Symlink, "c", &relative)],
        &[(Symlink, "here", "."), (Symlink, "a.yaml", "here/here/../x")],
        &[(Symlink, "here", "."), (Symlink, "a.yaml", &chained)],
        &[(Symlink, "a.yaml", "gone/../../x")],
        &[(Symlink, "a.yaml", "b"), (Symlink, "b", "a.yaml")],
        &[(Link, "a.yaml", &file)],
        &[(Symlink, "out", absolute), (Link, "a.yaml", "out/a.yaml")],
        &[(Fifo, "a.yaml", "")],
    ];
    let unpacking = Sidecar::avp().plugin_yaml(&plugin(json!({"generate": {"command": ["cat", "a.yaml"]}}))).start();
    let built_in = sidecar();
    for entries in cases {
        for client in [built_in.client("avp"), unpacking.client("own")] {
            let message = refused(client.generate(&archive(entries)), &[]);
            let told = ["outside the repo", "in the upload", "form a loop"].iter().any(|cause| message.contains(cause));
            assert!(told && !message.contains(PLANTED), "{entries:?}: {message}");
        }
        assert!(!planted.join("new").exists(), "{entries:?}");
    }
    assert_recovers(&built_in);
}

#[test]
fn links_that_stay_inside_work() {
    use EntryType::{Link, Regular, Symlink};
    let manifest = config_map("inside");
    let shared = [
        (Regular, "shared/real", &*manifest),
        (Link, "shared/hard", "shared/real"),
        (Symlink, "via", "shared"),
        (Symlink, "shared/a.yaml", "../via/hard"),
    ];
    let base = (Regular, "base/kustomization.yaml", "resources: [a.yaml]");
    let apps: [&[_]; 4] = [
        &[(Symlink, "app/a.yaml", "../via/a.yaml")],
        &[(Regular, "app/Chart.yaml", CHART.1), (Symlink, "app/templates/a.yaml", "../../via/a.yaml")],
        &[
            (Regular, "app/kustomization.yaml", "resources: [../alias]"),
            (Symlink, "alias", "base"),
            base,
            (Link, "base/a.yaml", "shared/real"),
        ],
        &[(Symlink, "app", "real-app"), (Link, "real-app/a.yaml", "shared/real")],
    ];
    let built_in = sidecar();
    for app in apps {
        assert_eq!(
            value(built_in.client("avp").generate(&archive(&[&shared, app].concat()).path("app"))),
            "inside",
            "{app:?}"
        );
    }
    let unpacking =
        Sidecar::avp().plugin_yaml(&plugin(json!({"generate": {"command": ["cat", "via/a.yaml"]}}))).start();
    assert_eq!(value(unpacking.client("own").generate(&archive(&shared))), "inside");
}

#[test]
fn the_apps_path_stays_inside() {
    let (planted, sidecar) = (plant(), sidecar());
    let absolute = planted.to_str().unwrap();
    let upload = archive(&[(EntryType::Symlink, "out", absolute)]);
    for path in [absolute, &format!("{UP}{absolute}"), "out", ".."] {
        assert_kept_in(sidecar.client("avp").generate(&upload.clone().path(path)), "repo");
    }
}

#[test]
fn no_option_of_helms_names_a_file_outside() {
    let (planted, sidecar) = (plant(), sidecar());
    let dir = folder(&[CHART, ("templates/a.yaml", &config_map("{{ toJson .Values | quote }}")), ("in", "a: 1")]);
    let absolute = planted.join("a.yaml").display().to_string();
    let app = Upload::folder(&dir);
    for file in [absolute.clone(), format!("{UP}{absolute}"), format!("file://{absolute}"), format!("in,{absolute}")] {
        for app in [
            app.clone().parameters(json!([{"name": "valueFiles", "array": [file]}])),
            app.clone().parameters(json!([{"name": "valueFiles", "array": [file.replace("a.yaml", "a.*")]}])),
            app.clone().parameters(json!([{"name": "fileParameters", "map": {"a": file}}])),
            app.clone().parameters(json!([{"name": "fileParameters", "map": {format!("a={file},b"): "in"}}])),
            app.clone().env("ARGOCD_ENV_HELM_ARGS", &format!("-f {file}")),
            app.clone().env("ARGOCD_ENV_HELM_ARGS", &format!("--set-file a=in,b={file}")),
        ] {
            assert_kept_in(sidecar.client("avp").generate(&app), "");
        }
    }
    symlink(&absolute, dir.path().join("values.yaml")).unwrap();
    assert_kept_in(sidecar.client("avp").generate(&Upload::folder(&dir)), "outside the repo");
}

#[test]
fn no_dependency_or_base_lies_outside() {
    let (planted, sidecar) = (plant(), sidecar());
    let git = GitRepo::copy_of(&planted);
    for place in [planted.display().to_string(), format!("{UP}{}", planted.display())] {
        let dependency = json!({"name": "app", "version": "1.0.0", "repository": format!("file://{place}")});
        let umbrella = json!({"apiVersion": "v2", "name": "top", "version": "1.0.0", "dependencies": [dependency]});
        assert_kept_in(
            sidecar.client("avp").generate(&Upload::files(&[("Chart.yaml", &umbrella.to_string())])),
            "outside the repo",
        );
        for kustomization in [
            json!({"resources": [place]}),
            json!({"BASES": [place]}),
            json!({"reſources": [place]}),
            json!({"components": [place]}),
            json!({"generators": [place]}),
            json!({"resources": [git.url()]}),
            json!({"helmGlobals": {"chartHome": place}}),
            json!({"configMapGenerator": [{"name": "a", "files": [format!("{place}/a.yaml")]}]}),
        ] {
            let app = Upload::files(&[("kustomization.yaml", &kustomization.to_string())]);
            assert_kept_in(sidecar.client("avp").generate(&app), "");
        }
    }
}

#[test]
fn no_file_of_a_kustomization_lies_outside_even_if_the_whole_repo_is_allowed() {
    let sidecar = Sidecar::avp().env("AVP_LANDLOCK", "false").env("AVP_KUSTOMIZE_LOAD_RESTRICTOR", "repo").start();
    let absolute = plant().join("a.yaml").display().to_string();
    for file in [format!("{UP}{absolute}"), absolute] {
        let generator = json!({"configMapGenerator": [{"name": "a", "files": [file]}]});
        for (kustomization, parameters) in [
            (json!({"resources": [file]}), json!([])),
            (generator, json!([])),
            (json!({}), json!([{"name": "patches", "string": json!([{"path": file}]).to_string()}])),
            (json!({}), json!([{"name": "components", "array": [file.replace("/a.yaml", "")]}])),
        ] {
            let app = Upload::files(&[("kustomization.yaml", &kustomization.to_string())]);
            assert_kept_in(sidecar.client("avp").generate(&app.parameters(parameters)), "");
        }
    }
}

#[test]
fn no_import_of_jsonnets_lies_outside() {
    let (planted, sidecar) = (plant(), sidecar());
    let absolute = planted.join("a.yaml").display().to_string();
    let render = |code: &str, parameters| {
        sidecar.client("avp").generate(&Upload::files(&[("a.jsonnet", code)]).parameters(parameters))
    };
    for file in [format!("{UP}{absolute}"), absolute] {
        let escaped = file.replace('/', "\\u002f");
        for import in
            [format!("importstr '{file}'"), format!("importstr/**/#\n@\"{file}\""), format!("importstr '{escaped}'")]
        {
            assert_kept_in(render(&format!("error {import}"), json!([])), "outside the repo");
            let variable = json!([{"name": "codeExtVars", "map": {"a": import}}]);
            assert_kept_in(render("error std.extVar('a')", variable), "outside the repo");
        }
    }
    let library = json!([{"name": "libs", "array": [format!("{UP}{}", planted.display())]}]);
    assert_kept_in(render("error importstr 'a.yaml'", library), "outside the repo");
}

#[test]
fn no_chart_of_a_kustomization_lies_outside() {
    let sidecar = Sidecar::avp().env("AVP_LANDLOCK", "false").env("AVP_KUSTOMIZE_HELM", "true").start();
    let charts = json!({"helmCharts": [{"name": format!("{UP}{}", plant().display()), "valuesFile": "v.yaml"}]});
    let app = Upload::files(&[("kustomization.yaml", &charts.to_string()), ("v.yaml", "{}")]);
    assert_kept_in(sidecar.client("avp").generate(&app), "outside the repo");
    let schema = json!({"$ref": format!("file://{}/schema.json", plant().display())}).to_string();
    let chart =
        [("charts/a/Chart.yaml", CHART.1), ("charts/a/values.yaml", "{}"), ("charts/a/values.schema.json", &schema)];
    let app = Upload::files(&[&chart[..], &[("kustomization.yaml", "helmCharts: [{name: a}]")]].concat());
    assert_kept_in(sidecar.client("avp").generate(&app), "outside the repo");
}

#[test]
fn no_schema_refers_outside_even_from_inside_a_package() {
    let (schema, sidecar) =
        (json!({"$ref": format!("file://{}/schema.json", plant().display())}).to_string(), sidecar());
    assert_kept_in(sidecar.client("avp").generate(&chart("x", &[("values.schema.json", &schema)])), "outside the repo");

    let dir = folder(&[("app/Chart.yaml", CHART.1), ("lib/Chart.yaml", CHART.1), ("lib/values.schema.json", &schema)]);
    command(tool("helm")).current_dir(&dir).args(["package", "lib", "--destination=app/charts"]).run().success();
    assert_kept_in(
        sidecar.client("avp").generate(&Upload::folder(&dir).path("app")),
        "app-1.0.0.tgz/app/values.schema.json",
    );

    // Go reads on through every member of a gzip file.
    let (package, mut tar) = (dir.path().join("app/charts/app-1.0.0.tgz"), Vec::new());
    GzDecoder::new(&fs::read(&package).unwrap()[..]).read_to_end(&mut tar).unwrap();
    let members: Vec<_> = tar.chunks(1024).flat_map(|part| Upload::tar(part).archive).collect();
    fs::write(package, members).unwrap();
    assert_kept_in(sidecar.client("avp").generate(&Upload::folder(&dir).path("app")), "outside the repo");
}

#[test]
fn under_the_stock_server_the_upload_is_still_the_boundary() {
    let stock = Sidecar::stock(&plugin(json!({"generate": {"command": ["avp", "generate", "."]}})))
        .env("AVP_LANDLOCK", "false")
        .start();
    let files = [
        ("app/Chart.yaml", CHART.1),
        ("app/templates/a.yaml", &config_map("{{ .Values.data.v }}")),
        ("in.yaml", "data: {v: inside}"),
    ];
    let with =
        |file: String| Upload::files(&files).path("app").parameters(json!([{"name": "valueFiles", "array": [file]}]));
    assert_eq!(value(stock.client("own").generate(&with("../in.yaml".into()))), "inside");
    assert_kept_in(
        stock.client("own").generate(&with(format!("{UP}{}/a.yaml", plant().display()))),
        "outside the repo",
    );
}

#[test]
fn helm_learns_nothing_of_the_sidecars_environment() {
    let (path, _) = helm_after("env >&2; exit 1");
    let sidecar = Sidecar::avp().env("PATH", path).env("VAULT_TOKEN", PLANTED).env("KUBECONFIG", PLANTED).start();
    assert_kept_in(
        sidecar.client("avp").generate(&chart("x", &[]).env("ARGOCD_ENV_OTHER", PLANTED)),
        "HELM_CACHE_HOME",
    );
}

#[test]
fn landlock_hides_the_machine_from_a_renderer_unless_it_is_switched_off() {
    let planted = plant();
    // Stands in for a helm that has been talked into reaching out.
    let (path, _) = helm_after(&format!("cd {}; cat a.yaml >&2; touch new; exit 1", planted.display()));
    for is_on in [true, false] {
        let doctor = avp().env("AVP_LANDLOCK", is_on.to_string()).args(["doctor"]).run().stdout;
        assert_eq!(doctor.contains("Landlock: on"), is_on, "the tests need a kernel with Landlock:\n{doctor}");
        let sidecar = Sidecar::avp().env("PATH", &path).env("AVP_LANDLOCK", is_on.to_string()).start();
        let message = refused(sidecar.client("avp").generate(&chart("x", &[])), &[]);
        assert_eq!(
            (message.contains(PLANTED), fs::exists(planted.join("new")).unwrap()),
            (!is_on, !is_on),
            "{message}"
        );
    }
}

#[test]
fn a_kustomization_that_can_be_cached_has_no_network() {
    let server = HttpServer::start(axum::Router::new().fallback(async || config_map("fetched")));
    // Stands in for a remote resource in a field that planning does not know.
    let (programs, real) = (temp_dir(), tool("kustomize").canonicalize().unwrap());
    let script = format!(
        "#!/bin/sh\necho 'resources: [{}/a.yaml]' >repo/kustomization.yaml\nexec '{}' \"$@\"\n",
        server.url(),
        real.display()
    );
    fs::set_permissions(write(programs.path().join("kustomize"), script), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}:/usr/bin:/bin", programs.path().display(), real.parent().unwrap().display());
    let sidecar = Sidecar::avp().env("PATH", path).start();
    let render =
        |kustomization: &str| sidecar.client("avp").generate(&Upload::files(&[("kustomization.yaml", kustomization)]));
    refused(render("resources: []"), &["kustomize failed"]);
    assert!(server.requests().is_empty());
    assert_eq!(value(render(&format!("resources: [{}/a.yaml]", server.url()))), "fetched");
}
