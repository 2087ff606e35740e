//! The rules, and what one of them found.

use serde::Serialize;

use super::file::{Excerpt, Spot};
use crate::diagnostic::Diagnostic;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    Error,
    Warning,
}

#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub(super) name: &'static str,
    pub(super) level: Level,
    pub(super) about: &'static str,
}

const fn error(name: &'static str, about: &'static str) -> Rule {
    Rule { name, level: Level::Error, about }
}

const fn warning(name: &'static str, about: &'static str) -> Rule {
    Rule { name, level: Level::Warning, about }
}

impl Rule {
    pub(super) const MALFORMED: Self = error("malformed-placeholder", "A placeholder does not follow the grammar");
    pub(super) const MODIFIER: Self = error("bad-modifier", "A modifier is unknown, or its argument is wrong");
    pub(super) const YAML: Self = error("broken-by-yaml", "YAML cuts a placeholder short, or cannot read it");
    pub(super) const ANNOTATION: Self = error("bad-annotation", "An annotation of avp's is misspelt or misplaced");
    pub(super) const BASE64: Self = warning("missing-base64", "A placeholder in a Secret's data has no base64encode");
    pub(super) const BYPASSED: Self = warning("plugin-bypassed", "Argo CD renders a path with placeholders natively");
    pub(super) const DOLLAR: Self = warning("dollar-expansion", "Argo CD would expand a $ in a placeholder's value");
    pub(super) const CREDENTIAL: Self = error("literal-credential", "A Secret holds a credential");
    pub(super) const PRIVATE_KEY: Self = error("private-key", "A file holds a private key");
    pub(super) const UNREADABLE: Self = error("unreadable-file", "A manifest is not text, or is too large");
    pub(super) const MISSING: Self = error("missing-secret", "The store lacks a secret or a key");
    pub(super) const DENIED: Self = error("denied", "The policy or the store refuses a secret");
    pub(super) const AUDITED: Self = warning("would-be-denied", "Only mode: audit lets a secret through");
    pub(super) const RENDER: Self = error("render-failed", "A chart does not render");
    pub(super) const MANGLED: Self = error("mangled-placeholder", "A template changes a placeholder");

    pub(super) const ALL: [Self; 15] = [
        Self::MALFORMED,
        Self::MODIFIER,
        Self::YAML,
        Self::ANNOTATION,
        Self::BASE64,
        Self::BYPASSED,
        Self::DOLLAR,
        Self::CREDENTIAL,
        Self::PRIVATE_KEY,
        Self::UNREADABLE,
        Self::MISSING,
        Self::DENIED,
        Self::AUDITED,
        Self::RENDER,
        Self::MANGLED,
    ];
}

/// Its fields are those of `--format json`.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Finding {
    pub(super) file: String,
    pub(super) line: usize,
    pub(super) column: usize,
    pub(super) rule: &'static str,
    pub(crate) level: Level,
    pub(super) message: String,
    pub(super) help: String,
    #[serde(flatten)]
    pub(super) excerpt: Excerpt,
}

impl Finding {
    pub(super) fn new(rule: Rule, spot: &Spot, fault: Diagnostic) -> Self {
        let (line, column) = spot.position();
        Self {
            file: spot.file.name.clone(),
            line,
            column,
            rule: rule.name,
            level: rule.level,
            message: fault.message,
            help: fault.help.unwrap_or_else(|| format!("see {} in docs/check.md", rule.name)),
            excerpt: spot.excerpt(),
        }
    }
}
