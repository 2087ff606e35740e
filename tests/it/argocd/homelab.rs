//! `examples/homelab` in a git repo, with its secrets in the cluster and a sidecar that may only get them.

use std::{collections::BTreeMap, fs};

use serde_json::json;

use crate::support::{Account, App, Cluster, GitRepo, Sidecar, project_path};

pub struct Homelab {
    pub cluster: &'static Cluster,
    /// Argo CD's.
    pub namespace: String,
    pub account: Account,
    pub sidecar: Sidecar,
    pub repo: GitRepo,
}

impl Homelab {
    pub fn start() -> Self {
        let cluster = Cluster::shared();
        let namespace = cluster.namespace("argocd");
        let account = cluster.secret_reader(&namespace);
        cluster.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "databases"}}));
        cluster.grant(&account, "databases", json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]));
        for (path, data) in secrets() {
            let (namespace, name) = path.split_once(':').unwrap_or((&namespace, &path));
            let data: Vec<_> = data.iter().map(|(key, value)| (key.as_str(), value)).collect();
            cluster.put_secret(namespace, name, &data);
        }
        let sidecar = Sidecar::avp().kubernetes(&account.kubeconfig, &namespace).start();
        Self { cluster, namespace, account, sidecar, repo: GitRepo::copy_of(project_path("examples/homelab")) }
    }

    /// The umbrella chart's Application. It names no plugin.
    pub fn app(&self) -> App {
        App { name: "homelab".into(), namespace: self.namespace.clone(), ..App::new(&self.repo, ".") }
    }
}

pub fn secret(path: &str, key: &str) -> String {
    secrets()[path][key].clone()
}

fn secrets() -> BTreeMap<String, BTreeMap<String, String>> {
    serde_yaml::from_str(&fs::read_to_string(project_path("examples/homelab/secrets.yaml")).unwrap()).unwrap()
}
