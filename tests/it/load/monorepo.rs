//! The values file for a large repo.

use std::fs;

use serde_json::Value;

use crate::{
    fixtures::{PLACEHOLDER, SECRETS, config_map, noise, refused, value},
    support::{App, GitRepo, RepoServer, Sidecar, project_path},
};

#[test]
fn with_the_values_file_an_annotated_app_uploads_only_its_own_folder() {
    let values = fs::read_to_string(project_path("deploy/monorepo-values.yaml")).unwrap();
    let values: Value = serde_yaml::from_str(&values).unwrap();
    let args = Vec::from_iter(values["repoServer"]["extraArgs"].as_array().unwrap().iter().flat_map(Value::as_str));
    let sidecar = Sidecar::avp().secrets(SECRETS).env("AVP_MAX_UPLOAD_SIZE", "100KiB").start();
    let server = RepoServer::start_with_args(sidecar.socket_dir(), &args);
    let repo = GitRepo::with_files(&[("apps/web/a.yaml", &config_map(PLACEHOLDER)), ("elsewhere/noise", &noise())]);
    let app = App::new(&repo, "apps/web").plugin("avp");
    assert_eq!(value(server.generate(&app.clone().generate_paths("."))), "hunter2");
    refused(server.generate(&app.generate_paths(".;/elsewhere")), &["AVP_MAX_UPLOAD_SIZE"]);
}
