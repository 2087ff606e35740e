//! Inline and cluster delivery give the same bytes.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use super::lab::{Agent, Lab};
use crate::support::{Run, avp, project_path, temp_dir, write};

fn table(name: &str) -> Value {
    serde_yaml::from_str(&fs::read_to_string(project_path("tests/cases").join(name)).unwrap()).unwrap()
}

/// The object of a case that fills without a fault, as a Secret. A ConfigMap's data becomes its `stringData`.
fn as_secret(case: &Value, name: String) -> Option<Value> {
    if case["error"].is_array() || case["want"]["error"].is_array() {
        return None;
    }
    let mut object = match (case["input"].as_str(), case.get("object")) {
        (Some(input), _) => serde_yaml::from_str::<Value>(input).ok()?,
        (_, Some(object)) => object.clone(),
        _ => json!({"kind": "ConfigMap", "data": {case["key"].as_str().unwrap_or("v"): case["text"]}}),
    };
    match object["kind"].as_str()? {
        "Secret" if object["type"] != "avp.kubernetes.io/template" => {}
        "ConfigMap" => object["stringData"] = object.as_object_mut()?.remove("data")?,
        _ => return None,
    }
    json_patch::merge(&mut object, &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}));
    object["metadata"].as_object_mut()?.remove("namespace");
    Some(object)
}

#[test]
fn every_fill_case_gives_the_same_secret_both_ways() {
    let mut compared = 0;
    for name in ["fill.json", "fill-rules.yaml"] {
        let (lab, table) = (Lab::new(), table(name));
        let inline = lab.cluster.namespace("inline");
        let secrets = write(temp_dir().keep().join("secrets.json"), table["secrets"].to_string());
        let stores = json!({"corp": {"type": "kubernetessecret"}});
        let rule = json!({"targets": ["*"], "allow": ["*", "*:*", "corp://*"]});
        lab.set_policy(&json!({"version": 1, "stores": stores, "rules": [rule]}));
        let _agent =
            Agent::start(lab.command("agent").env("ARGOCD_NAMESPACE", "argocd").arg("--secrets").arg(&secrets));
        let create = |namespace: &str, object: &Value| {
            let request = lab.cluster.request(Method::POST, &format!("/api/v1/namespaces/{namespace}/secrets"));
            request.json(object).send().unwrap().error_for_status().ok().map(|answer| answer.json::<Value>().unwrap())
        };
        for literal in [false, true] {
            let cases = table["cases"].as_array().unwrap().iter().enumerate();
            let cases = cases.filter(|(_, case)| (case["literal"] == true) == literal);
            let objects = cases.filter_map(|(index, case)| as_secret(case, format!("case-{index}")));
            let input: String =
                objects.map(|object| format!("{}---\n", serde_yaml::to_string(&object).unwrap())).collect();
            if input.is_empty() {
                continue;
            }
            let generate = |delivery: &str| {
                let mut command = avp();
                command.args(["generate", "-", "--delivery", delivery, "--secrets"]).arg(&secrets);
                command.env("AVP_LITERAL", literal.to_string()).run_with_input(&input).objects()
            };
            let deferred = generate("cluster");
            deferred.iter().for_each(|object| drop(create(&lab.namespace, object)));
            for (filled, deferred) in generate("inline").iter().zip(&deferred) {
                let name = filled["metadata"]["name"].as_str().unwrap();
                if deferred["type"] != "avp.kubernetes.io/template" {
                    assert_eq!(filled, deferred);
                    continue;
                }
                // A few cases have keys that Kubernetes refuses, however they arrive.
                let wanted = create(&inline, filled);
                lab.wait_for_state(name, if wanted.is_some() { "Ready" } else { "Failed" });
                let essence = |secret: Value| {
                    json!([
                        secret["data"],
                        secret["type"],
                        secret["metadata"]["labels"],
                        secret["metadata"]["annotations"]
                    ])
                };
                assert_eq!(lab.get(name).map(essence), wanted.map(essence), "{filled}");
                compared += 1;
            }
        }
    }
    eprintln!("{compared} cases");
    assert!(compared > 100, "only {compared} cases were compared");
}

#[test]
fn an_env_value_gives_the_pod_what_it_had_inline() {
    let lab = Lab::new();
    lab.put("db", &[("password", "pa$$word")]);
    let _agent = lab.start();
    let env = json!([
        {"name": "URL", "value": "$$x:<path:db#password>"},
        {"name": "MAYBE", "value": "<path:db#absent | optional>"},
    ]);
    let spec = json!({"containers": [{"name": "app", "image": "app", "env": env}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": lab.namespace, "name": "web"}, "spec": spec});
    let objects = avp().args(["generate", "-", "--delivery=cluster"]).run_with_input(pod.to_string()).objects();
    let applied: Vec<_> = objects.iter().map(|object| lab.cluster.apply(object)).collect();
    let references =
        [0, 1].map(|index| &applied[1]["spec"]["containers"][0]["env"][index]["valueFrom"]["secretKeyRef"]);
    let [url, maybe] = references.map(|reference| reference["key"].as_str().unwrap());
    lab.wait_for_data(references[0]["name"].as_str().unwrap(), json!({url: "$x:pa$$word", maybe: ""}));
}
