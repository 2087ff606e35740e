//! etcd and kube-apiserver, with RBAC and an audit log. No controller runs unless a test starts one.

mod objects;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{LazyLock, Mutex},
};

use rcgen::KeyPair;
use reqwest::{
    Method,
    blocking::{Client, RequestBuilder},
};
use serde_json::{Value, json};

pub use self::objects::Account;
use super::{Authority, Process, command, free_port, http_client, temp_dir, tool, wait_for_port, write};

const ADMIN_TOKEN: &str = "admin-token";

/// Requests are logged as they arrive, so a count is exact once the caller has its answer.
const AUDIT_POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
  - {level: None, users: [admin, 'system:apiserver']}
  - {level: Metadata}
";

pub struct Cluster {
    api_server: Mutex<Process>,
    _etcd: Process,
    api_command: Command,
    root: PathBuf,
    url: String,
    authority: Authority,
    http: Client,
}

impl Cluster {
    /// The cluster that tests share, each in namespaces of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::start);
        &SHARED
    }

    /// A cluster of the test's own, which it may stop or stall. It takes some seconds.
    pub fn start() -> Self {
        let (root, authority, port) = (temp_dir().keep(), Authority::new(), free_port());
        let (etcd, etcd_port) = start_etcd(&root);
        let mut api_command = api_server(&root, &authority, port, etcd_port);
        let cluster = Self {
            api_server: Mutex::new(Process::spawn(&mut api_command)),
            _etcd: etcd,
            api_command,
            root,
            url: format!("https://127.0.0.1:{port}"),
            http: http_client(Some(&authority)),
            authority,
        };
        cluster.wait_until_ready();
        cluster
    }

    fn wait_until_ready(&self) {
        let ready = || self.request(Method::GET, "/readyz").send().is_ok_and(|answer| answer.status().is_success());
        self.api_server.lock().unwrap().wait_until(ready);
    }

    /// The API server's process, to kill or signal.
    pub fn api_server(&mut self) -> &mut Process {
        self.api_server.get_mut().unwrap()
    }

    /// Kills the API server, if it still runs, and starts it again with the same address and data.
    pub fn restart(&mut self) {
        self.api_server().kill();
        self.api_server = Mutex::new(Process::spawn(&mut self.api_command));
        self.wait_until_ready();
    }

    /// Starts `kube-controller-manager` with only its garbage collector.
    pub fn start_garbage_collector(&self) -> Process {
        Process::spawn(
            command(tool("kube-controller-manager"))
                .args(["--controllers=garbagecollector", "--leader-elect=false", "--secure-port=0", "--kubeconfig"])
                .arg(self.admin_kubeconfig()),
        )
    }

    /// All that etcd has ever been given, as the files of its log.
    pub fn history(&self) -> Vec<Vec<u8>> {
        let files = fs::read_dir(self.root.join("etcd/member/wal")).unwrap().map(|file| file.unwrap().path());
        let logs = files.filter(|path| path.extension().is_some_and(|extension| extension == "wal"));
        let mut logs: Vec<_> = logs.map(|path| fs::read(path).unwrap()).collect();
        // Each is made 64 MB long at the start.
        logs.iter_mut().for_each(|log| log.truncate(log.iter().rposition(|byte| *byte != 0).unwrap_or(0)));
        logs
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// A request by the administrator.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(ADMIN_TOKEN)
    }

    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.kubeconfig(json!({"token": ADMIN_TOKEN}))
    }

    /// A kubeconfig whose one context, `test`, has this `user`, such as `{"tokenFile": …}`.
    pub fn kubeconfig(&self, user: Value) -> PathBuf {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": self.authority.file()}}],
            "users": [{"name": "test", "user": user}],
        });
        write(temp_dir().keep().join("kubeconfig"), config.to_string())
    }

    /// `kubectl`, as the administrator.
    pub fn kubectl(&self) -> Command {
        let mut kubectl = command(tool("kubectl"));
        kubectl.env("KUBECONFIG", self.admin_kubeconfig());
        kubectl
    }

    /// The audit events of an account's requests so far, each with `verb`, `objectRef` and `requestURI`.
    pub fn requests_by(&self, account: &Account) -> Vec<Value> {
        let log = fs::read_to_string(self.root.join("audit.log")).unwrap_or_default();
        let lines = log.lines().filter(|line| line.contains(&account.user));
        // Another account's request may be half written.
        let events = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.filter(|event| event["user"]["username"] == account.user.as_str()).collect()
    }

    /// How often an account has asked for a Secret, or a list of them.
    pub fn secret_reads(&self, account: &Account) -> usize {
        let is_read = |event: &&Value| ["get", "list", "watch"].iter().any(|verb| event["verb"] == *verb);
        self.requests_by(account).iter().filter(is_read).filter(|it| it["objectRef"]["resource"] == "secrets").count()
    }
}

fn start_etcd(root: &Path) -> (Process, u16) {
    let port = free_port();
    let (clients, peers) = (format!("http://127.0.0.1:{port}"), format!("http://127.0.0.1:{}", free_port()));
    let mut etcd = Process::spawn(
        command(tool("etcd"))
            .arg("--data-dir")
            .arg(root.join("etcd"))
            .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
            .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
            .arg(format!("--initial-cluster=default={peers}"))
            .args(["--heartbeat-interval=20", "--election-timeout=100", "--unsafe-no-fsync"]),
    );
    wait_for_port(&mut etcd, port);
    (etcd, port)
}

fn api_server(root: &Path, authority: &Authority, port: u16, etcd_port: u16) -> Command {
    let (identity, signing_key) = (authority.issue(), KeyPair::generate().unwrap());
    let mut server = command(tool("kube-apiserver"));
    for (flag, content) in [
        ("tls-cert-file", identity.certificate),
        ("tls-private-key-file", identity.key),
        ("token-auth-file", format!("{ADMIN_TOKEN},admin,admin,system:masters\n")),
        ("service-account-key-file", signing_key.public_key_pem()),
        ("service-account-signing-key-file", signing_key.serialize_pem()),
        ("audit-policy-file", AUDIT_POLICY.to_owned()),
    ] {
        server.arg(format!("--{flag}")).arg(write(root.join(flag), content));
    }
    server
        .arg(format!("--etcd-servers=http://127.0.0.1:{etcd_port}"))
        .arg(format!("--secure-port={port}"))
        .args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"])
        .args(["--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount"])
        .args(["--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=10.96.0.0/16"])
        .args(["--audit-log-maxsize=1000", "--audit-log-path"])
        .arg(root.join("audit.log"));
    server
}
