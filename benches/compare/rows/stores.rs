//! A store that is busy, and one that fails over.

use std::{fs, path::PathBuf, time::Duration};

use serde_json::{Value, json};

use crate::{
    inputs,
    lab::{Expect, Lab, at_a_time, installed, render},
    report::Line,
    samples::timed,
    support::{Process, Proxy, SidecarBuilder, Upload, command, free_port, http_client, temp_dir, tool, write},
};

/// The default of `AVP_STORE_TIMEOUT`.
const STORE_TIMEOUT: Duration = Duration::from_secs(10);
const SECRETS: usize = 3;

/// Vault in its development mode, with the secrets `secret/data/secret-N`.
struct Vault {
    url: String,
    audit_log: PathBuf,
    _process: Process,
}

impl Vault {
    fn start() -> Self {
        let (address, folder) = (format!("127.0.0.1:{}", free_port()), temp_dir().keep());
        // Left alone, the cluster port is the next one up, which something else may hold.
        let config = write(folder.join("config.json"), r#"{"disable_clustering": true}"#);
        let mut server = command(tool("vault"));
        server.args(["server", "-dev", "-dev-root-token-id=root", "-dev-no-store-token", "-dev-listen-address"]);
        let (mut process, url) =
            (Process::spawn(server.arg(&address).arg("-config").arg(config)), format!("http://{address}"));
        for secret in 0..SECRETS {
            process.wait_until(|| {
                post(&url, &format!("secret/data/secret-{secret}"), json!({"data": {"key-0": "filled"}}))
            });
        }
        let audit_log = folder.join("audit.log");
        assert!(post(&url, "sys/audit/file", json!({"type": "file", "options": {"file_path": audit_log}})));
        Self { url, audit_log, _process: process }
    }

    /// Those that the quota refused are among them.
    fn requests(&self) -> usize {
        let log = fs::read_to_string(&self.audit_log).unwrap();
        log.lines().filter(|line| serde_json::from_str::<Value>(line).is_ok_and(|it| it["type"] == "request")).count()
    }
}

fn post(vault: &str, path: &str, body: Value) -> bool {
    let request = http_client(None).post(format!("{vault}/v1/{path}")).bearer_auth("root").json(&body);
    request.send().is_ok_and(|answer| answer.status().is_success())
}

fn on_vault(url: &str) -> SidecarBuilder {
    installed().env("AVP_TYPE", "vault").env("VAULT_ADDR", url).env("AVP_AUTH_TYPE", "token").env("VAULT_TOKEN", "root")
}

/// One object, with a placeholder for each of so many secrets.
fn app(prefix: &str, secrets: usize) -> Upload {
    let values = Vec::from_iter((0..secrets).map(|number| format!("<path:{prefix}secret-{number}#key-0>")));
    Upload::files(&[("a.yaml", &inputs::config_map(&values.join(" ")))])
}

pub fn quota(lab: &Lab) -> Vec<Line> {
    let (vault, count) = (Vault::start(), lab.size(200));
    assert!(post(&vault.url, "sys/quotas/config", json!({"enable_rate_limit_audit_logging": true})));
    assert!(post(&vault.url, "sys/quotas/rate-limit/all", json!({"rate": 30})));
    let (avp, upload, before) = (on_vault(&vault.url).start(), app("secret/data/", 1), vault.requests());
    let one = |app| {
        let client = avp.client("avp").deadline(Duration::from_secs(60));
        client.generate(&upload.clone().app(&format!("app-{app}")))
    };
    let (time, answers) = timed(|| at_a_time(count, count, one));
    let answered = answers.iter().flatten().map(|objects| assert_eq!(objects[0]["data"]["v"], "filled")).count();
    let (failed, requests) = (count - answered, vault.requests() - before);
    let work = "200 renders at once of one Vault secret, under a quota of 30 requests a second";
    let line = Line::new(work, format!("{failed} failed; {requests} requests; {time:.2?}"))
        .goal("none fails", failed == 0)
        .goal("100 requests at most", requests <= 100)
        .memory(&avp.process, None);
    vec![line]
}

pub fn failover(lab: &Lab) -> Vec<Line> {
    let vault = Vault::start();
    let (to_vault, to_cluster) = (Proxy::start(&vault.url), Proxy::start(lab.cluster.url()));
    vec![
        first_render_after("The API server", lab.avp_through(&to_cluster.url), &to_cluster, &app("", SECRETS)),
        first_render_after("Vault", on_vault(&to_vault.url), &to_vault, &app("secret/data/", SECRETS)),
    ]
}

fn first_render_after(store: &str, avp: SidecarBuilder, proxy: &Proxy, upload: &Upload) -> Line {
    let (avp, expect) = (avp.start(), Expect::filled(1, SECRETS));
    // These fill the pool of connections.
    at_a_time(20, 100, |_| render(&avp.client("avp"), upload, expect));
    let silenced = proxy.open_connections();
    proxy.fail_over();
    let (first, answer) = timed(|| avp.client("avp").generate(upload));
    let result = match answer {
        Ok(objects) => {
            expect.verify(&[objects[0].to_string()]);
            Some(format!(
                "the first render took {first:.2?}, the next {:.1?}",
                render(&avp.client("avp"), upload, expect)
            ))
        }
        Err(_) => None,
    };
    let met = result.is_some() && first <= STORE_TIMEOUT + Duration::from_secs(2);
    let work = format!("{store} fails over, and {silenced} connections go silent");
    Line::new(work, result.unwrap_or("the first render failed".into())).goal("one timeout of 10 s, and a retry", met)
}
