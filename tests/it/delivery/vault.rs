//! An agent that reads Vault.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{
    hub::{ARGOCD, CANARY, HOST, Hub},
    lab::{Agent, Lab, secret},
    search::holds,
};
use crate::{
    stores::Vault,
    support::{App, GitRepo, eventually},
};

/// Declares Vault as the store `corp`, beside the default one.
fn start_agent(lab: &Lab, vault: &Vault) -> Agent {
    lab.put("vault", &[("VAULT_ADDR", &vault.url), ("AVP_AUTH_TYPE", "token"), ("VAULT_TOKEN", "root")]);
    lab.set_policy(&json!({
        "version": 1,
        "stores": {"corp": {"type": "vault", "settingsSecret": "vault"}},
        "rules": [{"targets": ["shop-*"], "allow": ["{namespace}:*", "corp://secret/data/*"]}],
    }));
    Agent::start(lab.command("agent").arg("--poll-interval=1s").env("AVP_STORE_TIMEOUT", "1s"))
}

#[test]
fn a_change_in_vault_is_read_once_for_all_its_templates_and_an_outage_keeps_their_secrets() {
    let (lab, vault) = (Lab::new(), Vault::start());
    vault.write("secret/data/db", json!({"data": {"password": "first"}}));
    lab.put("site", &[("host", "db")]);
    let agent = start_agent(&lab, &vault);
    let names: Vec<_> = (0..30).map(|index| format!("web-{index}")).collect();
    let url = json!({"url": "<path:corp://secret/data/db#password>@<path:site#host>"});
    names.iter().for_each(|name| lab.deliver(&secret(name, url.clone())));
    lab.deliver(&secret("early", json!({"a": "<path:corp://secret/data/late#a | default none>"})));
    names.iter().for_each(|name| drop(lab.wait_for_state(name, "Ready")));
    lab.wait_for_data("early", json!({"a": "none"}));

    let reads = || vault.requests("read", "secret/data/db").len();
    let before = reads();
    vault.write("secret/data/db", json!({"data": {"password": "second"}}));
    names.iter().for_each(|name| lab.wait_for_data(name, json!({"url": "second@db"})));
    assert_eq!(reads() - before, 1);
    vault.write("secret/data/late", json!({"data": {"a": "here"}}));
    lab.wait_for_data("early", json!({"a": "here"}));
    assert!(agent.metric("lookups_total") > 0);

    drop(vault);
    lab.assert_fails("early", "Vault");
    assert_eq!(lab.data("early").unwrap(), json!({"a": "here"}));
}

#[test]
fn the_hub_never_holds_a_value_that_the_spokes_agent_reads() {
    let (spoke, hub, vault) = (Lab::new(), Hub::shared(), Vault::start());
    let only_in_spoke = "Eisvogel5e8a03c6";
    let value = format!("{CANARY} {only_in_spoke}");
    vault.write("secret/data/db", json!({"data": {"password": value}}));

    let manager = spoke.cluster.account(&spoke.namespace, "argocd-manager");
    spoke.cluster.grant(&manager, &spoke.namespace, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]));
    let authority = BASE64_STANDARD.encode(std::fs::read(spoke.cluster.authority().file()).unwrap());
    let config = json!({"bearerToken": manager.token, "tlsClientConfig": {"caData": authority}}).to_string();
    let server = spoke.cluster.url();
    let mut login =
        secret("spoke", json!({"name": "spoke", "server": server, "namespaces": spoke.namespace, "config": config}));
    let labels = json!({"argocd.argoproj.io/secret-type": "cluster"});
    json_patch::merge(&mut login, &json!({"metadata": {"namespace": ARGOCD, "labels": labels}}));
    hub.cluster.apply(&login);

    let web = secret("web", json!({"password": "<path:corp://secret/data/db#password>"}));
    let repo = GitRepo::with_files(&[("web.yaml", &web.to_string())]);
    let app = App { name: "remote".into(), namespace: spoke.namespace.clone(), ..App::new(&repo, ".").plugin("avp") };
    let mut application = hub.argo.application(&app);
    application["spec"]["destination"]["server"] = server.into();
    hub.cluster.apply(&application);
    hub.argo.wait_until_synced("remote");
    hub.wait_for_health("remote", "Progressing");

    let _agent = start_agent(&spoke, &vault);
    hub.wait_for_health("remote", "Healthy");
    assert_eq!(spoke.data("web").unwrap(), json!({"password": value}));
    hub.argo.hard_refresh("remote");
    hub.assert_argo_cd_never_saw_the_canary();
    let history = eventually("etcd has written its log", || {
        Some(hub.cluster.history().concat()).filter(|history| holds(history, HOST) && holds(history, &repo.url()))
    });
    assert!(!holds(&history, only_in_spoke));
}
