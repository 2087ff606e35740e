//! Inline and cluster delivery give the same bytes.

use std::fs;

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use serde_yaml::Deserializer;

use super::lab::{Agent, Lab, STATE, TEMPLATE};
use crate::support::{Run, avp, folder, project_path, temp_dir, write};

fn table(name: &str) -> Value {
    serde_yaml::from_str(&fs::read_to_string(project_path("tests/cases").join(name)).unwrap()).unwrap()
}

/// The objects of a case. A ConfigMap is tried as a Secret too, with its data as `stringData`.
fn secrets_of(case: &Value) -> Vec<Value> {
    let objects = match (case["input"].as_str(), case.get("object")) {
        (Some(input), _) => Deserializer::from_str(input).map_while(|text| Value::deserialize(text).ok()).collect(),
        (_, Some(object)) => vec![object.clone()],
        _ => vec![json!({"kind": "ConfigMap", "data": {case["key"].as_str().unwrap_or("v"): case["text"]}})],
    };
    let as_secret = |mut object: Value| {
        match object["kind"].as_str()? {
            "Secret" if object["type"] != TEMPLATE => {}
            "ConfigMap" => object["stringData"] = object.as_object_mut()?.remove("data")?,
            _ => return None,
        }
        json_patch::merge(&mut object, &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": null}}));
        Some(object)
    };
    objects.into_iter().filter_map(as_secret).collect()
}

fn essence(secret: Value) -> Value {
    json!([secret["data"], secret["type"], secret["metadata"]["labels"], secret["metadata"]["annotations"]])
}

#[test]
fn every_fill_case_gives_the_same_secret_both_ways_or_fails_both_ways() {
    let (mut filled, mut failed) = (0, 0);
    for name in ["fill.json", "fill-rules.yaml"] {
        let (lab, table) = (Lab::new(), table(name));
        let elsewhere = lab.cluster.namespace("inline");
        // A secrets file cannot hold a null, and a merge drops them.
        let mut secrets = json!({});
        json_patch::merge(&mut secrets, &table["secrets"]);
        let secrets = write(temp_dir().keep().join("secrets.json"), secrets.to_string());
        let stores = json!({"corp": {"type": "kubernetessecret"}});
        let rule = json!({"targets": ["*"], "allow": ["*", "*:*", "corp://*"]});
        lab.set_policy(&json!({"version": 1, "stores": stores, "rules": [rule]}));
        let _agent =
            Agent::start(lab.command("agent").env("ARGOCD_NAMESPACE", "argocd").arg("--secrets").arg(&secrets));
        let create = |namespace: &str, object: Value| {
            let request = lab.cluster.request(Method::POST, &format!("/api/v1/namespaces/{namespace}/secrets"));
            request.json(&object).send().unwrap().error_for_status().ok().map(|answer| answer.json::<Value>().unwrap())
        };
        let cases = table["cases"].as_array().unwrap().iter();
        let objects = cases.flat_map(|case| secrets_of(case).into_iter().map(|it| (it, case["literal"] == true)));
        for (index, (mut object, literal)) in objects.enumerate() {
            let name = format!("case-{index}");
            object["metadata"]["name"] = json!(name);
            let [inline, deferred] = ["inline", "cluster"].map(|delivery| {
                let mut command = avp();
                command.args(["generate", "-", "--delivery", delivery, "--secrets"]).arg(&secrets);
                let outcome = command.env("AVP_LITERAL", literal.to_string()).run_with_input(object.to_string());
                (outcome.code == Some(0)).then(|| outcome.objects().remove(0))
            });
            let Some(template) = deferred.clone().filter(|object| object["type"] == TEMPLATE) else {
                assert_eq!(deferred, inline, "{object}");
                continue;
            };
            create(&lab.namespace, template).unwrap();
            // A few cases have keys that Kubernetes refuses, however they arrive.
            let wanted = inline.and_then(|secret| create(&elsewhere, secret));
            let state = lab.verdict(&name)[STATE].take();
            assert_eq!(state, if wanted.is_some() { "Ready" } else { "Failed" }, "{object}");
            *(if wanted.is_some() { &mut filled } else { &mut failed }) += 1;
            assert_eq!(lab.get(&name).map(essence), wanted.map(essence), "{object}");
        }
    }
    assert!(filled > 80 && failed > 10, "only {filled} Secrets were filled, and {failed} failed");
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

#[test]
fn a_charts_hashes_and_variables_reach_the_agent_and_give_the_inline_bytes() {
    let lab = Lab::new();
    lab.put("prod-db", &[("password", "made-up")]);
    let _agent = lab.start();
    let web = "
apiVersion: v1
kind: Secret
metadata:
  name: web
  namespace: {{ .Values.namespace }}
stringData:
  auth: {{ htpasswd \"ops\" .Values.password | quote }}
  sha: {{ sha256sum .Values.password }}
  plain: <path:${ARGOCD_ENV_STAGE}-db#password>
";
    let chart = folder(&[
        ("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
        ("values.yaml", &json!({"namespace": lab.namespace, "password": "<path:prod-db#password>"}).to_string()),
        ("templates/web.yaml", web),
    ]);
    let [inline, deferred] = ["inline", "cluster"].map(|delivery| {
        let mut generate = lab.command("generate");
        generate.env_remove("AVP_POLICY").env("ARGOCD_ENV_STAGE", "prod");
        generate.arg(chart.path()).args(["--delivery", delivery]).run().objects().remove(0)
    });
    assert_eq!(inline["stringData"]["plain"], "made-up");
    lab.cluster.apply(&deferred);
    lab.wait_for_state("web", "Ready");
    assert_eq!(lab.data("web").unwrap(), inline["stringData"]);
}
