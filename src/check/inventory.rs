//! All that was found in some files: mistakes, placeholders, and what may be a placeholder but cannot be listed.

use std::path::PathBuf;

use super::{finding::Finding, location::Location, rule::Rule};
use crate::{diagnostic::Diagnostic, secret::Reference};

#[derive(Default)]
pub(crate) struct Inventory {
    pub(super) findings: Vec<Finding>,
    pub(super) occurrences: Vec<Occurrence>,
    pub(super) unlisted: Vec<(Location, Unlisted)>,
    /// Packaged charts. They are costly to inflate, so only a caller that needs their placeholders opens them.
    pub(super) packages: Vec<PathBuf>,
    /// The literal credentials that were found. They are cut out of any message of Helm's that is passed on.
    pub(super) credentials: Vec<String>,
}

/// One placeholder, and where it is written.
pub(super) struct Occurrence {
    pub(super) reference: Reference,
    pub(super) location: Location,
    /// It stands in an Application, and may be meant for that app's own render.
    pub(super) in_application: bool,
}

/// Why only a render can tell which secret is meant.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unlisted {
    /// A template builds the placeholder's path or key.
    Templated,
    /// Its path holds a variable of Argo CD's.
    Variable,
    /// A path annotation reaches its objects, or their generic placeholders reach it, only in a render.
    PathAnnotation,
}

impl Inventory {
    /// Adds a finding, unless a comment silences it.
    pub(super) fn report(&mut self, rule: Rule, location: Location, fault: Diagnostic) {
        if !location.is_silenced(rule.name) {
            self.findings.push(Finding::new(rule, &location, fault));
        }
    }

    /// In the order of their places, each once.
    pub(crate) fn into_findings(mut self) -> Vec<Finding> {
        self.findings.sort();
        self.findings.dedup();
        self.findings
    }
}

impl FromIterator<Self> for Inventory {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, part| {
            all.findings.extend(part.findings);
            all.occurrences.extend(part.occurrences);
            all.unlisted.extend(part.unlisted);
            all.packages.extend(part.packages);
            all.credentials.extend(part.credentials);
            all
        })
    }
}
