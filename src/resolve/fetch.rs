//! One render's reads: authorise every reference, read each secret once, hand out only what was asked for.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
};

use futures::future::join_all;
use tokio::sync::Semaphore;

use super::{
    Kept, Resolution,
    faults::Faults,
    gate::{Gate, Verdict},
    retry::{self, Patience},
};
use crate::{
    argocd::App,
    diagnostic::{Diagnostic, Kind, Report, nearest},
    limits::Limit,
    records::{Seen, Sighting},
    secret::{MayLack, Reference, SecretId, Secrets},
    store::{ReadError, Request, Secret},
    workspace::Workspace,
};

const CONCURRENT_READS: usize = 16;
/// Each suggestion looks at every key of the secret.
const MAX_SUGGESTIONS: usize = 100;

pub(super) struct Fetch<'a> {
    pub(super) gate: &'a Gate,
    pub(super) app: &'a App,
    pub(super) workspace: Option<&'a Workspace>,
    pub(super) patience: Patience,
    pub(super) limit: Limit,
}

#[derive(Default)]
pub(super) struct Fetched {
    pub(super) resolution: Resolution,
    pub(super) sightings: Vec<Sighting>,
    /// The store refused something, perhaps for settings that are out of date.
    pub(super) refused: bool,
}

/// The uses of each key of one secret.
type Uses<'a> = BTreeMap<&'a str, Vec<&'a Reference>>;

/// `None` for a read that was not started, because another had already found the store unreachable.
type Answer = Option<Result<Secret, ReadError>>;

/// What the gate has let through, by normal form. Only these are ever read.
struct Authorised<'a>(BTreeMap<SecretId, Uses<'a>>);

#[derive(Default)]
struct Outcome<'a> {
    secrets: Secrets,
    faults: Faults<'a>,
    suggestions: usize,
}

impl Fetch<'_> {
    pub(super) async fn run(&self, references: &[&Reference], kept: &Kept) -> Fetched {
        let (mut outcome, mut fetched) = (Outcome::default(), Fetched::default());
        let authorised = match self.authorise(references, &mut outcome.faults) {
            Ok(authorised) => authorised,
            Err(fault) => return Fetched { resolution: Resolution::failed(fault.into()), ..fetched },
        };
        let (answers, reads) = self.read_all(&authorised, kept).await;
        fetched.resolution.reads = reads;
        for ((normal, uses), answer) in authorised.0.iter().zip(answers) {
            let seen = match answer {
                Some(Ok(secret)) => self.hand_out(normal, uses, secret, &mut outcome),
                Some(Err(error)) => {
                    fetched.refused |= matches!(error, ReadError::Forbidden(_));
                    let seen = match error {
                        ReadError::NotFound(_) => Seen::Missing,
                        ReadError::Unreachable(_) => Seen::Unreachable,
                        ReadError::Forbidden(_) | ReadError::Failed(_) => Seen::Unread,
                    };
                    outcome.faults.add(retry::diagnostic(error), uses.values().flatten().copied());
                    seen
                }
                None => Seen::Unreachable,
            };
            fetched.sightings.push(Sighting::new(normal, keys(uses), seen));
        }
        fetched.resolution.secrets = outcome.secrets;
        fetched.resolution.faults = outcome.faults.into_report();
        fetched
    }

    pub(super) fn refusals(&self, references: &[&Reference]) -> Report {
        let mut faults = Faults::default();
        self.authorise(references, &mut faults).map_or_else(Report::from, |_| faults.into_report())
    }

    fn authorise<'r>(
        &self,
        references: &[&'r Reference],
        faults: &mut Faults<'r>,
    ) -> Result<Authorised<'r>, Diagnostic> {
        let mut typed: BTreeMap<&SecretId, Uses> = BTreeMap::new();
        for reference in references {
            typed.entry(&reference.secret).or_default().entry(&reference.key).or_default().push(reference);
        }
        let (mut authorised, mut distinct) = (BTreeMap::<_, Uses>::new(), BTreeSet::new());
        for (secret, uses) in typed {
            let admitted = self.gate.admit(secret, self.workspace);
            distinct.insert(admitted.as_ref().unwrap_or(secret).clone());
            self.limit.check(distinct.len())?;
            let normal = match admitted {
                Ok(normal) => normal,
                Err(fault) => {
                    faults.add(fault, uses.into_values().flatten());
                    continue;
                }
            };
            for (key, places) in uses {
                match self.gate.judge(&normal, key) {
                    Verdict::Denied(fault) => faults.add(fault, places),
                    verdict => {
                        self.audit(&verdict);
                        authorised.entry(normal.clone()).or_default().entry(key).or_default().extend(places);
                    }
                }
            }
        }
        Ok(Authorised(authorised))
    }

    fn audit(&self, verdict: &Verdict) {
        if let Verdict::Audited(fault) = verdict {
            let (app, project) = (self.app.name.as_deref(), self.app.project.as_deref());
            tracing::warn!(app, project, "audit: {}", fault.message);
        }
    }

    /// The answers, and how many the store was asked for.
    async fn read_all(&self, authorised: &Authorised<'_>, kept: &Kept) -> (Vec<Answer>, usize) {
        let (turns, down, asked) = (&Semaphore::new(CONCURRENT_READS), &AtomicBool::new(false), &AtomicUsize::new(0));
        let store = &self.gate.store.store;
        let reads = authorised.0.iter().map(|(secret, uses)| async move {
            let keys = keys(uses);
            if let Some(secret) = kept.take(store, secret, &keys) {
                return Some(Ok(secret));
            }
            let _turn = turns.acquire().await;
            if down.load(Ordering::Relaxed) {
                return None;
            }
            asked.fetch_add(1, Ordering::Relaxed);
            let request = Request { secret, keys: &keys, workspace: self.workspace };
            let mut answer = self.patience.persist(&store.describe(secret), || store.read(request)).await;
            down.fetch_or(matches!(answer, Err(ReadError::Unreachable(_))), Ordering::Relaxed);
            if let Ok(read) = &mut answer {
                kept.keep(store, secret, read);
                // A thousand Secrets of a megabyte each must not all be held for one key of each.
                let unwanted = read.values.iter_mut().filter(|(key, _)| !keys.contains(*key));
                unwanted.for_each(|(_, value)| *value = serde_json::Value::Null.into());
            }
            Some(answer)
        });
        (join_all(reads.collect::<Vec<_>>()).await, asked.load(Ordering::Relaxed))
    }

    fn hand_out<'r>(&self, normal: &SecretId, uses: &Uses<'r>, secret: Secret, outcome: &mut Outcome<'r>) -> Seen {
        let mut seen = Seen::Unread;
        for (&key, references) in uses {
            if let Err(fault) = self.guard(normal, &secret, key) {
                outcome.faults.add(fault, references.iter().copied());
                continue;
            }
            seen = Seen::Read { revision: secret.revision.clone() };
            let value = secret.values.get(key);
            for reference in references {
                let values = outcome.secrets.entry(reference.secret.clone()).or_default();
                if let Some(value) = value.filter(|_| !values.contains_key(key)) {
                    values.insert(key.to_owned(), value.clone());
                }
            }
            let mut required =
                references.iter().copied().filter(|reference| reference.may_lack == MayLack::Nothing).peekable();
            if value.is_none() && required.peek().is_some() {
                outcome.suggestions += 1;
                let generic = required.clone().all(|reference| reference.generic);
                let fault = self.missing_key(normal, &secret, key, generic, outcome.suggestions <= MAX_SUGGESTIONS);
                outcome.faults.add(fault, required);
            }
        }
        seen
    }

    fn guard(&self, normal: &SecretId, secret: &Secret, key: &str) -> Result<(), Diagnostic> {
        if secret.protected { self.gate.guard(normal, key) } else { Ok(()) }
    }

    fn missing_key(&self, normal: &SecretId, secret: &Secret, key: &str, generic: bool, suggest: bool) -> Diagnostic {
        let readable = |other: &&str| {
            !matches!(self.gate.judge(normal, other), Verdict::Denied(_)) && self.guard(normal, secret, other).is_ok()
        };
        let others = secret.values.keys().map(String::as_str).filter(readable);
        let help = match suggest.then(|| nearest(key, others)).flatten() {
            Some(other) => format!("did you mean {other:?}?"),
            None if generic => "add the key; under avp.kubernetes.io/path, any text in <> is a placeholder".into(),
            None => "add the key, or correct the placeholder".into(),
        };
        Diagnostic::new(Kind::NotFound, format!("{} has no key {key:?}", self.gate.store.store.describe(normal)))
            .help(help)
    }
}

fn keys(uses: &Uses<'_>) -> BTreeSet<String> {
    uses.keys().map(|key| key.to_string()).collect()
}
