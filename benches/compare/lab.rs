//! What every row needs: the cluster, the two sidecars, and a timed call.

use std::time::Duration;

use futures::stream;
use serde_json::json;

use crate::{
    samples::timed,
    support::{Account, Cluster, Cmp, Sidecar, SidecarBuilder, Upload, block_on, cmp::proto::Manifests},
};

/// What a shell plugin runs at the least. It fills nothing.
pub const HELM: &str = "helm template $ARGOCD_APP_NAME -n $ARGOCD_APP_NAMESPACE --include-crds .";

/// Each Secret has the keys `key-0` to `key-99`.
const KEYS: usize = 100;

pub struct Lab {
    pub cluster: &'static Cluster,
    pub rounds: usize,
    namespace: String,
    account: Account,
    shrink: usize,
}

impl Lab {
    pub fn start(rounds: usize, shrink: usize) -> Self {
        let cluster = Cluster::shared();
        let namespace = cluster.namespace("bench");
        let lab = Self { cluster, rounds, account: cluster.secret_reader(&namespace), namespace, shrink };
        for secret in 0..3 {
            lab.set_secret(secret, "filled");
        }
        lab
    }

    pub fn slow_rounds(&self) -> usize {
        self.rounds.div_ceil(5)
    }

    /// An input's size: as given, except in a smoke run.
    pub fn size(&self, full: usize) -> usize {
        full.div_ceil(self.shrink)
    }

    /// Gives every key of `secret-N` this value.
    pub fn set_secret(&self, number: usize, value: &str) {
        let keys: Vec<_> = (0..KEYS).map(|key| format!("key-{key}")).collect();
        let data: Vec<_> = keys.iter().map(|key| (key.as_str(), value)).collect();
        self.cluster.put_secret(&self.namespace, &format!("secret-{number}"), &data);
    }

    /// Runs the work, and also returns how many Secrets were read meanwhile.
    pub fn counting_reads<T>(&self, work: impl FnOnce() -> T) -> (usize, T) {
        let before = self.cluster.secret_reads(&self.account);
        let result = work();
        (self.cluster.secret_reads(&self.account) - before, result)
    }

    pub fn avp(&self) -> SidecarBuilder {
        Sidecar::avp().kubernetes(&self.account.kubeconfig, &self.namespace)
    }
}

/// The `number`th placeholder of an app that spreads its own over so many Secrets.
pub fn placeholder(number: usize, secrets: usize) -> String {
    format!("<path:secret-{}#key-{}>", number % secrets, number / secrets % KEYS)
}

/// The stock server with the plugin `avp`, which runs a shell script.
pub fn stock(script: &str) -> Sidecar {
    Sidecar::stock(&stock_plugin("avp", script, None)).start()
}

pub fn stock_plugin(name: &str, script: &str, discover: Option<&str>) -> String {
    let shell = |script| json!({"command": ["sh", "-c", script]});
    let spec = json!({"generate": shell(script), "discover": {"find": discover.map(shell)}});
    json!({"kind": "ConfigManagementPlugin", "metadata": {"name": name}, "spec": spec}).to_string()
}

/// What a right answer holds.
#[derive(Clone, Copy)]
pub struct Expect<'a> {
    pub objects: usize,
    pub text: &'a str,
    pub times: usize,
}

impl Expect<'_> {
    pub fn filled(objects: usize, times: usize) -> Self {
        Self { objects, text: "filled", times }
    }

    /// The same answer from a server that fills nothing.
    pub fn unfilled(self) -> Self {
        Self { text: "path:secret-", ..self }
    }

    pub fn verify(self, manifests: &[String]) {
        let times: usize = manifests.iter().map(|manifest| manifest.matches(self.text).count()).sum();
        assert_eq!((manifests.len(), times), (self.objects, self.times), "objects, and copies of {:?}", self.text);
    }
}

/// The time of one `GenerateManifest` call. Packing comes before it, and verifying after.
pub fn render(client: &Cmp, upload: &Upload, expect: Expect) -> Duration {
    let (time, manifests) = call(client, upload);
    expect.verify(&manifests);
    time
}

pub fn call(client: &Cmp, upload: &Upload) -> (Duration, Vec<String>) {
    let parts = stream::iter(upload.parts());
    let (time, answer) = timed(|| block_on(client.call::<_, Manifests>("GenerateManifest", parts)));
    (time, answer.unwrap().manifests)
}
