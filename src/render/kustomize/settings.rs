//! What the operator lets a kustomization do.

use super::git::GitLogins;
use crate::{diagnostic::Diagnostic, settings::Settings};

pub(crate) struct KustomizeSettings {
    pub(super) remote: bool,
    pub(super) helm: bool,
    /// Whether a kustomization may name a file of the repo that is outside its own folder.
    pub(super) loads_from_repo: bool,
    pub(super) git: GitLogins,
}

impl KustomizeSettings {
    pub(crate) fn read(settings: &Settings) -> Result<Self, Diagnostic> {
        let loads_from_repo = match settings.get("AVP_KUSTOMIZE_LOAD_RESTRICTOR") {
            None | Some("folder") => false,
            Some("repo") => true,
            Some(_) => {
                let fault = Diagnostic::config("the setting AVP_KUSTOMIZE_LOAD_RESTRICTOR is not valid");
                return Err(fault.help("it must be folder or repo"));
            }
        };
        Ok(Self {
            remote: settings.switch("AVP_KUSTOMIZE_REMOTE")?.unwrap_or(true),
            helm: settings.switch("AVP_KUSTOMIZE_HELM")?.unwrap_or(false),
            loads_from_repo,
            git: GitLogins::read(settings),
        })
    }
}
