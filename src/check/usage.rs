//! Which secrets are used where, and the Roles that allow them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Rule, Survey};
use crate::{
    cluster::ObjectName,
    diagnostic::{Diagnostic, Report},
};

const ROLE: &str = "avp-read-secrets";
const RBAC: &str = "rbac.authorization.k8s.io";

/// Its fields are those of `avp refs --format json`.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Row {
    pub(crate) path: String,
    pub(crate) key: String,
    pub(crate) version: Option<String>,
    pub(crate) file: String,
    pub(crate) line: usize,
    pub(crate) column: usize,
}

impl Survey {
    pub(crate) fn rows(&self) -> BTreeSet<Row> {
        let rows = self.uses.iter().map(|used| {
            let ((line, column), secret) = (used.spot.position(), used.reference.secret.clone());
            let (key, file) = (used.reference.key.clone(), used.spot.file.name.clone());
            Row { path: secret.path, key, version: secret.version, file, line, column }
        });
        rows.collect()
    }

    /// What the rows may lack, a sentence each.
    pub(crate) fn gaps(&self) -> Vec<String> {
        let faults = self.hiding_faults().map(|fault| format!("{fault}; run avp check"));
        let built = self.built.iter().map(|spot| format!("{spot}: a template builds this placeholder; try --render"));
        faults.chain(built).collect()
    }

    /// Applying a Role that lacks a Secret would take a right away.
    pub(crate) fn fit_for_roles(&self) -> Result<(), Diagnostic> {
        let fault = Diagnostic::input("a mistake may hide a Secret, so the Roles could be too small");
        let fault = self.hiding_faults().fold(fault, Diagnostic::at).help("mend what avp check finds there");
        if fault.places.is_empty() { Ok(()) } else { Err(fault) }
    }

    fn hiding_faults(&self) -> impl Iterator<Item = String> {
        const HIDING: [Rule; 6] =
            [Rule::MALFORMED, Rule::MODIFIER, Rule::YAML, Rule::UNREADABLE, Rule::RENDER, Rule::MANGLED];
        let faults = self.findings.iter().filter(|finding| HIDING.iter().any(|rule| rule.name == finding.rule));
        faults.map(|it| format!("{}:{}:{}: {}", it.file, it.line, it.column, it.rule))
    }
}

/// For each namespace, a Role that allows `get` on just these Secrets, and its binding. A secret is a path and a place.
pub(crate) fn roles<'a>(
    secrets: impl IntoIterator<Item = (&'a str, String)>,
    argocd_namespace: &str,
    account: &ObjectName,
) -> Result<Vec<Value>, Report> {
    let (mut names, mut faults) = (BTreeMap::<_, BTreeSet<_>>::new(), Report::default());
    for (path, place) in secrets {
        match ObjectName::from_path(path, argocd_namespace) {
            Ok(name) => drop(names.entry(name.namespace().to_owned()).or_default().insert(name.name().to_owned())),
            Err(fault) => faults.push(fault.at(place).help("--rbac is for Kubernetes Secrets: name or namespace:name")),
        }
    }
    let objects = names.into_iter().flat_map(|(namespace, names)| {
        let (version, metadata) = (format!("{RBAC}/v1"), json!({"name": ROLE, "namespace": namespace}));
        let rule = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": names, "verbs": ["get"]});
        let subject = json!({"kind": "ServiceAccount", "name": account.name(), "namespace": account.namespace()});
        let role = json!({"apiGroup": RBAC, "kind": "Role", "name": ROLE});
        [
            json!({"apiVersion": version, "kind": "Role", "metadata": metadata, "rules": [rule]}),
            json!({"apiVersion": version, "kind": "RoleBinding", "metadata": metadata, "roleRef": role, "subjects": [subject]}),
        ]
    });
    faults.or(objects.collect())
}
