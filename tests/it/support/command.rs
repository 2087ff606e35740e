//! Running a program to its end, in a made-up environment.

use std::{
    env,
    ffi::{OsStr, OsString},
    io::Write,
    process::{Command, Stdio},
    thread,
};

use serde::Deserialize;
use serde_json::Value;

use super::{
    temp_dir,
    tools::{avp_folder, search_path},
};

/// A command that inherits nothing: it has an empty home of its own, and no cluster or cloud to find.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let home = temp_dir().keep();
    let mut command = Command::new(program);
    command
        .env_clear()
        .current_dir(&home)
        .env("PATH", search_path("helm"))
        .env("HOME", &home)
        .env("TMPDIR", &home)
        .env("KUBECONFIG", home.join("no-kubeconfig"))
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .envs([("GIT_AUTHOR_NAME", "test"), ("GIT_AUTHOR_EMAIL", "test@example.com")])
        .envs([("GIT_COMMITTER_NAME", "test"), ("GIT_COMMITTER_EMAIL", "test@example.com")])
        .stdin(Stdio::null());
    command
}

/// The binary under test.
pub fn avp() -> Command {
    avp_as("avp")
}

/// The binary under test, called as `argocd-vault-plugin` or `argocd-cmp-server`.
pub fn avp_as(name: &str) -> Command {
    command(avp_folder().join(name))
}

/// What a child needs in order to run cargo, offline, on the crates that are already fetched.
pub fn cargo_env() -> Vec<(&'static str, OsString)> {
    let home = env::home_dir().unwrap();
    let folder = |name, default| (name, env::var_os(name).unwrap_or_else(|| home.join(default).into()));
    vec![folder("CARGO_HOME", ".cargo"), folder("RUSTUP_HOME", ".rustup"), ("CARGO_NET_OFFLINE", "true".into())]
}

pub trait Run {
    fn run_with_input(&mut self, input: impl AsRef<[u8]>) -> Outcome;

    fn run(&mut self) -> Outcome {
        self.run_with_input("")
    }
}

impl Run for Command {
    fn run_with_input(&mut self, input: impl AsRef<[u8]>) -> Outcome {
        let spawned = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", self.get_program()));
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        let output = thread::scope(|scope| {
            // A program may end without reading its input.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap()
        });
        Outcome {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended the program.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Stdout of a run that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Stderr of a run that must have exited with 1 and printed nothing on stdout.
    #[track_caller]
    pub fn failure(self) -> String {
        assert_eq!((self.code, self.stdout.as_str()), (Some(1), ""), "stderr:\n{}", self.stderr);
        self.stderr
    }

    /// The objects that a successful run printed, as YAML documents or as one `List`.
    #[track_caller]
    pub fn objects(self) -> Vec<Value> {
        let stdout = self.success();
        let documents = serde_yaml::Deserializer::from_str(&stdout).map(|text| Value::deserialize(text).unwrap());
        documents
            .filter(|document| !document.is_null())
            .flat_map(|document| match document["items"].as_array() {
                Some(items) if document["kind"] == "List" => items.clone(),
                _ => vec![document],
            })
            .collect()
    }
}
