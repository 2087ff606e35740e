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

#[test]
fn named_stores_whole_secrets_and_optional_keys_are_listed() {
    let repo = folder(&[("a.yaml", "a: <path:corp://shop/db#a>\nb: <path:db#*>\nc: <path:later#c | default x>\n")]);
    let table = "SECRET          KEY  PLACE\ndb              *    a.yaml:2:4\nlater           c    a.yaml:3:4\n\
                 corp://shop/db  a    a.yaml:1:4\n";
    assert_eq!(refs(&repo, &[]).success(), table);
    let listed: Value = serde_json::from_str(&refs(&repo, &["--format=json"]).success()).unwrap();
    let [_, later, named] = &listed["references"].as_array().unwrap()[..] else { panic!("{listed}") };
    assert_eq!(json!([later["optional"], named["store"], named["path"]]), json!([true, "corp", "shop/db"]));
}

#[test]
fn each_thing_that_cannot_be_listed_is_named() {
    let repo = folder(&[
        ("k/kustomization.yaml", "commonAnnotations:\n  avp.kubernetes.io/path: db\n"),
        ("k/patch.yaml", "- {op: add, path: /metadata/annotations/avp.kubernetes.io~1path, value: db}\n"),
        (
            "listed.yaml",
            "{apiVersion: v1, kind: Secret, metadata: {annotations: {avp.kubernetes.io/path: db}}, a: <a>}",
        ),
        ("variable.yaml", "a: <path:${ARGOCD_ENV_STAGE}/db#a>\n"),
        ("sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
        ("sub/values.yaml", "a: <path:db#b>"),
    ]);
    command(tool("helm")).current_dir(&repo).args(["package", "sub", "--destination=web/charts"]).run().success();
    insta::assert_snapshot!("gaps", refs(&repo, &[]).stderr);
}

#[test]
fn columns_count_characters_all_along_one_long_line() {
    let entries: Vec<_> = (0..300).map(|number| format!("\"é{number}\":\"<path:db#k{number}>\"")).collect();
    let line = format!("{{{}}}", entries.join(","));
    let listed = refs(folder(&[("a.json", &line)]), &["--format=json"]).success();
    let listed: Value = serde_json::from_str(&listed).unwrap();
    assert_eq!(listed["references"].as_array().unwrap().len(), 300);
    for row in listed["references"].as_array().unwrap() {
        let before = line.split_once(&format!("<path:db#{}>", row["key"].as_str().unwrap())).unwrap().0;
        assert_eq!(row["column"], before.chars().count() + 1);
    }
}
