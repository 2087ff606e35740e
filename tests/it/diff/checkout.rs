//! What `avp diff` asks of git.

use std::{fs, os::unix::fs::symlink, path::Path, time::SystemTime};

use crate::{
    apps::scenario::monorepo,
    support::{GitRepo, Outcome, Run, avp, command, folder, temp_dir},
};

fn names(checkout: &Path, base: &str) -> Outcome {
    avp().current_dir(checkout).args(["diff", "--name-only", &format!("--base={base}")]).run()
}

/// Every file and folder, git's own included, with the time of its last change.
fn times(path: &Path) -> Vec<(String, SystemTime)> {
    let below = fs::read_dir(path).into_iter().flatten().flat_map(|entry| times(&entry.unwrap().path()));
    let mut all: Vec<_> = below.collect();
    all.push((path.display().to_string(), path.symlink_metadata().unwrap().modified().unwrap()));
    all.sort();
    all
}

#[test]
fn a_branch_is_compared_with_where_it_began_and_the_checkout_is_left_untouched() {
    let repo = monorepo();
    repo.write(".gitattributes", "web export-ignore\n").write("shared.yaml", "host: a.example.com");
    fs::remove_file(repo.path().join("envs/mail.yaml")).unwrap();
    symlink("../shared.yaml", repo.path().join("envs/mail.yaml")).unwrap();
    repo.commit();
    repo.git(&["branch", "feature"]);
    repo.write("envs/prod.yaml", "replicas: 9").commit();
    repo.git(&["switch", "feature"]);
    repo.write("envs/dev.yaml", "replicas: 2").commit();
    repo.write("shared.yaml", "host: b.example.com");
    repo.git(&["add", "shared.yaml"]);
    repo.write("tools/new/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");

    let before = times(repo.path());
    assert_eq!(names(&repo.path().join("web"), "main").success(), "mail\nnew\nweb-dev\n");
    assert_eq!(times(repo.path()), before);
}

#[test]
fn a_folder_in_a_submodule_is_an_app_like_any_other() {
    let inner = GitRepo::with_files(&[("a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")]);
    let repo = monorepo();
    repo.git(&["-c", "protocol.file.allow=always", "submodule", "add", &inner.url(), "tools/vendored"]);
    assert_eq!(names(repo.path(), "main").success(), "vendored\n");
    repo.commit();
    assert_eq!(names(repo.path(), "main").success(), "");
    repo.write("tools/vendored/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}");
    assert_eq!(names(repo.path(), "main").success(), "vendored\n");
}

#[test]
fn a_base_that_cannot_be_read_gets_its_own_error() {
    let repo = monorepo();
    repo.git(&["switch", "--create", "feature"]);
    repo.write("envs/dev.yaml", "replicas: 2").commit();
    let assert_says = |checkout: &Path, base: &str, cause: &str, help: &str| {
        let message = names(checkout, base).failure();
        assert!(message.contains(cause) && message.contains(help), "{message}");
    };
    assert_says(repo.path(), "mian", r#"no branch, tag or commit "mian""#, "origin/main");
    assert_says(repo.path(), "--output=x", "no branch, tag or commit", "help: ");
    assert_says(folder(&[]).path(), "main", "is no git checkout", "inside the repo");

    let clone = temp_dir();
    let git = |args: &[&str]| command("git").current_dir(&clone).args(args).run().success();
    git(&["clone", "--depth=1", &repo.url(), "."]);
    assert_says(clone.path(), "origin/main", "this shallow clone has no commit", "fetch-depth: 0");
    git(&["fetch", "--depth=1", "origin", "main:main"]);
    assert_says(clone.path(), "main", "this shallow clone ends before", "git fetch --unshallow");

    repo.git(&["switch", "--orphan", "unrelated"]);
    repo.commit();
    assert_says(repo.path(), "main", "have no commit in common", "help: ");
}
