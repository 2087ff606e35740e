//! `spec.source.kustomize`, as the repo-server is sent it.

use std::collections::BTreeMap;

use prost::Message;
use serde::Deserialize;

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Kustomize {
    #[prost(string, tag = "1")]
    name_prefix: String,
    #[prost(string, tag = "2")]
    name_suffix: String,
    #[prost(string, repeated, tag = "3")]
    images: Vec<String>,
    #[prost(btree_map = "string, string", tag = "4")]
    common_labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "6")]
    common_annotations: BTreeMap<String, String>,
    #[prost(bool, tag = "7")]
    force_common_labels: bool,
    #[prost(bool, tag = "8")]
    force_common_annotations: bool,
    #[prost(string, tag = "9")]
    namespace: String,
    #[prost(bool, tag = "10")]
    common_annotations_envsubst: bool,
    #[prost(message, repeated, tag = "11")]
    replicas: Vec<Replica>,
    #[prost(message, repeated, tag = "12")]
    patches: Vec<Patch>,
    #[prost(string, repeated, tag = "13")]
    components: Vec<String>,
    #[prost(bool, tag = "14")]
    label_without_selector: bool,
    #[prost(string, tag = "15")]
    kube_version: String,
    #[prost(string, repeated, tag = "16")]
    api_versions: Vec<String>,
    #[prost(bool, tag = "17")]
    ignore_missing_components: bool,
    #[prost(bool, tag = "18")]
    label_include_templates: bool,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Replica {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, tag = "2")]
    count: Option<Count>,
}

/// Kubernetes' `IntOrString`, as a number.
#[derive(Message, Deserialize)]
#[serde(transparent)]
struct Count {
    #[prost(int32, tag = "2")]
    number: i32,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Patch {
    #[prost(string, tag = "1")]
    path: String,
    #[prost(string, tag = "2")]
    patch: String,
    #[prost(message, tag = "3")]
    target: Option<Selector>,
    #[prost(btree_map = "string, bool", tag = "4")]
    options: BTreeMap<String, bool>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    #[prost(message, tag = "1")]
    #[serde(flatten)]
    id: Option<ResourceId>,
    #[prost(string, tag = "2")]
    annotation_selector: String,
    #[prost(string, tag = "3")]
    label_selector: String,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct ResourceId {
    #[prost(message, tag = "1")]
    #[serde(flatten)]
    gvk: Option<Gvk>,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(string, tag = "3")]
    namespace: String,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Gvk {
    #[prost(string, tag = "1")]
    group: String,
    #[prost(string, tag = "2")]
    version: String,
    #[prost(string, tag = "3")]
    kind: String,
}
