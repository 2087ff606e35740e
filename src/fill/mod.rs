//! Finding and filling placeholders. Pure functions.
//!
//! `walk` visits each string of an object. `template` works out, with no value at hand, where the string's
//! placeholders are and what they lie under. A scan stops there; a fill goes on to `render`.

pub(crate) mod annotation;
mod budget;
mod detect;
mod document;
mod encoding;
mod holes;
mod jsonpath;
pub(crate) mod modifier;
pub(crate) mod placeholder;
mod render;
mod scope;
mod template;
#[cfg(test)]
mod tests;
mod unparsed;
mod walk;

use serde_json::Value;

pub(crate) use self::detect::mentions;
use self::walk::Walk;
use crate::{
    diagnostic::Report,
    limits::Limits,
    manifest::Manifest,
    secret::{Reference, Secrets},
};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    /// `AVP_LITERAL`: values go into embedded documents as they are.
    pub(crate) literal: bool,
    pub(crate) limits: Limits,
}

/// What a placeholder becomes.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Values(&'a Secrets),
    /// A visible stand-in, whatever the modifiers.
    Mask,
}

#[derive(Debug, Default)]
pub(crate) struct Scan {
    pub(crate) references: Vec<Reference>,
    pub(crate) faults: Report,
}

/// Every key that [`fill`] will look up. With no reference and no fault, the object stays as it is.
pub(crate) fn scan(manifest: &Manifest, options: &Options) -> Scan {
    let mut walk = Walk::new(None, options);
    walk.manifest(manifest);
    walk.found
}

pub(crate) fn fill(manifest: &Manifest, source: Source<'_>, options: &Options) -> Result<Value, Report> {
    let mut walk = Walk::new(Some(source), options);
    let filled = walk.manifest(manifest);
    walk.found.faults.or(filled.unwrap_or_else(|| manifest.object.clone()))
}

/// [`scan`] for a file that is no manifest. `name` plays the part of a ConfigMap's key.
pub(crate) fn scan_text(name: &str, text: &str, options: &Options) -> Scan {
    let mut walk = Walk::new(None, options);
    walk.text(name, text);
    walk.found
}

pub(crate) fn fill_text(name: &str, text: &str, source: Source<'_>, options: &Options) -> Result<String, Report> {
    let mut walk = Walk::new(Some(source), options);
    let filled = walk.text(name, text);
    walk.found.faults.or(filled.unwrap_or_else(|| text.to_owned()))
}

/// [`scan`] for a tree that is no Kubernetes object, such as Helm values. Annotations mean nothing there.
pub(crate) fn scan_values(name: &str, values: &Value, options: &Options) -> Scan {
    let mut walk = Walk::new(None, options);
    walk.values(name, values);
    walk.found
}

pub(crate) fn fill_values(name: &str, values: &Value, source: Source<'_>, options: &Options) -> Result<Value, Report> {
    let mut walk = Walk::new(Some(source), options);
    let filled = walk.values(name, values);
    walk.found.faults.or(filled.unwrap_or_else(|| values.clone()))
}

/// The start of a name from the repo, short enough for a message.
fn clip(text: &str) -> String {
    const LONGEST: usize = 256;
    let end = text.floor_char_boundary(LONGEST);
    format!("{}{}", &text[..end], if end < text.len() { "…" } else { "" })
}
