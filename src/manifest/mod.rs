//! YAML and JSON in and out, read as Kubernetes reads them.

use serde_json::Value;

use crate::{
    diagnostic::{Diagnostic, Report},
    limits::Limits,
};

/// A Kubernetes object.
#[derive(Clone, Debug)]
pub(crate) struct Manifest {
    pub(crate) object: Value,
    /// The file that it came from: Helm's `# Source:` comment, else the name given to [`read`].
    pub(crate) source: Option<String>,
}

/// Every non-null document of a stream, of any shape. `name` is the place in errors.
pub(crate) fn documents(text: &str, name: &str, limits: &Limits) -> Result<Vec<Value>, Diagnostic> {
    todo!()
}

/// The objects of a stream, parsed one at a time so that only one is ever in memory.
/// A document that is no Kubernetes object is a fault, and reading goes on after it.
pub(crate) fn read<'a>(
    text: &'a str,
    name: &'a str,
    limits: &'a Limits,
) -> impl Iterator<Item = Result<Manifest, Diagnostic>> + 'a {
    std::iter::empty()
}

/// One YAML document that YAML 1.1 and 1.2 both read back as `value`. It ends with a newline.
pub(crate) fn to_yaml(value: &Value) -> String {
    todo!()
}
