//! Who read what, and when: the secrets in a call's log line.

use serde_json::json;

use crate::{
    fixtures::{calls, plain},
    support::{Cluster, Sidecar, temp_dir, write},
};

#[test]
fn a_calls_line_names_the_commit_and_each_secret_with_its_outcome_denials_included() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("argocd");
    let account = cluster.secret_reader(&namespace);
    cluster.put_secret(&namespace, "db", &[("user", "canary"), ("host", "canary"), ("root", "canary")]);
    let rule = json!({"projects": ["*"], "allow": ["db", "gone", "default:db"], "deny": ["db#root"]});
    let policy = write(temp_dir().keep().join("policy.yaml"), json!({"version": 1, "rules": [rule]}).to_string());
    let sidecar = Sidecar::avp().kubernetes(&account.kubeconfig, &namespace).env("AVP_POLICY", policy).start();

    let app = plain("x <path:db#user> <path:db#host> <path:db#root> <path:gone#a> <path:default:db#a>");
    sidecar.client("avp").generate(&app.env("ARGOCD_APP_REVISION", "c1")).unwrap_err();
    sidecar.client("avp").generate(&plain("public")).unwrap();

    let lines = calls(&sidecar, 2);
    let revision = &cluster.get("v1", "Secret", &namespace, "db").unwrap()["metadata"]["resourceVersion"];
    let (store, db) = ("kubernetessecret", format!("{namespace}:db"));
    let wanted = json!([
        {"store": store, "path": db, "keys": ["root"], "outcome": "denied"},
        {"store": store, "path": db, "keys": ["host", "user"], "revision": revision, "outcome": "read"},
        {"store": store, "path": format!("{namespace}:gone"), "keys": ["a"], "outcome": "missing"},
        {"store": store, "path": "default:db", "keys": ["a"], "outcome": "failed"},
    ]);
    assert_eq!((&lines[0]["commit"], &lines[0]["secrets"]), (&json!("c1"), &wanted));
    assert!(lines[1]["secrets"].is_null() && !sidecar.log().contains("canary"), "{}", sidecar.log());
}
