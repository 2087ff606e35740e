//! The stored format. `docs/rotation.md` describes it.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ConfigMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{argocd::App, cluster::ObjectName, policy::normal_repo, secret::SecretId, settings::parse_switch};

const VERSION: u32 = 1;
const LABEL: &str = "avp.kubernetes.io/record";
const KEY: &str = "record.json";
/// Selects the records of this version, and leaves those of another alone.
pub(crate) const SELECTOR: &str = "avp.kubernetes.io/record=1";

/// What one render asked for and saw. It holds no value, and nothing derived from one.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    version: u32,
    pub(crate) app: Owner,
    pub(crate) source: Source,
    /// The `AVP_TYPE`. Empty if no secret was asked for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) store: String,
    /// The Application set some of the store's settings itself, so nobody else can ask as it did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) app_settings: bool,
    pub(crate) secrets: Vec<Sighting>,
}

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq)]
pub(crate) struct Owner {
    namespace: String,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) project: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq)]
pub(crate) struct Source {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) repo: Option<String>,
    #[serde(default)]
    pub(crate) path: String,
    /// Where the record was first made. Later commits that see the same write nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) commit: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Sighting {
    pub(crate) path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) kv_version: Option<String>,
    pub(crate) keys: BTreeSet<String>,
    #[serde(flatten)]
    pub(crate) seen: Seen,
}

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq)]
#[serde(tag = "state", rename_all = "lowercase")]
pub(crate) enum Seen {
    Read {
        /// `None` where the store has no versions.
        #[serde(skip_serializing_if = "Option::is_none")]
        revision: Option<String>,
    },
    Missing,
    /// The store did not answer.
    Unreachable,
    /// The store refused.
    Unread,
}

impl Sighting {
    pub(crate) fn new(secret: &SecretId, keys: BTreeSet<String>, seen: Seen) -> Self {
        let SecretId { path, version, kv_version, .. } = secret.clone();
        Self { path, version, kv_version, keys, seen }
    }
}

impl Record {
    /// `None` unless the render is for an Application.
    pub(crate) fn new(
        app: &App,
        argocd_namespace: &str,
        store: Option<&str>,
        app_settings: bool,
        secrets: Vec<Sighting>,
    ) -> Option<Self> {
        let (namespace, name) = app.identity()?;
        let namespace = namespace.unwrap_or(argocd_namespace).to_owned();
        // Such a render makes two records, and without a commit neither can be taken to replace the other.
        let fills_twice = app.parameters.iter().any(|parameter| {
            parameter.name.eq_ignore_ascii_case("fillValues")
                && parameter.string.as_deref().and_then(parse_switch) != Some(false)
        });
        let record = Self {
            version: VERSION,
            app: Owner { namespace, name: name.to_owned(), project: app.project.clone() },
            source: Source {
                repo: app.repo_url.as_deref().and_then(normal_repo),
                path: app.source_path.clone().unwrap_or_default(),
                commit: app.revision.clone().filter(|_| !fills_twice),
            },
            store: store.unwrap_or_default().to_owned(),
            app_settings,
            secrets,
        };
        record.application().map(|_| record)
    }

    pub(crate) fn application(&self) -> Option<ObjectName> {
        ObjectName::new(&self.app.namespace, &self.app.name)
    }

    /// The name follows from the content, so that replicas agree without ever changing a record.
    pub(super) fn name(&self) -> String {
        let mut content = self.clone();
        content.source.commit = content.source.commit.map(|_| String::new());
        let digest = hex::encode(Sha256::digest(json!(content).to_string()));
        format!("{:.40}-{digest:.32}", self.app.name.replace('.', "-"))
    }

    pub(super) fn to_config_map(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": self.name(), "labels": {LABEL: VERSION.to_string()}},
            "immutable": true,
            "data": {KEY: json!(self).to_string()},
        })
    }

    /// `None` unless it holds a valid record of this version.
    pub(crate) fn from_config_map(object: &ConfigMap) -> Option<Self> {
        serde_json::from_str(object.data.as_ref()?.get(KEY)?).ok().filter(|record: &Self| record.version == VERSION)
    }
}
