//! A store that fails over: its old connections go silent, and new ones work.

use std::fs;

use serde_json::json;

use super::setup::{CANARY, Setup, file, widget};
use crate::support::*;

/// How many secrets [`the_first_render_after_a_failover_succeeds`] reads at once, and so how many connections it opens.
pub const SECRETS: usize = 12;

/// `placeholder` names each of the secrets, which all hold the canary.
pub fn the_first_render_after_a_failover_succeeds(setup: &Setup, proxy: &Proxy, placeholder: impl Fn(usize) -> String) {
    let sidecar = setup.with("AVP_STORE_TIMEOUT", "2s").sidecar().start();
    let render = |count| {
        let upload = setup.upload(&widget(Vec::from_iter((0..count).map(&placeholder))));
        assert_eq!(sidecar.client("avp").generate(&upload).unwrap()[0]["spec"], json!(vec![CANARY; count]));
    };
    eventually("the sidecar keeps more connections than a read has tries", || {
        render(SECRETS);
        (proxy.open_connections() > 3).then_some(())
    });
    proxy.fail_over();
    render(1);
}

#[test]
fn the_first_render_after_the_api_server_fails_over_succeeds() {
    let cluster = Cluster::shared();
    let (namespace, proxy) = (cluster.namespace("failover"), Proxy::start(cluster.url()));
    (0..SECRETS).for_each(|index| cluster.put_secret(&namespace, &format!("s{index}"), &[("password", CANARY)]));
    let kubeconfig = fs::read_to_string(cluster.admin_kubeconfig()).unwrap().replace(cluster.url(), &proxy.url);
    let setup = Setup::new("kubernetessecret").with("KUBECONFIG", file(kubeconfig));
    the_first_render_after_a_failover_succeeds(&setup, &proxy, |index| format!("<path:{namespace}:s{index}#password>"));
}
