//! Where settings come from, and which of them an Application may set.

use super::*;
use crate::fixtures::plugin;

/// Each of these Secrets holds its own name, so a render shows which `AVP_PATH_VALIDATION` was in force.
const SOURCES: [&str; 4] = ["secret", "file", "environment", "application"];

fn secrets() -> String {
    SOURCES.map(|name| format!("{name}: {{key: {name}}}\n")).concat()
}

/// The sources whose Secret the command may read.
fn allowed(command: &mut Command) -> Vec<&'static str> {
    let texts = SOURCES.map(|name| format!("<path:{name}#key>"));
    let message = fill(command, &texts.each_ref().map(String::as_str)).failure();
    SOURCES.into_iter().filter(|name| !message.contains(&format!("{name:?} is disallowed"))).collect()
}

#[test]
fn the_application_outranks_the_environment_the_config_file_and_the_secret_in_that_order() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("argocd");
    let stored = [("AVP_PATH_VALIDATION", "^secret$\n"), ("avp_app_settings", "AVP_PATH_VALIDATION")];
    cluster.put_secret(&namespace, "settings", &stored);
    let files = folder(&[("secrets.yaml", &secrets()), ("config.env", "\u{feff}AVP_PATH_VALIDATION='^file$'\r\n")]);
    let mut command = generate(&cluster.secret_reader(&namespace).kubeconfig, &namespace);
    command.current_dir(&files).args(["--secrets", "secrets.yaml"]);

    assert_eq!(allowed(command.args(["-s", "settings"])), ["secret"]);
    assert_eq!(allowed(command.args(["-c", "config.env"])), ["file"]);
    assert_eq!(allowed(command.env("AVP_PATH_VALIDATION", "^environment$")), ["environment"]);
    assert_eq!(allowed(command.env("ARGOCD_ENV_avp_path_validation", "^application$")), ["application"]);
}

/// A webhook's `env` entry reaches the process as an ordinary variable, in place of the one from the chart's `envFrom`.
#[test]
fn the_charts_json_outranks_the_environment_in_the_sidecar_and_in_a_plugins_command() {
    let file = write(temp_dir().keep().join("secrets.yaml"), secrets());
    for generate in [json!(["avp", "generate", "."]), json!(["avp", "generate", "app.yaml", "--secrets", file])] {
        let sidecar =
            Sidecar::avp().secrets(&secrets()).plugin_yaml(&plugin(json!({"generate": {"command": generate}})));
        let sidecar = sidecar.env("AVP_PATH_VALIDATION", "^environment$");
        let sidecar = sidecar.env("AVP_SETTINGS_JSON", r#"{"AVP_PATH_VALIDATION": "^file$"}"#).start();
        let render = |text| sidecar.client("own").generate(&upload(&[text]));
        assert_eq!(first(&render("<path:file#key>").unwrap()), "file");
        assert_says(render("<path:environment#key>").unwrap_err().message(), &["disallowed"]);
    }
}

#[test]
fn a_policy_that_the_settings_secret_names_binds_a_plugins_command() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("argocd");
    let policy = write(temp_dir().keep().join("policy.yaml"), "{version: 1, rules: []}");
    cluster.put_secret(&namespace, "settings", &[("AVP_POLICY", policy.to_str().unwrap())]);
    cluster.put_secret(&namespace, "db", &[("password", CANARY)]);
    let own = plugin(json!({"generate": {"command": ["argocd-vault-plugin", "generate", "."]}}));
    let sidecar = Sidecar::avp().kubernetes(&cluster.secret_reader(&namespace).kubeconfig, &namespace);
    let sidecar = sidecar.plugin_yaml(&own).args(["-s", "settings"]).start();
    let status = sidecar.client("own").generate(&upload(&["<path:db#password>"])).unwrap_err();
    assert_says(status.message(), &["the policy does not allow"]);
}

#[test]
fn upstreams_name_takes_its_flags_and_logs_no_value() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("argocd");
    cluster.put_secret(&namespace, "db", &[("password", CANARY)]);
    cluster.put_secret(&namespace, "settings", &[("AVP_TYPE", "vault"), ("VAULT_TOKEN", CANARY)]);
    let files = folder(&[("config.json", r#"{"AVP_TYPE": "kubernetessecret"}"#)]);
    let mut command = avp_as("argocd-vault-plugin");
    command.current_dir(&files).env("KUBECONFIG", cluster.secret_reader(&namespace).kubeconfig);
    command.args([
        "--config-path=config.json",
        "generate",
        "-",
        "--secret-name=outranked",
        "--disable-token-cache",
        "--verbose-sensitive-output",
    ]);
    command.args(["--secret-name", &format!("{namespace}:settings")]);

    let outcome = fill(&mut command, &[&format!("<path:{namespace}:db#password>")]);
    assert!(!outcome.stderr.contains(CANARY), "{}", outcome.stderr);
    assert_eq!(first(&outcome.objects()), CANARY);
}

#[test]
fn an_application_cannot_set_what_the_operator_has_not_listed() {
    let sidecar = Sidecar::avp().secrets(&secrets()).start();
    let render = |name: &str| sidecar.client("avp").generate(&upload(&["<path:file#key>"]).env(name, CANARY));
    for name in ["VAULT_ADDR", "avp_type", "AVP_PATH_VALIDATION", "AVP_APP_SETTINGS", "AVP_POLICY"] {
        let status = render(&format!("ARGOCD_ENV_{name}")).unwrap_err();
        assert_says(status.message(), &[&format!("an Application may not set {}", name.to_uppercase())]);
    }
    assert_eq!(first(&render("ARGOCD_ENV_CLUSTER_NAME").unwrap()), "file");
}

#[test]
fn a_sidecar_follows_its_config_file_and_secrets_file() {
    let files = folder(&[("config.yaml", "AVP_PATH_VALIDATION: ^other$"), ("secrets.yaml", &secrets())]);
    let (config, secrets) = (files.path().join("config.yaml"), files.path().join("secrets.yaml"));
    let sidecar = Sidecar::avp().args(["-c".as_ref(), &*config, "--secrets".as_ref(), &*secrets]).start();
    let render = || sidecar.client("avp").generate(&upload(&["<path:file#key>"]));
    assert_says(render().unwrap_err().message(), &["disallowed by AVP_PATH_VALIDATION"]);
    write(&config, "AVP_PATH_VALIDATION: ^file$");
    write(&secrets, "file: {key: changed}");
    assert_eq!(first(&render().unwrap()), "changed");
}

#[test]
fn settings_that_cannot_be_used_stop_the_program_and_say_why() {
    let files = folder(&[("env-file.yaml", &format!("VAULT_TOKEN={CANARY}")), ("policy.yaml", "version: 1\nrule: []")]);
    let cases: [(&[_], &[_], _); 8] = [
        (&["-c", "absent.yaml"], &[], "cannot read absent.yaml"),
        (&["-c", "env-file.yaml"], &[], "the name of an env file must end in .env"),
        (&["-s", "absent"], &[], "the settings Secret argocd/absent does not exist"),
        (&[], &[("AVP_POLICY", "policy.yaml")], "unknown field `rule`"),
        (&[], &[("AVP_PATH_VALIDATION", "(")], "must be a regular expression"),
        (&[], &[("AVP_SETTINGS_JSON", "[]")], "a JSON object whose values are strings"),
        (&[], &[("AVP_APP_SETTINGS", "AVP_EXEC_COMMAND")], "cannot list AVP_EXEC_COMMAND"),
        (&[], &[("AVP_TRACK_REFS", "true"), ("AVP_RECORDS_NAMESPACE", "argocd")], "other than Argo CD's"),
    ];
    for (flags, variables, words) in cases {
        let mut command = generate(&Cluster::shared().admin_kubeconfig(), "argocd");
        command.current_dir(&files).args(flags).envs(variables.iter().copied());
        assert_says(&fill(&mut command, &["plain"]).failure(), &[words]);
    }
}
