//! Making and reading objects, as the administrator.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Method, StatusCode, blocking::RequestBuilder};
use serde_json::{Value, json};

use super::{super::eventually, Cluster};

/// A service account.
pub struct Account {
    pub namespace: String,
    pub name: String,
    /// `system:serviceaccount:NAMESPACE:NAME`
    pub user: String,
    pub token: String,
    pub kubeconfig: PathBuf,
}

impl Cluster {
    /// Creates or updates an object by server-side apply, and returns it.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let path = path(text("/apiVersion"), text("/kind"), text("/metadata/namespace"), text("/metadata/name"));
        let request = self.request(Method::PATCH, &format!("{path}?fieldManager=test&force=true"));
        send(request.header("content-type", "application/apply-patch+yaml").body(object.to_string()))
    }

    /// An object, if it exists. An empty `name` gives a list; an empty `namespace` is the whole cluster.
    #[track_caller]
    pub fn get(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        let answer = self.request(Method::GET, &path(api_version, kind, namespace, name)).send().unwrap();
        (answer.status() != StatusCode::NOT_FOUND).then(|| answer.error_for_status().unwrap().json().unwrap())
    }

    /// Changes an object with a JSON merge patch.
    #[track_caller]
    pub fn patch(&self, api_version: &str, kind: &str, namespace: &str, name: &str, patch: &Value) -> Value {
        let request = self.request(Method::PATCH, &path(api_version, kind, namespace, name));
        send(request.header("content-type", "application/merge-patch+json").body(patch.to_string()))
    }

    #[track_caller]
    pub fn delete(&self, api_version: &str, kind: &str, namespace: &str, name: &str) {
        send(self.request(Method::DELETE, &path(api_version, kind, namespace, name)));
    }

    /// Creates a namespace that no other test has, and returns its name.
    pub fn namespace(&self, prefix: &str) -> String {
        let name = unique(prefix);
        self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        name
    }

    /// Creates a Secret, or replaces its data.
    #[track_caller]
    pub fn put_secret(&self, namespace: &str, name: &str, data: &[(&str, impl AsRef<[u8]>)]) {
        let data: BTreeMap<_, _> = data.iter().map(|(key, value)| (key, BASE64_STANDARD.encode(value))).collect();
        let metadata = json!({"namespace": namespace, "name": name});
        self.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}));
    }

    /// One key of a live Secret, decoded.
    pub fn secret_value(&self, namespace: &str, name: &str, key: &str) -> Option<String> {
        let secret = self.get("v1", "Secret", namespace, name)?;
        Some(String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).unwrap()).unwrap())
    }

    /// A service account, with a token for it. It has no rights until it is granted some.
    pub fn account(&self, namespace: &str, name: &str) -> Account {
        let metadata = json!({"namespace": namespace, "name": name});
        self.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
        let tokens = format!("{}/token", path("v1", "ServiceAccount", namespace, name));
        let issued = send(self.request(Method::POST, &tokens).json(&json!({"spec": {"expirationSeconds": 86_400}})));
        let token = issued["status"]["token"].as_str().unwrap().to_owned();
        Account {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            user: format!("system:serviceaccount:{namespace}:{name}"),
            kubeconfig: self.kubeconfig(json!({"token": token})),
            token,
        }
    }

    /// A new account that may `get` the Secrets of its namespace, and nothing else.
    pub fn secret_reader(&self, namespace: &str) -> Account {
        let account = self.account(namespace, &unique("avp"));
        self.grant(&account, namespace, json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]));
        account
    }

    /// Binds a Role with these rules, or with an empty `namespace` a ClusterRole, and waits until it holds.
    pub fn grant(&self, account: &Account, namespace: &str, rules: Value) {
        let (api, name) = ("rbac.authorization.k8s.io/v1", unique("grant"));
        let kind = if namespace.is_empty() { "ClusterRole" } else { "Role" };
        let metadata = json!({"namespace": namespace, "name": name});
        self.apply(&json!({"apiVersion": api, "kind": kind, "metadata": metadata, "rules": rules}));
        self.apply(&json!({
            "apiVersion": api,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}],
        }));
        let rule = &rules[0];
        let review = json!({"spec": {"user": account.user, "resourceAttributes": {
            "namespace": namespace,
            "group": rule["apiGroups"][0],
            "resource": rule["resources"][0],
            "name": rule["resourceNames"][0],
            "verb": rule["verbs"][0],
        }}});
        let reviews = path("authorization.k8s.io/v1", "SubjectAccessReview", "", "");
        eventually("the API server honours the new role", || {
            (send(self.request(Method::POST, &reviews).json(&review))["status"]["allowed"] == true).then_some(())
        });
    }
}

fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

fn path(api_version: &str, kind: &str, namespace: &str, name: &str) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    let kind = kind.to_lowercase();
    let plural = match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    };
    format!("/{root}/{api_version}{scope}/{plural}/{name}").trim_end_matches('/').to_owned()
}

#[track_caller]
fn send(request: RequestBuilder) -> Value {
    let answer = request.send().unwrap();
    let (status, url) = (answer.status(), answer.url().clone());
    let body = answer.text().unwrap();
    assert!(status.is_success(), "{url}: {status}: {body}");
    serde_json::from_str(&body).unwrap()
}
