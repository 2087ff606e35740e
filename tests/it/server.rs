//! The sidecar itself: its sockets, its start, its logs and its metrics.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::{
    fixtures::{PLACEHOLDER, SECRETS, calls, chart, config_map, plain, plugin, refused, value},
    support::{Run, Sidecar, Upload, avp, avp_as, eventually, folder, free_port, http_client, temp_dir, write},
};

#[test]
fn only_avp_auto_discovers() {
    let sidecar = Sidecar::avp().start();
    for (name, discovers) in [("avp", false), ("avp-auto", true)] {
        assert_eq!(sidecar.client(name).configuration().unwrap().is_discovery_configured, discovers);
        let answer = sidecar.client(name).matches(&plain(PLACEHOLDER)).unwrap();
        assert_eq!((answer.is_supported, answer.is_discovery_enabled), (discovers, discovers));
    }
}

#[test]
fn an_upload_that_is_not_what_it_says_is_refused() {
    let sidecar = Sidecar::avp().start();
    let (client, app) = (sidecar.client("avp"), plain("x"));
    refused(client.generate(&Upload { checksum: "0".repeat(64), ..app.clone() }), &["checksum"]);
    refused(client.generate(&Upload::archive(b"no gzip".repeat(9999))), &["gzipped tar"]);
    refused(client.generate(&Upload::archive(app.archive[..app.archive.len() / 2].to_vec())), &["gzipped tar"]);
    refused(client.generate(&app.clone().path("gone")), &["no folder \"gone\""]);
    assert_eq!(value(client.generate(&Upload { piece_size: 1, ..app })), "x");
}

#[test]
fn a_commands_output_is_filled_only_when_its_plugin_says_so() {
    for (fill, wanted) in [(true, "hunter2"), (false, PLACEHOLDER)] {
        let own = plugin(json!({"fill": fill, "generate": {"command": ["cat", "app.yaml"]}}));
        let sidecar = Sidecar::avp().secrets(SECRETS).plugin_yaml(&own).start();
        assert_eq!(value(sidecar.client("own").generate(&plain(PLACEHOLDER))), wanted);
        refused(
            sidecar.client("own").generate(&Upload::files(&[("app.yaml", "")])),
            &["no manifest in the plugin's output"],
        );
    }
}

#[test]
fn the_built_in_render_sees_what_init_wrote() {
    let own = plugin(
        json!({"init": {"command": ["cp", "a.in", "a.yaml"]}, "generate": {"command": ["avp", "generate", "."]}}),
    );
    let sidecar = Sidecar::avp().secrets(SECRETS).plugin_yaml(&own).start();
    assert_eq!(value(sidecar.client("own").generate(&Upload::files(&[("a.in", &config_map(PLACEHOLDER))]))), "hunter2");
}

#[test]
fn a_command_that_calls_avp_is_under_the_sidecars_policy_and_is_warned_of() {
    let dir = folder(&[("policy.yaml", "{version: 1, rules: []}"), ("secrets.yaml", SECRETS)]);
    let own = plugin(
        json!({"generate": {"command": ["avp", "generate", ".", "--secrets", dir.path().join("secrets.yaml")]}}),
    );
    let sidecar =
        Sidecar::avp().plugin_yaml(&own).args([format!("--policy={}/policy.yaml", dir.path().display())]).start();
    refused(sidecar.client("own").generate(&plain(PLACEHOLDER)), &["policy"]);
    assert!(sidecar.log().contains("the plugin own runs a command of its own"), "{}", sidecar.log());
}

#[test]
fn a_command_is_under_the_policy_however_it_was_named_and_never_finds_one_in_the_repo() {
    let dir = folder(&[
        ("policy.yaml", "{version: 1, rules: []}"),
        ("secrets.yaml", SECRETS),
        ("avp.yaml", "AVP_POLICY: policy.yaml"),
    ]);
    let secrets = format!("--secrets={}/secrets.yaml", dir.path().display());
    let own = plugin(json!({"generate": {"command": ["avp", "generate", "app.yaml", secrets]}}));
    let open = "{version: 1, rules: [{projects: ['*'], allow: ['*']}]}";
    let app = Upload::files(&[("app.yaml", &config_map(PLACEHOLDER)), ("policy.yaml", open)]);
    let in_dir = || {
        let mut serve = avp();
        serve.current_dir(dir.path()).arg("serve");
        Sidecar::from_command(serve).plugin_yaml(&own)
    };
    for (sidecar, cause) in [
        (in_dir().args(["-c", "avp.yaml"]), "does not allow"),
        (in_dir().env("AVP_POLICY", "policy.yaml"), "does not allow"),
        (Sidecar::stock(&own).env("AVP_POLICY", "policy.yaml"), "an absolute path"),
    ] {
        refused(sidecar.start().client("own").generate(&app), &["policy", cause]);
    }
}

#[test]
fn it_warns_when_another_program_has_taken_upstreams_name() {
    const WARNING: &str = "is another program";
    assert!(!Sidecar::avp().start().log().contains(WARNING));
    let dir = folder(&[("argocd-vault-plugin", "#!/bin/sh\n")]);
    fs::set_permissions(dir.path().join("argocd-vault-plugin"), fs::Permissions::from_mode(0o755)).unwrap();
    let log = Sidecar::avp().env("PATH", dir.path()).start().log();
    assert!(log.contains(WARNING) && log.contains("download-tools"), "{log}");
}

#[test]
fn it_takes_the_stock_servers_name_flags_and_stale_socket() {
    let sockets = temp_dir();
    write(sockets.path().join("avp.sock"), "stale");
    let flags =
        ["--loglevel=WARN", "--logformat", "text", "--otlp-insecure=false", "--otlp-headers=a=b", "--otlp-attrs=a:b"];
    let sidecar = Sidecar::from_command(avp_as("argocd-cmp-server")).args(flags).sockets_in(sockets.path()).start();
    assert_eq!(value(sidecar.client("avp").generate(&plain("x"))), "x");
    refused(sidecar.client("avp").generate(&plain("a: b")), &[]);
    let log = eventually("the failure is logged", || Some(sidecar.log()).filter(|log| !log.is_empty()));
    assert!(log.lines().count() == 1 && log.contains(" ERROR call ended plugin=\"avp\""), "{log}");
}

#[test]
fn a_wrong_configuration_stops_the_start_and_says_why() {
    let good = plugin(json!({"generate": {"command": ["cat"]}}));
    for (text, fragment) in [
        ("kind: ConfigMap".to_owned(), "its kind must be ConfigManagementPlugin"),
        (plugin(json!({})), "spec.generate.command"),
        (plugin(json!({"generate": {"command": "cat"}})), "expected a sequence"),
        (good.replace("\"own\"", "\"../own\""), "slash"),
        (format!("---\n{good}\n---\n{good}"), "two plugins named own"),
        (format!("---\n{good}\n---\nkind: ConfigManagmentPlugin"), "its kind must be"),
        (format!("---\n{good}\n---\nkind: ConfigMap"), "ARGOCD_PLUGINSOCKFILEPATH"),
        (String::new(), "there is no ConfigManagementPlugin"),
        (good, "ARGOCD_PLUGINSOCKFILEPATH"),
    ] {
        let dir = folder(&[("plugin.yaml", &text), ("policy.yaml", "version: 1")]);
        let message = avp()
            .env("ARGOCD_PLUGINSOCKFILEPATH", "/nowhere")
            .args(["serve", "--config-dir-path"])
            .arg(dir.path())
            .run()
            .failure();
        assert!(message.contains(fragment), "{message}");
    }
}

#[test]
fn each_call_is_one_line_of_json_and_is_counted() {
    let address = format!("127.0.0.1:{}", free_port());
    let sidecar = Sidecar::avp().secrets(SECRETS).args(["--metrics-address", &address]).start();
    let app = chart("<path:db#user>:<path:db#password>", &[]).app("web").project("team");
    sidecar.client("avp-auto").matches(&app).unwrap();
    sidecar.client("avp").generate(&app).unwrap();
    sidecar.client("avp").generate(&plain("<path:db#gone>")).unwrap_err();

    let lines = calls(&sidecar, 3);
    let fields = |line: usize, names: &[&str]| json!(names.iter().map(|name| &lines[line][name]).collect::<Vec<_>>());
    assert_eq!(fields(0, &["call", "claimed", "reason"]), json!(["MatchRepository", true, "templates/app.yaml"]));
    assert_eq!(
        fields(1, &["app", "project", "outcome", "objects", "placeholders", "reads"]),
        json!(["web", "team", "ok", 1, 2, 1])
    );
    for stage in ["duration", "upload", "plan", "render", "scan", "fetch", "fill"] {
        assert!(lines[1][format!("{stage}_ms")].is_number(), "{stage}");
    }
    assert_eq!(fields(2, &["level", "outcome"]), json!(["ERROR", "not_found"]));

    let get = |path| http_client(None).get(format!("http://{address}{path}")).send().unwrap().text().unwrap();
    assert_eq!(get("/healthz"), "ok\n");
    let metrics = get("/metrics");
    for line in [
        "avp_calls_total{plugin=\"avp\",call=\"GenerateManifest\",outcome=\"not_found\"} 1",
        "avp_secret_reads_total 2",
        "avp_calls_in_flight 0",
    ] {
        assert!(metrics.lines().any(|found| found == line), "no {line} in:\n{metrics}");
    }
}

#[test]
fn no_port_is_open_unless_one_is_asked_for() {
    let sidecar = Sidecar::avp().start();
    let pid = sidecar.process.pid();
    let targets =
        fs::read_dir(format!("/proc/{pid}/fd")).unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    let inodes: Vec<_> =
        targets.filter_map(|target| Some(target.to_str()?.strip_prefix("socket:[")?.replace(']', ""))).collect();
    let tcp = ["tcp", "tcp6"]
        .map(|table| fs::read_to_string(format!("/proc/{pid}/net/{table}")).unwrap_or_default())
        .concat();
    assert!(!inodes.is_empty());
    assert!(
        !tcp.lines().filter_map(|row| row.split_whitespace().nth(9)).any(|inode| inodes.iter().any(|own| own == inode))
    );
}

#[test]
fn a_file_name_may_be_the_apps_own_folder() {
    let own = plugin(json!({"discover": {"fileName": "./"}, "generate": {"command": ["cat"]}}));
    assert!(Sidecar::avp().plugin_yaml(&own).start().client("own").matches(&plain("x")).unwrap().is_supported);
}
