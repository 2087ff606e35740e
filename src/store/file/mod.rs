//! `--secrets`: files that stand in for a store.

mod formats;
#[cfg(test)]
mod tests;
mod tree;

use std::path::PathBuf;

use async_trait::async_trait;

use self::formats::{BitwardenSecret, Contents};
use super::{ReadError, Request, Secret, Store};
use crate::{
    cluster::ObjectName,
    diagnostic::{Diagnostic, Kind},
    secret::{SecretId, SecretValue},
    settings::Reloading,
    workspace::Workspace,
};

/// Its name where other stores have an `AVP_TYPE`.
pub(crate) const TYPE: &str = "file";

/// A later file wins, key by key.
pub(crate) struct Files {
    files: Vec<Reloading<Contents>>,
    argocd_namespace: String,
}

impl Files {
    pub(crate) fn open(paths: &[PathBuf], argocd_namespace: &str) -> Result<Self, Diagnostic> {
        let open = |path: &PathBuf| {
            let namespace = argocd_namespace.to_owned();
            Reloading::open(path, move |text, name| Contents::parse(text, name, &namespace))
        };
        Ok(Self { files: paths.iter().map(open).collect::<Result<_, _>>()?, argocd_namespace: argocd_namespace.into() })
    }

    fn find(&self, request: Request<'_>) -> Result<Option<Secret>, Diagnostic> {
        let mut found = None;
        for file in &self.files {
            let contents = file.current()?;
            if !contents.bitwarden.is_empty() {
                let secret: &mut Secret = found.get_or_insert_default();
                for (key, candidates) in &contents.bitwarden {
                    match choose(candidates, &request.secret.path) {
                        Some(value) => drop(secret.values.insert(key.clone(), value.clone())),
                        None if request.keys.contains(key) => return Err(ambiguous(key)),
                        None => {}
                    }
                }
            }
            if let Some(entry) = contents.secrets.get(&request.secret.path) {
                let secret: &mut Secret = found.get_or_insert_default();
                secret.values.extend(entry.values.clone());
                secret.protected |= entry.protected;
            }
        }
        Ok(found)
    }
}

#[async_trait]
impl Store for Files {
    fn normalise(&self, secret: &SecretId, _: Option<&Workspace>) -> Result<SecretId, Diagnostic> {
        Ok(SecretId { path: normal_path(&secret.path, &self.argocd_namespace), ..SecretId::default() })
    }

    fn describe(&self, secret: &SecretId) -> String {
        match ObjectName::from_path(&secret.path, &self.argocd_namespace) {
            Ok(name) => format!("Secret {name}"),
            Err(_) => format!("secret {:?}", secret.path),
        }
    }

    async fn read(&self, request: Request<'_>) -> Result<Secret, ReadError> {
        self.find(request).map_err(ReadError::Failed)?.ok_or_else(|| {
            let message = format!("{} does not exist in the secrets files", self.describe(request.secret));
            ReadError::NotFound(Diagnostic::new(Kind::NotFound, message).help("add it there, or correct the path"))
        })
    }
}

/// Kubernetes' normal form where the path is a Secret's. Another store's path stays as it is.
fn normal_path(path: &str, argocd_namespace: &str) -> String {
    ObjectName::from_path(path, argocd_namespace).map_or_else(|_| path.trim().to_owned(), |name| name.path())
}

/// Bitwarden's keys answer under any path. They need not be unique, and then a project's id as the path decides.
fn choose<'a>(candidates: &'a [BitwardenSecret], path: &str) -> Option<&'a SecretValue> {
    let in_project = |secret: &BitwardenSecret| secret.project.as_deref() == path.rsplit(':').next();
    let narrow = candidates.iter().any(in_project);
    let mut values = candidates.iter().filter(|secret| !narrow || in_project(secret)).map(|secret| &secret.value);
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}

fn ambiguous(key: &str) -> Diagnostic {
    Diagnostic::config(format!("several Bitwarden secrets have the key {key:?}"))
        .help("list one project with `bws secret list PROJECT_ID`, or use the project's id as the path")
}
