//! Unfilled renders, in memory. Each belongs to one Application, since a chart can generate secrets of its own.

use std::sync::Arc;

use moka::policy::EvictionPolicy;
use sha2::{Digest, Sha256};

use super::scanned::Scanned;
use crate::{argocd::App, diagnostic::Diagnostic, fill::Options, settings::Settings};

const DEFAULT_SIZE: u64 = 32 << 20;

type Key = [u8; 32];

pub(super) struct Cache(moka::sync::Cache<Key, Arc<Scanned>>);

pub(super) struct Slot<'a> {
    cache: &'a Cache,
    key: Key,
}

impl Cache {
    pub(super) fn new(settings: &Settings) -> Result<Option<Self>, Diagnostic> {
        let size = settings.size("AVP_CACHE_SIZE")?.unwrap_or(DEFAULT_SIZE);
        let cache = moka::sync::Cache::builder()
            .max_capacity(size)
            .eviction_policy(EvictionPolicy::lru())
            .weigher(|_, scanned: &Arc<Scanned>| scanned.weight().try_into().unwrap_or(u32::MAX));
        Ok((size > 0).then(|| Self(cache.build())))
    }

    /// `inputs` covers all that the renderer reads. A call that names no Application gets no slot.
    pub(super) fn slot(&self, app: &App, options: &Options, inputs: Sha256) -> Option<Slot<'_>> {
        let owner = (app.name.as_ref()?, &app.project, &app.repo_url, &app.source_path, options.literal);
        Some(Slot { cache: self, key: inputs.chain_update(format!("{owner:?}")).finalize().into() })
    }
}

impl Slot<'_> {
    pub(super) fn get(&self) -> Option<Arc<Scanned>> {
        self.cache.0.get(&self.key)
    }

    /// Of two renders that raced, both callers get the first, so that random values do not flip.
    pub(super) fn keep(self, scanned: Arc<Scanned>) -> Arc<Scanned> {
        if !scanned.is_sound() {
            return scanned;
        }
        let kept = self.cache.0.get_with(self.key, || scanned);
        self.cache.0.run_pending_tasks();
        kept
    }
}
