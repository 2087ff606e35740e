//! What every row needs: the cluster, the two sidecars, and a timed call.

use std::{
    fs,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use futures::stream;
use serde_json::json;

use crate::{
    samples::timed,
    support::{
        Account, Cluster, Cmp, Sidecar, SidecarBuilder, Upload, block_on, cmp::proto::Manifests, command, temp_dir,
        tool, write,
    },
};

/// What a shell plugin runs at the least. It fills nothing.
pub const HELM: &str = "helm template $ARGOCD_APP_NAME -n $ARGOCD_APP_NAMESPACE --include-crds .";

/// The container's limit in `deploy/argo-cd-values.yaml`.
pub const MEMORY_LIMIT_MIB: f64 = 2048.0;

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
        installed().kubernetes(&self.account.kubeconfig, &self.namespace)
    }

    /// The same, reaching the API server at another URL.
    pub fn avp_through(&self, url: &str) -> SidecarBuilder {
        let kubeconfig = fs::read_to_string(&self.account.kubeconfig).unwrap().replace(self.cluster.url(), url);
        self.avp().env("KUBECONFIG", write(temp_dir().keep().join("kubeconfig"), kubeconfig))
    }
}

/// The sidecar with the settings of the chart, the image and the pod. The memory limit stands in for the cgroup's.
pub fn installed() -> SidecarBuilder {
    let sidecar = Sidecar::avp().with_metrics().env("AVP_PARALLELISM", "4");
    let sidecar = sidecar.env("MALLOC_ARENA_MAX", "2").env("MALLOC_MMAP_THRESHOLD_", "131072");
    sidecar.env("AVP_MEMORY_LIMIT", format!("{MEMORY_LIMIT_MIB}MiB"))
}

/// The time of `helm template`, with the garbage collector set as `avp` sets it.
pub fn helm_alone(chart: &Path) -> Duration {
    let mut helm = command(tool("helm"));
    helm.current_dir(chart).args(["template", "app", "-n", "default", "--include-crds", "."]);
    let (time, output) = timed(|| helm.envs([("GOGC", "300"), ("GOMEMLIMIT", "512MiB")]).output().unwrap());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    time
}

/// Does `work` for each number below `count`, on so many threads. The results are in no order.
pub fn at_a_time<T: Send>(threads: usize, count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let claimed = || std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&it| it < count);
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..threads).map(|_| scope.spawn(|| Vec::from_iter(claimed().map(&work)))));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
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
