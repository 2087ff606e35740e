//! A private folder that lasts as long as one job.

use std::{fs::Permissions, os::unix::fs::PermissionsExt, path::Path};

use crate::diagnostic::Diagnostic;

/// Removed when the last holder lets go. A child that works in it is one of the holders.
#[derive(Clone)]
pub(crate) struct Scratch(std::sync::Arc<tempfile::TempDir>);

impl Scratch {
    pub(crate) fn new(parent: &Path) -> Result<Self, Diagnostic> {
        let failed = |error| Diagnostic::io(format!("make a folder in {}", parent.display()), &error);
        let parent = parent.canonicalize().map_err(failed)?;
        Ok(Self(
            tempfile::Builder::new()
                .prefix("avp-")
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)
                .map_err(failed)?
                .into(),
        ))
    }

    /// Canonical.
    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }
}
