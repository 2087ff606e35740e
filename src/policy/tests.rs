use serde::Deserialize;

use super::*;
use crate::argocd::App;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    about: String,
    rules: serde_yaml::Value,
    project: Option<String>,
    repo: Option<String>,
    app: Option<String>,
    namespace: Option<String>,
    #[serde(default)]
    allowed: Vec<String>,
    #[serde(default)]
    denied: Vec<String>,
    error: Option<String>,
}

#[test]
fn each_case_gets_its_verdicts() {
    for case in serde_yaml::from_str::<Vec<Case>>(include_str!("cases.yaml")).unwrap() {
        let text = format!("version: 1\nrules: {}", serde_json::to_string(&case.rules).unwrap());
        let policy = Policy::parse(&text, "policy.yaml");
        if let Some(words) = case.error {
            let fault = policy.unwrap_err().to_string();
            assert!(fault.contains(&words), "{}: {fault}", case.about);
            continue;
        }
        let app = App {
            project: case.project,
            repo_url: case.repo,
            name: case.app,
            namespace: case.namespace,
            ..App::default()
        };
        let rights = policy.unwrap().rights(&app).unwrap();
        for (secrets, verdict) in [(case.allowed, true), (case.denied, false)] {
            for secret in secrets {
                let (path, key) = secret.split_once('#').unwrap_or((&secret, "key"));
                assert_eq!(
                    rights.allows(&Wanted { path, key, ..Wanted::default() }),
                    verdict,
                    "{}: {secret}",
                    case.about
                );
            }
        }
    }
}

#[test]
fn every_spelling_of_a_repo_has_one_normal_form() {
    for url in [
        "https://git.example.com/team/apps",
        "https://user:token@Git.Example.com:443/team//./%61pps.git/",
        "git@git.example.com:team/apps.git",
        "ssh://git@git.example.com:22/team/apps",
    ] {
        assert_eq!(normal_repo(url).as_deref(), Some("git.example.com/team/apps"), "{url}");
    }
}

#[test]
fn a_file_that_is_no_policy_is_refused_and_not_quoted() {
    for text in ["", "canary", "version: 2\nrules: []", "version: 1", "version: 1\nrules: []\nmode: off"] {
        let fault = Policy::parse(text, "policy.yaml").unwrap_err().to_string();
        assert!(fault.contains("the policy is not valid") && !fault.contains("canary"), "{fault}");
    }
}

#[test]
fn empty_documents_are_ignored_and_a_second_policy_is_refused() {
    let policy = "version: 1\nrules: []\n";
    for text in [format!("{policy}---\n"), format!("---\n# note\n---\n{policy}---\n# end\n")] {
        Policy::parse(&text, "policy.yaml").unwrap();
    }
    let fault = Policy::parse(&format!("{policy}---\n{policy}"), "policy.yaml").unwrap_err().to_string();
    assert!(fault.contains("put all rules in one document"), "{fault}");
}

#[test]
fn a_pattern_that_yaml_misreads_is_told_to_take_quotes() {
    for list in ["\n  - {project}:*", " [*]", "\n  - *:db", "\n  - !argocd:root", " [{a,b}]"] {
        let text = format!("version: 1\nrules:\n- projects: [a]\n  deny:{list}\n");
        let fault = Policy::parse(&text, "policy.yaml").unwrap_err().to_string();
        assert!(fault.contains("in double quotes") && fault.contains("line"), "{fault}");
    }
}
