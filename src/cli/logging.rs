//! Logs on stderr, under Argo CD's flags.

use std::io::{self, Write};

use clap::{Args, ValueEnum};
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(Args)]
#[command(next_help_heading = "Logs", about = None, long_about = None)]
pub(super) struct LogFlags {
    /// The least that is logged
    #[arg(long, env = "ARGOCD_CMP_SERVER_LOGLEVEL", default_value = "info", ignore_case = true, value_name = "LEVEL")]
    loglevel: Threshold,
    /// The form of a line
    #[arg(
        long,
        env = "ARGOCD_CMP_SERVER_LOGFORMAT",
        default_value = "json",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    logformat: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Threshold {
    Trace,
    Debug,
    // Argo CD's manifests pass an unset option on as an empty one.
    #[value(alias = "")]
    Info,
    #[value(alias = "warning")]
    Warn,
    #[value(aliases = ["fatal", "panic"])]
    Error,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "")]
    Json,
    Text,
}

impl LogFlags {
    pub(super) fn start(&self) {
        let level = match self.loglevel {
            Threshold::Trace => Level::TRACE,
            Threshold::Debug => Level::DEBUG,
            Threshold::Info => Level::INFO,
            Threshold::Warn => Level::WARN,
            Threshold::Error => Level::ERROR,
        };
        let lines = fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
        match self.logformat {
            Format::Json => {
                tracing_subscriber::registry().with(own(level)).with(lines.json().flatten_event(true)).init()
            }
            Format::Text => tracing_subscriber::registry().with(own(level)).with(lines).init(),
        }
    }
}

/// For a command that a person runs, or the stock server does.
pub(super) fn warnings_only() {
    let lines = fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false).without_time();
    tracing_subscriber::registry().with(own(Level::WARN)).with(lines).init();
}

/// Libraries log what they send and receive, so none of theirs is let through at any level.
fn own(level: Level) -> Targets {
    Targets::new().with_target(env!("CARGO_CRATE_NAME"), level)
}

/// A panic's message can quote the text that was being worked on, so only its place is told.
pub(super) fn hide_panic_messages() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        if tracing::enabled!(Level::ERROR) {
            tracing::error!(place, "panic");
        } else {
            let _ = writeln!(io::stderr(), "error: avp panicked at {place}");
        }
    }));
}
