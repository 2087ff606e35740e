//! The fields of `repository.RepoServerService/GenerateManifest` that tests use.
//!
//! A source deserialises from an Application's `spec.source`. A field that is missing here is refused, not dropped.

use std::collections::BTreeMap;

use prost::Message;
use serde::Deserialize;

use super::kustomize::Kustomize;

#[derive(Message)]
pub struct Request {
    #[prost(message, tag = "1")]
    pub repo: Option<Repository>,
    #[prost(string, tag = "2")]
    pub revision: String,
    #[prost(bool, tag = "3")]
    pub no_cache: bool,
    #[prost(string, tag = "5")]
    pub app_name: String,
    #[prost(string, tag = "8")]
    pub namespace: String,
    #[prost(message, tag = "10")]
    pub source: Option<Source>,
    #[prost(message, tag = "13")]
    pub kustomize_options: Option<KustomizeOptions>,
    #[prost(string, tag = "14")]
    pub kube_version: String,
    #[prost(string, repeated, tag = "15")]
    pub api_versions: Vec<String>,
    #[prost(bool, tag = "18")]
    pub no_revision_cache: bool,
    #[prost(bool, tag = "22")]
    pub has_multiple_sources: bool,
    #[prost(btree_map = "string, message", tag = "23")]
    pub ref_sources: BTreeMap<String, RefTarget>,
    #[prost(string, repeated, tag = "24")]
    pub project_source_repos: Vec<String>,
    #[prost(string, tag = "25")]
    pub project_name: String,
    #[prost(string, tag = "26")]
    pub manifest_generate_paths: String,
}

#[derive(Message)]
pub struct KustomizeOptions {
    #[prost(string, tag = "1")]
    pub build_options: String,
}

#[derive(Message, PartialEq)]
pub struct RefTarget {
    #[prost(message, tag = "1")]
    pub repo: Option<Repository>,
    #[prost(string, tag = "2")]
    pub target_revision: String,
}

#[derive(Message)]
pub struct Response {
    #[prost(string, repeated, tag = "1")]
    pub manifests: Vec<String>,
    #[prost(string, tag = "6")]
    pub source_type: String,
}

#[derive(Message, PartialEq)]
pub struct Repository {
    #[prost(string, tag = "1")]
    pub repo: String,
    /// Skips the check of the server's certificate.
    #[prost(bool, tag = "7")]
    pub insecure: bool,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Source {
    #[prost(string, tag = "1")]
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    #[prost(string, tag = "2")]
    path: String,
    #[prost(string, tag = "4")]
    pub target_revision: String,
    #[prost(message, tag = "7")]
    helm: Option<Helm>,
    #[prost(message, tag = "8")]
    kustomize: Option<Kustomize>,
    #[prost(message, tag = "10")]
    directory: Option<Directory>,
    #[prost(message, tag = "11")]
    plugin: Option<Plugin>,
    #[prost(string, tag = "12")]
    chart: String,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Helm {
    #[prost(string, repeated, tag = "1")]
    value_files: Vec<String>,
    #[prost(message, repeated, tag = "2")]
    parameters: Vec<HelmParameter>,
    #[prost(string, tag = "3")]
    release_name: String,
    #[prost(string, tag = "4")]
    values: String,
    #[prost(message, repeated, tag = "5")]
    file_parameters: Vec<Pair>,
    #[prost(bool, tag = "8")]
    ignore_missing_value_files: bool,
    #[prost(bool, tag = "9")]
    skip_crds: bool,
    #[prost(string, tag = "11")]
    namespace: String,
    #[prost(string, tag = "12")]
    kube_version: String,
    #[prost(string, repeated, tag = "13")]
    api_versions: Vec<String>,
    #[prost(bool, tag = "14")]
    skip_tests: bool,
    #[prost(bool, tag = "15")]
    skip_schema_validation: bool,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct HelmParameter {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
    #[prost(bool, tag = "3")]
    force_string: bool,
}

/// A plugin's variable, or a file parameter.
#[derive(Message, Deserialize)]
#[serde(deny_unknown_fields)]
struct Pair {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    #[serde(alias = "path")]
    value: String,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Directory {
    #[prost(bool, tag = "1")]
    recurse: bool,
    #[prost(message, tag = "2")]
    jsonnet: Option<Jsonnet>,
    #[prost(string, tag = "3")]
    exclude: String,
    #[prost(string, tag = "4")]
    include: String,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Jsonnet {
    #[prost(message, repeated, tag = "1")]
    ext_vars: Vec<JsonnetVariable>,
    #[prost(message, repeated, tag = "2")]
    tlas: Vec<JsonnetVariable>,
    #[prost(string, repeated, tag = "3")]
    libs: Vec<String>,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct JsonnetVariable {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
    #[prost(bool, tag = "3")]
    code: bool,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Plugin {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    env: Vec<Pair>,
    #[prost(message, repeated, tag = "3")]
    parameters: Vec<PluginParameter>,
}

#[derive(Message, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PluginParameter {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, tag = "3")]
    map: Option<Map>,
    #[prost(message, tag = "4")]
    array: Option<Array>,
    #[prost(string, optional, tag = "5")]
    string: Option<String>,
}

#[derive(Message, Deserialize)]
struct Map(#[prost(btree_map = "string, string", tag = "1")] BTreeMap<String, String>);

#[derive(Message, Deserialize)]
struct Array(#[prost(string, repeated, tag = "1")] Vec<String>);
