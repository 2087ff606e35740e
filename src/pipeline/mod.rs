//! The stages in order: render, parse, scan, authorise, fetch, fill.

mod cache;
mod parts;
mod redact;
mod scanned;
mod stats;
mod values;

use std::{path::PathBuf, sync::Arc};

use futures::future::try_join_all;

use self::{cache::Cache, scanned::Scanned};
pub(crate) use self::{
    scanned::{reread, split},
    stats::Stats,
};
use crate::{
    argocd::App,
    diagnostic::Report,
    fill::{self, Options, Source},
    limits::Limits,
    render::{
        Plan, Renderer, Stream,
        helm::Flags,
        parameters::Parameters,
        tool::{Tools, Trust},
    },
    resolve::{Kept, Resolution, Resolver},
    secret::{Reference, Secrets},
    workers::Workers,
    workspace::Workspace,
};

pub(crate) struct Engine {
    pub(crate) resolver: Resolver,
    pub(crate) renderer: Renderer,
    cache: Option<Cache>,
}

/// Whom a render is for, and what its placeholders become.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) app: &'a App,
    /// For a store whose secrets are files of the repo.
    pub(crate) workspace: Option<&'a Workspace>,
    pub(crate) mode: Mode,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Fill,
    /// Stand-ins, with no store. A policy still has its say.
    Mask,
    /// Stand-ins, once each value is shown to exist and fit.
    ProveAndMask,
}

pub(crate) enum Input {
    /// A chart, a kustomization or a plain folder.
    App(Workspace, Box<Flags>),
    /// A folder's files as they are.
    Verbatim(Workspace),
    Rendered(Stream),
}

impl Engine {
    pub(crate) fn new(resolver: Resolver, work_folder: PathBuf, trust: Trust) -> Result<Self, Report> {
        let settings = resolver.settings();
        let renderer = Renderer::new(Tools::new(settings, resolver.limits(), work_folder, trust)?, settings)?;
        let engine = Self { resolver, renderer, cache: None };
        engine.options(&App::default())?;
        Ok(engine)
    }

    /// For a process that renders more than once.
    pub(crate) fn with_cache(self) -> Result<Self, Report> {
        Ok(Self { cache: Cache::new(self.resolver.settings())?, ..self })
    }

    pub(crate) fn limits(&self) -> Limits {
        self.renderer.tools.limits
    }

    pub(crate) fn workers(&self) -> &Workers {
        &self.renderer.tools.workers
    }

    /// Every object as JSON, or every fault.
    pub(crate) async fn generate(&self, job: Job<'_>, input: Input, stats: &mut Stats) -> Result<Vec<String>, Report> {
        let options = self.options(job.app)?;
        let scanned = match input {
            Input::Rendered(stream) => self.scan(vec![stream], options, stats).await?,
            Input::Verbatim(workspace) => self.render(Plan::verbatim(&workspace)?, None, options, stats).await?,
            Input::App(workspace, flags) => {
                let (app, given) = (job.app.clone(), Parameters::read(&job.app.parameters)?);
                let cache = self.cache.as_ref().filter(|_| given.switch("cache") != Some(false));
                let mut plan = self.workers().compute(move || Plan::new(&workspace, &app, &given, &flags)).await?;
                stats.awaited = plan.repositories();
                plan.fetch(&self.renderer).await?;
                stats.ends("plan");
                match plan {
                    Plan::Helm(release) if release.fills_values() => {
                        return self.fill_values_first(job, release, options, stats).await;
                    }
                    plan => self.render(plan, cache.map(|cache| (cache, job.app)), options, stats).await?,
                }
            }
        };
        let resolution = self.resolve(job, &scanned.references().collect::<Vec<_>>(), &Kept::default(), stats).await;
        self.fill(scanned, resolution, job.mode, options, stats).await
    }

    /// Fills a file that is no manifest.
    pub(crate) async fn generate_text(&self, job: Job<'_>, name: &str, text: &str) -> Result<String, Report> {
        let options = self.options(job.app)?;
        let secrets = self
            .secrets_for(job, &fill::scan_text(name, text, &options), &Kept::default(), &mut Stats::default())
            .await?;
        job.mode.apply(&secrets, |source| fill::fill_text(name, text, source, &options))
    }

    fn options(&self, app: &App) -> Result<Options, Report> {
        let literal = self.resolver.settings_for(app)?.switch("AVP_LITERAL")?.unwrap_or(false);
        Ok(Options { literal, limits: self.limits() })
    }

    async fn render(
        &self,
        plan: Plan,
        cache: Option<(&Cache, &App)>,
        options: Options,
        stats: &mut Stats,
    ) -> Result<Arc<Scanned>, Report> {
        let (plan, slot) = match cache {
            Some((cache, app)) => {
                let (plan, digest) = plan.digest(&self.renderer).await?;
                (plan, digest.and_then(|digest| cache.slot(app, &options, digest)))
            }
            None => (plan, None),
        };
        if let Some(scanned) = slot.as_ref().and_then(|slot| slot.get()) {
            stats.cached = true;
            stats.ends("render");
            return Ok(scanned);
        }
        stats.awaited.extend(plan.remote_resource());
        let streams = plan.run(&self.renderer).await?;
        stats.ends("render");
        let scanned = self.scan(streams, options, stats).await?;
        Ok(match slot {
            Some(slot) => slot.keep(scanned),
            None => scanned,
        })
    }

    async fn scan(&self, streams: Vec<Stream>, options: Options, stats: &mut Stats) -> Result<Arc<Scanned>, Report> {
        let read = |streams| self.workers().compute(move || Scanned::read(streams, &options));
        let parts = parts::of(&streams).into_iter().map(|part| read(vec![part]));
        let joined = try_join_all(parts).await.ok().and_then(|parts| Scanned::join(parts, &options.limits));
        // Faults are told by a reading of the whole, whose line numbers are right.
        let scanned = match joined {
            Some(scanned) => scanned,
            None => read(streams).await?,
        };
        stats.ends("scan");
        Ok(Arc::new(scanned))
    }

    async fn resolve(&self, job: Job<'_>, references: &[&Reference], kept: &Kept, stats: &mut Stats) -> Resolution {
        stats.placeholders = references.len();
        if job.mode == Mode::Mask {
            return self.resolver.authorise(job.app, job.workspace, references);
        }
        let resolution = self.resolver.resolve(job.app, job.workspace, references, kept).await;
        stats.reads += resolution.reads;
        stats.ends("fetch");
        resolution
    }

    /// All that a scan asks for, or its faults and the stores' together.
    async fn secrets_for(
        &self,
        job: Job<'_>,
        scan: &fill::Scan,
        kept: &Kept,
        stats: &mut Stats,
    ) -> Result<Secrets, Report> {
        let resolution = self.resolve(job, &scan.references.iter().collect::<Vec<_>>(), kept, stats).await;
        let mut faults = scan.faults.clone();
        faults.append(resolution.faults);
        faults.or(resolution.secrets)
    }

    async fn fill(
        &self,
        scanned: Arc<Scanned>,
        resolution: Resolution,
        mode: Mode,
        options: Options,
        stats: &mut Stats,
    ) -> Result<Vec<String>, Report> {
        let objects = self.workers().compute(move || scanned.fill(resolution, mode, &options)).await?;
        stats.objects = objects.len();
        stats.ends("fill");
        Ok(objects)
    }
}

impl Mode {
    fn apply<T>(self, secrets: &Secrets, fill: impl Fn(Source<'_>) -> Result<T, Report>) -> Result<T, Report> {
        match self {
            Self::Fill => fill(Source::Values(secrets)),
            Self::Mask => fill(Source::Mask),
            Self::ProveAndMask => fill(Source::Values(secrets)).and_then(|_| fill(Source::Mask)),
        }
    }
}
