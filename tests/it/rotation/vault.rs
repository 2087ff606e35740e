//! A store that is polled, with a login that the policy picks.

use serde_json::json;

use super::world::*;
use crate::support::*;

#[test]
fn a_change_in_vault_reaches_just_the_apps_that_use_it_even_if_the_watcher_was_down() {
    let address = format!("127.0.0.1:{}", free_port());
    let config = write(temp_dir().keep().join("config.json"), r#"{"disable_clustering": true}"#);
    let flags = ["server", "-dev", "-dev-root-token-id=root", "-dev-no-store-token", "-dev-listen-address", &address];
    let mut vault = Process::spawn(command(tool("vault")).args(flags).arg("-config").arg(config));
    let put = |name: &str, value: &str| {
        let request = http_client(None).post(format!("http://{address}/v1/secret/data/{name}")).bearer_auth("root");
        request.json(&json!({"data": {"key": value}})).send().is_ok_and(|answer| answer.status().is_success())
    };
    vault.wait_until(|| put("db", "first") && put("other", "first"));

    let install = Install::new();
    let url = format!("http://{address}");
    let set_token = |token: &str| {
        let login = [("VAULT_ADDR", url.as_str()), ("AVP_AUTH_TYPE", "token"), ("VAULT_TOKEN", token)];
        install.cluster.put_secret(&install.namespace, "login", &login);
    };
    let rule = json!({"projects": ["default"], "store": "vault", "settingsSecret": "login", "allow": ["secret/*"]});
    let policy = write(temp_dir().keep().join("policy.yaml"), json!({"version": 1, "rules": [rule]}).to_string());
    let apps = [
        ("healing", "<path:secret/data/db#key>"),
        ("pinned", "<path:secret/data/db#key#1>"),
        ("unrelated", "<path:secret/data/other#key>"),
        ("early", "<path:secret/data/late#key>"),
    ];
    let sidecar = install.sidecar().env("AVP_POLICY", &policy).start();
    let upload = Upload::files(&[("app.yaml", &output("app", apps[0].1))]).project("default");
    set_token("revoked");
    sidecar.client("avp").generate(&upload).unwrap_err();
    set_token("root");
    sidecar.client("avp").generate(&upload).expect("a refused login has the settings Secret read again");

    let mut world = World::start(install, sidecar, &apps, &["--self-heal-timeout-seconds=1"]);
    let watch =
        |install: &Install| Process::spawn(install.watcher().env("AVP_POLICY", &policy).arg("--poll-interval=1s"));
    let mut watcher = watch(&world.install);
    apps.iter().for_each(|(name, _)| world.create(name, |_| {}));
    ["healing", "pinned", "unrelated"].iter().for_each(|name| world.wait_for_live(name, "first"));
    world.argo.wait_for_error("early");

    assert!(put("db", "second"));
    world.wait_for_live("healing", "second");
    assert_eq!(world.install.events("healing"), ["Requested a hard refresh: vault secret secret/data/db has changed"]);

    watcher.kill();
    world.sidecar.restart();
    assert!(put("db", "third") && put("late", "arrived"));
    let _watcher = watch(&world.install);
    world.wait_for_live("healing", "third");
    world.wait_for_live("early", "arrived");
    assert!(!world.install.was_patched("unrelated") && !world.install.was_patched("pinned"));
}
