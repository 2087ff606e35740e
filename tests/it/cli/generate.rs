//! `avp generate`

use std::{
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::Path,
};

use serde_json::json;

use crate::{
    fixtures::{CHART, PLACEHOLDER, SECRETS, config_map},
    support::{Outcome, Run, avp, avp_as, command, folder, temp_dir, tool, write},
};

fn generate(dir: &Path, args: &[&str]) -> Outcome {
    write(dir.join("secrets.yaml"), SECRETS);
    avp().current_dir(dir).arg("generate").args(args).run()
}

#[test]
fn flags_reach_helm_and_a_render_without_placeholders_needs_no_cluster() {
    let template = config_map("{{ list .Release.Name .Release.Namespace .Values.a .Values.b .Values.c | join `/` }}");
    let dir = folder(&[
        ("My_App/Chart.yaml", CHART.1),
        ("My_App/templates/a.yaml", &template),
        ("x y.yaml", "{a: 1, b: 1}"),
        ("c", "3"),
    ]);
    let flags =
        ["My_App", "--name", "web", "-n", "prod", "-f", "x y.yaml", "--set", "b=2", "--set-file", "c=c", "-o", "json"];
    assert_eq!(generate(dir.path(), &flags).objects()[0]["data"]["v"], "web/prod/1/2/3");
    assert_eq!(generate(dir.path(), &["My_App"]).objects()[0]["data"]["v"], "my-app/default");
}

#[test]
fn a_values_file_may_be_a_pipe() {
    let dir = folder(&[CHART, ("templates/a.yaml", &config_map("{{ .Values.a }}"))]);
    let outcome = command("bash").current_dir(&dir).args(["-c", "avp generate . -f <(echo a: piped)"]).run();
    assert_eq!(outcome.objects()[0]["data"]["v"], "piped");
    let mut confined = command("bash");
    confined.current_dir(&dir).env("ARGOCD_APP_NAME", "app").args(["-c", "avp generate . -c '' -f <(echo a: piped)"]);
    assert_eq!(confined.run().objects()[0]["data"]["v"], "piped");
    assert!(generate(dir.path(), &[".", "-f", "/dev/stdin"]).failure().contains("<(cat)"));
}

#[test]
fn a_chart_may_be_the_root_of_a_checkout_with_ignored_folders() {
    let template = config_map("{{ .Release.Name }}");
    let dir = folder(&[
        ("web/Chart.yaml", CHART.1),
        ("web/templates/a.yaml", &template),
        ("web/.git/HEAD", ""),
        ("web/.helmignore", "# tools\r\n.venv/\r\n"),
        ("web/.venv/a", ""),
    ]);
    symlink("/bin/sh", dir.path().join("web/.venv/python")).unwrap();
    assert_eq!(generate(dir.path(), &["web"]).objects()[0]["data"]["v"], "web");
}

#[test]
fn a_file_whose_name_is_not_utf_8_is_not_passed_over() {
    let dir = folder(&[("app/a.yaml", &config_map("x"))]);
    write(dir.path().join(OsStr::from_bytes(b"app/caf\xe9.yaml")), config_map("y"));
    assert!(generate(dir.path(), &["app"]).failure().contains("is not UTF-8"));
}

#[test]
fn a_mask_needs_no_store_and_with_one_proves_each_value() {
    let dir = folder(&[("good.yaml", &config_map(PLACEHOLDER)), ("bad.yaml", &config_map("<path:db#pasword>"))]);
    assert!(generate(dir.path(), &["bad.yaml", "--mask"]).success().contains("pasword"));
    let masked = generate(dir.path(), &["good.yaml", "--mask"]).success();
    assert!(!masked.contains("<path:"), "{masked}");
    assert_eq!(generate(dir.path(), &["good.yaml", "--mask", "--secrets", "secrets.yaml"]).success(), masked);
    insta::assert_snapshot!(generate(dir.path(), &["bad.yaml", "--mask", "--secrets", "secrets.yaml"]).failure());
}

#[test]
fn a_mask_with_no_store_still_asks_the_policy() {
    let policy = "{version: 1, rules: [{projects: [team], allow: [db]}]}";
    let dir = folder(&[("a.yaml", &config_map(PLACEHOLDER)), ("policy.yaml", policy)]);
    let masked = |project| generate(dir.path(), &["a.yaml", "--mask", "--policy=policy.yaml", "--project", project]);
    assert!(masked("team").success().contains("masked-db-password"));
    assert!(masked("other").failure().contains("the policy does not allow"));
}

#[test]
fn every_fault_of_a_render_is_told_at_once() {
    let dir = folder(&[
        ("app/a.yaml", &config_map("<path:db#usr>:<path:db#pasword>")),
        ("app/b.yaml", &config_map("<path:gone#key>")),
        ("app/c.yaml", &config_map("<path:db#user | base64decode>")),
        ("app/d.yaml", &config_map("<path:db#user | upper>")),
        ("app/e.yaml", &config_map("a: b")),
    ]);
    let message = generate(dir.path(), &["app", "--secrets", "secrets.yaml"]).failure();
    insta::assert_snapshot!(message);
}

#[test]
fn nothing_to_deploy_is_an_error_by_every_door() {
    let dir = folder(&[
        ("chart/Chart.yaml", CHART.1),
        ("chart/templates/a.yaml", "# nothing"),
        ("notes/values.yaml", "a: 1"),
        ("list.yaml", "{apiVersion: v1, kind: List, items: []}"),
    ]);
    for path in ["chart", "notes", "list.yaml", "-"] {
        assert!(generate(dir.path(), &[path]).failure().contains("there is no manifest in"), "{path}");
    }
    insta::assert_snapshot!(avp_as("argocd-vault-plugin").args(["generate", "-"]).run().failure());
}

#[test]
fn a_broken_chart_is_named() {
    let dir = folder(&[
        ("chart/Chart.yaml", CHART.1),
        ("chart/templates/a.yaml", "{{ required `set a` .Values.a }}"),
        (".git/HEAD", ""),
    ]);
    insta::assert_snapshot!(generate(dir.path(), &["chart"]).failure());
}

#[test]
fn files_as_windows_saves_them_give_the_same_result() {
    let text = format!("---\n---\n{}", config_map(&format!("|\n    a\n    {PLACEHOLDER}")));
    let crlf = text.replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes) in [
        ("a.yaml", text.as_bytes()),
        ("a.yml", crlf.as_bytes()),
        ("a.yaml", format!("\u{feff}{crlf}").as_bytes()),
        ("a.yaml", &utf16),
    ] {
        let dir = temp_dir();
        let file = write(dir.path().join("app").join(name), bytes);
        for path in ["app", file.to_str().unwrap()] {
            assert_eq!(
                generate(dir.path(), &[path, "--secrets", "secrets.yaml"]).objects()[0]["data"]["v"],
                "a\nhunter2\n"
            );
        }
        assert_ne!(avp().current_dir(&dir).args(["discover", "app"]).run().success(), "");
    }
    let dir = temp_dir();
    write(dir.path().join("a.yaml"), b"a: caf\xe9");
    assert!(generate(dir.path(), &["a.yaml"]).failure().contains("not UTF-8"));
}

#[test]
fn it_serves_as_a_post_renderer_of_helm_3_and_4() {
    let plugin = json!({
        "apiVersion": "v1", "type": "postrenderer/v1", "name": "avp", "version": "1.0.0", "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": "avp"}]},
    });
    let dir = folder(&[
        ("app/Chart.yaml", CHART.1),
        ("app/templates/a.yaml", &config_map(PLACEHOLDER)),
        ("secrets.yaml", SECRETS),
        ("plugins/avp/plugin.yaml", &plugin.to_string()),
    ]);
    for helm in ["helm", "helm4"] {
        let mut helm = command(tool(helm));
        helm.current_dir(&dir).env("HELM_PLUGINS", dir.path().join("plugins")).args([
            "template",
            "app",
            "--post-renderer=avp",
        ]);
        helm.args(["generate", "-", "--secrets=secrets.yaml"].map(|word| format!("--post-renderer-args={word}")));
        assert_eq!(helm.run().objects()[0]["data"]["v"], "hunter2");
    }
}

#[test]
fn as_argocd_vault_plugin_it_reads_files_as_they_are() {
    let marked = format!("# +argocd:skip-file-rendering\n{}", config_map("plain"));
    let dir = folder(&[
        ("kustomization.yaml", "{apiVersion: k/v1, kind: Kustomization}"),
        ("a/b.yml", &marked),
        ("c.jsonnet", "{}"),
    ]);
    let printed = avp_as("argocd-vault-plugin").current_dir(&dir).args(["generate", "./"]).run().success();
    let wanted = "apiVersion: v1\ndata:\n  v: plain\nkind: ConfigMap\nmetadata:\n  name: app\n---\napiVersion: k/v1\nkind: Kustomization\n---\n";
    assert_eq!(printed, wanted);
    assert!(avp_as("argocd-vault-plugin").arg("version").run().success().starts_with("argocd-vault-plugin v1.18"));
}

#[test]
fn a_large_render_is_whole_and_a_fault_in_it_has_its_true_line() {
    let template = |value: &str| format!("---\n# Source: a.yaml\n{}  w: {}\n", config_map(value), "x".repeat(200_000));
    let good = template(PLACEHOLDER).repeat(3);
    let dir = folder(&[("good.yaml", &good), ("bad.yaml", &(good.clone() + &template("a: b")))]);
    let objects = generate(dir.path(), &["good.yaml", "--secrets=secrets.yaml"]).objects();
    assert_eq!(objects.iter().map(|object| &object["data"]["v"]).collect::<Vec<_>>(), ["hunter2"; 3]);
    let message = generate(dir.path(), &["bad.yaml", "--secrets=secrets.yaml"]).failure();
    assert!(message.contains("35"), "{message}");
}
