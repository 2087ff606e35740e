//! The cases of `tests/cases/reports.yaml`: small inputs modelled on users' reports.

use std::{collections::BTreeMap, fs};

use serde::Deserialize;

use crate::support::{Run, command, project_path, temp_dir, write};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    files: BTreeMap<String, String>,
    run: String,
    exit: i32,
    #[serde(default)]
    has: Vec<String>,
    #[serde(default)]
    lacks: Vec<String>,
}

impl Case {
    /// What went wrong, if anything did.
    fn failure(&self, secrets: &str) -> Option<String> {
        let root = temp_dir();
        let checkout = root.path().join("repo");
        write(root.path().join("s.yaml"), secrets);
        for (name, content) in &self.files {
            write(checkout.join(name), content);
        }
        command("git").args(["init", "--quiet"]).current_dir(&checkout).run().success();
        let outcome = command("sh").args(["-c", &self.run]).current_dir(&checkout).run();
        let said = outcome.stdout + &outcome.stderr;
        let passed = outcome.code == Some(self.exit)
            && self.has.iter().all(|text| said.contains(text))
            && !self.lacks.iter().any(|text| said.contains(text));
        (!passed).then(|| format!("{}: exit {:?}\n{said}", self.name, outcome.code))
    }
}

fn assert_group_passes(group: &str) {
    let text = fs::read_to_string(project_path("tests/cases/reports.yaml")).unwrap();
    let file: serde_yaml::Value = serde_yaml::from_str(&text).unwrap();
    let secrets = serde_yaml::to_string(&file["secrets"]).unwrap();
    let cases: Vec<Case> = serde_yaml::from_value(file[group].clone()).unwrap();
    assert!(!cases.is_empty());
    let failures: Vec<_> = cases.iter().filter_map(|case| case.failure(&secrets)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn no_placeholder_goes_wrong_in_silence() {
    assert_group_passes("silent");
}

#[test]
fn common_layouts_of_a_repo_render() {
    assert_group_passes("rendering");
}

#[test]
fn defaults_whole_secrets_variables_and_hashes_are_filled() {
    assert_group_passes("language");
}
