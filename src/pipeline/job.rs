//! One request on its way through the stages.

use std::sync::Arc;

use futures::future::try_join_all;

use super::{
    Engine, Input, Mode, Stats, Unfilled,
    cache::Cache,
    parts,
    scanned::{IfEmpty, Scanned},
    values::FilledValues,
};
use crate::{
    argocd::App,
    diagnostic::Report,
    fill::{self, Options},
    render::{Stream, parameters::Parameters, plan::Plan},
    resolve::{Kept, Resolution},
    secret::{Reference, Secrets},
    workspace::Workspace,
};

pub(super) struct Job<'a> {
    pub(super) engine: &'a Engine,
    pub(super) app: &'a App,
    workspace: Option<Workspace>,
    pub(super) mode: Mode,
    pub(super) options: Options,
    pub(super) stats: &'a mut Stats,
    /// Answers to use again, when a render reads in two rounds.
    pub(super) kept: Kept,
    /// The placeholders of the Helm values, under `fillValues`.
    pub(super) in_values: Option<Arc<[Reference]>>,
    /// What `fillValues` has put into the render.
    pub(super) values: Option<FilledValues>,
}

impl<'a> Job<'a> {
    pub(super) fn new(
        engine: &'a Engine,
        app: &'a App,
        workspace: Option<&Workspace>,
        mode: Mode,
        stats: &'a mut Stats,
    ) -> Result<Self, Report> {
        let (options, workspace) = (engine.options(app)?, workspace.cloned());
        Ok(Self { engine, app, workspace, mode, options, stats, kept: Kept::default(), in_values: None, values: None })
    }

    /// The result may hold faults, which [`Self::deliver`] reports together with the stores'.
    pub(super) async fn render(&mut self, input: Input) -> Result<Unfilled, Report> {
        let scanned = match input {
            Input::Rendered(stream, _) => self.scan(vec![stream], IfEmpty::Fail).await?,
            Input::Verbatim(workspace) => {
                let plan = self.engine.workers().compute(move || Plan::verbatim(&workspace)).await?;
                self.run(plan, None, IfEmpty::Fail).await?
            }
            Input::App(workspace, flags) => {
                let (app, given) = (self.app.clone(), Parameters::read(&self.app.parameters)?);
                let plan = move || Plan::new(&workspace, &app, &given, &flags);
                let mut plan = self.engine.workers().compute(plan).await?;
                self.stats.awaited = plan.repositories();
                plan.fetch(&self.engine.renderer).await?;
                self.stats.ends("plan");
                let if_empty = if plan.allows_empty() { IfEmpty::Accept } else { IfEmpty::FailAndNameParameter };
                self.run(plan, self.engine.cache.as_ref(), if_empty).await?
            }
        };
        Ok(Unfilled { in_values: self.in_values.clone(), ..Unfilled::new(scanned, self.options) })
    }

    async fn run(&mut self, plan: Plan, cache: Option<&Cache>, if_empty: IfEmpty) -> Result<Arc<Scanned>, Report> {
        let (renderer, workers) = (&self.engine.renderer, self.engine.workers());
        let (plan, slot) = match cache {
            Some(cache) => {
                let (plan, digest) = plan.digest(renderer).await?;
                (plan, digest.and_then(|digest| cache.slot(self.app, &self.options, digest)))
            }
            None => (plan, None),
        };
        if let Some(slot) = &slot
            && let Some(scanned) = slot.find(workers).await?
        {
            self.stats.cached = true;
            self.stats.ends("render");
            return Ok(scanned);
        }
        self.stats.awaited.extend(plan.remote_resource());
        let fills_values = plan.fills_values();
        let streams = plan.run_with(renderer, fills_values.then_some(self)).await?;
        self.stats.ends("render");
        let scanned = self.scan(streams, if_empty).await?;
        Ok(match slot {
            Some(slot) => slot.store(scanned, workers).await?,
            None => scanned,
        })
    }

    async fn scan(&mut self, streams: Vec<Stream>, if_empty: IfEmpty) -> Result<Arc<Scanned>, Report> {
        let (workers, options) = (self.engine.workers(), self.options);
        let read = |streams| workers.compute(move || Scanned::read(streams, if_empty, &options));
        let parts = parts::of(&streams).into_iter().map(|part| read(vec![part]));
        let joined = try_join_all(parts).await.ok().and_then(|parts| Scanned::join(parts, &options.limits));
        // After a fault the whole is read again, because only then are the line numbers right.
        let scanned = match joined {
            Some(scanned) => scanned,
            None => read(streams).await?,
        };
        self.stats.ends("scan");
        Ok(Arc::new(scanned))
    }

    /// Authorises the references, reads them if the mode needs values, and fills the objects.
    pub(super) async fn deliver(&mut self, unfilled: &Unfilled) -> Result<Vec<String>, Report> {
        let resolution = match self.values.is_some() {
            true => self.resolve_after_values(unfilled).await?,
            false => self.resolve(&unfilled.references().collect::<Vec<_>>()).await,
        };
        let (unfilled, mode) = (unfilled.clone(), self.mode);
        let objects = self.engine.workers().compute(move || unfilled.deliver(resolution, mode)).await?;
        self.stats.objects = objects.len();
        self.stats.ends("fill");
        Ok(objects)
    }

    pub(super) async fn resolve(&mut self, references: &[&Reference]) -> Resolution {
        let (resolver, workspace) = (&self.engine.resolver, self.workspace.as_ref());
        self.stats.placeholders = references.len();
        match self.mode {
            Mode::Leave => Resolution::default(),
            Mode::Mask => resolver.authorise(self.app, workspace, references),
            Mode::Fill | Mode::ProveAndMask => {
                let resolution = resolver.resolve(self.app, workspace, references, &self.kept).await;
                self.stats.reads += resolution.reads;
                self.stats.ends("fetch");
                resolution
            }
        }
    }

    /// All that a scan asks for, or its faults and the stores' together.
    pub(super) async fn secrets_for(&mut self, scan: &fill::Scan) -> Result<Secrets, Report> {
        let resolution = self.resolve(&scan.references.iter().collect::<Vec<_>>()).await;
        let mut faults = scan.faults.clone();
        faults.append(resolution.faults);
        faults.or(resolution.secrets)
    }
}
