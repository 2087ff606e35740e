//! Which store answers for an Application. Each is kept, with its login, under the settings that made it.

use std::sync::Arc;

use moka::{policy::EvictionPolicy, sync::Cache};

use super::overrides::concerns_store;
use crate::{
    diagnostic::Diagnostic,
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
}

#[derive(Clone)]
pub(super) struct OpenStore {
    /// Its `AVP_TYPE`.
    pub(super) kind: String,
    pub(super) store: Arc<dyn Store>,
}

/// The layers of settings that pick a store, lowest first.
pub(super) struct Layers<'a> {
    pub(super) operator: &'a Settings,
    pub(super) application: &'a Settings,
    pub(super) rule: Option<&'a StoreChoice>,
    /// What the rule's `settingsSecret` holds.
    pub(super) rule_secret: Option<Settings>,
}

impl Stores {
    pub(super) fn new(files: Option<Files>, kubernetes: Arc<Kubernetes>) -> Self {
        let others = Cache::builder().max_capacity(MAX_LOGINS).eviction_policy(EvictionPolicy::lru()).build();
        Self { files: files.map(Arc::new), kubernetes, others }
    }

    pub(super) fn has_files(&self) -> bool {
        self.files.is_some()
    }

    pub(super) fn open(&self, layers: &Layers<'_>) -> Result<OpenStore, Diagnostic> {
        if let Some(files) = &self.files {
            return Ok(OpenStore { kind: file::TYPE.into(), store: files.clone() });
        }
        let kind = layers.kind();
        let store = match kind.as_str() {
            kubernetes::TYPE => self.kubernetes.clone(),
            _ => {
                let settings = layers.settings();
                let open = || store::open(&kind, &settings);
                self.others.try_get_with((kind.clone(), settings.clone()), open).map_err(Arc::unwrap_or_clone)?
            }
        };
        Ok(OpenStore { kind, store })
    }
}

impl Layers<'_> {
    fn kind(&self) -> String {
        let set = self.application.get("AVP_TYPE").or(self.operator.get("AVP_TYPE"));
        self.rule.map(|rule| rule.kind.as_str()).or(set).unwrap_or(kubernetes::TYPE).to_lowercase()
    }

    /// A tenant with a settings Secret inherits none of the operator's store settings, so it cannot fall back on
    /// the operator's login, nor send that to an address of its own.
    fn settings(&self) -> Settings {
        let for_store = |(name, _): &(&str, &str)| concerns_store(name);
        let application = self.application.iter().filter(for_store);
        match &self.rule_secret {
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
    for rule in policy.stores().filter(|rule| rule.kind != kubernetes::TYPE) {
        store::open(&rule.kind, &Settings::default()).map_err(|fault| fault.at(name))?;
    }
    Ok(policy)
}
