//! The placeholders of one string, and the tokens that stand for them while an embedded document is parsed.
//!
//! A token is a plain word, so the braces and quotes of a placeholder cannot break the document around it. Its
//! random part keeps any text or value from passing for one.

use std::{
    hash::{BuildHasher, RandomState},
    ops::Range,
};

use super::placeholder::{self, Candidate, Flaw, Placeholder};

pub(super) struct Hole {
    /// As it was written, less its encodings.
    pub(super) source: String,
    pub(super) parsed: Result<Placeholder, Flaw>,
    /// False for one in a comment of an embedded document.
    pub(super) used: bool,
}

impl Hole {
    pub(super) fn is_laid_out(&self) -> bool {
        self.parsed.as_ref().is_ok_and(Placeholder::is_laid_out)
    }
}

pub(super) struct Holes {
    pub(super) all: Vec<Hole>,
    prefix: String,
}

impl Holes {
    pub(super) fn new() -> Self {
        Self { all: Vec::new(), prefix: format!("_{:016x}_", RandomState::new().hash_one(())) }
    }

    pub(super) fn token(&self, index: usize) -> String {
        format!("{}{index}_", self.prefix)
    }

    /// Makes a comment of the rest of a YAML line, and can be told from the text's own.
    pub(super) fn comment_mark(&self) -> String {
        format!("#{}#", self.prefix)
    }

    /// Each token in `text`, with the index of its hole.
    pub(super) fn tokens<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Range<usize>, usize)> + 'a {
        text.match_indices(&self.prefix).filter_map(|(start, prefix)| {
            let (digits, _) = text[start + prefix.len()..].split_once('_')?;
            let index = digits.parse().ok().filter(|index| *index < self.all.len())?;
            Some((start..start + prefix.len() + digits.len() + 1, index))
        })
    }

    /// [`placeholder::candidates`], in a text where a token stands for what starts with a `<`.
    pub(super) fn candidates<'a>(&self, text: &'a str, generic: bool) -> impl Iterator<Item = Candidate> + use<'a> {
        let prefix = self.prefix.clone();
        placeholder::candidates(text, generic).map(move |found| match text[found.span.clone()].contains(&prefix) {
            true => Candidate { parsed: Err(Flaw::Unclosed), ..found },
            false => found,
        })
    }

    /// `text` with each token replaced by what `by` gives for its hole.
    pub(super) fn replace(&self, text: &str, by: impl Fn(&Hole) -> &str) -> String {
        let (mut out, mut copied) = (String::new(), 0);
        for (span, index) in self.tokens(text) {
            out += &text[copied..span.start];
            out += by(&self.all[index]);
            copied = span.end;
        }
        out + &text[copied..]
    }
}
