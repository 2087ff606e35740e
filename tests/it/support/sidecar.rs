//! `avp serve`, or the stock `argocd-cmp-server`.

use std::{
    ffi::OsStr,
    fs,
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    process::Command,
};

use serde::Deserialize;
use serde_json::Value;

use super::{Cmp, Process, avp, command, project_path, temp_dir, tool, tools::search_path, write};

pub struct SidecarBuilder {
    command: Command,
    root: PathBuf,
    sockets: PathBuf,
    plugin_yaml: String,
}

impl SidecarBuilder {
    /// Replaces the project's own `plugin.yaml`.
    pub fn plugin_yaml(self, text: &str) -> Self {
        Self { plugin_yaml: text.to_owned(), ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Passes `--secrets` a file with this text.
    pub fn secrets(self, text: &str) -> Self {
        let file = write(self.root.join("secrets.yaml"), text);
        self.args([OsStr::new("--secrets"), file.as_os_str()])
    }

    /// Reads Secrets with this kubeconfig. A path with no namespace is in `namespace`.
    pub fn kubernetes(self, kubeconfig: &Path, namespace: &str) -> Self {
        self.env("KUBECONFIG", kubeconfig).env("ARGOCD_NAMESPACE", namespace)
    }

    /// The tool that `helm` stands for: `helm` or `helm4`.
    pub fn helm(self, tool: &str) -> Self {
        self.env("PATH", search_path(tool))
    }

    /// Listens in a folder that another sidecar, or a repo-server, already uses.
    pub fn sockets_in(self, folder: &Path) -> Self {
        Self { sockets: folder.to_owned(), ..self }
    }

    /// Starts it, and waits until every plugin's socket accepts.
    #[track_caller]
    pub fn start(mut self) -> Sidecar {
        let (config, work) = (self.root.join("config"), self.root.join("work"));
        write(config.join("plugin.yaml"), &self.plugin_yaml);
        fs::create_dir_all(&work).unwrap();
        fs::create_dir_all(&self.sockets).unwrap();
        self.command.arg("--config-dir-path").arg(config);
        self.command.env("ARGOCD_PLUGINSOCKFILEPATH", &self.sockets).env("ARGOCD_CMP_WORKDIR", work);
        Sidecar { process: self.spawn(), setup: self }
    }

    #[track_caller]
    fn spawn(&mut self) -> Process {
        let mut process = Process::spawn(&mut self.command);
        for document in serde_yaml::Deserializer::from_str(&self.plugin_yaml) {
            let plugin = Value::deserialize(document).unwrap();
            let Some(name) = plugin["metadata"]["name"].as_str() else { continue };
            let version = plugin["spec"]["version"].as_str().map(|version| format!("-{version}"));
            let socket = self.sockets.join(format!("{name}{}.sock", version.unwrap_or_default()));
            process.wait_until(|| UnixStream::connect(&socket).is_ok());
        }
        process
    }
}

pub struct Sidecar {
    pub process: Process,
    setup: SidecarBuilder,
}

impl Sidecar {
    pub fn avp() -> SidecarBuilder {
        Self::from_command(avp()).args(["serve"])
    }

    /// Argo CD's own server, which takes a file with one plugin.
    pub fn stock(plugin_yaml: &str) -> SidecarBuilder {
        Self::from_command(command(tool("argocd")))
            .env("ARGOCD_BINARY_NAME", "argocd-cmp-server")
            .plugin_yaml(plugin_yaml)
    }

    /// Any command that takes the stock server's flags and variables.
    pub fn from_command(command: Command) -> SidecarBuilder {
        let root = temp_dir().keep();
        let plugin_yaml = fs::read_to_string(project_path("plugin.yaml")).unwrap();
        SidecarBuilder { command, sockets: root.join("sockets"), root, plugin_yaml }
    }

    /// A new connection to a plugin, such as `avp` or `avp-auto`.
    pub fn client(&self, plugin: &str) -> Cmp {
        Cmp::connect(&self.socket_dir().join(format!("{plugin}.sock")))
    }

    pub fn socket_dir(&self) -> &Path {
        &self.setup.sockets
    }

    pub fn work_dir(&self) -> PathBuf {
        self.setup.root.join("work")
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    /// Kills it, if it still runs, and starts it again in the same folders, with a new log.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = self.setup.spawn();
    }
}
