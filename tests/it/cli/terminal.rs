//! Help, exit codes, colour, progress, pipes and signals.

use std::{fs, process::Stdio};

use rustix::process::Signal;

use crate::{
    fixtures::{CHART, ENDLESS, config_map, helm_after},
    support::{Process, Run, avp, command, eventually, folder, temp_dir},
};

/// All that a command shows on a terminal.
fn on_a_terminal(env: &[(&str, &str)], args: &[&str]) -> String {
    let script = "import pty, sys; pty.spawn(sys.argv[1:])";
    let python = command("python3")
        .args(["-c", script, env!("CARGO_BIN_EXE_avp")])
        .args(args)
        .env("TERM", "xterm")
        .envs(env.iter().copied())
        .run();
    python.success()
}

#[test]
fn every_command_has_help_with_an_example() {
    let help = avp().arg("--help").run().success();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect();
    assert!(commands.contains(&"generate"), "{help}");
    for name in commands {
        assert!(avp().args([name, "--help"]).run().success().contains("\nExample"), "{name}");
    }
}

#[test]
fn bad_usage_exits_with_2() {
    for args in [&[][..], &["generate"], &["generate", ".", "-o", "xml"], &["render"]] {
        let outcome = avp().args(args).run();
        assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(2), ""), "{args:?}");
    }
}

#[test]
fn bash_completes_a_flag() {
    let script = "source <(avp completions bash); COMP_WORDS=(avp generate --ma); COMP_CWORD=2; _avp avp --ma generate; echo $COMPREPLY";
    assert_eq!(command("bash").args(["-c", script]).run().success(), "--mask\n");
}

#[test]
fn a_terminal_gets_colour_unless_told_otherwise() {
    let args = ["generate", "/nowhere"];
    assert!(on_a_terminal(&[], &args).contains("\x1b["));
    assert!(on_a_terminal(&[("NO_COLOR", "1")], &args).starts_with("error: cannot read /nowhere"));
    assert!(avp().args(args).run().failure().starts_with("error: cannot read /nowhere"));
}

#[test]
fn only_a_terminal_sees_progress() {
    let dir = folder(&[CHART, ("templates/a.yaml", &config_map("x"))]);
    let (args, (path, _)) = (["generate", dir.path().to_str().unwrap()], helm_after("sleep 1.5"));
    let path = format!("{path}:{}", std::env::var("PATH").unwrap());
    assert!(on_a_terminal(&[("PATH", &path)], &args).contains("Rendering "));
    assert_eq!(avp().env("PATH", &path).args(args).run().stderr, "");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let dir = folder(&[("a.yaml", &config_map("x"))]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output =
        avp().current_dir(&dir).args(["generate", "."]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn an_interrupt_ends_helm_and_removes_the_copy_of_the_chart() {
    let (dir, temp) = (folder(&[CHART, ("templates/a.yaml", ENDLESS)]), temp_dir());
    let mut process = Process::spawn(avp().current_dir(&dir).env("TMPDIR", temp.path()).args(["generate", "."]));
    let helm = eventually("helm runs", || process.descendants().pop());
    process.signal(Signal::INT);
    assert_eq!(process.wait().code(), Some(1));
    assert_eq!(fs::read_dir(&temp).unwrap().count(), 0);
    eventually("helm is gone", || fs::read_link(format!("/proc/{helm}/exe")).err());
}
