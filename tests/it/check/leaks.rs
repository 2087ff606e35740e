//! Credentials are found, and never printed.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

const FORMATS: [&str; 4] = ["--format=plain", "--format=json", "--format=sarif", "--format=github"];

#[test]
fn no_format_prints_a_credential_beside_another_finding() {
    let secret = r#"apiVersion: v1
kind: Secret
stringData: {password: canary1, a: "<path:db#a | upper>", token: canary2}
---
apiVersion: v1
kind: Secret
stringData:
  url: postgres://admin:canary3@<path:db#host | upper>/app
  b: <path:db#user:canary4@host
  password: canary5 # avp-check: ignore literal-credential
  c: <path:db> # canary6
  "secret":    "canary7"
"#;
    let json = r#"{"apiVersion":"v1","kind":"Secret","stringData":{"token":"canary8","a":"<path:db>"}}"#;
    let repo = folder(&[("a.yaml", secret), ("b.json", json), ("values.yaml", "a: [canary9, <path:db>]\n")]);
    assert_eq!(places(&repo, &[]).len(), 11);
    for format in FORMATS {
        let outcome = check(&repo, &[format]);
        assert!(!format!("{outcome:?}").contains("canary"), "{}", outcome.stdout);
    }
}

#[test]
fn a_credential_that_helm_quotes_is_masked() {
    let secret = "apiVersion: v1\nkind: Secret\nstringData:\n  password: canary1\n";
    let repo = folder(&[
        ("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"),
        ("secret.yaml", secret),
        (
            "templates/a.yaml",
            "{{ fail (printf `weak: %s` (.Files.Get `secret.yaml` | fromYaml).stringData.password) }}",
        ),
    ]);
    for format in FORMATS {
        let printed = format!("{:?}", check(&repo, &["--render", format]));
        assert!(printed.contains("weak: …") && !printed.contains("canary"), "{printed}");
    }
}

#[test]
fn a_credential_is_found_in_a_secret_that_is_no_yaml() {
    let secret = "apiVersion: v1\nkind: Secret\nstringData:\n\tuser: admin\n\tpassword: canary\n\ttoken: <path:db#a>\n";
    assert_eq!(places(folder(&[("a.yaml", secret)]), &[]), ["a.yaml:5:2 literal-credential"]);
}

#[test]
fn a_private_key_is_found_in_any_wrapping_and_never_printed() {
    let pem = rcgen::KeyPair::generate().unwrap().serialize_pem();
    let (encoded, age) = (BASE64_STANDARD.encode(&pem), command(tool("age-keygen")).run().success());
    let indented = pem.replace('\n', "\n  ");
    let repo = folder(&[
        ("age.txt", &age),
        ("block.yaml", &format!("key: |\n  {indented}")),
        ("encoded.yaml", &format!("tls.key: {encoded}\n")),
        ("escaped.json", &serde_json::json!({"a": "<path:db>", "key": pem}).to_string()),
        ("id", &pem.replace('\n', "\r\n")),
        ("silenced.yaml", &format!("key: | # avp-check: ignore private-key\n  {indented}")),
    ]);
    let expected = [
        "age.txt:3:1 private-key",
        "block.yaml:2:3 private-key",
        "encoded.yaml:1:10 private-key",
        "escaped.json:1:7 malformed-placeholder",
        "escaped.json:1:25 private-key",
        "id:1:1 private-key",
    ];
    assert_eq!(places(&repo, &[]), expected);
    for format in FORMATS {
        let printed = format!("{:?}", check(&repo, &[format]));
        for part in [&pem.lines().nth(1).unwrap()[..12], &encoded[..12], &age.lines().last().unwrap()[16..28]] {
            assert!(!printed.contains(part), "{printed}");
        }
    }
}

#[test]
fn a_private_key_is_found_anywhere_in_a_secrets_data() {
    let pem = rcgen::KeyPair::generate().unwrap().serialize_pem();
    let keys = [command(tool("age-keygen")).run().success(), format!("\n{pem}"), pem];
    let [a, b, c] = keys.map(|key| BASE64_STANDARD.encode(key));
    let repo = folder(&[("a.yaml", &format!("apiVersion: v1\nkind: Secret\ndata:\n  a: {a}\n  b: {b}\n  c: {c}\n"))]);
    assert_eq!(places(&repo, &[]), ["a.yaml:4:6 private-key", "a.yaml:5:6 private-key", "a.yaml:6:6 private-key"]);
    assert!(!check(&repo, &[]).stdout.contains(&b[..12]));
}

#[test]
fn an_openssh_key_counts_only_without_a_passphrase() {
    let key = |cipher: &str| {
        let body = [b"openssh-key-v1\0\0\0\0", &[cipher.len() as u8][..], cipher.as_bytes(), &[7; 250]].concat();
        format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n", BASE64_STANDARD.encode(body))
    };
    assert_eq!(
        places(folder(&[("bare", &key("none")), ("locked", &key("aes256-ctr"))]), &[]),
        ["bare:1:1 private-key"]
    );
}
