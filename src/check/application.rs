//! Applications that let Argo CD change a placeholder's value.

use super::{
    bypass,
    finding::Rule,
    inspect::{Document, Scope},
    placeholders::Owner,
};
use crate::{diagnostic::Diagnostic, fill::modifier::Modifier, manifest::tree::Node};

pub(super) fn check(document: &mut Document, application: &Node, owner: &Owner) {
    let Some(spec) = application.get("spec") else { return };
    let spec = spec.get("template").and_then(|template| template.get("spec")).unwrap_or(spec);
    // As in Argo CD, `sources` wins over `source`.
    let sources = match spec.items_of("sources") {
        [] => spec.get("source").map_or(&[][..], std::slice::from_ref),
        several => several,
    };
    sources.iter().for_each(|source| dollars(document, source, owner));
    if document.scope == Scope::Everything {
        bypass::in_sources(document, sources);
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
        let annotations = kustomize.get("commonAnnotations").filter(|_| kustomize.is_on("commonAnnotationsEnvsubst"));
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
