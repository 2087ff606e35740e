//! `avp migrate`.

mod cases;
mod command;
mod sync;

use std::collections::BTreeMap;

use crate::support::{ChartRepo, GitRepo, Outcome, Run, avp};

/// The folders that every test's Applications point at.
fn repo() -> GitRepo {
    let (repo, files) = (GitRepo::new(), include_str!("folders.yaml"));
    for (name, text) in serde_yaml::from_str::<BTreeMap<String, String>>(files).unwrap() {
        repo.write(&name, text);
    }
    repo
}

/// A repository with the chart `web`, which has the template of the repo's own chart.
fn charts() -> ChartRepo {
    let files: BTreeMap<String, String> = serde_yaml::from_str(include_str!("folders.yaml")).unwrap();
    let charts = ChartRepo::start();
    let others = [("values.yaml", "password: none"), ("large.yaml", "size: 9")];
    charts.publish_with("web", "1.0.0", &files["chart/templates/secret.yaml"], &others);
    charts
}

fn migrate(repo: &GitRepo, args: &[impl AsRef<str>]) -> Outcome {
    avp().current_dir(repo.path()).arg("migrate").args(args.iter().map(AsRef::as_ref)).run()
}
