//! A store that refuses requests over a quota.

use serde_json::json;

use crate::{
    fixtures::{plain, refused, value},
    stores::{Vault, setup::CANARY},
    support::{block_on, eventually, temp_dir, write},
};

const POLICY: &str = r#"{version: 1, rules: [{projects: [default], allow: ["secret/data/*"]}]}"#;

#[test]
fn many_renders_of_one_secret_wait_out_a_quota_together_and_each_is_authorised_alone() {
    let vault = Vault::start();
    let set_quota = |rate: u32, interval: &str| {
        vault.write("sys/quotas/rate-limit/kv", json!({"path": "secret/", "rate": rate, "interval": interval}))
    };
    vault.write("sys/quotas/config", json!({"enable_rate_limit_audit_logging": true}));
    let policy = write(temp_dir().keep().join("policy.yaml"), POLICY);
    let sidecar = vault.as_root().with("AVP_POLICY", policy).sidecar().with_metrics().start();
    let app = plain("<path:secret/data/password#password>");
    let requests = || vault.requests("read", "secret/");

    // One render uses up the quota, so that all the others wait at once, however slow the machine is.
    set_quota(1, "1h");
    assert_eq!(value(sidecar.client("avp").generate(&app)), CANARY);
    let start = |number| sidecar.client("avp").start(&app.clone().app(&format!("app-{number}")));
    let calls = Vec::from_iter((0..200).map(start));
    sidecar.wait_for_metric("avp_render_cache_entries", 201);
    eventually("Vault has refused more requests than a read of a store that is down would make", || {
        (requests().iter().filter(|entry| entry["error"].is_string()).count() > 6).then_some(())
    });
    refused(sidecar.client("avp").generate(&app.clone().project("other")), &["policy"]);

    set_quota(30, "1s");
    calls.into_iter().for_each(|call| assert_eq!(value(block_on(call).unwrap()), CANARY));
    assert!(requests().len() <= 100, "{} requests", requests().len());
}
