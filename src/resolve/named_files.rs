//! Secrets files as a stand-in for a named store. Their entries are written as in a placeholder: `corp://PATH`.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    diagnostic::Diagnostic,
    secret::SecretId,
    store::{ReadError, Request, Secret, Store, file::Files},
    workspace::Workspace,
};

pub(super) struct NamedFiles {
    name: String,
    files: Arc<Files>,
}

impl NamedFiles {
    pub(super) fn new(name: &str, files: Arc<Files>) -> Self {
        Self { name: name.to_owned(), files }
    }
}

#[async_trait]
impl Store for NamedFiles {
    fn normalise(&self, secret: &SecretId, _: Option<&Workspace>) -> Result<SecretId, Diagnostic> {
        Ok(SecretId { path: secret.path.trim().to_owned(), ..SecretId::default() })
    }

    fn describe(&self, secret: &SecretId) -> String {
        format!("secret {:?}", secret.path)
    }

    async fn read(&self, request: Request<'_>) -> Result<Secret, ReadError> {
        let entry = SecretId { path: format!("{}://{}", self.name, request.secret.path), ..SecretId::default() };
        self.files.read(Request { secret: &entry, ..request }).await
    }
}
