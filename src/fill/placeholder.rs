//! The grammar: `<path:PATH#KEY[#VERSION] [| MODIFIER]…>`, and `<KEY [| MODIFIER]…>` under the path annotation.

use std::ops::Range;

use super::{
    clip,
    modifier::{self, Modifier},
};
use crate::diagnostic::{Diagnostic, nearest};

pub(crate) const OPENING: &str = "<path:";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Placeholder {
    /// `None` in a generic placeholder.
    pub(crate) path: Option<String>,
    pub(crate) key: String,
    pub(crate) version: Option<String>,
    pub(crate) modifiers: Vec<Modifier>,
}

/// What keeps a candidate from being a placeholder.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Flaw {
    /// The line ends, or another `<` comes, before the `>`.
    Unclosed,
    /// No `#`, as in a Flask route.
    NoKey,
    /// An empty path, key or version, or a third `#`.
    Malformed,
    EmptyModifier,
    UnknownModifier(String),
    BadArgument {
        modifier: &'static str,
        why: String,
    },
}

/// Text that starts like a placeholder.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Candidate {
    /// In bytes, with the brackets.
    pub(crate) span: Range<usize>,
    pub(crate) parsed: Result<Placeholder, Flaw>,
}

/// Everything in `text` that starts with `<path:` and, if `generic`, every other `<word>`. None spans lines.
pub(crate) fn candidates(text: &str, generic: bool) -> impl Iterator<Item = Candidate> {
    let mut next = 0;
    std::iter::from_fn(move || {
        loop {
            let start = next + memchr::memchr(b'<', &text.as_bytes()[next..])?;
            let inline = text[start..].starts_with(OPENING);
            next = start + 1;
            if !inline && !generic {
                continue;
            }
            let (length, closed) = extent(&text[next..]);
            let body = &text[next..next + length];
            next += length + usize::from(closed);
            if closed && !body.trim().is_empty() {
                return Some(Candidate { span: start..next, parsed: parse(body, generic) });
            } else if inline {
                return Some(Candidate { span: start..next, parsed: Err(Flaw::Unclosed) });
            }
        }
    })
}

/// The length of the body, and whether a `>` follows it. A JSONPath filter may hold one `<` or `>`.
fn extent(rest: &str) -> (usize, bool) {
    let (mut in_modifiers, mut in_filter) = (false, false);
    for (at, byte) in rest.bytes().enumerate() {
        match byte {
            b'|' => in_modifiers = true,
            b'(' if in_modifiers && rest[..at].ends_with("[?") => in_filter = true,
            b')' => in_filter = false,
            b'<' | b'>' if in_filter && rest[at..].bytes().take(256).any(|byte| byte == b')') => in_filter = false,
            b'>' => return (at, true),
            b'<' | b'\n' | b'\r' => return (at, false),
            _ => {}
        }
    }
    (rest.len(), false)
}

fn parse(body: &str, generic: bool) -> Result<Placeholder, Flaw> {
    let mut parts = body.split('|').map(str::trim);
    let target = parts.next().unwrap_or_default();
    let fields: Vec<_> = target.strip_prefix("path:").map_or(Vec::new(), |rest| rest.splitn(4, '#').collect());
    let fields: Vec<_> = fields.into_iter().map(str::trim).collect();
    let (path, key, version) = match fields[..] {
        [] | [_] if generic && !target.is_empty() => (None, target, None),
        [_] => return Err(Flaw::NoKey),
        _ if fields.contains(&"") => return Err(Flaw::Malformed),
        [path, key] => (Some(path), key, None),
        [path, key, version] => (Some(path), key, Some(version)),
        _ => return Err(Flaw::Malformed),
    };
    let modifiers = parts.map(Modifier::parse).collect::<Result<_, _>>()?;
    Ok(Placeholder { path: path.map(Into::into), key: key.into(), version: version.map(Into::into), modifiers })
}

impl Candidate {
    /// The source of an unclosed or malformed one that is no other text. No route has a `#`, and a quote or a blank
    /// before it shows other text, as in `grep "<path:" . # all`.
    pub(crate) fn broken_reference<'a>(&self, text: &'a str) -> Option<&'a str> {
        let source = text.get(self.span.clone())?;
        let (path, rest) = source.split_once('#')?;
        if path.contains(['"', '\'', '`', '[', '*']) || path.ends_with([' ', '\t']) {
            return None;
        }
        match self.parsed {
            Err(Flaw::Malformed) => Some(source),
            // What follows the key is left out: it may be a credential.
            Err(Flaw::Unclosed) if path != OPENING => {
                source.strip_suffix(rest.trim_start_matches(|c: char| c.is_alphanumeric() || "_-.".contains(c)))
            }
            _ => None,
        }
    }
}

impl Placeholder {
    pub(crate) fn is_escaped(&self) -> bool {
        self.modifiers.iter().any(|modifier| matches!(modifier, Modifier::Quote | Modifier::JsonEscape))
    }

    /// Whether its author lays the value out, so that it goes into an embedded document as it is.
    pub(crate) fn is_laid_out(&self) -> bool {
        self.modifiers.iter().any(|modifier| matches!(modifier, Modifier::Raw | Modifier::Indent(_)))
    }
}

impl Flaw {
    /// Whether it may be other text that only starts like a placeholder. See also [`Candidate::broken_reference`].
    pub(crate) fn may_be_text(&self) -> bool {
        matches!(self, Self::Unclosed | Self::NoKey | Self::Malformed)
    }

    /// `source` is the candidate as written.
    pub(crate) fn diagnostic(&self, source: &str) -> Diagnostic {
        const FORM: &str = "write <path:PATH#KEY> or <path:PATH#KEY#VERSION>";
        let source = clip(source);
        let (message, help) = match self {
            Self::Unclosed => (
                format!("{source} has no closing >"),
                format!("{FORM} on one line, with no space at which YAML may cut or fold it"),
            ),
            Self::NoKey => (format!("{source} names no key"), FORM.to_owned()),
            Self::Malformed => (format!("{source} is malformed"), FORM.to_owned()),
            Self::EmptyModifier => (format!("{source} has a | with no modifier after it"), "remove the |".to_owned()),
            Self::UnknownModifier(name) => {
                let help = match nearest(name, modifier::NAMES) {
                    Some(near) => format!("did you mean \"{near}\"?"),
                    None => format!("the modifiers are {}", modifier::NAMES.join(", ")),
                };
                (format!("{source} has the unknown modifier \"{name}\""), help)
            }
            Self::BadArgument { modifier, why } => {
                let example = match *modifier {
                    "indent" => " 4",
                    "jsonPath" => " {.field}",
                    _ => "",
                };
                (format!("{modifier} in {source}: {why}"), format!("write it like | {modifier}{example}"))
            }
        };
        Diagnostic::input(message).help(help)
    }
}
