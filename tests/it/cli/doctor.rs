//! `avp doctor`

use serde_json::json;

use crate::{
    fixtures::{SECRETS, plugin},
    support::{Cluster, Run, avp, folder},
};

#[track_caller]
fn assert_has(report: &str, starts: &[&str]) {
    for start in starts {
        assert!(report.lines().any(|line| line.trim_start().starts_with(start)), "no {start:?} in:\n{report}");
    }
}

#[test]
fn a_sound_sidecar_passes_and_a_command_beside_a_policy_is_a_warning() {
    let own = plugin(json!({"generate": {"command": ["sh", "-c", "cat *"]}}));
    let dir =
        folder(&[("config/plugin.yaml", &own), ("policy.yaml", "{version: 1, rules: []}"), ("secrets.yaml", SECRETS)]);
    let flags = ["doctor", "--config-dir-path=config", "--policy=policy.yaml", "--secrets=secrets.yaml"];
    let report = avp().current_dir(&dir).env("ARGOCD_PLUGINSOCKFILEPATH", dir.path()).args(flags).run().success();
    assert_has(
        &report,
        &["ok   helm: v3.19", "ok   kustomize: ", "ok   socket folder", "warn plugins: the plugin own runs a command"],
    );
    assert!(report.contains(" Landlock: "), "{report}");
}

#[test]
fn each_failure_comes_with_its_fix() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("doctor");
    let mut doctor = avp();
    doctor.env("KUBECONFIG", &cluster.account(&namespace, "nobody").kubeconfig).env("ARGOCD_NAMESPACE", &namespace);
    let outcome = doctor.env("PATH", "/nowhere").env("ARGOCD_PLUGINSOCKFILEPATH", "/nowhere").arg("doctor").run();
    assert_eq!(outcome.code, Some(1));
    assert_has(
        &outcome.stdout,
        &["FAIL helm: helm is not on PATH", "help: install helm", "FAIL socket folder", "help: mount"],
    );
    assert!(outcome.stdout.contains("Role"), "{}", outcome.stdout);

    let outcome = avp().env("AVP_MAX_FILES", "many").arg("doctor").run();
    assert_eq!(outcome.code, Some(1));
    assert_has(
        &outcome.stdout,
        &["FAIL settings: the setting AVP_MAX_FILES is not valid", "help: it must be a whole number"],
    );
}

#[test]
fn roles_only_in_other_namespaces_are_a_warning_but_a_refused_login_or_no_role_for_records_fails() {
    let cluster = Cluster::shared();
    let (argocd, account) = (cluster.namespace("argocd"), cluster.secret_reader(&cluster.namespace("team")));
    let mut doctor = avp();
    doctor.arg("doctor").env("KUBECONFIG", &account.kubeconfig).env("ARGOCD_NAMESPACE", &argocd);
    assert_has(&doctor.run().success(), &["warn get secrets in namespace argocd-", "help: a Role is missing"]);

    assert_has(&doctor.env("AVP_TRACK_REFS", "true").run().stdout, &["FAIL create configmaps"]);
    let outcome = doctor.env("KUBECONFIG", cluster.kubeconfig(json!({"token": "made-up"}))).run();
    assert_has(&outcome.stdout, &["FAIL get secrets"]);
}
