//! A real Vault, in its development mode.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    stores::setup::{CANARY, Setup, file},
    support::*,
};

pub struct Vault {
    pub url: String,
    audit: PathBuf,
    client: reqwest::blocking::Client,
    _process: Process,
}

impl Vault {
    /// With `secret/data/password`, and a policy `reader` for all of `secret/data/`.
    pub fn start() -> Self {
        Self::start_with(json!({}))
    }

    pub fn start_with(mut config: Value) -> Self {
        let port = free_port();
        let address = format!("-dev-listen-address=127.0.0.1:{port}");
        // Left alone, the cluster port is the next one up, which another test may hold.
        config["disable_clustering"] = true.into();
        let config = write(temp_dir().keep().join("config.json"), config.to_string());
        let mut process = Process::spawn(
            command(tool("vault"))
                .args(["server", "-dev", "-dev-root-token-id=root", "-dev-no-store-token", &address, "-config"])
                .arg(config),
        );
        let (url, client) = (format!("http://127.0.0.1:{port}"), http_client(None));
        let secret = json!({"data": {"password": CANARY}});
        process.wait_until(|| {
            let put = client.post(format!("{url}/v1/secret/data/password")).bearer_auth("root").json(&secret);
            put.send().is_ok_and(|answer| answer.status().is_success())
        });
        let vault = Self { url, audit: file(""), client, _process: process };
        vault.write("sys/audit/file", json!({"type": "file", "options": {"file_path": vault.audit}}));
        vault.policy("reader", "secret/data/*");
        vault
    }

    #[track_caller]
    pub fn write(&self, path: &str, body: Value) -> Value {
        let answer =
            self.client.post(format!("{}/v1/{path}", self.url)).bearer_auth("root").json(&body).send().unwrap();
        let (status, text) = (answer.status(), answer.text().unwrap());
        assert!(status.is_success(), "{path}: {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub fn policy(&self, name: &str, path: &str) {
        let policy = format!("path \"{path}\" {{ capabilities = [\"read\"] }}");
        self.write(&format!("sys/policies/acl/{name}"), json!({ "policy": policy }));
    }

    pub fn enable(&self, mount: &str, kind: &str) {
        self.write(&format!("sys/auth/{mount}"), json!({ "type": kind }));
    }

    pub fn login(&self, login: &str) -> Setup {
        Setup::new("vault").with("VAULT_ADDR", &self.url).with("AVP_AUTH_TYPE", login)
    }

    pub fn as_root(&self) -> Setup {
        self.login("token").with("VAULT_TOKEN", "root")
    }

    /// A role at the mount `approle`, with the policy of the same name.
    pub fn app_role(&self, name: &str, ttl: &str) -> Setup {
        let (role, secret_id) = (format!("auth/approle/role/{name}"), format!("{CANARY}-{name}"));
        self.write(&role, json!({"token_policies": name, "token_ttl": ttl, "token_max_ttl": ttl}));
        self.write(&format!("{role}/role-id"), json!({ "role_id": name }));
        self.write(&format!("{role}/custom-secret-id"), json!({ "secret_id": secret_id }));
        self.login("approle").with("AVP_ROLE_ID", name).with("AVP_SECRET_ID", secret_id)
    }

    /// The audit log's entries for the requests whose path starts so.
    pub fn requests(&self, operation: &str, path: &str) -> Vec<Value> {
        let log = fs::read_to_string(&self.audit).unwrap();
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        entries
            .filter(|entry| entry["type"] == "request" && entry["request"]["operation"] == operation)
            .filter(|entry| entry["request"]["path"].as_str().unwrap().starts_with(path))
            .collect()
    }

    pub fn logins(&self) -> usize {
        self.requests("update", "auth/approle/login").len()
    }

    pub fn has_tokens_from_logins(&self) -> bool {
        let leases = format!("{}/v1/sys/leases/lookup/auth/approle/login?list=true", self.url);
        let leases: Value = self.client.get(leases).bearer_auth("root").send().unwrap().json().unwrap();
        leases["data"]["keys"].as_array().is_some_and(|keys| !keys.is_empty())
    }
}
