//! Finding the programs that `scripts/tools` installs.

use std::{
    env,
    ffi::OsString,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use super::{project_path, temp_dir};

/// The path of a pinned program, such as `helm`, `helm4` or `vault`.
pub fn tool(name: &str) -> PathBuf {
    let link = project_path(".tools/bin").join(name);
    assert!(link.exists(), "{name} is not installed; run: scripts/tools {name}");
    link
}

/// A folder that holds the binary under test by each of its names.
pub(super) fn avp_folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = temp_dir().keep();
        for name in ["avp", "argocd-cmp-server", "argocd-vault-plugin"] {
            symlink(env!("CARGO_BIN_EXE_avp"), folder.join(name)).unwrap();
        }
        folder
    });
    &FOLDER
}

/// A `PATH` with `avp` and the pinned programs ahead of the machine's own. `helm` is `helm` or `helm4`.
pub(super) fn search_path(helm: &str) -> OsString {
    let helm = tool(helm).canonicalize().unwrap();
    let ours = [avp_folder().to_owned(), helm.parent().unwrap().to_owned(), project_path(".tools/bin")];
    let machine = env::var_os("PATH").unwrap_or_default();
    env::join_paths(ours.into_iter().chain(env::split_paths(&machine))).unwrap()
}
