//! From placeholders to values: the Kubernetes store, secrets files, settings and policy.

mod credentials;
mod faults;
mod kubernetes;
mod policy;
mod settings;

use std::{path::Path, process::Command};

use serde_json::{Map, Value, json};

use crate::support::*;

const CANARY: &str = "canary-5f1d";

/// A ConfigMap named `app`, whose keys `0`, `1` and so on hold these texts.
fn manifest(texts: &[&str]) -> String {
    let data: Map<_, _> = texts.iter().enumerate().map(|(index, text)| (index.to_string(), json!(text))).collect();
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}, "data": data}).to_string()
}

fn upload(texts: &[&str]) -> Upload {
    Upload::files(&[("app.yaml", &manifest(texts))]).app("app")
}

/// `avp generate -` against a cluster.
fn generate(kubeconfig: &Path, argocd_namespace: &str) -> Command {
    let mut command = avp();
    command.args(["generate", "-"]).env("KUBECONFIG", kubeconfig).env("ARGOCD_NAMESPACE", argocd_namespace);
    command
}

fn fill(command: &mut Command, texts: &[&str]) -> Outcome {
    command.run_with_input(manifest(texts).as_bytes())
}

/// The first key of [`manifest`], filled.
fn first(objects: &[Value]) -> &Value {
    &find(objects, "ConfigMap", "app")["data"]["0"]
}

#[track_caller]
fn assert_says(message: &str, fragments: &[&str]) {
    for fragment in fragments {
        assert!(message.contains(fragment), "{fragment:?} is not in: {message}");
    }
    assert!(!message.contains(CANARY), "{message}");
}

/// A kubeconfig for any server.
fn kubeconfig_for(server: &str, authority: &Authority) -> std::path::PathBuf {
    let config = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": authority.file()}}],
        "users": [{"name": "test", "user": {"token": CANARY}}],
    });
    write(temp_dir().keep().join("kubeconfig"), config.to_string())
}
