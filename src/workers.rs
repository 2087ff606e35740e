//! Shares the processors between calls.

use std::{
    cell::RefCell,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::sync::Semaphore;

use crate::diagnostic::{Diagnostic, Kind};

/// A child that runs this long is waiting on the network or looping, and stops holding up the rest.
const PATIENCE: Duration = Duration::from_secs(2);
/// How many such children there may be for each processor.
const SLOW_CHILDREN: usize = 4;

thread_local! {
    /// Alive while somebody waits for this thread's job.
    static WAITER: RefCell<Option<Weak<()>>> = const { RefCell::new(None) };
}

pub(crate) struct Workers {
    threads: Arc<Semaphore>,
    pub(crate) renders: Lane,
    /// Apart, so that a repository that hangs holds up no render that does without one.
    pub(crate) downloads: Lane,
}

/// Turns for children.
pub(crate) struct Lane {
    busy: Semaphore,
    all: Semaphore,
}

impl Workers {
    pub(crate) fn new(parallelism: usize) -> Self {
        Self {
            // One more, so that a long job does not stop short ones on a single processor.
            threads: Arc::new(Semaphore::new(parallelism + 1)),
            renders: Lane::new(parallelism),
            downloads: Lane::new(parallelism),
        }
    }

    /// Runs `work` off the async threads. Dropping the future ends it at its next [`still_awaited`].
    pub(crate) async fn compute<T, E>(&self, work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Diagnostic> + Send + 'static,
    {
        let turn = self.threads.clone().acquire_owned().await;
        let waiter = Arc::new(());
        let watched = Arc::downgrade(&waiter);
        let job = tokio::task::spawn_blocking(move || {
            let (_turn, _job) = (turn, Job::start(watched));
            work()
        });
        job.await.map_err(|_| panicked())?
    }
}

/// Leaves its thread clean for other work, after a panic too.
struct Job;

impl Job {
    fn start(waiter: Weak<()>) -> Self {
        WAITER.set(Some(waiter));
        Self
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        WAITER.take();
    }
}

/// For a long job to call now and then. It fails once the job's call has ended.
pub(crate) fn still_awaited() -> Result<(), Diagnostic> {
    let abandoned = WAITER.with_borrow(|waiter| waiter.as_ref().is_some_and(|waiter| waiter.strong_count() == 0));
    if abandoned { Err(Diagnostic::new(Kind::Deadline, "the call has ended")) } else { Ok(()) }
}

impl Lane {
    fn new(parallelism: usize) -> Self {
        Self { busy: Semaphore::new(parallelism), all: Semaphore::new(parallelism * (1 + SLOW_CHILDREN)) }
    }

    /// Runs a future that starts a child, when there is room for one.
    pub(crate) async fn child<T>(&self, run: impl Future<Output = T>) -> T {
        let _place = self.all.acquire().await;
        let turn = self.busy.acquire().await;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_job_that_nobody_awaits_gives_up_its_thread() {
        let workers = Workers::new(1);
        for _ in 0..3 {
            let (started, start) = tokio::sync::oneshot::channel();
            let endless = workers.compute(move || -> Result<(), Diagnostic> {
                let _ = started.send(());
                loop {
                    still_awaited()?;
                }
            });
            tokio::select! {
                _ = endless => unreachable!("it is still awaited"),
                _ = start => {}
            }
        }
        assert_eq!(workers.compute(still_awaited).await, Ok(()));
    }
}
