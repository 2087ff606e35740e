//! One Application's records, and what to do about them.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    bucket::Bucket,
    objects::Application,
    secrets::{Secrets, Target},
};
use crate::{
    cluster::ObjectName,
    records::{Seen, Source},
};

/// A refresh waits until its secrets have been quiet for this long, but no longer than `LONGEST_WAIT`.
const QUIET: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const BURST: u32 = 10;
const REFILL: Duration = Duration::from_secs(30);
/// A refresh that brings no new record is repeated, since a normal refresh can overwrite the request for a hard one.
const REPEAT_AFTER: Duration = Duration::from_secs(30);
const MAX_REQUESTS: u8 = 3;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// Refreshes in a row for what the app wrote itself. One that generates values would never come to rest.
const MAX_OWN_ROUNDS: u8 = 2;
const AT_REST_AFTER: Duration = Duration::from_secs(5);
/// Argo CD renders an Application, to validate it, before it is created.
const GRACE: Duration = Duration::from_secs(60);
/// How long Argo CD keeps a render by default. An app made again within it is not rendered, so leaves no record.
const CACHE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// One record.
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) version: u64,
    source: Source,
    secrets: Vec<(Arc<Target>, Seen)>,
    arrived: Instant,
    owner_existed: bool,
    stale: bool,
    /// Part of the request that is under way.
    asking: bool,
    requests: u8,
    deleted_at: Option<Instant>,
}

impl Entry {
    pub(super) fn new(
        name: String,
        version: u64,
        source: Source,
        secrets: Vec<(Arc<Target>, Seen)>,
        now: Instant,
    ) -> Self {
        let (owner_existed, stale, asking) = (false, false, false);
        Self {
            name,
            version,
            source,
            secrets,
            arrived: now,
            owner_existed,
            stale,
            asking,
            requests: 0,
            deleted_at: None,
        }
    }

    fn is_live(&self) -> bool {
        self.deleted_at.is_none()
    }

    fn same_source(&self, other: &Self) -> bool {
        self.source.path == other.source.path && self.source.repo == other.source.repo
    }
}

/// Why an Application needs a refresh.
#[derive(Default)]
pub(super) struct Cause {
    /// Such as `Secret web/db was created`.
    pub(super) changes: BTreeSet<String>,
    foreign: bool,
    latest: Option<Instant>,
}

pub(super) struct Tracked {
    pub(super) entries: Vec<Entry>,
    bucket: Bucket,
    stale_since: Option<Instant>,
    /// A request is under way, and whether it is only for the app's own writes.
    asking: Option<bool>,
    /// When the last request was made, and the Application's version that it made.
    asked: Option<(Instant, u64)>,
    failed_at: Option<Instant>,
    own_rounds: u8,
    /// The app's sources and commits when `own_rounds` was last counted.
    own_sources: Vec<(String, String)>,
    at_rest_since: Option<Instant>,
    forgotten_at: Option<Instant>,
}

impl Default for Tracked {
    fn default() -> Self {
        Self {
            entries: Vec::with_capacity(1),
            bucket: Bucket::new(BURST, REFILL),
            stale_since: None,
            asking: None,
            asked: None,
            failed_at: None,
            own_rounds: 0,
            own_sources: Vec::new(),
            at_rest_since: None,
            forgotten_at: None,
        }
    }
}

impl Tracked {
    pub(super) fn add(&mut self, entry: Entry) {
        self.forgotten_at = None;
        self.entries.push(entry);
    }

    pub(super) fn is_stale(&self) -> bool {
        self.stale_since.is_some()
    }

    pub(super) fn is_needed(&self, now: Instant) -> bool {
        !self.entries.is_empty() || self.asking.is_some() || !passed(self.forgotten_at, CACHE_LIFETIME, now)
    }

    /// For an Application that does not exist.
    pub(super) fn forget(&mut self, now: Instant) {
        (self.stale_since, self.own_rounds) = (None, 0);
        for entry in self.entries.iter_mut().filter(|entry| entry.is_live()) {
            if entry.owner_existed || passed(Some(entry.arrived), GRACE, now) {
                (entry.deleted_at, self.forgotten_at) = (Some(now), Some(now));
            }
        }
    }

    /// The records that were just found obsolete, and those whose deletion seems to have failed.
    pub(super) fn obsolete(&mut self, now: Instant) -> impl Iterator<Item = String> {
        let due = move |at: Instant| at == now || passed(Some(at), GRACE, now);
        self.entries.iter_mut().filter(move |entry| entry.deleted_at.is_some_and(due)).map(move |entry| {
            entry.deleted_at = Some(now);
            entry.name.clone()
        })
    }

    /// Compares the records with the secrets as they are now. Gives a cause if it is time to ask for a refresh.
    pub(super) fn review(
        &mut self,
        name: &ObjectName,
        app: &Application,
        secrets: &mut Secrets,
        now: Instant,
    ) -> Option<Cause> {
        self.drop_superseded(app, now);
        for entry in self.entries.iter_mut().filter(|entry| entry.is_live()) {
            entry.owner_existed = true;
            entry.stale =
                entry.secrets.iter().any(|(target, seen)| secrets.change(target, seen, entry.arrived).is_some());
        }
        // A render that is under way may have read before the change, and would use up the request.
        if self.asking.is_some() || app.refreshing || self.asked.is_some_and(|(_, version)| app.version < version) {
            return None;
        }
        self.drop_answered(app, secrets, now);
        let cause = self.cause(name, secrets, now).filter(|_| !app.opted_out);
        self.note_rest(app, cause.is_some(), now);
        self.stale_since = cause.as_ref().and(self.stale_since.or(Some(now)));
        cause.filter(|cause| self.may_ask(cause, now))
    }

    /// A record made at the app's present commit replaces those made before it, at other commits.
    fn drop_superseded(&mut self, app: &Application, now: Instant) {
        self.drop_where(now, |old, new| {
            let present =
                new.source.commit.is_some() && new.source.commit.as_deref() == app.commit_at(&new.source.path);
            let earlier =
                old.version < new.version && old.source.commit.is_some() && old.source.commit != new.source.commit;
            present && earlier && (old.source.path == new.source.path || app.sources.len() == 1)
        });
    }

    /// A stale record has done its job once a refresh for it is over and another record has taken its place.
    fn drop_answered(&mut self, app: &Application, secrets: &mut Secrets, now: Instant) {
        self.drop_where(now, |old, new| {
            let replaces =
                (new.same_source(old) || app.sources.len() == 1) && (new.version > old.version || !new.stale);
            old.stale && (old.requests > 0 || app.opted_out) && replaces
        });
        // No record comes: the render fails early, or the sidecar cannot write. Then wait for the next change.
        for entry in self.entries.iter_mut().filter(|entry| entry.requests >= MAX_REQUESTS && entry.is_live()) {
            for (target, seen) in &mut entry.secrets {
                if let Some(changed) = secrets.change(target, seen, entry.arrived) {
                    *seen = changed.now.seen.clone();
                }
            }
            (entry.stale, entry.requests) = (false, 0);
        }
    }

    /// Deletes each record for which `replaced(it, other)` holds with some other record.
    fn drop_where(&mut self, now: Instant, replaced: impl Fn(&Entry, &Entry) -> bool) {
        let live = || self.entries.iter().filter(|entry| entry.is_live());
        let names: Vec<_> = live()
            .filter(|old| live().any(|new| new.name != old.name && replaced(old, new)))
            .map(|entry| entry.name.clone())
            .collect();
        self.entries
            .iter_mut()
            .filter(|entry| names.contains(&entry.name))
            .for_each(|entry| entry.deleted_at = Some(now));
    }

    fn cause(&self, name: &ObjectName, secrets: &mut Secrets, now: Instant) -> Option<Cause> {
        let mut cause = Cause::default();
        if self.forgotten_at.is_some() {
            cause.changes.insert("the Application was made again, and its cached render has no record".into());
            cause.foreign = true;
        }
        let repeat = passed(self.asked.map(|(at, _)| at), REPEAT_AFTER, now);
        for entry in
            self.entries.iter().filter(|entry| entry.is_live() && entry.stale && (entry.requests == 0 || repeat))
        {
            for (target, seen) in &entry.secrets {
                let Some(changed) = secrets.change(target, seen, entry.arrived) else { continue };
                cause.changes.insert(format!("{target} {}", describe(seen, &changed.now.seen)));
                cause.foreign |= !changed.now.writer.as_deref().is_some_and(|writer| is_instance(writer, name));
                cause.latest = cause.latest.max(Some(changed.learnt_at));
            }
        }
        (!cause.changes.is_empty()).then_some(cause)
    }

    /// An app that is in sync with nothing left to refresh, or has a new commit, is not in a loop.
    fn note_rest(&mut self, app: &Application, stale: bool, now: Instant) {
        self.at_rest_since = self.at_rest_since.or(Some(now)).filter(|_| app.synced && !stale);
        let rested = self.at_rest_since.is_some() && passed(self.at_rest_since, AT_REST_AFTER, now);
        if self.own_rounds > 0 && (rested || self.own_sources != app.sources) {
            self.own_rounds = 0;
        }
    }

    fn may_ask(&self, cause: &Cause, now: Instant) -> bool {
        (cause.foreign || self.own_rounds < MAX_OWN_ROUNDS)
            && (passed(cause.latest, QUIET, now) || passed(self.stale_since, LONGEST_WAIT, now))
            && passed(self.failed_at, PAUSE_AFTER_FAILURE, now)
            && self.bucket.has_token(now)
    }

    pub(super) fn ask(&mut self, cause: &Cause, app: &Application) {
        self.asking = Some(!cause.foreign);
        self.own_sources = if cause.foreign { Vec::new() } else { app.sources.clone() };
        self.entries.iter_mut().for_each(|entry| entry.asking = entry.stale);
    }

    pub(super) fn answered(&mut self, answer: Answer, now: Instant) {
        let own = self.asking.take() == Some(true);
        match answer {
            Answer::Outdated => {}
            Answer::Failed => self.failed_at = Some(now),
            Answer::Requested { version } => {
                self.entries.iter_mut().filter(|entry| entry.asking).for_each(|entry| entry.requests += 1);
                self.own_rounds = if own { self.own_rounds + 1 } else { 0 };
                self.asked = Some((now, version));
                (self.stale_since, self.at_rest_since, self.forgotten_at) = (None, None, None);
                self.bucket.take(now);
            }
        }
    }
}

/// How a request for a refresh went.
#[derive(Clone, Copy)]
pub(super) enum Answer {
    /// With the Application's version that holds the request.
    Requested {
        version: u64,
    },
    /// The Application has changed since the watcher saw it.
    Outdated,
    Failed,
}

/// What never happened counts as long ago.
fn passed(since: Option<Instant>, time: Duration, now: Instant) -> bool {
    since.is_none_or(|since| now.duration_since(since) >= time)
}

/// Argo CD tracks an app outside its own namespace as `namespace_name`.
fn is_instance(writer: &str, app: &ObjectName) -> bool {
    writer == app.name() || writer.split_once('_') == Some((app.namespace(), app.name()))
}

fn describe(before: &Seen, now: &Seen) -> &'static str {
    match (before, now) {
        (Seen::Unreachable, _) => "can be reached again",
        (Seen::Missing, _) => "was created",
        (_, Seen::Missing) => "was deleted",
        _ => "has changed",
    }
}
