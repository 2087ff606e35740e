//! `check --apps` beside the real controller, on a monorepo with planted faults.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use super::*;

/// The rules for an app that goes wrong with no error in Argo CD.
const SILENT: [&str; 2] = ["unfilled-placeholder", "missed-path"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Monorepo {
    secrets: BTreeMap<String, BTreeMap<String, String>>,
    policy: String,
    apps: BTreeMap<String, Planted>,
    generated: BTreeMap<String, Option<String>>,
    files: Files,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Planted {
    source: Value,
    project: Option<String>,
    paths: Option<String>,
    fails: Option<String>,
}

impl Planted {
    fn application(&self, name: &str, repo: &GitRepo, argo: &Controller) -> Value {
        let mut app = App { name: name.into(), namespace: argo.namespace.clone(), ..App::new(repo, "") };
        self.source.as_object().unwrap().iter().for_each(|(field, value)| app.source[field] = value.clone());
        app.project = self.project.clone().unwrap_or(app.project);
        let mut application = argo.application(&app);
        if name != "as-text" {
            application["spec"].as_object_mut().unwrap().remove("syncPolicy");
        }
        if let Some(paths) = &self.paths {
            application["metadata"]["annotations"] = json!({"argocd.argoproj.io/manifest-generate-paths": paths});
        }
        application
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or(value.to_string(), str::to_owned)
}

#[test]
fn the_check_names_exactly_the_apps_that_the_controller_turns_red() {
    let (cluster, repo) = (Cluster::shared(), GitRepo::new());
    let namespace = cluster.namespace("gate");
    let text = data("monorepo.yaml").replace("NAMESPACE", &namespace).replace("REPO", &repo.url());
    let Monorepo { secrets, policy, apps, generated, files } = serde_yaml::from_str(&text).unwrap();
    for (name, keys) in &secrets {
        cluster.put_secret(&namespace, name, &Vec::from_iter(keys.iter().map(|(key, value)| (key.as_str(), value))));
    }
    let (account, policy) = (cluster.secret_reader(&namespace), write(temp_dir().keep().join("policy.yaml"), policy));
    let sidecar = Sidecar::avp().kubernetes(&account.kubeconfig, &namespace).env("AVP_POLICY", &policy).start();
    let server = RepoServer::start(sidecar.socket_dir());
    let argo = Controller::start(cluster, &namespace, &server);
    let _sets = argo.start_application_sets(&server);
    argo.create_project("shop");
    for (name, text) in &files {
        repo.write(name, text);
    }
    for (name, planted) in &apps {
        let application = planted.application(name, &repo, &argo);
        repo.write(&format!("apps/{name}.yaml"), serde_yaml::to_string(&application).unwrap());
    }
    // Argo CD renders the parent itself, so the placeholders in its children's parameters reach them as they are.
    let root = App { name: "root".into(), namespace: namespace.clone(), ..App::new(&repo, "apps") };
    let root = argo.application(&root.with("directory", json!({"recurse": true})));
    repo.write("root.yaml", serde_yaml::to_string(&root).unwrap()).commit();
    cluster.apply(&root);

    let mut command = avp();
    command.current_dir(repo.path()).env("KUBECONFIG", &account.kubeconfig).env("ARGOCD_NAMESPACE", &namespace);
    let outcome = command.args(["check", "--apps", "--online", "--format=json", "--policy"]).arg(&policy).run();
    assert!(outcome.code == Some(1) && !format!("{outcome:?}").contains("canary"), "{outcome:?}");
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"));
    let errors = report["findings"].as_array().unwrap().iter().filter(|finding| finding["level"] == "error");
    let errors: Vec<_> = errors.map(|it| ["app", "file", "line", "rule"].map(|field| text_of(&it[field]))).collect();
    let found = errors.iter().map(|[app, file, line, rule]| match file.starts_with("apps/") {
        true => format!("{app}: {file} {rule}"),
        false => format!("{app}: {file}:{line} {rule}"),
    });
    let planted: BTreeMap<_, _> = apps.into_iter().map(|(name, app)| (name, app.fails)).chain(generated).collect();
    let expected = planted.iter().filter_map(|(app, fails)| Some(format!("{app}: {}", fails.as_ref()?)));
    assert_eq!(Vec::from_iter(found).join("\n"), Vec::from_iter(expected).join("\n"), "{}", outcome.stdout);
    assert_eq!(report["apps"], json!({"total": planted.len() + 1, "checked": planted.len() + 1}));

    let is_red = |name: &&str| {
        let status = &argo.wait_for(name, |app| app["status"]["sync"]["status"].is_string())["status"];
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        conditions.any(|condition| text_of(&condition["type"]).ends_with("Error"))
    };
    let red: BTreeSet<_> = planted.keys().map(String::as_str).chain(["root"]).filter(is_red).collect();
    let loud = errors.iter().filter(|[.., rule]| !SILENT.contains(&rule.as_str()));
    assert_eq!(loud.map(|[app, ..]| app.as_str()).collect::<BTreeSet<_>>(), red);
    assert!(red.len() >= 12);

    argo.wait_until_synced("as-text");
    assert_eq!(cluster.secret_value(&namespace, "as-text", "password").unwrap(), "<path:db#password>");
}
