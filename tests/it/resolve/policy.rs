//! Tenants, through the real repo-server.

use std::path::PathBuf;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

/// Two projects, each with a namespace of its name that holds the Secret `db`. The sidecar may get every Secret.
struct Tenants {
    cluster: &'static Cluster,
    argocd: String,
    projects: [String; 2],
    account: Account,
    policy: PathBuf,
    sidecar: Sidecar,
}

impl Tenants {
    fn new(rules: Value) -> Self {
        let cluster = Cluster::shared();
        let (argocd, projects) = (cluster.namespace("argocd"), ["red", "blue"].map(|name| cluster.namespace(name)));
        projects.iter().for_each(|name| cluster.put_secret(name, "db", &[("password", format!("{CANARY}-{name}"))]));
        let account = cluster.account(&argocd, "avp");
        cluster.grant(&account, "", json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]));
        let policy = write(temp_dir().keep().join("policy.yaml"), json!({"version": 1, "rules": rules}).to_string());
        let sidecar = Sidecar::avp().kubernetes(&account.kubeconfig, &argocd).env("AVP_POLICY", &policy).start();
        Self { cluster, argocd, projects, account, policy, sidecar }
    }

    fn set_policy(&self, mode: &str, rules: Value) {
        write(&self.policy, json!({"version": 1, "mode": mode, "rules": rules}).to_string());
    }

    fn render(&self, project: &str, text: &str) -> Result<Value, String> {
        let objects = self.sidecar.client("avp").generate(&upload(&[text]).project(project));
        objects.map(|objects| first(&objects).clone()).map_err(|status| status.message().to_owned())
    }
}

/// A manifest for each form of placeholder, all for the key `password` at `path`.
fn forms(path: &str) -> Vec<String> {
    let inline = format!("<path:{path}#password>");
    let object = |kind: &str, annotations: Value, data: Value| {
        let metadata = json!({"name": "app", "annotations": annotations});
        json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data}).to_string()
    };
    let generic = json!({"avp.kubernetes.io/path": path});
    let optional = json!({"avp.kubernetes.io/path": path, "avp.kubernetes.io/remove-missing": "true"});
    vec![
        manifest(&[&inline]),
        manifest(&[&format!("<path:{path}#password#2 | base64encode>")]),
        manifest(&[&format!("a: 1\nb:\n  c: {inline}\n")]),
        manifest(&[&format!(r#"{{"a": "\u003cpath:{path}#password\u003e"}}"#)]),
        manifest(&[&format!("https://host/?a=%3Cpath%3A{}%23password%3E", path.replace(':', "%3A"))]),
        object("ConfigMap", json!({}), json!({&inline: "in a key"})),
        object("Secret", json!({}), json!({"a": BASE64_STANDARD.encode(&inline)})),
        object("ConfigMap", generic.clone(), json!({"a": "<password>"})),
        object("Secret", generic, json!({"a": BASE64_STANDARD.encode("<password>")})),
        object("ConfigMap", optional, json!({"a": "<password>"})),
    ]
}

#[test]
fn two_projects_read_their_own_secrets_and_are_refused_each_others_before_any_read() {
    let tenants = Tenants::new(json!([{"projects": ["*"], "allow": ["{project}:*"]}]));
    let repo = GitRepo::new();
    for owner in &tenants.projects {
        for (index, manifest) in forms(&format!("{owner}:db")).iter().enumerate() {
            repo.write(&format!("{owner}/{index}/app.yaml"), manifest);
        }
        let values = format!("password: <path:{owner}:db#password>");
        repo.write(&format!("{owner}/chart/Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}")
            .write(&format!("{owner}/chart/values.yaml"), &values)
            .write(&format!("{owner}/chart/templates/app.yaml"), manifest(&["{{ .Values.password }}"]));
    }
    repo.commit();
    let server = RepoServer::start(tenants.sidecar.socket_dir());
    let render_all = |project: &str, owner: &str| {
        let app = |folder: &str| App::new(&repo, &format!("{owner}/{folder}")).plugin("avp");
        let fill_values = json!({"name": "avp", "parameters": [{"name": "fillValues", "string": "true"}]});
        let apps = (0..forms("").len()).map(|index| app(&index.to_string()));
        let apps = apps.chain([app("chart"), app("chart").with("plugin", fill_values)]);
        // The tenant's own choices claim to be the owner.
        let apps = apps.map(|app| App { project: project.into(), name: owner.into(), namespace: owner.into(), ..app });
        apps.map(|app| server.generate(&app)).collect::<Vec<_>>()
    };

    let [red, blue] = &tenants.projects;
    for (project, owner) in [(red, blue), (blue, red)] {
        for answer in render_all(project, owner) {
            let refusal = format!("does not allow project {project:?} to read \"{owner}:db#password\"");
            assert_says(answer.unwrap_err().message(), &[&refusal]);
        }
    }
    assert_eq!(tenants.cluster.secret_reads(&tenants.account), 0);

    for project in [red, blue] {
        let value = format!("{CANARY}-{project}");
        for answer in render_all(project, project) {
            let text = json!(answer.unwrap()).to_string();
            assert!(text.contains(&value) || text.contains(&BASE64_STANDARD.encode(&value)), "{text}");
        }
    }
}

#[test]
fn argocd_2_gives_no_project_so_only_a_rule_by_repo_allows() {
    let tenants = Tenants::new(json!([{"projects": ["*"], "allow": ["*"]}]));
    let red = &tenants.projects[0];
    let repo = GitRepo::with_files(&[("app/app.yaml", &manifest(&[&format!("<path:{red}:db#password>")]))]);
    let server = RepoServer::start_with("argocd2", "helm", tenants.sidecar.socket_dir());
    let render = || server.generate(&App { project: red.clone(), ..App::new(&repo, "app").plugin("avp") });
    assert_says(render().unwrap_err().message(), &["unknown project", "select by `repos`"]);

    let by_repo = json!({"repos": [repo.url()], "allow": [format!("{red}:*")]});
    tenants.set_policy("enforce", json!([by_repo]));
    assert_eq!(first(&render().unwrap()), &format!("{CANARY}-{red}"));

    tenants.set_policy("enforce", json!([by_repo, {"projects": ["another"], "deny": ["*:db"]}]));
    assert_says(render().unwrap_err().message(), &["does not allow"]);
}

#[test]
fn audit_mode_logs_what_it_would_deny_and_lets_it_through() {
    let tenants = Tenants::new(json!([]));
    let [red, blue] = &tenants.projects;
    tenants.set_policy("audit", json!([]));
    assert_eq!(tenants.render(red, &format!("<path:{blue}:db#password>")).unwrap(), format!("{CANARY}-{blue}"));
    assert_says(&tenants.sidecar.log(), &["audit: the policy does not allow project", &format!("{blue}:db#password")]);
}

#[test]
fn argocds_own_credentials_need_a_rule_that_names_them() {
    let tenants = Tenants::new(json!([{"projects": ["*"], "allow": ["*"]}]));
    let secret = |name: &str, kind: &str, mut metadata: Value| {
        (metadata["name"], metadata["namespace"]) = (name.into(), tenants.argocd.as_str().into());
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "type": kind, "metadata": metadata, "stringData": {"key": CANARY}});
        tenants.cluster.apply(&secret);
    };
    secret("argocd-secret", "Opaque", json!({}));
    secret("avp-files", "Opaque", json!({}));
    secret("repo", "Opaque", json!({"labels": {"argocd.argoproj.io/secret-type": "repository"}}));
    let account = json!({"annotations": {"kubernetes.io/service-account.name": "avp"}});
    secret("token", "kubernetes.io/service-account-token", account);
    secret("release", "helm.sh/release.v1", json!({}));

    for (name, reads) in [("argocd-secret", 0), ("avp-files", 0), ("repo", 1), ("token", 2), ("release", 3)] {
        let message = tenants.render("red", &format!("<path:{name}#key> <path:{name}#kye>")).unwrap_err();
        assert_says(&message, &["is protected", "with no wildcard"]);
        assert!(!message.contains("has no key"), "{message}");
        assert_eq!(tenants.cluster.secret_reads(&tenants.account), reads);
    }
    tenants.set_policy("enforce", json!([{"projects": ["red"], "allow": ["argocd-secret", "repo", "token#key"]}]));
    for name in ["argocd-secret", "repo", "token"] {
        assert_eq!(tenants.render("red", &format!("<path:{name}#key>")).unwrap(), CANARY);
    }
}
