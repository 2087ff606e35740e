//! How long to wait for a store, and how often to try again.

use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};

use crate::{
    diagnostic::{Diagnostic, Kind},
    settings::Settings,
    store::ReadError,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// With jitter, the pauses come to between 1.5 and 3.1 seconds.
const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_max_times(5).with_jitter();

#[derive(Clone, Copy)]
pub(super) struct RetryPolicy {
    /// For one attempt.
    timeout: Duration,
}

impl RetryPolicy {
    pub(super) fn read(settings: &Settings) -> Result<Self, Diagnostic> {
        let timeout = settings.parse::<humantime::Duration>("AVP_STORE_TIMEOUT", "a duration, such as 10s")?;
        Ok(Self { timeout: timeout.map_or(DEFAULT_TIMEOUT, Into::into) })
    }

    /// Tries until `attempt` gives something other than [`ReadError::Unreachable`].
    ///
    /// An attempt that times out gets one more: a kept-alive connection to a dead peer looks like a stall.
    pub(super) async fn run<T, F>(self, what: &str, attempt: impl Fn() -> F) -> Result<T, ReadError>
    where
        F: Future<Output = Result<T, ReadError>>,
    {
        let start = Instant::now();
        let timed = || async {
            tokio::time::timeout(self.timeout, attempt()).await.unwrap_or_else(|_| Err(self.timed_out(what)))
        };
        timed
            .retry(BACKOFF)
            .when(|error| matches!(error, ReadError::Unreachable(_)) && start.elapsed() / 2 < self.timeout)
            .await
    }

    fn timed_out(self, what: &str) -> ReadError {
        let message = format!("no answer for {what} within {}", humantime::format_duration(self.timeout));
        let help = "check the store's health and the network; the operator can raise AVP_STORE_TIMEOUT";
        ReadError::Unreachable(Diagnostic::new(Kind::Unavailable, message).help(help))
    }
}

pub(super) fn diagnostic(error: ReadError) -> Diagnostic {
    let (ReadError::NotFound(fault)
    | ReadError::Forbidden(fault)
    | ReadError::Unreachable(fault)
    | ReadError::Failed(fault)) = error;
    fault
}
