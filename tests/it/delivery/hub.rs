//! A cluster with Argo CD, the garbage collector and an agent, which the tests share.
//!
//! Its sidecar may read one Secret, which holds a host name.

use std::{fs, sync::LazyLock};

use reqwest::Method;
use serde_json::{Value, json};

use super::{
    lab::{Agent, agent_rules},
    search::{holds, redis_contents},
};
use crate::support::{
    App, Cluster, Controller, GitRepo, Process, RepoServer, Sidecar, avp, command, free_port, project_path, temp_dir,
    tool, write,
};

/// Part of every credential that must stay out of Argo CD.
pub const CANARY: &str = "Zaunkoenig4c1d7e";
pub const HOST: &str = "rotkehlchen90b2f1";
pub const ARGOCD: &str = "argocd";

pub struct Hub {
    pub cluster: &'static Cluster,
    pub argo: Controller<'static>,
    pub server: RepoServer,
    sidecar: Sidecar,
    agent: Agent,
    commit_server: Process,
    _collector: Process,
}

impl Hub {
    pub fn shared() -> &'static Self {
        static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::start);
        static SHARED: LazyLock<Hub> = LazyLock::new(|| Hub::start(&CLUSTER));
        &SHARED
    }

    fn start(cluster: &'static Cluster) -> Self {
        cluster.install_argocd_crds();
        let collector = cluster.start_garbage_collector();
        for name in [ARGOCD, "databases"] {
            cluster.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        }
        cluster.put_secret(ARGOCD, "site", &[("host", format!("{HOST}.example.com"))]);
        let rules = json!([
            {"projects": ["default"], "allow": ["site"], "delivery": "cluster"},
            {"projects": ["either"], "allow": ["site"]},
            {"targets": ["*"], "allow": ["*", "databases:*"]},
        ]);
        let policy = write(temp_dir().keep().join("policy.yaml"), json!({"version": 1, "rules": rules}).to_string());

        let [repo_server, agent] = ["argocd-repo-server", "avp-agent"].map(|name| cluster.account(ARGOCD, name));
        let get = json!([{"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["site"], "verbs": ["get"]}]);
        cluster.grant(&repo_server, ARGOCD, get);
        cluster.grant(&agent, "", agent_rules());
        let sidecar = Sidecar::avp().kubernetes(&repo_server.kubeconfig, ARGOCD).env("AVP_POLICY", &policy);
        let sidecar = sidecar.args(["--loglevel=trace"]).start();
        let agent = Agent::start(
            avp().args(["agent", "--loglevel=trace", "--policy"]).arg(&policy).env("KUBECONFIG", &agent.kubeconfig),
        );

        let server = RepoServer::start(sidecar.socket_dir());
        let (commit_server, address) = start_commit_server();
        install_health_check(cluster);
        let argo =
            Controller::start_with(cluster, ARGOCD, &server, &["--hydrator-enabled", "--commit-server", &address]);
        argo.create_project("either");
        Self { cluster, argo, server, sidecar, agent, commit_server, _collector: collector }
    }

    /// An app that names the plugin, in a namespace of its own.
    pub fn app(&self, name: &str, repo: &GitRepo, path: &str) -> App {
        App { name: name.into(), namespace: self.cluster.namespace(name), ..App::new(repo, path).plugin("avp") }
    }

    #[track_caller]
    pub fn wait_for_health(&self, app: &str, health: &str) -> Value {
        self.argo.wait_for(app, |app| app["status"]["health"]["status"] == health)
    }

    /// Shows that the canary is in no key of Redis, no log and no Application. Gives what Redis holds.
    #[track_caller]
    pub fn assert_argo_cd_never_saw_the_canary(&self) -> Vec<u8> {
        let redis = redis_contents(&self.server.redis_address);
        assert!(!holds(&redis, CANARY), "a credential is in Redis");
        let logs =
            [&self.argo.process, &self.server.process, &self.sidecar.process, &self.commit_server, &self.agent.process];
        for (index, process) in logs.into_iter().enumerate() {
            assert!(!holds(process.log().as_bytes(), CANARY), "a credential is in log {index}");
        }
        for (api, kind) in [("argoproj.io/v1alpha1", "Application"), ("v1", "Event")] {
            assert!(!holds(self.cluster.get(api, kind, "", "").unwrap().to_string().as_bytes(), CANARY), "{kind}");
        }
        redis
    }
}

fn start_commit_server() -> (Process, String) {
    let (port, home) = (free_port(), temp_dir().keep());
    let process = Process::spawn(
        command(tool("argocd"))
            .env("ARGOCD_BINARY_NAME", "argocd-commit-server")
            .env("ARGOCD_ASK_PASS_SOCK", home.join("ask-pass.sock"))
            .envs(["ARGOCD_SSH_DATA_PATH", "ARGOCD_TLS_DATA_PATH"].map(|name| (name, &home)))
            .args(["--address=127.0.0.1", "--metrics-address=127.0.0.1"])
            .args([format!("--port={port}"), format!("--metrics-port={}", free_port())]),
    );
    (process, format!("127.0.0.1:{port}"))
}

/// What `deploy/argo-cd-values.yaml` puts into `argocd-cm`.
fn install_health_check(cluster: &Cluster) {
    let values = fs::read_to_string(project_path("deploy/argo-cd-values.yaml")).unwrap();
    let data = serde_yaml::from_str::<Value>(&values).unwrap()["configs"]["cm"].take();
    let request = cluster.request(Method::POST, &format!("/api/v1/namespaces/{ARGOCD}/configmaps"));
    request.json(&json!({"metadata": {"name": "argocd-cm"}, "data": data})).send().unwrap().error_for_status().unwrap();
}
