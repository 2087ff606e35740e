//! The chart's settings in a pod to which a cloud's identity webhook has added variables.

use std::collections::BTreeMap;

use axum::{Router, http::HeaderMap, routing::post};
use serde_json::json;

use super::chart::template;
use crate::support::{HttpServer, Run, avp, find};

#[test]
fn the_operators_region_wins_over_the_one_that_the_eks_webhook_adds() {
    // The secret is the region for which the request was signed.
    let aws = HttpServer::start(Router::new().fallback(post(async |headers: HeaderMap| {
        let region = headers["authorization"].to_str().unwrap().split('/').nth(2).unwrap();
        json!({"VersionId": "1", "SecretString": json!({"region": region}).to_string()}).to_string()
    })));
    let manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '<path:db#region>'}}";
    for (setting, wanted) in [("AWS_REGION", "eu-north-1"), ("AWS_DEFAULT_REGION", "eu-north-1"), ("A", "us-west-2")] {
        let settings = json!({"AVP_TYPE": "awssecretsmanager", "AWS_ENDPOINT_URL": aws.url(), setting: "eu-north-1"});
        let objects = template(&json!({"settings": settings, "agent": {"enabled": true}})).objects();
        for name in ["avp-settings", "avp-agent-settings"] {
            let from: BTreeMap<String, String> =
                serde_json::from_value(find(&objects, "ConfigMap", name)["data"].clone()).unwrap();
            let mut pod = avp();
            // The kubelet applies `envFrom` first, and then `env`. The webhook looks only at `env`, and adds to it.
            pod.envs(from).envs(["AWS_REGION", "AWS_DEFAULT_REGION"].map(|name| (name, "us-west-2")));
            pod.envs(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| (name, "made-up")));
            let filled = pod.env_remove("AVP_POLICY").args(["generate", "-"]).run_with_input(manifest).objects();
            assert_eq!(filled[0]["data"]["a"], wanted, "{setting} in {name}");
        }
    }
}
