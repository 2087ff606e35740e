//! Secret values, and the names that lead to them.

use std::{collections::BTreeMap, fmt};

/// A value from a store. It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone, PartialEq)]
pub(crate) enum SecretValue {
    /// Text or binary data.
    Bytes(Vec<u8>),
    /// A number, boolean, null, list or mapping. Never a string: that is `Bytes`.
    Typed(serde_json::Value),
}

impl From<serde_json::Value> for SecretValue {
    fn from(value: serde_json::Value) -> Self {
        match value {
            serde_json::Value::String(text) => Self::Bytes(text.into_bytes()),
            typed => Self::Typed(typed),
        }
    }
}

impl fmt::Debug for SecretValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretValue(..)")
    }
}

/// The keys of one secret.
pub(crate) type Values = BTreeMap<String, SecretValue>;

/// What a render fetched, under the names that its placeholders use.
pub(crate) type Secrets = BTreeMap<SecretId, Values>;

/// A secret as a manifest names it. Untrusted, and not yet in normal form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SecretId {
    pub(crate) path: String,
    /// From the placeholder, else from the `secret-version` annotation.
    pub(crate) version: Option<String>,
    /// From the `kv-version` annotation.
    pub(crate) kv_version: Option<String>,
}

/// One use of one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reference {
    pub(crate) secret: SecretId,
    pub(crate) key: String,
    /// Under `remove-missing`, an absent key is no fault.
    pub(crate) optional: bool,
    /// Written as `<key>`, with the path in an annotation.
    pub(crate) generic: bool,
    /// Such as `Secret/argo-repo, stringData.key (templates/repository.yaml)`.
    pub(crate) place: String,
}
