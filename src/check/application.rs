//! Applications that keep placeholders from the plugin, or let Argo CD change their values.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use globset::Glob;

use super::{
    finding::Rule,
    inspect::{self, Document, Scope},
    node::Fields,
    placeholders::Owner,
    walk,
};
use crate::{
    app::{App, OVERRIDES},
    diagnostic::Diagnostic,
    fill::modifier::Modifier,
    limits::Limits,
    manifest::tree::Node,
    render::needs_avp,
    workspace::{Workspace, checkout, path::clean},
};

pub(super) fn check(document: &mut Document, application: &Node, owner: &Owner) {
    let Some(spec) = application.get("spec") else { return };
    let spec = spec.get("template").and_then(|template| template.get("spec")).unwrap_or(spec);
    // As in Argo CD, `sources` wins over `source`.
    let several = spec.items_of("sources");
    for source in several.iter().chain(spec.get("source").filter(|_| several.is_empty())) {
        dollars(document, source, owner);
        if document.scope == Scope::Everything {
            let path = source.string("path").and_then(|path| clean("", path));
            if let Some((root, path)) = checkout(&document.file.path).ok().zip(path) {
                bypass(document, source, &root, &path);
            }
        }
    }
}

/// Whether Argo CD merges this file over the source of an Application, as Image Updater has it do.
pub(super) fn is_overrides(file: &Path) -> bool {
    file.file_name().and_then(OsStr::to_str).is_some_and(|name| name.starts_with(OVERRIDES) && name.ends_with(".yaml"))
}

/// Such a file is the source of the app in its own folder.
pub(super) fn check_overrides(document: &mut Document, source: &Node) {
    let (Ok(root), Ok(file)) = (checkout(&document.file.path), document.file.path.canonicalize()) else { return };
    if let Some(folder) = file.parent().and_then(|folder| folder.strip_prefix(&root).ok()) {
        bypass(document, source, &root, &folder.to_string_lossy());
    }
}

/// The fields that Argo CD's repo-server passes through `Envsubst`.
fn dollars(document: &mut Document, source: &Node, owner: &Owner) {
    let jsonnet = source.get("directory").and_then(|directory| directory.get("jsonnet"));
    let lists =
        [(source.get("helm"), "parameters"), (source.get("plugin"), "env"), (jsonnet, "extVars"), (jsonnet, "tlas")];
    let entries = lists.into_iter().filter_map(|(parent, name)| Some(parent?.items_of(name))).flatten();
    let mut values: Vec<_> = entries.filter_map(|entry| entry.get("value")).collect();
    if let Some(kustomize) = source.get("kustomize") {
        let annotations = kustomize.get("commonAnnotations").filter(|_| is_on(kustomize, "commonAnnotationsEnvsubst"));
        values.extend([kustomize.get("images"), kustomize.get("commonLabels"), annotations].into_iter().flatten());
    }
    for value in values {
        for (span, found) in owner.written(document, value) {
            if !matches!(
                found.modifiers.last(),
                Some(Modifier::Base64Encode | Modifier::Sha256Sum | Modifier::UrlEncode)
            ) {
                let fault = Diagnostic::input("once this is filled, Argo CD takes any $ in the value for a variable")
                    .help("move it to helm.valuesObject, the plugin parameter \"values\" or the app's own files");
                document.report(Rule::DOLLAR, span, fault);
            }
        }
    }
}

fn is_on(options: &Node, name: &str) -> bool {
    options.string(name).is_some_and(|text| text.eq_ignore_ascii_case("true"))
}

fn bypass(document: &mut Document, source: &Node, root: &Path, path: &str) {
    // Argo CD drops options that are all at their zero values.
    let is_set = |value: &Node| match value.text() {
        Some(text) => !matches!(text, "" | "false" | "null"),
        None => !value.items().is_empty() || !value.entries().is_empty(),
    };
    for field in ["helm", "kustomize", "directory"] {
        let Some((key, options)) = source.entry(field) else { continue };
        if !options.entries().iter().any(|(_, value)| is_set(value)) {
            continue;
        }
        if let Some(file) = with_placeholder(root, path, field, options, document.limits) {
            let message = format!("`{field}:` keeps Argo CD from calling the plugin, but {file} has a placeholder");
            let help = format!("remove `{field}:`; docs/rendering.md shows its options as `plugin.parameters`");
            document.report(Rule::BYPASSED, key.span.clone(), Diagnostic::input(message).help(help));
        }
    }
}

/// A file that the native renderer would read, and that holds a placeholder.
fn with_placeholder(root: &Path, path: &str, field: &str, options: &Node, limits: &Limits) -> Option<String> {
    let folder = Some(root.join(path)).filter(|folder| folder.is_dir())?;
    let files: Vec<_> = match field {
        "kustomize" => {
            let workspace = Workspace::on_disk(root.to_owned(), path, *limits).ok()?;
            return needs_avp(&workspace, &App::default()).filter(|why| !why.starts_with("undecided"));
        }
        "helm" => {
            let named = options.items_of("valueFiles").iter().filter_map(Node::text);
            let named = named.filter_map(|name| clean(if name.starts_with('/') { "" } else { path }, name));
            let own = ["values.yaml", "templates", "charts"].map(|name| folder.join(name));
            own.into_iter().chain(named.map(|name| root.join(name))).flat_map(|at| walk::below(&at, None)).collect()
        }
        _ => {
            let glob =
                |name| Some(Glob::new(options.string(name).filter(|glob| !glob.is_empty())?).ok()?.compile_matcher());
            let (include, exclude) = (glob("include"), glob("exclude"));
            let is_read = |name: &Path| {
                include.as_ref().is_none_or(|glob| glob.is_match(name))
                    && !exclude.as_ref().is_some_and(|glob| glob.is_match(name))
            };
            let files = walk::below(&folder, (!is_on(options, "recurse")).then_some(1));
            files.filter(|file| file.strip_prefix(&folder).is_ok_and(is_read)).collect()
        }
    };
    let holds_one = |file: &&PathBuf| {
        let survey = inspect::file(file, limits, Scope::OwnText).ok().flatten();
        survey.is_some_and(|survey| !survey.built.is_empty() || survey.uses.iter().any(|used| !used.in_application))
    };
    Some(files.iter().find(holds_one)?.strip_prefix(root).ok()?.display().to_string())
}
