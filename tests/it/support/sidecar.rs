//! `avp serve`, or the stock `argocd-cmp-server`.

use std::{
    ffi::OsStr,
    fs,
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    process::Command,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Cmp, Process, avp, command, eventually, free_port, http_client, project_path, temp_dir, tool, tools::search_path,
    write,
};

pub struct SidecarBuilder {
    command: Command,
    root: PathBuf,
    sockets: PathBuf,
    plugin_yaml: String,
    metrics_address: Option<String>,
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

    /// Serves metrics, for [`Sidecar::metric`].
    pub fn with_metrics(self) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        Self { metrics_address: Some(address.clone()), ..self }.args(["--metrics-address", &address])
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

/// What a sidecar holds of the machine. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    pub children: usize,
    pub threads: usize,
    /// The private memory of the sidecar and its children together.
    pub memory: u64,
    /// The nameless files that hold uploads.
    pub disk: u64,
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
        SidecarBuilder { command, sockets: root.join("sockets"), root, plugin_yaml, metrics_address: None }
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

    /// The value of a metric that has no labels.
    #[track_caller]
    pub fn metric(&self, name: &str) -> u64 {
        let url = format!("http://{}/metrics", self.setup.metrics_address.as_ref().expect("it has no metrics"));
        let text = eventually("the metrics are served", || http_client(None).get(&url).send().ok()?.text().ok());
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
        value.unwrap_or_else(|| panic!("no {name} in:\n{text}"))
    }

    #[track_caller]
    pub fn wait_for_metric(&self, name: &str, value: u64) {
        eventually(&format!("{name} is {value}"), || (self.metric(name) == value).then_some(()));
    }

    pub fn footprint(&self) -> Footprint {
        let (pid, children, work_dir) = (self.process.pid(), self.process.descendants(), self.work_dir());
        let status = |pid: u32, field: &str| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
            status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse::<u64>().ok())
        };
        // Between its fork and its exec, a child shares the sidecar's memory.
        let program = |pid: u32| fs::read(format!("/proc/{pid}/cmdline")).ok();
        let apart = children.iter().copied().filter(|&child| program(child) != program(pid));
        let open = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten().map(|entry| entry.path());
        let uploads = open.filter(|file| fs::read_link(file).is_ok_and(|target| target.starts_with(&work_dir)));
        Footprint {
            children: children.len(),
            threads: status(pid, "Threads:").unwrap() as usize,
            memory: apart.chain([pid]).filter_map(|pid| status(pid, "RssAnon:")).sum::<u64>() * 1024,
            disk: uploads.filter_map(|file| fs::metadata(file).ok()).map(|file| file.len()).sum(),
        }
    }

    /// Runs `work`, and also returns the highest of each figure meanwhile, from a sample every 25 ms.
    pub fn peak_during<T>(&self, work: impl FnOnce() -> T) -> (Footprint, T) {
        thread::scope(|scope| {
            let (working, ended) = mpsc::channel::<()>();
            let sampler = scope.spawn(move || {
                let mut peak = self.footprint();
                while ended.recv_timeout(Duration::from_millis(25)) == Err(RecvTimeoutError::Timeout) {
                    let now = self.footprint();
                    peak = Footprint {
                        children: peak.children.max(now.children),
                        threads: peak.threads.max(now.threads),
                        memory: peak.memory.max(now.memory),
                        disk: peak.disk.max(now.disk),
                    };
                }
                peak
            });
            let result = work();
            drop(working);
            (sampler.join().unwrap(), result)
        })
    }

    /// Kills it, if it still runs, and starts it again in the same folders, with a new log.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = self.setup.spawn();
    }
}
