//! Which store answers for a reader. Each is kept, with its login, under the settings that made it.

use std::sync::Arc;

use moka::{policy::EvictionPolicy, sync::Cache};

use super::{named_files::NamedFiles, overrides::concerns_store, retry::RetryPolicy};
use crate::{
    diagnostic::Diagnostic,
    limits::{Limit, Limits},
    policy::{Policy, StoreChoice},
    settings::Settings,
    store::{self, Store, file, file::Files, kubernetes, kubernetes::Kubernetes},
};

const MAX_LOGINS: u64 = 256;
/// Whether a store may log in as the pod.
const AMBIENT: &str = "AVP_AMBIENT_CREDENTIALS";

pub(super) struct Stores {
    /// `--secrets`, which stands in for every other store.
    files: Option<Arc<Files>>,
    kubernetes: Arc<Kubernetes>,
    others: Cache<(String, Settings), Arc<dyn Store>>,
    pub(super) retry: RetryPolicy,
    /// How many secrets one reader may ask for.
    pub(super) limit: Limit,
}

#[derive(Clone)]
pub(super) struct OpenStore {
    /// Its `AVP_TYPE`.
    pub(super) kind: String,
    pub(super) store: Arc<dyn Store>,
    /// Its paths name Kubernetes Secrets, or may do so.
    pub(super) has_objects: bool,
}

/// The layers of settings that pick a store, lowest first.
pub(super) struct Layers<'a> {
    /// The store's name in the policy. `None` is the reader's default store.
    pub(super) name: Option<&'a str>,
    pub(super) operator: &'a Settings,
    pub(super) application: Option<&'a Settings>,
    pub(super) choice: Option<&'a StoreChoice>,
    /// What the `settingsSecret` of that choice holds.
    pub(super) login: Option<Settings>,
}

impl Stores {
    pub(super) fn new(
        files: Option<Files>,
        kubernetes: Arc<Kubernetes>,
        settings: &Settings,
    ) -> Result<Self, Diagnostic> {
        let others = Cache::builder().max_capacity(MAX_LOGINS).eviction_policy(EvictionPolicy::lru()).build();
        let (retry, limit) = (RetryPolicy::read(settings)?, Limits::read(settings)?.secrets);
        Ok(Self { files: files.map(Arc::new), kubernetes, others, retry, limit })
    }

    pub(super) fn has_files(&self) -> bool {
        self.files.is_some()
    }

    pub(super) fn open(&self, layers: &Layers<'_>) -> Result<OpenStore, Diagnostic> {
        let kind = layers.kind();
        let has_objects = kind == kubernetes::TYPE;
        if let Some(files) = self.files.clone() {
            // Secret manifests in the files answer for any name that the policy gives to Kubernetes.
            let (store, has_objects): (Arc<dyn Store>, _) = match layers.name {
                Some(name) if !has_objects || layers.choice.is_none() => {
                    (Arc::new(NamedFiles::new(name, files)), false)
                }
                _ => (files, true),
            };
            return Ok(OpenStore { kind: file::TYPE.into(), store, has_objects });
        }
        let store = match kind.as_str() {
            kubernetes::TYPE => self.kubernetes.clone(),
            _ => {
                let settings = layers.settings();
                let open = || store::open(&kind, &settings);
                self.others.try_get_with((kind.clone(), settings.clone()), open).map_err(Arc::unwrap_or_clone)?
            }
        };
        Ok(OpenStore { kind, store, has_objects })
    }
}

impl Layers<'_> {
    fn kind(&self) -> String {
        let set = self.application.and_then(|own| own.get("AVP_TYPE")).or(self.operator.get("AVP_TYPE"));
        self.choice.map(|choice| choice.kind.as_str()).or(set).unwrap_or(kubernetes::TYPE).to_lowercase()
    }

    /// Whether a path of this store can start like a store's name, as `op://vault/item` does for a program.
    pub(super) fn takes_urls(&self) -> bool {
        self.kind() == "exec"
    }

    /// A tenant with a settings Secret inherits none of the operator's store settings, so it cannot fall back on
    /// the operator's login, nor send that to an address of its own.
    fn settings(&self) -> Settings {
        let for_store = |(name, _): &(&str, &str)| concerns_store(name);
        let application = self.application.into_iter().flat_map(Settings::iter).filter(for_store);
        match &self.login {
            None => self.operator.with(application),
            Some(secret) => {
                let inherited = self.operator.iter().filter(|setting| !for_store(setting));
                let inherited = inherited.chain([(AMBIENT, "false")]);
                Settings::default().with(inherited.chain(application).chain(secret.iter().filter(for_store)))
            }
        }
    }
}

/// A policy whose every `store` is one that exists.
pub(super) fn parse_policy(text: &str, name: &str) -> Result<Policy, Diagnostic> {
    let policy = Policy::parse(text, name)?;
    for (_, choice) in policy.store_choices().filter(|(_, choice)| !choice.kind.eq_ignore_ascii_case(kubernetes::TYPE))
    {
        store::open(&choice.kind, &Settings::default()).map_err(|fault| fault.at(name))?;
    }
    Ok(policy)
}
