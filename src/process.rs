//! Child processes: an argument list, a made-up environment, bounded output, and no survivors.

use std::{
    ffi::OsString,
    path::PathBuf,
    process::{ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::{
    diagnostic::{Diagnostic, Kind},
    limits::Limit,
};

/// Enough for any message; the rest is read and dropped.
const STDERR_KEPT: u64 = 64 * 1024;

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

/// Kills a child and all that it started, however the call ends.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // Fails only when the group is already gone.
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

impl Process {
    /// Runs it to its end. Dropping the future kills it.
    pub(crate) async fn run(self, stdout_limit: Limit) -> Result<Output, Diagnostic> {
        let name = self.program.to_string_lossy();
        let failed = |error: std::io::Error| {
            Diagnostic::new(Kind::Config, format!("cannot run {name}: {error}"))
                .help("check that it is installed and on PATH")
        };
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.args).env_clear().envs(self.env).process_group(0).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        let mut child = command.spawn().map_err(failed)?;
        let _group = Group(child.id().and_then(|id| Pid::from_raw(id as i32)));
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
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
        Ok(Output { status: child.wait().await.map_err(failed)?, stdout, stderr })
    }
}

async fn head<R: AsyncRead + Unpin>(mut pipe: Option<R>, most: u64) -> std::io::Result<(Vec<u8>, Option<R>)> {
    let mut bytes = Vec::new();
    if let Some(pipe) = &mut pipe {
        pipe.take(most).read_to_end(&mut bytes).await?;
    }
    Ok((bytes, pipe))
}
