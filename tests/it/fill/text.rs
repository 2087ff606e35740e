use super::generate;
use crate::support::{Run, folder};

const SECRETS: &str = r#"{"app": {"user": "admin", "motd": "a: b\nc"}}"#;
const TEXT: &str = "# <path:app#user>\r\nuser: <path:app#user>\r\nmotd: <path:app#motd>\r\n";

#[test]
fn a_files_name_says_whether_it_is_a_document() {
    let files = folder(&[("values.yml", TEXT), ("app.env", TEXT)]);
    let fill = |name| generate(SECRETS).arg("--text").arg(files.path().join(name)).run().success();
    assert_eq!(fill("values.yml"), "# <path:app#user>\r\nuser: admin\r\nmotd: \"a: b\\nc\"\r\n");
    assert_eq!(fill("app.env"), "# admin\r\nuser: admin\r\nmotd: a: b\nc\r\n");
}

#[test]
fn a_missing_key_prints_nothing_of_the_file() {
    let message =
        generate(SECRETS).args(["--text", "-"]).run_with_input("A=<path:app#user>\nB=<path:app#nope>\n").failure();
    assert!(message.contains("nope") && !message.contains("admin"), "{message}");
}
