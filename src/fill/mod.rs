//! Finding and filling placeholders. Pure functions.

use serde_json::Value;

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

/// Whether a file may hold a placeholder or an `avp.kubernetes.io/` annotation, under any encoding.
pub(crate) fn mentions(bytes: &[u8]) -> bool {
    todo!()
}

/// Every key that [`fill`] will look up. With no reference and no fault, the object stays as it is.
pub(crate) fn scan(manifest: &Manifest, options: &Options) -> Scan {
    todo!()
}

pub(crate) fn fill(manifest: &Manifest, source: Source<'_>, options: &Options) -> Result<Value, Report> {
    todo!()
}

/// [`scan`] for a file that is no manifest. `name` plays the part of a ConfigMap's key.
pub(crate) fn scan_text(name: &str, text: &str, options: &Options) -> Scan {
    todo!()
}

pub(crate) fn fill_text(name: &str, text: &str, source: Source<'_>, options: &Options) -> Result<String, Report> {
    todo!()
}

/// [`scan`] for a tree that is no Kubernetes object, such as Helm values. Annotations mean nothing there.
pub(crate) fn scan_values(name: &str, values: &Value, options: &Options) -> Scan {
    todo!()
}

pub(crate) fn fill_values(name: &str, values: &Value, source: Source<'_>, options: &Options) -> Result<Value, Report> {
    todo!()
}
