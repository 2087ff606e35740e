//! Child processes: an argument list, a made-up environment, bounded output, and no survivors.

use std::{
    ffi::OsString,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Child,
};

use crate::{diagnostic::Diagnostic, limits::Limit};

/// Enough for any message; the rest is read and dropped.
const STDERR_KEPT: u64 = 64 * 1024;
/// Between TERM and KILL, for a script to clean up.
const GRACE: Duration = Duration::from_millis(500);

/// A program to run. It inherits no variable, so `env` needs `PATH` if the program is a bare name.
#[derive(Default)]
pub(crate) struct Process {
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) dir: Option<PathBuf>,
    pub(crate) stdin: Vec<u8>,
}

pub(crate) struct Output {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

/// A child and all that it started. Dropping it kills them.
struct Group {
    child: Child,
    leader: Option<Pid>,
    /// Released only once they are dead.
    _held: Box<dyn Send>,
}

impl Group {
    fn signal(&self, signal: Signal) {
        if let Some(leader) = self.leader {
            // Fails only when the group is already gone.
            let _ = kill_process_group(leader, signal);
        }
    }

    async fn stop(mut self) {
        self.signal(Signal::TERM);
        let _ = tokio::time::timeout(GRACE, self.child.wait()).await;
        self.signal(Signal::KILL);
        let _ = self.child.wait().await;
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// Stops the group in the background if the call ends first.
struct Running(Option<Group>);

impl Drop for Running {
    fn drop(&mut self) {
        if let (Some(group), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(group.stop());
        }
    }
}

impl Process {
    /// Runs it to its end. Dropping the future ends it.
    pub(crate) async fn run(self, stdout_limit: Limit) -> Result<Output, Diagnostic> {
        self.run_holding((), stdout_limit).await
    }

    /// The same, and keeps `held`, such as the folder that it works in, for as long as it lives.
    pub(crate) async fn run_holding(
        self,
        held: impl Send + 'static,
        stdout_limit: Limit,
    ) -> Result<Output, Diagnostic> {
        let name = self.program.to_string_lossy();
        let failed = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::ArgumentListTooLong | std::io::ErrorKind::InvalidInput => {
                Diagnostic::input(format!("cannot run {name}: an argument or variable is too long or holds a NUL"))
                    .help("move long values into a file")
            }
            _ => {
                Diagnostic::config(format!("cannot run {name}: {error}")).help("check that it is installed and on PATH")
            }
        };
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.args).env_clear().envs(self.env).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        let mut child = command.spawn().map_err(failed)?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let leader = child.id().and_then(|id| Pid::from_raw(id as i32));
        let mut running = Running(None);
        let group = running.0.insert(Group { child, leader, _held: Box::new(held) });
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A child may exit without reading; its status tells the rest.
                let _ = stdin.write_all(&self.stdin).await;
            }
            Ok(())
        };
        let read_stdout = async {
            let (bytes, _) = head(stdout, stdout_limit.max.saturating_add(1)).await.map_err(failed)?;
            stdout_limit.check(bytes.len()).map(|()| bytes)
        };
        let read_stderr = async {
            let (bytes, rest) = head(stderr, STDERR_KEPT).await.map_err(failed)?;
            if let Some(mut rest) = rest {
                tokio::io::copy(&mut rest, &mut tokio::io::sink()).await.map_err(failed)?;
            }
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let ((), stdout, stderr) = tokio::try_join!(feed, read_stdout, read_stderr)?;
        let status = group.child.wait().await.map_err(failed)?;
        running.0 = None;
        Ok(Output { status, stdout, stderr })
    }
}

async fn head<R: AsyncRead + Unpin>(mut pipe: Option<R>, most: u64) -> std::io::Result<(Vec<u8>, Option<R>)> {
    let mut bytes = Vec::new();
    if let Some(pipe) = &mut pipe {
        pipe.take(most).read_to_end(&mut bytes).await?;
    }
    Ok((bytes, pipe))
}
