//! The `avp.kubernetes.io/` annotations: their spelling, and what they say about an object.

use serde_json::{Map, Value};

use super::{finding::Rule, inspect::Document, skeleton::MARK};
use crate::{
    diagnostic::{Diagnostic, nearest},
    fill::annotation::{KNOWN, PREFIX, REMOVE_MISSING},
    manifest::{self, tree::Node},
    watch::objects::AUTO_REFRESH,
};

/// Those of an object that steer filling, typed as Kubernetes would type them.
pub(super) fn read(document: &mut Document, object: &Node) -> Map<String, Value> {
    let mut read = Map::new();
    for (key, value) in object.get("metadata").map_or(&[][..], |metadata| metadata.entries_of("annotations")) {
        let Some((name, text)) = key.text().filter(|name| KNOWN.contains(name)).zip(value.text()) else { continue };
        if name == REMOVE_MISSING && !matches!(object.string("kind"), Some("Secret" | "ConfigMap")) {
            if crate::fill::annotation::is_true(text) {
                let fault = Diagnostic::input(format!("{name} works only on a Secret or a ConfigMap"));
                document.report(Rule::ANNOTATION, key.span.clone(), fault.help("remove the annotation"));
            }
            continue;
        }
        let written = document.text.get(value.span.clone()).unwrap_or_default();
        let switch = manifest::document(written, document.limits).ok().filter(Value::is_boolean);
        read.insert(name.to_owned(), switch.unwrap_or_else(|| text.into()));
    }
    read
}

pub(super) fn spelling(document: &mut Document, annotations: &[(Node, Node)]) {
    for (key, _) in annotations {
        if let Some(fault) = key.text().and_then(misspelt) {
            document.report(Rule::ANNOTATION, key.span.clone(), fault);
        }
    }
}

pub(super) fn among_labels(document: &mut Document, labels: &[(Node, Node)]) {
    for (key, _) in labels {
        if let Some(name) = key.text().filter(|name| KNOWN.contains(name) || *name == AUTO_REFRESH) {
            let fault = Diagnostic::input(format!("{name} does nothing as a label")).help("move it to annotations");
            document.report(Rule::ANNOTATION, key.span.clone(), fault);
        }
    }
}

fn misspelt(name: &str) -> Option<Diagnostic> {
    let known = || KNOWN.into_iter().chain([AUTO_REFRESH]);
    let split = name.rsplit_once('/').or_else(|| name.rsplit_once('.'));
    let (domain, last) = split.filter(|_| !name.contains(MARK) && !known().any(|it| it == name))?;
    let domain = format!("{}/", domain.to_lowercase());
    let endings = || known().filter_map(|name| name.strip_prefix(PREFIX));
    let near = nearest(last, endings());
    // `app.kubernetes.io` is one letter away, and is everywhere.
    let is_like_ours = ["avp.", "apv.", "avp/"].iter().any(|start| domain.starts_with(start));
    let help = match near {
        Some(near) if is_like_ours => format!("did you mean \"{PREFIX}{near}\"?"),
        None if domain == PREFIX => {
            format!("the names after {PREFIX} are {}", endings().collect::<Vec<_>>().join(", "))
        }
        _ => return None,
    };
    Some(Diagnostic::input(format!("avp does not know the annotation {name:?}")).help(help))
}
