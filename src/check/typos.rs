//! Slips that leave a placeholder as text, or make it ask for a key that nobody meant.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::{Rule, Survey, file::File};
use crate::{
    diagnostic::{Diagnostic, nearest},
    fill::placeholder::{Flaw, OPENING},
};

static LOOKALIKE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(< ?([pP][a-zA-Z]{2,4}) ?:)[\w./:-]+#[\w.-]+ ?[>|]").expect("the pattern is valid")
});

/// Each opening such as `<Path:` or `<pth:` that a path and a key follow, outside comments.
pub(super) fn openings(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    LOOKALIKE.captures_iter(text).filter_map(|found| {
        let opening = found.get(1).filter(|it| it.as_str() != OPENING && nearest(&found[2], ["path"]).is_some())?;
        let before = text[..opening.start()].rsplit('\n').next()?;
        (!before.trim_start().starts_with('#') && !before.contains(" #")).then_some(opening)
    })
}

pub(super) fn report_openings(file: &Arc<File>, survey: &mut Survey) {
    for opening in openings(&file.text) {
        let fault = Diagnostic::input(format!("{} starts no placeholder, so this stays as text", opening.as_str()));
        survey.report(Rule::MALFORMED, file.spot(opening.range()), fault.help(format!("write {OPENING}")));
    }
}

/// A key may hold blanks, as 1Password's labels do, but hardly one of these words after them.
pub(super) fn missing_bar(key: &str) -> Option<Diagnostic> {
    const TELLING: [&str; 8] =
        ["base64encode", "base64decode", "jsonPath", "jsonParse", "yamlParse", "jsonEscape", "sha256sum", "urlencode"];
    let modifier = key.split_whitespace().skip(1).find(|word| TELLING.contains(word))?;
    Some(Diagnostic::input(format!("{modifier} is taken for part of the key")).help(format!("write | {modifier}")))
}

/// Among text, `<path:name>` may be a route. One with a `/` or a `:` in its name is none.
pub(super) fn missing_key(written: &str) -> Option<Diagnostic> {
    let path = written.strip_prefix(OPENING)?.strip_suffix('>')?;
    let is_path = path.contains(['/', ':']) && path.chars().all(|c| c.is_ascii_alphanumeric() || "/:._-".contains(c));
    is_path.then(|| Flaw::NoKey.diagnostic(written))
}
