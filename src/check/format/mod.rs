//! Findings as text.

mod github;
mod plain;
mod sarif;

use clap::ValueEnum;
use serde_json::json;

use super::finding::Finding;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    /// For people
    Plain,
    /// One object with a list of findings
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations in GitHub Actions
    Github,
}

impl Format {
    /// `Plain` has colours, for the caller to keep or drop.
    pub(crate) fn write(self, findings: &[Finding]) -> String {
        match self {
            Self::Plain => plain::write(findings),
            Self::Json => format!("{:#}\n", json!({"version": 1, "findings": findings})),
            Self::Sarif => format!("{:#}\n", sarif::log(findings)),
            Self::Github => findings.iter().map(github::command).collect(),
        }
    }
}
