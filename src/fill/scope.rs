//! Where a walk stands: in which object, at which field, and what follows from that.

use std::fmt::Write;

use serde_json::Value;

use super::{
    annotation::{self, Annotations},
    clip,
    document::Format,
    placeholder::Placeholder,
    template::Context,
};
use crate::{
    diagnostic::{Diagnostic, Field, ObjectId, Place},
    secret::SecretId,
};

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

#[derive(Default)]
pub(super) struct Scope<'a> {
    /// `None` in a file that is no manifest.
    object: Option<ObjectId>,
    pub(super) file: Option<&'a str>,
    kind: &'a str,
    is_core: bool,
    pub(super) annotations: Annotations,
    pub(super) path: Vec<Step<'a>>,
}

impl<'a> Scope<'a> {
    pub(super) fn of_file(name: &'a str) -> Self {
        Self { file: Some(name), ..Self::default() }
    }

    pub(super) fn of_object(object: &'a Value, file: Option<&'a str>) -> Self {
        let kind = object["kind"].as_str().unwrap_or_default();
        let name = object["metadata"]["name"].as_str().or(object["metadata"]["generateName"].as_str());
        let namespace = object["metadata"]["namespace"].as_str().map(clip);
        let id = ObjectId { kind: clip(kind), namespace, name: name.map(clip) };
        let is_core = object["apiVersion"] == "v1";
        Self { object: Some(id), file, kind, is_core, annotations: Annotations::of(object), path: Vec::new() }
    }

    pub(super) fn place(&self) -> Place {
        let mut path = String::new();
        for (index, step) in self.path.iter().enumerate() {
            let gap = if index == 0 { "" } else { "." };
            let _ = match step {
                Step::Key(key) => write!(path, "{gap}{}", clip(key)),
                Step::Index(position) => write!(path, "[{position}]"),
            };
        }
        Place::Field(Box::new(Field { object: self.object.clone(), path, file: self.file.map(str::to_owned) }))
    }

    pub(super) fn holds_only_strings(&self) -> bool {
        matches!(self.kind, "Secret" | "ConfigMap")
    }

    pub(super) fn is_list_item(&self) -> bool {
        self.kind.ends_with("List") && matches!(self.path[..], [Step::Key("items"), Step::Index(_)])
    }

    pub(super) fn is_base64_field(&self) -> bool {
        self.is_core
            && matches!(
                (self.kind, &self.path[..]),
                ("Secret", [Step::Key("data"), _]) | ("ConfigMap", [Step::Key("binaryData"), _])
            )
    }

    /// In a Secret or ConfigMap, only the fields that can never be strings take a typed value.
    pub(super) fn keeps_types(&self) -> bool {
        !self.holds_only_strings()
            || matches!(
                self.path[..],
                [Step::Key("data" | "stringData" | "binaryData" | "immutable")]
                    | [Step::Key("metadata"), Step::Key("labels" | "annotations")]
            )
    }

    pub(super) fn value_context(&self) -> Context {
        let generic = self.annotations.path.is_some();
        Context {
            format: if let Some(Step::Key(key)) = self.path.last() { Format::of(key) } else { Format::Unknown },
            generic,
            generic_under_base64: generic && self.kind == "Secret",
            base64_field: self.is_base64_field(),
            ..Context::default()
        }
    }

    /// Whether a missing key removes the entry.
    pub(super) fn is_optional(&self) -> bool {
        self.annotations.remove_missing && matches!(self.path.last(), Some(Step::Key(_)))
    }

    /// As in argocd-vault-plugin, `secret-version` is for generic placeholders alone.
    pub(super) fn secret(&self, found: &Placeholder) -> Result<SecretId, Diagnostic> {
        let Annotations { path, version, kv_version, .. } = &self.annotations;
        let (path, version) = if found.path.is_some() { (&found.path, &found.version) } else { (path, version) };
        let path = path.clone().filter(|path| !path.is_empty()).ok_or_else(|| {
            Diagnostic::input(format!("<{}> has no secret: {} is empty", clip(&found.key), annotation::PATH))
                .help("give the annotation the secret's path")
        })?;
        Ok(SecretId { store: None, path, version: version.clone(), kv_version: kv_version.clone() })
    }
}
