//! The calls that `Access` replaces, kept until their callers have moved.

use std::{collections::BTreeSet, sync::Arc};

use prometheus_client::registry::Registry;

use super::{Access, Outcome, Reader, Resolution, Resolver, access::OwnedReader};
use crate::{
    argocd::App,
    cluster::Cluster,
    diagnostic::{Diagnostic, Report},
    records::{Record, Recorder, Records, Seen, Sighting, Usage},
    secret::{Reference, SecretId},
    settings::Settings,
    workspace::Workspace,
};

pub(crate) type Gate = Access;
pub(crate) type Kept = super::ReadCache;

pub(super) fn recorder(cluster: &Arc<Cluster>, settings: &Settings) -> Result<Option<Recorder>, Diagnostic> {
    let tracks = settings.switch("AVP_TRACK_REFS")?.unwrap_or(false);
    Ok(tracks.then(|| Records::new(cluster.clone(), settings)).transpose()?.map(Recorder::new))
}

fn seen(outcome: Outcome) -> Option<Seen> {
    match outcome {
        Outcome::Read { revision } => Some(Seen::Read { revision }),
        Outcome::Missing => Some(Seen::Missing),
        Outcome::Unreachable => Some(Seen::Unreachable),
        Outcome::Failed | Outcome::Protected => Some(Seen::Unread),
        Outcome::Denied | Outcome::Deferred => None,
    }
}

fn audit(app: &App, resolution: Resolution) -> Resolution {
    for fault in &resolution.audited.0 {
        tracing::warn!(app = app.name.as_deref(), project = app.project.as_deref(), "audit: {}", fault.message);
    }
    resolution
}

impl Resolver {
    pub(crate) fn settings_for(&self, app: &App) -> Result<Settings, Report> {
        Ok(self.gate(app)?.settings().clone())
    }

    pub(crate) fn gate(&self, app: &App) -> Result<Gate, Report> {
        Access::load(self.operator.clone(), self.stores.clone(), OwnedReader::new(Reader::App(app)))
    }

    pub(crate) async fn resolve(
        &self,
        app: &App,
        workspace: Option<&Workspace>,
        references: &[&Reference],
        kept: &Kept,
    ) -> Resolution {
        let access = match self.access(Reader::App(app)).await {
            Ok(access) => access,
            Err(faults) => return faults.into(),
        };
        let resolution = access.authorise(references, workspace).await.read(kept).await;
        let store = resolution.trail.first().and_then(|read| Some(read.location.kind?.name()));
        if let Some(recorder) =
            self.recorder.as_ref().filter(|_| app.for_argocd && (store.is_some() || references.is_empty()))
        {
            let reads = resolution.trail.iter().cloned();
            let secrets =
                reads.filter_map(|read| Some(Sighting::new(&read.location.secret, read.keys, seen(read.outcome)?)));
            let own = store.is_some() && access.has_own_store_settings();
            if let Some(record) = Record::new(app, self.cluster().argocd_namespace(), store, own, secrets.collect()) {
                recorder.write(record);
            }
        }
        audit(app, resolution)
    }

    pub(crate) fn authorise(&self, app: &App, workspace: Option<&Workspace>, references: &[&Reference]) -> Resolution {
        audit(app, self.gate(app).map_or_else(Resolution::from, |access| access.refusals(references, workspace)))
    }

    pub(crate) async fn finish(&self) {
        if let Some(recorder) = &self.recorder {
            recorder.flush().await;
        }
        self.stores.close().await;
    }

    pub(crate) fn register_metrics(&self, registry: &mut Registry) {
        if let Some(recorder) = &self.recorder {
            recorder.register_metrics(registry);
        }
    }

    pub(crate) fn records(&self) -> Result<Records, Diagnostic> {
        Records::new(self.cluster().clone(), &self.settings)
    }

    pub(crate) async fn live_references(&self) -> Result<Vec<Usage>, Diagnostic> {
        self.records()?.usage().await
    }

    pub(crate) async fn look(
        &self,
        app: &App,
        kind: &str,
        secret: &SecretId,
        keys: &BTreeSet<String>,
    ) -> Result<Seen, Report> {
        Ok(seen(
            self.access(Reader::App(app))
                .await?
                .poll(crate::store::StoreKind::from_record(kind).unwrap_or_default(), secret, keys)
                .await?,
        )
        .unwrap_or(Seen::Unread))
    }
}
