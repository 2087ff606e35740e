//! Secret values, and the names that lead to them.

use std::{collections::BTreeMap, fmt};

use crate::diagnostic::Place;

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
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SecretId {
    /// The `corp` of `corp://PATH`: a store that the policy declares. `None` is the app's default store.
    pub(crate) store: Option<String>,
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
    /// One key, or [`ALL_KEYS`].
    pub(crate) key: String,
    pub(crate) may_lack: MayLack,
    /// Written as `<key>`, with the path in an annotation.
    pub(crate) generic: bool,
    pub(crate) place: Place,
}

/// The key of `<path:PATH#*>`, which asks for every key of the secret.
pub(crate) const ALL_KEYS: &str = "*";

/// What may be missing without a fault. A denial, or a store that is down, is always a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum MayLack {
    Nothing,
    /// Under the `remove-missing` annotation. The secret itself must exist.
    Key,
    /// Under the modifiers `default` and `optional`: the key, or the whole secret.
    Secret,
}
