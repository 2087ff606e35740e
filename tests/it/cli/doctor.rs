//! `avp doctor`

use serde_json::json;

use crate::{
    fixtures::{SECRETS, plugin},
    support::{Cluster, Process, Run, avp, command, folder, project_path},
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

/// As in a container: the sidecar is process 1 of a namespace, and `nsenter` plays `kubectl exec`.
#[test]
fn beside_a_running_sidecar_it_needs_no_flag_to_see_the_settings_secret_and_the_plugins() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("argocd");
    let dir = folder(&[("policy.yaml", "{version: 1, rules: []}")]);
    std::fs::copy(project_path("plugin.yaml"), crate::support::write(dir.path().join("config/plugin.yaml"), ""))
        .unwrap();
    cluster.put_secret(&namespace, "settings", &[("AVP_POLICY", dir.path().join("policy.yaml").to_str().unwrap())]);
    let kubeconfig = cluster.secret_reader(&namespace).kubeconfig;
    let in_container = |program: &str| {
        let mut command = command(program);
        command
            .env("KUBECONFIG", &kubeconfig)
            .env("ARGOCD_NAMESPACE", &namespace)
            .env("ARGOCD_PLUGINSOCKFILEPATH", dir.path());
        command
    };
    let mut sidecar = in_container("unshare");
    sidecar.args(["--map-root-user", "--pid", "--kill-child", "--mount-proc"]).arg(avp().get_program());
    sidecar.args(["serve", "--secret-name=settings", "--config-dir-path"]).arg(dir.path().join("config"));
    let mut sidecar = Process::spawn(&mut sidecar);
    sidecar.wait_until(|| dir.path().join("avp.sock").exists());

    let mut doctor = in_container("nsenter");
    doctor.args([
        "--user",
        "--preserve-credentials",
        "--pid",
        "--mount",
        &format!("--target={}", sidecar.descendants()[0]),
    ]);
    let report = doctor.arg(avp().get_program()).arg("doctor").run().success();
    assert_has(
        &report,
        &["ok   settings: valid, with a policy, by the flags of the running `avp serve`", "ok   plugins: avp"],
    );
}
