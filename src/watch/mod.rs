//! `avp watch`: asks Argo CD to render again each Application whose record no longer matches its secrets.
//!
//! It compares states, so it needs to have seen no change to a secret.

mod bucket;
mod entry;
pub(crate) mod feed;
mod feeds;
mod metrics;
pub(crate) mod objects;
mod secrets;
mod state;
#[cfg(test)]
mod tests;
mod tracked;
mod worker;

use std::{
    collections::HashMap,
    convert::Infallible,
    num::NonZeroU32,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{
    StreamExt,
    channel::mpsc::{UnboundedSender, unbounded},
};
use tokio::{sync::mpsc, time::MissedTickBehavior};

pub(crate) use self::metrics::Metrics;
use self::{
    feed::Change,
    feeds::Feeds,
    secrets::Target,
    state::{Job, News, State},
    worker::Worker,
};
use crate::{
    diagnostic::{Diagnostic, Kind},
    records::Records,
    resolve::Resolver,
};

const TICK: Duration = Duration::from_millis(100);
/// With no news and nobody waiting, only timers can call for work.
const IDLE_TICK: Duration = Duration::from_secs(1);
const NEWS_QUEUE: usize = 256;
const CONCURRENT_JOBS: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub(crate) poll_interval: Duration,
    /// Refreshes a second, for all Applications together.
    pub(crate) refresh_rate: NonZeroU32,
}

/// Ends only if the records cannot be listed at start-up, for a reason that waiting will not mend.
pub(crate) async fn run(resolver: Arc<Resolver>, options: Options, metrics: Metrics) -> Result<Infallible, Diagnostic> {
    let records = Records::new(resolver.cluster().clone(), resolver.settings())?;
    let (sender, mut news) = mpsc::channel(NEWS_QUEUE);
    let mut state = State::new(options, resolver.has_policy());
    let mut feeds = Feeds::start(records.clone(), sender.clone());
    let worker = Arc::new(Worker { resolver, records, metrics: metrics.clone() });
    // Apart, so that no refresh waits behind a round of polls or a heap of deletions.
    let [refreshes, lookups, polls, deletions] = [(); 4].map(|()| lane(worker.clone(), sender.clone()));
    let mut outages = Outages::default();
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut rest_until = None;
    loop {
        tokio::select! {
            Some(news) = news.recv() => {
                outages.note(&news, &worker)?;
                state.hear(news, Instant::now());
                rest_until = None;
                continue;
            }
            _ = ticks.tick() => {}
        }
        let now = Instant::now();
        if rest_until.is_some_and(|until| now < until) {
            continue;
        }
        for job in state.plan(now) {
            let lane = match &job {
                Job::Refresh(_) => &refreshes,
                Job::Look(target) if matches!(**target, Target::Kubernetes(_)) => &lookups,
                Job::Look(_) => &polls,
                Job::Delete(_) => &deletions,
            };
            lane.unbounded_send(job)
                .map_err(|_| Diagnostic::new(Kind::Internal, "a worker of the watcher has died"))?;
        }
        feeds.adjust(&state);
        let stale = state.stale_applications();
        metrics.records.set(state.records() as i64);
        metrics.stale_applications.set(stale as i64);
        rest_until = (stale == 0).then_some(now + IDLE_TICK);
    }
}

fn lane(worker: Arc<Worker>, news: mpsc::Sender<News>) -> UnboundedSender<Job> {
    let (sender, jobs) = unbounded();
    tokio::spawn(jobs.for_each_concurrent(CONCURRENT_JOBS, move |job| {
        let (worker, news) = (worker.clone(), news.clone());
        async move {
            if let Some(outcome) = worker.work(job).await {
                news.send(outcome).await.ok();
            }
        }
    }));
    sender
}

/// Tells of a lost watch once, not at every try.
#[derive(Default)]
struct Outages {
    started: bool,
    /// The last message, by resource and namespace.
    told: HashMap<(&'static str, String), String>,
}

impl Outages {
    fn note(&mut self, news: &News, worker: &Worker) -> Result<(), Diagnostic> {
        match news {
            News::Records(change) => {
                let namespace = worker.records.namespace();
                match change {
                    Change::Lost(fault) if !self.started && !fault.is_transient() => {
                        return Err(fault.explain("list,watch", "configmaps", namespace));
                    }
                    Change::Listed(all) if !self.started => {
                        self.started = true;
                        tracing::info!(namespace, records = all.len(), "watching");
                    }
                    _ => self.tell("configmaps", namespace, change, worker),
                }
            }
            News::Applications(namespace, change) => self.tell("applications.argoproj.io", namespace, change, worker),
            News::Secrets(namespace, change) => self.tell("secrets", namespace, change, worker),
            News::Looked { .. } | News::Answered(..) => {}
        }
        Ok(())
    }

    fn tell<T>(&mut self, resource: &'static str, namespace: &str, change: &Change<T>, worker: &Worker) {
        match change {
            Change::Lost(fault) => {
                let fault = fault.explain("list,watch", resource, namespace);
                let before = self.told.insert((resource, namespace.to_owned()), fault.message.clone());
                match before.as_ref() == Some(&fault.message) {
                    true => worker.metrics.count_error("watch"),
                    false => worker.fail("watch", &format_args!("{resource} in {namespace}"), &fault),
                }
            }
            Change::Listed(_) => drop(self.told.remove(&(resource, namespace.to_owned()))),
            _ => {}
        }
    }
}
