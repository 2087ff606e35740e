//! Bytes to text.

use std::borrow::Cow;

use crate::diagnostic::Diagnostic;

/// Decodes UTF-8, or UTF-16 with a byte order mark, and drops the mark.
pub(crate) fn decode<'a>(bytes: &'a [u8], name: &str) -> Result<Cow<'a, str>, Diagnostic> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        _ => Err(Diagnostic::input("the file is not UTF-8 text").at(name).help("save it as UTF-8")),
    }
}
