//! Findings for people.

use crate::{
    check::{finding::Finding, rule::Level},
    colour::{BLUE, GREEN, RED, YELLOW},
};

pub(super) fn write(findings: &[Finding]) -> String {
    if findings.is_empty() {
        return String::new();
    }
    let errors = findings.iter().filter(|finding| finding.level == Level::Error).count();
    let count = |number, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
    let summary = format!("{}, {}\n", count(errors, "error"), count(findings.len() - errors, "warning"));
    findings.iter().map(one).chain([summary]).collect()
}

/// The line is an excerpt, so the place is written out, not derived from it.
fn one(finding: &Finding) -> String {
    let Finding { file, line, column, rule, message, help, excerpt, .. } = finding;
    let (level, colour) = match finding.level {
        Level::Error => ("error", RED),
        Level::Warning => ("warning", YELLOW),
    };
    let (start, end) = excerpt.marked;
    let width = |text: &str| text.chars().count();
    let (gutter, lead) = (" ".repeat(line.to_string().len()), " ".repeat(width(&excerpt.source[..start])));
    let (source, marks) =
        (excerpt.source.replace(char::is_control, " "), "^".repeat(width(&excerpt.source[start..end])));
    let mut text =
        format!("{colour}{level}[{rule}]{colour:#}: {message}\n  {BLUE}-->{BLUE:#} {file}:{line}:{column}\n");
    if !source.is_empty() {
        text +=
            &format!("  {BLUE}{line} |{BLUE:#} {source}\n  {BLUE}{gutter} |{BLUE:#} {lead}{colour}{marks}{colour:#}\n");
    }
    text + &format!("  {GREEN}help:{GREEN:#} {help}\n\n")
}
