//! A file's text, and places in it.

use std::{
    fmt,
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, OnceLock},
};

use regex::Regex;
use serde::Serialize;

const SILENCER: &str = "avp-check: ignore ";

pub(super) struct File {
    pub(super) path: PathBuf,
    pub(super) name: String,
    pub(super) text: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl File {
    pub(super) fn new(path: &Path, text: String) -> Arc<Self> {
        let name = path.strip_prefix(".").unwrap_or(path).display().to_string();
        Arc::new(Self { path: path.to_owned(), name, text, line_starts: OnceLock::new() })
    }

    pub(super) fn spot(self: &Arc<Self>, span: Range<usize>) -> Spot {
        let span = self.text.floor_char_boundary(span.start)..self.text.floor_char_boundary(span.end);
        Spot { file: self.clone(), span }
    }

    /// The number of the line that holds a byte, from 1, and its bytes without the line break.
    fn line(&self, offset: usize) -> (usize, Range<usize>) {
        let breaks = || memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at + 1);
        let starts = self.line_starts.get_or_init(|| std::iter::once(0).chain(breaks()).collect());
        let number = starts.partition_point(|start| *start <= offset);
        let (start, end) = (starts[number - 1], starts.get(number).copied().unwrap_or(self.text.len()));
        (number, start..start + self.text[start..end].trim_end_matches(['\n', '\r']).len())
    }
}

/// The span is printed, so it must hold nothing that may be a credential. An empty one points at such a value.
#[derive(Clone)]
pub(super) struct Spot {
    pub(super) file: Arc<File>,
    span: Range<usize>,
}

/// A source line that is safe to print.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Excerpt {
    pub(super) source: String,
    #[serde(skip)]
    pub(super) marked: (usize, usize),
}

impl Spot {
    pub(super) fn text(&self) -> &str {
        &self.file.text[self.span.clone()]
    }

    /// The line, and the column in characters.
    pub(super) fn position(&self) -> (usize, usize) {
        let (number, line) = self.file.line(self.span.start);
        (number, self.file.text[line.start..self.span.start].chars().count() + 1)
    }

    /// The line's key, the span and punctuation. Any other text might be a credential that no rule knows.
    pub(super) fn excerpt(&self) -> Excerpt {
        static KEY: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^[ \t]*(?:- +)*(?:["']?[A-Za-z0-9_./-]{1,64}["']?: +|[A-Z_]{1,64}=)?["'\[]{0,2}"#)
                .expect("the pattern is valid")
        });
        let (text, (_, line)) = (&self.file.text, self.file.line(self.span.start));
        let (start, end) = (self.span.start.min(line.end), self.span.end.min(line.end));
        let before = &text[line.start..start];
        let key = KEY.find(before).map_or("", |found| found.as_str());
        let lead = format!("{key}{}", elide(&before[key.len()..]));
        let after = &text[end..line.end];
        let (marked, tail) = match after.strip_prefix(": ") {
            _ if start == end && lead.ends_with('…') => {
                return Excerpt { marked: (key.len(), lead.len()), source: lead };
            }
            _ if start == end => (elide(after), String::new()),
            Some(value) => (&text[start..end], format!(": {}", elide(value))),
            None => (&text[start..end], elide(after).to_owned()),
        };
        Excerpt { source: format!("{lead}{marked}{tail}"), marked: (lead.len(), lead.len() + marked.len()) }
    }

    /// By a comment on its line, or above it on a line that has no finding of its own to silence.
    pub(super) fn is_silenced(&self, rule: &str) -> bool {
        let (text, (_, line)) = (&self.file.text, self.file.line(self.span.start));
        let silencer = |line: Range<usize>| {
            let (before, rules) = text[line].split_once(SILENCER)?;
            rules.split([',', ' ', '\t', '*']).any(|name| name == rule).then_some(before)
        };
        let speaks_for_next = |before: &str| {
            let code = before.trim_end_matches([' ', '\t', '#', '{', '/', '*', '-', '+']);
            code.is_empty() || code.ends_with(" |") || code.ends_with(" >")
        };
        let above = line.start.checked_sub(1).map(|end| self.file.line(end).1);
        silencer(line).is_some() || above.and_then(silencer).is_some_and(speaks_for_next)
    }
}

impl fmt::Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.position();
        write!(f, "{}:{line}:{column}", self.file.name)
    }
}

fn elide(text: &str) -> &str {
    if text.len() <= 4 && text.chars().all(|c| " \"'[]{},:".contains(c)) { text } else { "…" }
}
