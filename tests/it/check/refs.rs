//! `avp refs`

use serde_json::json;

use super::*;

fn refs(folder: impl AsRef<Path>, args: &[&str]) -> Outcome {
    avp().current_dir(&folder).arg("refs").args(args).run()
}

#[test]
fn the_examples_secrets_are_listed_with_their_places() {
    let example = project_path("examples/homelab");
    insta::assert_snapshot!("table", refs(&example, &[]).success());
    insta::assert_snapshot!("roles", refs(&example, &["--rbac"]).success());
    let listed: Value = serde_json::from_str(&refs(&example, &["apps/backup", "--format=json"]).success()).unwrap();
    let row = json!({"path": "backup", "key": "password", "version": null, "file": "apps/backup/secret.yaml", "line": 7, "column": 20});
    assert_eq!(listed, json!({"version": 1, "references": [row]}));
}

#[test]
fn the_roles_allow_the_listed_secrets_and_no_other() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("refs");
    let account = cluster.account(&namespace, "sidecar");
    for name in ["used", "unused"] {
        cluster.put_secret(&namespace, name, &[("a", "x")]);
    }
    let values = format!("a: <path:{namespace}:used#a>\n");
    let repo = folder(&[("used.yaml", &values), ("unused.yaml", &values.replace(":used", ":unused"))]);
    for object in refs(&repo, &["used.yaml", "--rbac", &format!("--service-account={namespace}:sidecar")]).objects() {
        cluster.apply(&object);
    }
    let args = ["--kubeconfig", account.kubeconfig.to_str().unwrap()];
    eventually("the Role applies", || (places(&repo, &args) == ["unused.yaml:1:4 denied"]).then_some(()));
}

#[test]
fn no_role_is_printed_for_a_path_of_another_store() {
    let repo = folder(&[("values.yaml", "a: <path:db#a>\nb: <path:secret/data/db#b>\n")]);
    assert!(refs(&repo, &["--rbac"]).failure().contains("values.yaml:2:4"));
}

#[test]
fn no_role_is_printed_while_a_mistake_may_hide_a_secret() {
    let repo = folder(&[("values.yaml", "a: <path:db#a>\nb: <path:other #b>\n")]);
    assert!(refs(&repo, &[]).stderr.contains("not listed: values.yaml:2:4"));
    assert!(refs(&repo, &["--rbac"]).failure().contains("values.yaml:2:4"));
}

#[test]
fn live_lists_the_applications_that_use_a_secret() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("records");
    let record = json!({
        "version": 1,
        "app": {"namespace": "argocd", "name": "web", "project": "default"},
        "source": {"repo": "git.example.com/apps", "path": "web"},
        "store": "kubernetessecret",
        "secrets": [{"path": "argocd:db", "keys": ["password", "user"], "state": "read", "revision": "1"}],
    });
    let metadata = json!({"name": "web", "namespace": namespace, "labels": {"avp.kubernetes.io/record": "1"}});
    let data = json!({"record.json": record.to_string()});
    cluster.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}));
    let mut live = avp();
    live.env("AVP_RECORDS_NAMESPACE", &namespace)
        .args(["refs", "--live", "--kubeconfig"])
        .arg(cluster.admin_kubeconfig());
    assert_eq!(live.run().success(), "SECRET     KEYS           APPLICATION\nargocd:db  password,user  argocd/web\n");
}
