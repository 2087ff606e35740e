//! What a rule found.

use serde::Serialize;

use super::{
    location::{Excerpt, Location},
    rule::{Level, Rule},
};
use crate::diagnostic::Diagnostic;

/// Its fields are those of `--format json`, in the order by which findings are sorted.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Finding {
    /// The Application whose render showed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) app: Option<String>,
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
    pub(super) fn new(rule: Rule, location: &Location, fault: Diagnostic) -> Self {
        let (line, column) = location.position();
        Self {
            app: None,
            file: location.file.name.clone(),
            line,
            column,
            rule: rule.name,
            level: rule.level,
            message: fault.message,
            help: fault.help.unwrap_or_else(|| format!("see {} in docs/check.md", rule.name)),
            excerpt: location.excerpt(),
        }
    }
}
