//! Shares the processors between calls.

use std::{sync::Arc, time::Duration};

use tokio::sync::Semaphore;

use crate::diagnostic::{Diagnostic, Kind};

/// A child that runs this long is waiting on the network or looping, and stops holding up the rest.
const PATIENCE: Duration = Duration::from_secs(2);
/// How many such children there may be for each processor.
const SLOW_CHILDREN: usize = 4;

pub(crate) struct Workers {
    threads: Arc<Semaphore>,
    busy_children: Semaphore,
    all_children: Semaphore,
}

impl Workers {
    pub(crate) fn new(parallelism: usize) -> Self {
        Self {
            // One more, so that a long job does not stop short ones on a single processor.
            threads: Arc::new(Semaphore::new(parallelism + 1)),
            busy_children: Semaphore::new(parallelism),
            all_children: Semaphore::new(parallelism * (1 + SLOW_CHILDREN)),
        }
    }

    /// Runs `work` off the async threads.
    pub(crate) async fn compute<T, E>(&self, work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Diagnostic> + Send + 'static,
    {
        let turn = self.threads.clone().acquire_owned().await;
        let job = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        job.await.map_err(|_| panicked())?
    }

    /// Runs a future that starts a child, when there is room for one.
    pub(crate) async fn child<T>(&self, run: impl Future<Output = T>) -> T {
        let _place = self.all_children.acquire().await;
        let turn = self.busy_children.acquire().await;
        tokio::pin!(run);
        if let Ok(result) = tokio::time::timeout(PATIENCE, &mut run).await {
            return result;
        }
        drop(turn);
        run.await
    }
}

pub(crate) fn panicked() -> Diagnostic {
    Diagnostic::new(Kind::Internal, "avp failed on a fault of its own")
        .help("report it, with the place that its log names")
}
