//! Listing everything below a folder.

use super::{Node, RepoPath, Workspace, endless, path};
use crate::diagnostic::Diagnostic;

/// What a walk does with a symbolic link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Links {
    /// Lists what it leads to under the link's name, as Helm reads a chart.
    Follow,
    Keep,
}

pub(crate) struct Entry {
    /// From the folder that was walked.
    pub(crate) name: String,
    /// For a link that was kept or leads nowhere, the link itself.
    pub(crate) path: RepoPath,
    pub(crate) node: Node,
}

impl Workspace {
    /// Everything below `folder`, depth first and by name, as Go's `filepath.Walk` goes.
    pub(crate) fn walk(&self, folder: &RepoPath, links: Links) -> Result<Vec<Entry>, Diagnostic> {
        let mut walk = Walk { workspace: self, links, open: Vec::new(), entries: Vec::new(), weight: 0 };
        walk.enter(folder, "")?;
        Ok(walk.entries)
    }

    /// Where a link that a walk kept leads.
    pub(crate) fn target(&self, link: &RepoPath) -> Result<Option<RepoPath>, Diagnostic> {
        self.resolve(&link.parent(), link.file_name())
    }
}

/// How many files a name counts as, so that the limit on files also bounds the memory for their names.
pub(super) fn weight(name: &str) -> usize {
    1 + name.len() / 256
}

struct Walk<'a> {
    workspace: &'a Workspace,
    links: Links,
    open: Vec<RepoPath>,
    entries: Vec<Entry>,
    weight: usize,
}

impl Walk<'_> {
    fn enter(&mut self, folder: &RepoPath, prefix: &str) -> Result<(), Diagnostic> {
        let limits = self.workspace.limits;
        if self.open.contains(folder) {
            return Err(endless(prefix));
        }
        limits.nesting.check(self.open.len()).map_err(|fault| fault.at(folder))?;
        self.open.push(folder.clone());
        for name in self.workspace.names(folder)? {
            let mut path = folder.child(&name);
            if self.links == Links::Follow {
                path = self.workspace.resolve(folder, &name)?.unwrap_or(path);
            }
            let Some(node) = self.workspace.node(&path)? else { continue };
            let name = path::join(prefix, &name);
            self.weight += weight(&name).max(weight(&path.0));
            limits.files.check(self.weight)?;
            let inner = (node == Node::Folder).then(|| (path.clone(), name.clone()));
            self.entries.push(Entry { name, path, node });
            if let Some((path, name)) = inner {
                self.enter(&path, &name)?;
            }
        }
        self.open.pop();
        Ok(())
    }
}
