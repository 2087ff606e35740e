//! A git repository in a temporary folder.

use std::path::Path;

use tempfile::TempDir;

use super::{Run, command, copy_tree, temp_dir, write};

pub struct GitRepo(TempDir);

impl GitRepo {
    /// An empty repository on the branch `main`.
    pub fn new() -> Self {
        let repo = Self(temp_dir());
        repo.git(&["init", "--initial-branch=main"]);
        repo
    }

    /// A repository with these files, committed.
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let repo = Self::new();
        for (name, content) in files {
            repo.write(name, content);
        }
        repo.commit();
        repo
    }

    /// A repository with a copy of a folder's files, committed.
    pub fn copy_of(folder: impl AsRef<Path>) -> Self {
        let repo = Self::new();
        copy_tree(folder, repo.path());
        repo.commit();
        repo
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.path().display())
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        write(self.path().join(name), content);
        self
    }

    /// Commits everything, and returns the commit's id.
    pub fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["-c", "maintenance.auto=false", "commit", "--allow-empty", "--message=change"]);
        self.git(&["rev-parse", "HEAD"]).trim().to_owned()
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        command("git").current_dir(self.path()).args(args).run().success()
    }
}
