//! Each ApplicationSet of `sets.yaml` goes through the real controller and through `avp apps`, and must give the same.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::scenario::load;
use crate::support::{Cluster, Controller, GitRepo, RepoServer, Run, avp, eventually, folder, temp_dir};

const API: &str = "argoproj.io/v1alpha1";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Suite {
    files: BTreeMap<String, String>,
    clusters: Vec<Value>,
    cases: BTreeMap<String, Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    /// Merged over a set with a whole template. `REPO` stands for the repo's URL.
    spec: Value,
    /// The template of an Application's name, after the set's own name and a dash.
    name: String,
    /// Templates that become annotations.
    #[serde(default)]
    probes: Vec<String>,
    gives: Gives,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Gives {
    Applications(usize),
    /// Both must fail, and avp's message must hold this.
    Error(String),
}

fn application_set(name: &str, case: &Case, namespace: &str, repo: &GitRepo) -> Value {
    let probes: Value =
        case.probes.iter().zip(0..).map(|(probe, at)| (format!("probe-{at}"), probe.as_str())).collect();
    let mut spec = json!({"template": {
        "metadata": {"name": format!("{name}-{}", case.name), "annotations": probes},
        "spec": {
            "project": "default",
            "source": {"repoURL": "REPO", "path": "apps/web"},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": "default"},
        },
    }});
    json_patch::merge(&mut spec, &case.spec);
    let spec: Value = serde_json::from_str(&spec.to_string().replace("REPO", &repo.url())).unwrap();
    json!({"apiVersion": API, "kind": "ApplicationSet", "metadata": {"name": name, "namespace": namespace}, "spec": spec})
}

/// The fields that a template can set. Go leaves out empty ones.
fn comparable(name: &Value, metadata: &Value, spec: &Value) -> (String, Value) {
    fn prune(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.values_mut().for_each(prune);
            fields.retain(|_, field| !field.is_null() && *field != json!({}));
        }
    }
    let mut fields = json!({"labels": metadata["labels"], "annotations": metadata["annotations"], "spec": spec});
    prune(&mut fields);
    (name.as_str().unwrap().to_owned(), fields)
}

#[test]
fn application_sets_give_what_the_real_controller_gives() {
    let Suite { files, clusters, cases } = load("tests/it/apps/sets.yaml");
    let repo = GitRepo::with_files(&Vec::from_iter(files.iter().map(|(name, text)| (name.as_str(), text.as_str()))));
    let (cluster, sockets) = (Cluster::shared(), temp_dir());
    let (namespace, server) = (cluster.namespace("sets"), RepoServer::start(sockets.path()));
    let mut argo = Controller::start(cluster, &namespace, &server);
    // Only its settings and its project are needed: no app is to be rendered, and no listed cluster to be called.
    argo.process.kill();
    for mut secret in clusters {
        json_patch::merge(
            &mut secret,
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace}}),
        );
        cluster.apply(&secret);
    }
    let _controller = argo.start_application_sets(&server);
    let sets: Vec<_> = cases.iter().map(|(name, case)| application_set(name, case, &namespace, &repo)).collect();
    sets.iter().for_each(|set| drop(cluster.apply(set)));

    let secrets = cluster.kubectl().args(["get", "secrets", "-o", "yaml", "-n", &namespace]).run().success();
    let (inputs, list) = (folder(&[("clusters.yaml", &secrets)]), json!({"kind": "List", "items": sets}));
    let mut listing = avp();
    listing.current_dir(repo.path()).args(["apps", "-", "--format=json", "--clusters"]);
    let outcome = listing.arg(inputs.path().join("clusters.yaml")).run_with_input(list.to_string());
    let listed: Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    assert_eq!(listed["notChecked"], json!([]));

    let mut failures = Vec::new();
    for (name, case) in &cases {
        let verdict = eventually(&format!("the controller has judged {name}"), || {
            let set = cluster.get(API, "ApplicationSet", &namespace, name)?;
            set["status"]["conditions"].as_array()?.iter().find(|it| it["type"] == "ResourcesUpToDate").cloned()
        });
        let live = cluster.get(API, "Application", &namespace, "").unwrap();
        let live = live["items"].as_array().unwrap().iter();
        let theirs: BTreeMap<_, _> = live
            .filter(|app| app["metadata"]["ownerReferences"][0]["name"] == **name)
            .map(|app| comparable(&app["metadata"]["name"], &app["metadata"], &app["spec"]))
            .collect();
        let ours =
            listed["apps"].as_array().unwrap().iter().filter(|app| app["parent"] == format!("ApplicationSet/{name}"));
        let ours: BTreeMap<_, _> = ours.map(|app| comparable(&app["name"], app, &app["spec"])).collect();
        let mut errors = listed["errors"].as_array().unwrap().iter().filter_map(|error| error["message"].as_str());
        let error = errors.find(|message| message.starts_with(&format!("ApplicationSet {name}: ")));
        let is_expected = match &case.gives {
            Gives::Applications(count) => verdict["status"] == "True" && error.is_none() && ours.len() == *count,
            Gives::Error(cause) => verdict["status"] == "False" && error.is_some_and(|error| error.contains(cause)),
        };
        if !is_expected || ours != theirs {
            let (said, theirs, ours) = (&verdict["message"], json!(theirs), json!(ours));
            failures.push(format!("== {name}\ncontroller: {said} {theirs}\navp: {error:?} {ours}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
