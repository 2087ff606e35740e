//! A server that cannot outlive its test.

use std::{
    ffi::OsStr,
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{eventually, temp_dir};

/// Runs a shell script once this program has ended, however it ends: that closes the script's stdin.
pub(super) fn at_exit(script: &str, argument: impl AsRef<OsStr>) -> Child {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("read -r _; {script}"), "sh"]).arg(argument).process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

pub struct Process {
    name: String,
    child: Child,
    watchdog: Child,
    log: PathBuf,
}

impl Process {
    /// Starts a command in a process group of its own, with its stdout and stderr in one log.
    pub fn spawn(command: &mut Command) -> Self {
        let name = Path::new(command.get_program()).file_name().unwrap().display().to_string();
        let log = temp_dir().keep().join("log");
        let file = File::options().create(true).append(true).open(&log).unwrap();
        let spawned = command.stdout(file.try_clone().unwrap()).stderr(file).process_group(0).spawn();
        let child = spawned.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let watchdog = at_exit(r#"kill -s TERM -- "-$1"; sleep 1; kill -s KILL -- "-$1""#, child.id().to_string());
        Self { name, child, watchdog, log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the process to end by itself.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually(&format!("{} ends", self.name), || self.child.try_wait().unwrap())
    }

    /// Polls until `ready` holds, and fails at once if the process ends first.
    #[track_caller]
    pub fn wait_until(&mut self, mut ready: impl FnMut() -> bool) {
        eventually(&format!("{} is ready", self.name), || {
            assert!(self.is_running(), "{} ended before it was ready", self.name);
            ready().then_some(())
        });
    }

    /// The ids of its children, and theirs.
    pub fn descendants(&self) -> Vec<u32> {
        descendants(self.pid())
    }

    /// A size from `/proc/PID/status`, in KiB: `VmRSS` is the resident memory now, `VmHWM` at its peak.
    pub fn memory_kib(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    pub fn open_files(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.pid())).unwrap().count()
    }

    /// Kills the process and all that it started.
    pub fn kill(&mut self) {
        if self.is_running() {
            let descendants = self.descendants();
            kill_process_group(Pid::from_child(&self.child), Signal::KILL).ok();
            for pid in descendants.into_iter().filter_map(|pid| Pid::from_raw(pid.cast_signed())) {
                kill_process(pid, Signal::KILL).ok();
            }
            self.child.wait().unwrap();
        }
        self.watchdog.kill().ok();
        self.watchdog.wait().ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("---- the end of {}'s log ----", self.name);
            for line in &lines[lines.len().saturating_sub(20)..] {
                eprintln!("{line:.600}");
            }
        }
    }
}

fn descendants(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let listed: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let children = listed.split_whitespace().map(|child| child.parse().unwrap());
    children.flat_map(|child| [child].into_iter().chain(descendants(child))).collect()
}
