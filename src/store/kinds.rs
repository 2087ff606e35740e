//! The values of `AVP_TYPE`, and the settings that belong to the stores.

use std::sync::Arc;

use super::Store;
use crate::{
    diagnostic::{Diagnostic, nearest},
    settings::Settings,
};

pub(super) const AWS: &str = "awssecretsmanager";

const KINDS: [&str; 9] = [
    "kubernetessecret",
    "vault",
    "sops",
    AWS,
    "gcpsecretmanager",
    "azurekeyvault",
    "1passwordconnect",
    "bitwarden",
    "exec",
];

/// argocd-vault-plugin has these too.
const THROUGH_EXEC: [&str; 4] =
    ["ibmsecretsmanager", "yandexcloudlockbox", "keepersecretsmanager", "delineasecretserver"];

/// Makes the store for any `AVP_TYPE` but `kubernetessecret`. It does no I/O, and takes credentials only from `settings`.
pub(crate) fn open(kind: &str, settings: &Settings) -> Result<Arc<dyn Store>, Diagnostic> {
    match kind.to_ascii_lowercase().as_str() {
        #[cfg(feature = "vault")]
        "vault" => Ok(Arc::new(super::vault::Vault::new(settings)?)),
        #[cfg(feature = "sops")]
        "sops" => Ok(Arc::new(super::sops::Sops::new(settings)?)),
        #[cfg(feature = "aws")]
        AWS => Ok(Arc::new(super::aws::Aws::new(settings)?)),
        #[cfg(feature = "gcp")]
        "gcpsecretmanager" => Ok(Arc::new(super::gcp::Gcp::new(settings)?)),
        #[cfg(feature = "azure")]
        "azurekeyvault" => Ok(Arc::new(super::azure::Azure::new(settings)?)),
        #[cfg(feature = "onepassword")]
        "1passwordconnect" => Ok(Arc::new(super::onepassword::OnePassword::new(settings)?)),
        #[cfg(feature = "bitwarden")]
        "bitwarden" => Ok(Arc::new(super::bitwarden::Bitwarden::new(settings)?)),
        #[cfg(feature = "exec")]
        "exec" => Ok(Arc::new(super::exec::Exec::new(settings)?)),
        other => Err(absent(other)),
    }
}

fn absent(kind: &str) -> Diagnostic {
    if THROUGH_EXEC.contains(&kind) {
        return Diagnostic::config(format!("the store {kind} is not built in"))
            .help("set AVP_TYPE=exec, and AVP_EXEC_COMMAND to a program that reads it: see docs/stores.md");
    }
    if KINDS.contains(&kind) {
        return Diagnostic::config(format!("this build of avp leaves out the store {kind}"))
            .help("use the default build, which has every store");
    }
    Diagnostic::config(format!("AVP_TYPE names no store: {kind:?}")).help(match nearest(kind, KINDS) {
        Some(meant) => format!("did you mean {meant:?}?"),
        None => format!("use one of {}", KINDS.join(", ")),
    })
}

/// Whether a placeholder's version is a name that can be moved to another version.
pub(crate) fn is_alias(kind: &str, version: &str) -> bool {
    match kind {
        // An id has 32 to 64 characters, so anything shorter is a staging label.
        AWS => version.len() < 32,
        "gcpsecretmanager" => version.parse::<u64>().is_err(),
        _ => false,
    }
}

/// Whether `name` could give a store its address, identity or program.
///
/// A tenant's store must inherit none of these from the sidecar, so the vendors' prefixes count whole.
pub(crate) fn is_setting(name: &str) -> bool {
    const PREFIXES: [&str; 12] = [
        "VAULT_",
        "SOPS_",
        "AWS_",
        "GOOGLE_",
        "GCE_METADATA_",
        "AZURE_",
        "OP_CONNECT_",
        "BWS_",
        "AVP_K8S_",
        "AVP_EXEC_",
        "AVP_GCP_",
        "AVP_AZURE_",
    ];
    const NAMES: [&str; 10] = [
        "AVP_TYPE",
        "AVP_KV_VERSION",
        "AVP_AUTH_TYPE",
        "AVP_MOUNT_PATH",
        "AVP_ROLE_ID",
        "AVP_SECRET_ID",
        "AVP_GITHUB_TOKEN",
        "AVP_USERNAME",
        "AVP_PASSWORD",
        "AVP_AMBIENT_CREDENTIALS",
    ];
    NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
