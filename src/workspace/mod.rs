//! The repo that a render may read.

use crate::diagnostic::Diagnostic;

/// A file or folder inside the repo, with no link or `..` left in it. `Display` gives it from the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RepoPath(String);

impl std::fmt::Display for RepoPath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone)]
pub(crate) struct Workspace {}

impl Workspace {
    /// The app's folder.
    pub(crate) fn app(&self) -> &RepoPath {
        todo!()
    }

    /// Follows `path` from the folder `from`, or from the repo's root if it starts with `/`.
    /// `None` if nothing is there; a fault if it leaves the repo.
    pub(crate) fn resolve(&self, from: &RepoPath, path: &str) -> Result<Option<RepoPath>, Diagnostic> {
        todo!()
    }

    pub(crate) fn read(&self, file: &RepoPath) -> Result<Vec<u8>, Diagnostic> {
        todo!()
    }
}
