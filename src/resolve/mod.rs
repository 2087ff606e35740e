//! From references to values: authorise, then fetch.

use std::path::PathBuf;

use crate::{
    app::App,
    diagnostic::Report,
    limits::Limits,
    secret::{Reference, Secrets},
    settings::Settings,
    workspace::Workspace,
};

/// What the command line says about stores and policy.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sources {
    /// `--secrets`
    pub(crate) secrets_files: Vec<PathBuf>,
    /// `-c`
    pub(crate) config_path: Option<PathBuf>,
    /// `-s`
    pub(crate) secret_name: Option<String>,
    /// `--policy`
    pub(crate) policy: Option<PathBuf>,
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) context: Option<String>,
}

/// Lives as long as the process, and keeps the stores' logins.
pub(crate) struct Resolver {}

#[derive(Debug, Default)]
pub(crate) struct Resolution {
    /// Holds only keys that were asked for and allowed. A secret that was read has an entry, even if empty.
    pub(crate) secrets: Secrets,
    /// Every denied, unreadable or missing secret, and every missing key that is not optional.
    pub(crate) faults: Report,
    /// Distinct secrets read.
    pub(crate) reads: usize,
}

impl Resolver {
    /// Reads the config file, secrets files and policy. Touches the network only for `-s`.
    pub(crate) async fn new(environment: Settings, sources: Sources) -> Result<Self, Report> {
        todo!()
    }

    /// The operator's settings, merged in argocd-vault-plugin's order of precedence.
    pub(crate) fn settings(&self) -> &Settings {
        todo!()
    }

    /// Those with the Application's on top. Setting one that `AVP_APP_SETTINGS` does not list is a fault.
    pub(crate) fn settings_for(&self, app: &App) -> Result<Settings, Report> {
        todo!()
    }

    pub(crate) fn has_policy(&self) -> bool {
        todo!()
    }

    /// Called once for every render, even one with no references, for which it needs no store.
    pub(crate) async fn resolve(
        &self,
        app: &App,
        workspace: Option<&Workspace>,
        references: &[&Reference],
    ) -> Resolution {
        todo!()
    }

    /// Waits for work that outlives a render, before the process ends.
    pub(crate) async fn finish(&self) {}
}
