//! The chart's agent.

use reqwest::Method;
use serde_json::json;

use super::{Release, chart::template};
use crate::support::{Run, avp, eventually, find};

const AGENT: &str = "avp-agent";
const SIDECAR: &str = "argocd-repo-server";

#[test]
fn an_agent_with_only_the_charts_roles_fills_a_template_in_a_listed_namespace() {
    let release = Release::prepare();
    let (cluster, own) = (release.cluster, release.namespace.as_str());
    let [shop, sources, other] = ["shop", "sources", "other"].map(|prefix| cluster.namespace(prefix));
    cluster.put_secret(own, "agent-login", &[("AVP_TYPE", "kubernetessecret")]);
    cluster.put_secret(&sources, "db", &[("password", "made-up")]);
    let agent =
        json!({"enabled": true, "namespaces": [shop], "sourceNamespaces": [sources], "settingsSecret": "agent-login"});
    release.install(&json!({
        "agent": agent,
        "policy": {
            "version": 1,
            "stores": {"corp": {"type": "vault", "settingsSecret": "corp"}, "dns": {"type": "vault", "settingsSecret": "dns"}},
            "rules": [
                {"targets": [shop], "allow": [format!("{sources}:db"), "corp://*"]},
                {"projects": ["blog"], "allow": ["dns://*"], "store": "vault", "settingsSecret": "vault-{project}"},
            ],
        },
    }));
    let rights: [(&str, &str, &[&str]); 12] = [
        (&shop, "patch secrets", &[AGENT]),
        (&shop, "create events", &[AGENT]),
        (&sources, "watch secrets", &[AGENT]),
        (own, "get secrets agent-login", &[AGENT]),
        (own, "get secrets corp", &[AGENT]),
        (own, "get secrets dns", &[SIDECAR]),
        (own, "get secrets vault-blog", &[SIDECAR]),
        (own, "update leases.coordination.k8s.io avp-agent", &[AGENT]),
        (own, "create leases.coordination.k8s.io", &[AGENT]),
        (own, "update leases.coordination.k8s.io other", &[]),
        (&sources, "patch secrets", &[]),
        (&other, "get secrets", &[]),
    ];
    for (namespace, action, holders) in rights {
        holders.iter().for_each(|account| release.wait_until_it_may(account, namespace, action));
        for account in [SIDECAR, AGENT].iter().filter(|account| !holders.contains(account)) {
            assert!(!release.may(account, namespace, action), "{account} may {action} in {namespace}");
        }
    }

    let _agent = release.start(AGENT);
    let data = json!({"a": format!("<path:{sources}:db#password>")});
    let web = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": shop, "name": "web"}, "stringData": data});
    cluster.apply(&avp().args(["generate", "-", "--delivery=cluster"]).run_with_input(web.to_string()).objects()[0]);
    assert_eq!(eventually("the Secret is made", || cluster.secret_value(&shop, "web", "a")), "made-up");
}

#[test]
fn one_value_installs_a_restricted_agent_for_the_whole_cluster() {
    let release = Release::prepare();
    release.install(&json!({"agent": {"enabled": true}}));
    release.wait_until_it_may(AGENT, "", "watch secrets");
    release.wait_until_it_may(AGENT, "default", "create secrets");
    assert!(!release.may(SIDECAR, "default", "get secrets"));
    let mut pod = release.pod(AGENT);
    pod["metadata"]["generateName"] = json!("pod-");
    let path = format!("/api/v1/namespaces/{}/pods?fieldValidation=Strict", release.namespace);
    let answer = release.cluster.request(Method::POST, &path).json(&pod).send().unwrap();
    assert_eq!(answer.status(), 201, "{}", answer.text().unwrap());
    assert_eq!(pod["spec"]["containers"][0]["image"], concat!("registry.example.com/avp:", env!("CARGO_PKG_VERSION")));
}

#[test]
fn the_agents_settings_lie_over_the_shared_ones_and_never_reach_the_sidecar() {
    let settings = json!({"AVP_TYPE": "vault"});
    let agent = json!({"enabled": true, "settings": {"AVP_TYPE": "awsssm"}});
    let objects = template(&json!({"settings": settings, "agent": agent})).objects();
    let [sidecar, agent] =
        ["avp-settings", "avp-agent-settings"].map(|name| &find(&objects, "ConfigMap", name)["data"]);
    assert_eq!([&sidecar["AVP_TYPE"], &agent["AVP_TYPE"]], ["vault", "awsssm"]);
}

#[test]
fn values_from_before_the_agent_still_render() {
    let objects = template(&json!({"agent": null, "watcher": {"enabled": true}})).objects();
    assert!(objects.iter().all(|object| !object["metadata"]["name"].as_str().unwrap().contains("agent")));
}
