//! The offline rules.

use super::*;

fn correct() -> Files {
    serde_yaml::from_str(&data("correct.yaml")).unwrap()
}

#[test]
fn each_mistake_has_a_place_a_line_a_rule_and_a_fix() {
    let outcome = check(tree(&faulty()), &[]);
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(1), ""));
    insta::assert_snapshot!("mistakes", outcome.stdout);
}

#[test]
fn what_only_looks_like_a_mistake_raises_nothing() {
    assert_eq!(check(tree(&correct()), &["--strict"]).success(), "");
}

#[test]
fn the_example_raises_nothing() {
    let args = ["--strict", "--render", "--secrets=secrets.yaml"];
    assert_eq!(check(project_path("examples/homelab"), &args).success(), "");
}

#[test]
fn findings_do_not_depend_on_which_files_are_named() {
    let (files, repo) = (faulty(), tree(&faulty()));
    let one_by_one: Vec<_> = files.keys().flat_map(|name| places(&repo, &[name])).collect();
    assert_eq!(one_by_one, places(&repo, &[]));
    assert_eq!(one_by_one, places(&repo, &[".", "values.yaml", "web"]));
}

#[test]
fn an_ignored_file_is_checked_when_named() {
    assert_eq!(places(tree(&correct()), &["ignored/values.yaml"]), ["ignored/values.yaml:1:4 malformed-placeholder"]);
}

#[test]
fn warnings_fail_only_under_strict() {
    let repo = folder(&[("a.yaml", "apiVersion: v1\nkind: Secret\ndata:\n  a: <path:db#a>\n")]);
    assert!(check(&repo, &[]).success().contains("warning[missing-base64]"));
    assert_eq!(check(&repo, &["--strict"]).code, Some(1));
}

#[test]
fn a_comment_silences_only_its_rule_and_its_line() {
    let text =
        "a: <path:a> # avp-check: ignore malformed-placeholder\nb: <path:b>\nc: <path:c> # avp-check: ignore denied\n";
    let expected = ["a.yaml:2:4 malformed-placeholder", "a.yaml:3:4 malformed-placeholder"];
    assert_eq!(places(folder(&[("a.yaml", text)]), &[]), expected);
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect();
    type Saved<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let variants: [Saved; 4] = [
        &|text| text.replace('\n', "\r\n").into(),
        &|text| format!("\u{feff}{text}").into(),
        &|text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        &|text| utf16(text, u16::to_be_bytes),
    ];
    for files in [faulty(), correct()] {
        let clean = check(tree(&files), &[]).stdout;
        for variant in variants {
            let repo = tree(&files);
            for (name, text) in files.iter().filter(|(name, _)| *name != ".gitignore") {
                write(repo.path().join(name), variant(text));
            }
            assert_eq!(check(&repo, &[]).stdout, clean);
        }
    }
}

#[test]
fn yml_is_read_like_yaml() {
    let repo = tree(&faulty());
    for name in ["values", "flow", "secret", "application", "web/templates/secret"] {
        let expected = check(&repo, &[&format!("{name}.yaml")]).stdout.replace(&format!("> {name}.yaml"), "> ");
        for other in [format!("{name}.yml"), format!("{name}.YAML")] {
            write(repo.path().join(&other), &faulty()[&format!("{name}.yaml")]);
            assert_eq!(check(&repo, &[&other]).stdout.replace(&format!("> {other}"), "> "), expected);
        }
    }
}

#[test]
fn a_manifest_that_is_no_text_is_named_with_the_cause() {
    let repo = temp_dir();
    write(repo.path().join("latin1.yaml"), b"caf\xe9: <path:db#a>\n");
    write(
        repo.path().join("bare.yaml"),
        "a: <path:db>\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    write(repo.path().join("image.png"), b"\x89PNG\xff<path:db>");
    insta::assert_snapshot!("unreadable", check(&repo, &[]).stdout);
}

#[test]
fn a_path_that_does_not_exist_is_a_failure() {
    assert!(check(temp_dir(), &["aps"]).failure().contains("aps"));
}

#[test]
fn an_unclosed_placeholder_is_found_among_text() {
    let text = "A=x<path:db#password@host\nB=grep \"<path:\" .#\n";
    let repo = folder(&[("a.env", text), ("values.yaml", "a: x<path:db#password@host\n")]);
    assert_eq!(places(repo, &[]), ["a.env:1:4 malformed-placeholder", "values.yaml:1:5 malformed-placeholder"]);
}

#[test]
fn a_placeholder_with_an_empty_part_is_found_among_text() {
    let repo = folder(&[("a.env", "A=x<path:db#>@host\n"), ("values.yaml", "a: x<path:#password>@host\n")]);
    assert_eq!(places(repo, &[]), ["a.env:1:4 malformed-placeholder", "values.yaml:1:5 malformed-placeholder"]);
}

#[test]
fn overrides_in_an_apps_folder_can_keep_it_from_the_plugin() {
    let overrides = "helm:\n  parameters: [{name: image.tag, value: v2}]\n";
    let repo = folder(&[
        ("web/values.yaml", "a: <path:db#a>"),
        ("web/.argocd-source-web.yaml", overrides),
        ("open/values.yaml", "a: 1"),
        ("open/.argocd-source.yaml", overrides),
    ]);
    assert_eq!(places(repo, &[]), ["web/.argocd-source-web.yaml:1:1 plugin-bypassed"]);
}

#[test]
fn an_ignore_file_above_the_checkout_counts_for_nothing() {
    let home = folder(&[(".gitignore", "*"), ("repo/a.yaml", "a: <path:db>"), ("repo/b/b.yaml", "a: <path:db>")]);
    let repo = home.path().join("repo");
    write(repo.join(".gitignore"), "/b");
    command("git").arg("init").arg(&repo).run().success();
    assert_eq!(places(&repo, &[]), ["a.yaml:1:4 malformed-placeholder"]);
}

#[test]
fn a_pipe_is_read_as_a_manifest() {
    for name in ["-", "/dev/stdin", "/dev/fd/0"] {
        let outcome = avp().current_dir(temp_dir().keep()).args(["check", name]).run_with_input("a: <path:db>\n");
        assert!(outcome.code == Some(1) && outcome.stdout.contains(&format!("{name}:1:4")), "{outcome:?}");
    }
}

#[test]
fn utf32_is_named_as_the_cause() {
    let repo = temp_dir();
    let points = || "\u{feff}a: <path:db>\n".chars().map(u32::from);
    write(repo.path().join("be.yaml"), points().flat_map(u32::to_be_bytes).collect::<Vec<_>>());
    write(repo.path().join("le.yaml"), points().flat_map(u32::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(places(&repo, &[]), ["be.yaml:1:1 unreadable-file", "le.yaml:1:1 unreadable-file"]);
}

#[test]
fn each_small_mistake_is_found_at_its_place() {
    #[derive(serde::Deserialize)]
    struct Case {
        about: String,
        files: Files,
        found: Vec<String>,
    }
    for Case { about, files, found } in serde_yaml::from_str::<Vec<Case>>(&data("slips.yaml")).unwrap() {
        assert_eq!(places(tree(&files), &[]), found, "{about}");
    }
}
