//! With `manifest-generate-paths`, the repo-server sends only a part of the repo.

use serde_json::{Value, json};

use super::native::parameters;
use crate::{
    fixtures::{CHART, config_map, plugin, refused, value},
    support::{App, GitRepo, RepoServer, Run, Sidecar, command, temp_dir, tool, write},
};

const FLAG: &str = "--plugin-use-manifest-generate-paths";

#[test]
fn paths_still_count_from_the_repos_root_and_one_that_was_not_sent_is_an_error() {
    let repo = GitRepo::with_files(&[
        ("apps/web/Chart.yaml", CHART.1),
        ("apps/web/templates/a.yaml", &config_map("{{ .Values.v }}")),
        ("apps/web/values.yaml", "v: default"),
        ("apps/web/prod.yaml", "v: production"),
        ("apps/common.yaml", "v: common"),
        ("apps/overlay/kustomization.yaml", "resources: [../../base]"),
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        ("base/a.yaml", &config_map("base")),
    ]);
    let sidecar = Sidecar::avp().start();
    let as_command = plugin(json!({"generate": {"command": ["avp", "generate", "."]}}));
    let _stock = Sidecar::stock(&as_command).sockets_in(sidecar.socket_dir()).start();
    let server = RepoServer::start_with_args(sidecar.socket_dir(), &[FLAG]);
    for name in ["avp", "own"] {
        let render = |path, annotation, options: Value| {
            let app = App::new(&repo, path).with("plugin", json!({"name": name, "parameters": parameters(&options)}));
            server.generate(&app.generate_paths(annotation))
        };
        let web = |annotation, file: &str| {
            render("apps/web", annotation, json!({"valueFiles": [file], "ignoreMissingValueFiles": true}))
        };
        assert_eq!(value(web(".", "/apps/web/prod.yaml")), "production");
        assert_eq!(value(web(".", "../../apps/web/prod.yaml")), "production");
        assert_eq!(value(web(".;../common.yaml", "/apps/common.yaml")), "common");
        // What is missing from the part that was sent is missing from the repo.
        assert_eq!(value(web(".", "gone.yaml")), "default");
        for (file, named) in
            [("../common.yaml", "/apps/common.yaml"), ("/prod.yaml", "/prod.yaml"), ("/apps/*.yaml", "/apps")]
        {
            refused(web(".", file), &[named, "manifest-generate-paths"]);
        }
        assert_eq!(value(render("apps/overlay", ".;/base", json!({}))), "base");
        refused(render("apps/overlay", ".", json!({})), &["/base", "manifest-generate-paths"]);
    }
}

#[test]
fn the_policy_sees_a_sops_files_whole_path() {
    let (home, repo) = (temp_dir(), GitRepo::new());
    let key = home.path().join("key.txt");
    command(tool("age-keygen")).arg("-o").arg(&key).run().success();
    let recipient = command(tool("age-keygen")).arg("-y").arg(&key).run().success();
    let plain = write(home.path().join("plain.yaml"), "password: hunter2");
    let encrypted = command(tool("sops")).args(["encrypt", "--age", recipient.trim()]).arg(plain).run().success();
    for app in ["ours", "theirs"] {
        repo.write(&format!("apps/{app}/secrets.enc.yaml"), &encrypted);
        repo.write(&format!("apps/{app}/a.yaml"), config_map("<path:secrets.enc.yaml#password>"));
    }
    repo.commit();
    let policy = json!({"version": 1, "rules": [{"projects": ["*"], "allow": ["apps/ours/*"]}]});
    let policy = write(home.path().join("policy.yaml"), policy.to_string());
    let sidecar =
        Sidecar::avp().env("AVP_TYPE", "sops").env("SOPS_AGE_KEY_FILE", key).env("AVP_POLICY", policy).start();
    let server = RepoServer::start_with_args(sidecar.socket_dir(), &[FLAG]);
    let render = |path| server.generate(&App::new(&repo, path).plugin("avp").generate_paths("."));
    assert_eq!(value(render("apps/ours")), "hunter2");
    refused(render("apps/theirs"), &["apps/theirs/secrets.enc.yaml"]);
}
