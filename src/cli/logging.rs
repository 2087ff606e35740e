//! Logs on stderr, under Argo CD's flags.

use std::{
    fmt::Debug,
    io::{self, Write},
};

use clap::{Args, ValueEnum};
use serde_json::Value;
use tracing::{
    Event, Level,
    field::{Field, Visit},
};
use tracing_subscriber::{
    filter::Targets,
    fmt::{
        self, FmtContext, FormatEvent, FormatFields,
        format::Writer,
        time::{FormatTime, SystemTime},
    },
    prelude::*,
    registry::LookupSpan,
};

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
            Format::Json => tracing_subscriber::registry().with(own(level)).with(lines.event_format(JsonLine)).init(),
            Format::Text => tracing_subscriber::registry().with(own(level)).with(lines).init(),
        }
    }
}

/// One JSON object for each event. `tracing` has no lists, so the audit trail comes in the field `secrets` as JSON
/// text, and is written as the list that it is.
struct JsonLine;

impl<S, N> FormatEvent<S, N> for JsonLine
where
    S: tracing::Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut line: Writer<'_>, event: &Event<'_>) -> std::fmt::Result {
        let mut fields = JsonFields(String::new());
        event.record(&mut fields);
        line.write_str(r#"{"timestamp":""#)?;
        SystemTime.format_time(&mut line)?;
        writeln!(line, r#"","level":"{}"{}}}"#, event.metadata().level(), fields.0)
    }
}

/// Each field with a comma before it.
struct JsonFields(String);

impl JsonFields {
    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        self.0 += &format!(",{}:{}", Value::from(field.name()), value.into());
    }
}

impl Visit for JsonFields {
    fn record_str(&mut self, field: &Field, text: &str) {
        let list = (field.name() == "secrets").then(|| serde_json::from_str::<Value>(text).ok()).flatten();
        self.add(field, list.unwrap_or_else(|| text.into()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.add(field, format!("{value:?}"));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field, value);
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
