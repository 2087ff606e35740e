//! A fault fails the whole render, with a message that a user can act on and that holds no value.

use std::{collections::BTreeMap, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::support::{App, Authority, Cluster, GitRepo, RepoServer, Sidecar, free_port};

const VALUE: &str = "canary-3f9a1c77";
const GOOD: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: good}\nstringData: {password: <path:db#password>}\n";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    about: String,
    files: BTreeMap<String, String>,
    message: Vec<String>,
}

#[track_caller]
fn assert_no_value(text: &str) {
    assert!(!text.contains(VALUE) && !text.contains(&BASE64_STANDARD.encode(VALUE)), "a value leaked: {text}");
}

#[test]
fn bad_input_fails_the_whole_render_and_names_the_place_and_the_cause() {
    let cases: Vec<Case> = serde_yaml::from_str(include_str!("bad_input.yaml")).unwrap();
    let repo = GitRepo::with_files(&[("good/good.yaml", GOOD), ("empty/README.md", "No manifests yet.")]);
    for (index, case) in cases.iter().enumerate() {
        let good = if case.files.contains_key("Chart.yaml") { "templates/good.yaml" } else { "good.yaml" };
        repo.write(&format!("{index}/{good}"), GOOD);
        for (name, content) in &case.files {
            repo.write(&format!("{index}/{name}"), content);
        }
    }
    repo.commit();
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("argocd");
    cluster.put_secret(&namespace, "db", &[("password", VALUE)]);
    let account = cluster.secret_reader(&namespace);
    let sidecar = Sidecar::avp().kubernetes(&account.kubeconfig, &namespace).args(["--loglevel=debug"]).start();
    let server = RepoServer::start(sidecar.socket_dir());

    let mut faults = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        let discovered = App::new(&repo, &index.to_string());
        for app in [discovered.clone().plugin("avp"), discovered] {
            let Err(error) = server.generate(&app) else {
                faults.push(format!("{}: it rendered", case.about));
                continue;
            };
            assert_no_value(error.message());
            let missing: Vec<_> = case.message.iter().filter(|part| !error.message().contains(*part)).collect();
            if !missing.is_empty() {
                faults.push(format!("{}: no {missing:?} in\n{}", case.about, error.message()));
            }
        }
    }
    faults.dedup();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));

    let empty = server.generate(&App::new(&repo, "empty").plugin("avp")).unwrap_err();
    assert!(empty.message().contains("manifest") && empty.message().contains("help:"), "{empty}");
    assert_eq!(server.generate(&App::new(&repo, "good")).unwrap()[0]["stringData"]["password"], VALUE);
    assert_no_value(&sidecar.log());
}

/// The error of a good app, when the sidecar's kubeconfig has had one thing replaced.
fn error_with_kubeconfig(from: &str, to: &str) -> String {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace("argocd");
    cluster.put_secret(&namespace, "db", &[("password", VALUE)]);
    let account = cluster.secret_reader(&namespace);
    fs::write(&account.kubeconfig, fs::read_to_string(&account.kubeconfig).unwrap().replace(from, to)).unwrap();
    let sidecar = Sidecar::avp().kubernetes(&account.kubeconfig, &namespace).start();
    let server = RepoServer::start(sidecar.socket_dir());
    let repo = GitRepo::with_files(&[("good.yaml", GOOD)]);

    let message = server.generate(&App::new(&repo, ".")).unwrap_err().message().to_owned();
    assert!(message.contains("Secret/good") && message.contains("help:"), "{message}");
    assert!(!message.contains(&account.token) && !sidecar.log().contains(&account.token));
    message
}

#[test]
fn an_unreachable_api_server_is_named() {
    let address = format!("127.0.0.1:{}", free_port());
    let message = error_with_kubeconfig(Cluster::shared().url(), &format!("https://{address}"));
    assert!(message.contains(&address), "{message}");
}

#[test]
fn an_api_server_with_the_wrong_certificate_is_refused() {
    let (right, wrong) = (Cluster::shared().authority(), Authority::new());
    let message = error_with_kubeconfig(right.file().to_str().unwrap(), wrong.file().to_str().unwrap());
    assert!(message.contains("certificate"), "{message}");
}
