//! Temporary folders, and putting files in them.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Child,
    sync::LazyLock,
};

use tempfile::TempDir;

use super::process::at_exit;

/// A path in this project's checkout.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// An empty folder. It goes when dropped, and at the latest when this program ends.
pub fn temp_dir() -> TempDir {
    static ROOT: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
        let root = TempDir::with_prefix("avp-test-").unwrap().keep().canonicalize().unwrap();
        // The pause lets servers that are still running stop writing.
        let cleaner = at_exit(r#"sleep 2; rm -rf "$1""#, &root);
        (root, cleaner)
    });
    TempDir::with_prefix_in("t", &ROOT.0).unwrap()
}

/// A temporary folder that holds these files.
pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = temp_dir();
    for (name, content) in files {
        write(folder.path().join(name), content);
    }
    folder
}

/// Writes a file, with any folders above it, and returns its path.
pub fn write(path: impl Into<PathBuf>, content: impl AsRef<[u8]>) -> PathBuf {
    let path = path.into();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path
}

/// Copies what `from` holds into `to`. Links stay links.
pub fn copy_tree(from: impl AsRef<Path>, to: impl AsRef<Path>) {
    fs::create_dir_all(&to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (kind, target) = (entry.file_type().unwrap(), to.as_ref().join(entry.file_name()));
        if kind.is_dir() {
            copy_tree(entry.path(), target);
        } else if kind.is_symlink() {
            symlink(fs::read_link(entry.path()).unwrap(), target).unwrap();
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}
