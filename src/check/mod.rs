//! Finds mistakes before the commit. `docs/check.md` lists the rules.
//!
//! Each file is judged by itself and by what is on disk, never by which other files were named.

mod annotations;
mod application;
mod bypass;
pub(crate) mod charts;
mod credentials;
mod embedded;
mod file;
mod finding;
pub(crate) mod format;
mod inspect;
mod keys;
mod placeholders;
mod skeleton;
pub(crate) mod stores;
mod typos;
pub(crate) mod usage;
mod walk;

use std::path::PathBuf;

pub(crate) use self::finding::{Finding, Level};
use self::{file::Spot, finding::Rule};
use crate::{
    diagnostic::{Diagnostic, Report},
    limits::Limits,
    secret::Reference,
};

/// One placeholder, and where it is written.
pub(crate) struct Use {
    reference: Reference,
    spot: Spot,
    /// It stands in an Application, and may be meant for that app's own render.
    in_application: bool,
}

#[derive(Default)]
pub(crate) struct Survey {
    findings: Vec<Finding>,
    uses: Vec<Use>,
    /// Placeholders whose path or key comes from a template.
    built: Vec<Spot>,
    /// The credentials that were found, to be kept out of other programs' words.
    literals: Vec<String>,
}

impl Survey {
    /// Reads these files, and those in these folders that no `.gitignore` names.
    pub(crate) fn of(paths: &[PathBuf], limits: &Limits) -> Result<Self, Report> {
        let surveys = walk::files(paths, |path| inspect::file(path, limits, inspect::Scope::Everything))?;
        let mut all = Self::default();
        for survey in surveys {
            all.findings.extend(survey.findings);
            all.uses.extend(survey.uses);
            all.built.extend(survey.built);
            all.literals.extend(survey.literals);
        }
        Ok(all)
    }

    fn report(&mut self, rule: Rule, spot: Spot, fault: Diagnostic) {
        if !spot.is_silenced(rule.name) {
            self.findings.push(Finding::new(rule, &spot, fault));
        }
    }

    /// In the order of their places, each once.
    pub(crate) fn into_findings(mut self) -> Vec<Finding> {
        self.findings.sort();
        self.findings.dedup();
        self.findings
    }
}
