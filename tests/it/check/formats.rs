//! The formats for programs.

use super::*;

fn repo() -> TempDir {
    let secret = "apiVersion: v1\nkind: Secret\ndata:\n  é: <path:db#a>\n  b: <path:db#b | 100%>\n";
    folder(&[("my app,1/secret.yaml", secret)])
}

#[test]
fn json_and_github_hold_each_finding() {
    insta::assert_snapshot!("json", check(repo(), &["--format=json"]).stdout);
    insta::assert_snapshot!("github", check(repo(), &["--format=github"]).stdout);
}

#[test]
fn sarif_validates_against_its_schema() {
    let validate = |log: &str| {
        let mut validator = command(tool("check-jsonschema"));
        // One of the schema's own patterns is not valid in ECMAScript's Unicode mode.
        validator.arg("--regex-variant=python");
        validator.arg("--schemafile").arg(tool("sarif-schema.json")).arg("-").run_with_input(log)
    };
    for repo in [repo(), tree(&faulty()), temp_dir()] {
        let log = check(&repo, &["--format=sarif"]).stdout;
        validate(&log).success();
        let results = serde_json::from_str::<Value>(&log).unwrap()["runs"][0]["results"].take();
        assert_eq!(results.as_array().unwrap().len(), places(&repo, &[]).len());
    }
    let log = check(repo(), &["--format=sarif"]).stdout;
    assert!(log.contains(r#""uri": "my%20app%2C1/secret.yaml""#));
    assert_eq!(validate(&log.replace("\"warning\"", "\"caution\"")).code, Some(1));
}
