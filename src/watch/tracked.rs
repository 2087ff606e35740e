//! One Application's records, and what to do about them.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use super::{bucket::Bucket, entry::Entry, objects::Application, secrets::Secrets};
use crate::{cluster::ObjectName, records::Seen};

/// A refresh waits until its secrets have been quiet for this long, but no longer than `LONGEST_WAIT`.
const QUIET: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const BURST: u32 = 10;
const REFILL: Duration = Duration::from_secs(30);
/// How long before or after an app moves to a commit the record of that render may come.
const RECORD_LAG: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// Refreshes in a row for what the app wrote itself. One that generates values would never come to rest.
const MAX_OWN_ROUNDS: u8 = 2;
const AT_REST_AFTER: Duration = Duration::from_secs(5);
/// Argo CD renders an Application, to validate it, before it is created.
const GRACE: Duration = Duration::from_secs(60);
/// How long Argo CD keeps a render by default. An app made again within it is not rendered, so leaves no record.
const CACHE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// Why an Application needs a refresh.
#[derive(Default)]
pub(super) struct Cause {
    /// Such as `Secret web/db was created`.
    pub(super) changes: BTreeSet<String>,
    foreign: bool,
    latest: Option<Instant>,
}

/// A refresh that Kubernetes has accepted.
#[derive(Clone, Copy)]
struct Asked {
    at: Instant,
    /// The Application's version that holds the request.
    version: u64,
}

pub(super) struct Tracked {
    pub(super) entries: Vec<Entry>,
    bucket: Bucket,
    stale_since: Option<Instant>,
    /// When the request that is under way began, and whether it is only for the app's own writes.
    asking: Option<(Instant, bool)>,
    asked: Option<Asked>,
    failed_at: Option<Instant>,
    own_rounds: u8,
    /// The app's sources and commits, and when they were seen to change.
    sources: Vec<(String, String)>,
    moved_at: Option<Instant>,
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
            sources: Vec::new(),
            moved_at: None,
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
        self.note_move(app, now);
        self.drop_superseded(app, now);
        for entry in self.entries.iter_mut().filter(|entry| entry.is_live()) {
            entry.owner_existed = true;
            entry.stale =
                entry.secrets.iter().any(|(target, seen)| secrets.change(target, seen, entry.arrived).is_some());
        }
        // A render that is under way may have read before the change, and would use up the request.
        if self.asking.is_some() || app.refreshing || self.asked.is_some_and(|asked| app.version < asked.version) {
            return None;
        }
        self.drop_answered(app, now);
        self.recount(secrets);
        let cause = self.cause(name, secrets, now).filter(|_| !app.opted_out);
        self.note_rest(app, cause.is_some(), now);
        self.stale_since = cause.as_ref().and(self.stale_since.or(Some(now)));
        cause.filter(|cause| self.may_ask(cause, now))
    }

    fn note_move(&mut self, app: &Application, now: Instant) {
        if self.sources != app.sources {
            self.moved_at = (!self.sources.is_empty()).then_some(now);
            (self.sources, self.own_rounds) = (app.sources.clone(), 0);
        }
    }

    /// The record of the render that moved the app to its present commit replaces those made before, at other commits.
    ///
    /// A render that sees nothing new leaves no record, so another one at that commit must not be taken for it:
    /// - An earlier or later one may be a trial of other parameters, which Argo CD renders before it accepts them.
    /// - A trial names the app without its namespace, so one for another project is a namesake's.
    /// - One that failed is tried again.
    fn drop_superseded(&mut self, app: &Application, now: Instant) {
        let Some(moved_at) = self.moved_at else { return };
        self.drop_where(now, |old, new| {
            let commit = new.source.commit.as_deref();
            let present = commit.is_some() && commit == app.commit_at(&new.source.path);
            let earlier = old.version < new.version && old.source.commit != new.source.commit;
            let timely = new.arrived <= moved_at + RECORD_LAG && moved_at <= new.arrived + RECORD_LAG;
            let own = new.project.is_none() || new.project == app.project;
            present
                && earlier
                && timely
                && own
                && new.complete
                && (old.source.path == new.source.path || app.sources.len() == 1)
        });
    }

    /// A stale record has done its job once a refresh for it is over and another record has taken its place.
    fn drop_answered(&mut self, app: &Application, now: Instant) {
        // A refresh that failed may have rendered nothing and left the old render cached, unless a record came of it.
        let since = self.asked.filter(|asked| app.failed_in > Some(asked.version)).map(|asked| asked.at);
        self.drop_where(now, |old, new| {
            let replaces =
                (new.same_source(old) || app.sources.len() == 1) && (new.version > old.version || !new.stale);
            let answered = old.requests > 0 && since.is_none_or(|since| new.arrived >= since);
            old.stale && (answered || app.opted_out) && replaces
        });
    }

    /// A change since the last request starts the repeats over, so it waits for none of their pauses.
    fn recount(&mut self, secrets: &mut Secrets) {
        let Some(asked) = self.asked else { return };
        for entry in self.entries.iter_mut().filter(|entry| entry.requests > 0) {
            let changed_since = entry.secrets.iter().any(|(target, seen)| {
                secrets.change(target, seen, entry.arrived).is_some_and(|changed| changed.learnt_at > asked.at)
            });
            if changed_since {
                entry.requests = 0;
            }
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
        let waited = self.asked.map_or(Duration::MAX, |asked| now.duration_since(asked.at));
        for entry in self.entries.iter().filter(|entry| entry.is_live() && entry.stale && entry.is_due(waited)) {
            for (target, seen) in &entry.secrets {
                let Some(changed) = secrets.change(target, seen, entry.arrived) else { continue };
                cause.changes.insert(format!("{target} {}", describe(seen, &changed.now.seen)));
                cause.foreign |= !changed.now.writer.as_deref().is_some_and(|writer| is_instance(writer, name));
                cause.latest = cause.latest.max(Some(changed.learnt_at));
            }
        }
        (!cause.changes.is_empty()).then_some(cause)
    }

    /// An app that is in sync with nothing left to refresh is not in a loop.
    fn note_rest(&mut self, app: &Application, stale: bool, now: Instant) {
        self.at_rest_since = self.at_rest_since.or(Some(now)).filter(|_| app.synced && !stale);
        let rested = self.at_rest_since.is_some() && passed(self.at_rest_since, AT_REST_AFTER, now);
        if rested {
            self.own_rounds = 0;
        }
    }

    fn may_ask(&self, cause: &Cause, now: Instant) -> bool {
        (cause.foreign || self.own_rounds < MAX_OWN_ROUNDS)
            && (passed(cause.latest, QUIET, now) || passed(self.stale_since, LONGEST_WAIT, now))
            && passed(self.failed_at, PAUSE_AFTER_FAILURE, now)
            && self.bucket.has_token(now)
    }

    pub(super) fn ask(&mut self, cause: &Cause, now: Instant) {
        self.asking = Some((now, !cause.foreign));
        self.entries.iter_mut().for_each(|entry| entry.asking = entry.stale);
    }

    pub(super) fn answered(&mut self, answer: Answer, now: Instant) {
        let Some((at, own)) = self.asking.take() else { return };
        match answer {
            Answer::Outdated => {}
            Answer::Failed => self.failed_at = Some(now),
            Answer::Requested { version } => {
                for entry in self.entries.iter_mut().filter(|entry| entry.asking) {
                    entry.requests = entry.requests.saturating_add(1);
                }
                self.own_rounds = if own { self.own_rounds + 1 } else { 0 };
                self.asked = Some(Asked { at, version });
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
