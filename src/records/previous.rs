//! The calls that `Recorder::record` replaces, kept until their caller has moved.

use std::collections::BTreeSet;

use super::format::{Owner, Record, RecordedSecret, Seen, Source, VERSION};
use crate::{argocd::App, policy::normal_repo, secret::SecretId};

pub(crate) type Sighting = RecordedSecret;

impl RecordedSecret {
    pub(crate) fn new(secret: &SecretId, keys: BTreeSet<String>, seen: Seen) -> Self {
        let SecretId { path, version, kv_version, .. } = secret.clone();
        Self { path, version, kv_version, keys, optional: false, seen }
    }
}

impl Record {
    pub(crate) fn new(app: &App, home: &str, store: Option<&str>, own: bool, secrets: Vec<Sighting>) -> Option<Self> {
        let (namespace, name) = app.identity()?;
        Some(Self {
            version: VERSION,
            app: Owner { namespace: namespace.unwrap_or(home).into(), name: name.into(), project: app.project.clone() },
            source: Source {
                repo: app.repo_url.as_deref().and_then(normal_repo),
                path: app.source_path.clone().unwrap_or_default(),
                commit: app.revision.clone(),
            },
            store: store.unwrap_or_default().to_owned(),
            app_settings: own,
            secrets,
            stores: Default::default(),
        })
    }
}
