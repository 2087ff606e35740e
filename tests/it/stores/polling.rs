//! The part of the contract for stores that `avp watch` polls.

use serde_json::{Value, json};

use super::{
    contract::{Backend, Polling},
    setup::{CANARY, Setup, widget},
};
use crate::support::*;

const API: &str = "argoproj.io/v1alpha1";

/// An Application, and a sidecar that records its renders.
pub struct Tracked {
    setup: Setup,
    sidecar: Sidecar,
}

impl Tracked {
    pub fn new(setup: &Setup) -> Self {
        let cluster = Cluster::shared();
        cluster.install_argocd_crds();
        let (argocd, records) = (cluster.namespace("argocd"), cluster.namespace("records"));
        let source = json!({"repoURL": "https://git.example.com/apps.git", "path": "app"});
        let (metadata, spec) =
            (json!({"namespace": argocd, "name": "app"}), json!({"project": "default", "source": source}));
        cluster.apply(&json!({"apiVersion": API, "kind": "Application", "metadata": metadata, "spec": spec}));
        let setup = setup.with("KUBECONFIG", cluster.admin_kubeconfig()).with("ARGOCD_NAMESPACE", &argocd);
        let setup = setup.with("AVP_RECORDS_NAMESPACE", &records).with("AVP_TRACK_REFS", "true");
        Self { sidecar: setup.sidecar().start(), setup }
    }

    pub fn render(&self, manifest: &Value) -> Rendered {
        self.sidecar.client("avp").generate(&self.setup.upload(manifest))
    }

    pub fn is_refreshed(&self) -> bool {
        let app = Cluster::shared().get(API, "Application", &self.setup.settings["ARGOCD_NAMESPACE"], "app").unwrap();
        app["metadata"]["annotations"]["argocd.argoproj.io/refresh"] == "hard"
    }

    /// A watcher that has polled twice and found nothing stale.
    pub fn quiet_watcher(&self) -> Process {
        let address = format!("127.0.0.1:{}", free_port());
        let flags = ["watch", "--poll-interval=1s", "--metrics-address", &address];
        let mut watcher = Process::spawn(avp().envs(&self.setup.settings).args(flags));
        let client = http_client(None);
        let metric = |name: &str| {
            let text = client.get(format!("http://{address}/metrics")).send().ok()?.text().ok()?;
            text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u32>().ok())
        };
        watcher.wait_until(|| metric("avp_watch_lookups_total") >= Some(2));
        assert!(metric("avp_watch_stale_applications") == Some(0) && !self.is_refreshed(), "{}", watcher.log());
        watcher
    }
}

/// A revision must equal that of a read, or every app would be refreshed at every poll.
pub fn the_watcher_sees_a_change_and_nothing_else<B: Backend>(backend: &B) {
    backend.put("watched", &json!("first"));
    backend.put("watched", &json!(CANARY));
    let app = Tracked::new(&backend.setup());
    app.render(&widget(format!("<path:{}#watched>", backend.path("watched")))).unwrap();

    let reads = backend.reads();
    let mut watcher = app.quiet_watcher();
    if B::POLLING == Polling::Metadata {
        assert_eq!(backend.reads(), reads);
    }

    backend.put("watched", &json!("third"));
    watcher.wait_until(|| app.is_refreshed());
    assert!(!watcher.log().contains(CANARY));
}
