//! With Argo CD's real source hydrator and commit server.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::world::*;
use crate::{fixtures::CHART, support::*};

const VALUES: [&str; 2] = ["FirstCanaryValue", "SecondCanaryValue"];

const TEMPLATE: &str = "\
apiVersion: v1
kind: Secret
metadata: {name: web-out}
data:
  key: {{ .Values.password | b64enc }}
  digest: {{ .Values.password | sha256sum | b64enc }}
stringData:
  config.json: {{ dict `password` .Values.password | toJson | quote }}
";

/// The process, and its address.
fn commit_server() -> (Process, String) {
    let (port, home) = (free_port(), temp_dir().keep());
    let mut process = Process::spawn(
        command(tool("argocd"))
            .env("ARGOCD_BINARY_NAME", "argocd-commit-server")
            .env("ARGOCD_ASK_PASS_SOCK", home.join("ask-pass.sock"))
            .env("ARGOCD_GPG_ENABLED", "false")
            .args(["--address=127.0.0.1", "--metrics-address=127.0.0.1"])
            .args([format!("--port={port}"), format!("--metrics-port={}", free_port())]),
    );
    wait_for_port(&mut process, port);
    (process, format!("127.0.0.1:{port}"))
}

#[test]
fn no_commit_holds_a_value_and_the_live_secret_has_it_after_a_rotation_too() {
    let install = Install::new();
    install.put("db", VALUES[0]);
    install.put("dropped", "unused later");
    let (sidecar, (_commits, address)) = (install.sidecar().start(), commit_server());
    let flags = ["--self-heal-timeout-seconds=1", "--hydrator-enabled", "--commit-server", &address];
    let world = World::start(install, sidecar, &[], &flags);
    let (install, repo) = (&world.install, &world.repo);
    repo.write("web/Chart.yaml", CHART.1).write("web/templates/secret.yaml", TEMPLATE);
    repo.write("web/values.yaml", "password: <path:dropped#key>").commit();
    let labels = json!({"argocd.argoproj.io/secret-type": "repository-write"});
    install.cluster.apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": install.namespace, "name": "push", "labels": labels},
        "stringData": {"url": repo.url()},
    }));
    let mut watcher = Process::spawn(&mut install.watcher());
    world.create("web", |app| {
        app["spec"].as_object_mut().unwrap().remove("source");
        app["spec"]["sourceHydrator"] = json!({
            "drySource": {"repoURL": repo.url(), "path": "web", "targetRevision": "main"},
            "syncSource": {"targetBranch": "live", "path": "hydrated/web"},
        });
    });
    world.wait_for_live("web", "unused later");
    watcher.wait_until(|| install.cluster.secret_reads(&install.watcher_account) >= 1);

    // Only a watcher that follows the sync source sees that the new hydrated commit has replaced the old record.
    repo.write("web/values.yaml", "password: <path:db#key>").commit();
    let annotations = json!({"argocd.argoproj.io/hydrate": "normal", "argocd.argoproj.io/refresh": "normal"});
    let patch = json!({"metadata": {"annotations": annotations}});
    install.cluster.patch(APPLICATION, "Application", &install.namespace, "web", &patch);
    world.wait_for_live("web", VALUES[0]);
    let record = &install.wait_for_records("web", 1)[0];
    assert_eq!(record["source"]["path"], "hydrated/web");

    install.put("db", VALUES[1]);
    world.wait_for_live("web", VALUES[1]);
    let live = |key| install.cluster.secret_value(&install.namespace, "web-out", key).unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&live("config.json")).unwrap()["password"], VALUES[1]);
    assert_eq!(live("digest"), sha256(VALUES[1]));

    let history = repo.git(&["cat-file", "--batch-all-objects", "--batch"]);
    assert!(history.contains(&BASE64_STANDARD.encode("<path:db#key>")), "{history}");
    for value in VALUES.iter().chain(&["unused later"]).flat_map(|value| [value.to_string(), sha256(value)]) {
        // Inside a longer text, base64 starts at any of three offsets.
        let encoded = (0..3).map(|skip| BASE64_STANDARD.encode(&value[skip..skip + 9]));
        for form in encoded.chain([value.clone(), hex::encode(&value)]) {
            assert!(!history.contains(&form), "{form} is in git:\n{history}");
        }
    }
}

fn sha256(text: &str) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(text))
}
