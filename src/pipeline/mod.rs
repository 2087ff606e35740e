//! The stages in order: a [`Request`] is rendered to an [`Unfilled`], whose references are authorised, read and
//! delivered as the [`Mode`] says, which gives an [`Output`].

mod cache;
mod job;
mod mode;
mod parts;
mod redact;
mod request;
mod scanned;
mod stats;
mod unfilled;
mod values;

use std::path::PathBuf;

use prometheus_client::registry::Registry;

use self::{cache::Cache, job::Job};
pub(crate) use self::{
    mode::Mode,
    request::{Input, Request},
    scanned::{Object, reread, split},
    stats::Stats,
    unfilled::Unfilled,
};
use crate::{
    argocd::App,
    diagnostic::Report,
    fill::{self, Options},
    limits::Limits,
    render::{
        Renderer,
        tool::{Tools, Trust},
    },
    resolve::Resolver,
    workers::Workers,
    workspace::Workspace,
};

pub(crate) struct Engine {
    pub(crate) resolver: Resolver,
    pub(crate) renderer: Renderer,
    cache: Option<Cache>,
}

pub(crate) struct Output {
    /// The render, even if its delivery failed. `None` if the render failed, or if `fillValues` put secrets into it.
    pub(crate) unfilled: Option<Unfilled>,
    /// Every object as JSON, or every fault.
    pub(crate) objects: Result<Vec<String>, Report>,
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

    pub(crate) fn register_metrics(&self, registry: &mut Registry) {
        self.resolver.register_metrics(registry);
        self.workers().register_metrics(registry);
        self.cache.iter().for_each(|cache| cache.register_metrics(registry));
    }

    pub(crate) fn limits(&self) -> Limits {
        self.renderer.tools.limits
    }

    pub(crate) fn workers(&self) -> &Workers {
        &self.renderer.tools.workers
    }

    /// Renders with no store, policy or cluster. A malformed placeholder is a fault.
    pub(crate) async fn render(&self, request: Request) -> Result<Unfilled, Report> {
        let Request { app, input } = request;
        let unfilled = Job::new(self, &app, None, Mode::Leave, &mut Stats::default())?.render(input).await?;
        unfilled.scanned.faults.clone().or(unfilled)
    }

    /// Runs every stage. `stats` is filled in on the way, so that it is of use even if the caller gives up.
    pub(crate) async fn generate(&self, request: Request, mode: Mode, stats: &mut Stats) -> Output {
        let Request { app, input } = request;
        let mut job = match Job::new(self, &app, input.workspace(), mode, stats) {
            Ok(job) => job,
            Err(faults) => return Output { unfilled: None, objects: Err(faults) },
        };
        let (objects, unfilled) = match job.render(input).await {
            Ok(unfilled) => (job.deliver(&unfilled).await, Some(unfilled)),
            Err(faults) => (Err(faults), None),
        };
        let holds_secrets = job.values.is_some() && mode == Mode::Fill;
        Output { unfilled: unfilled.filter(|_| !holds_secrets), objects: objects.map_err(|faults| job.redact(faults)) }
    }

    /// Fills a file that is no manifest.
    pub(crate) async fn generate_text(
        &self,
        app: &App,
        workspace: Option<&Workspace>,
        mode: Mode,
        name: &str,
        text: &str,
    ) -> Result<String, Report> {
        let mut stats = Stats::default();
        let mut job = Job::new(self, app, workspace, mode, &mut stats)?;
        let secrets = job.secrets_for(&fill::scan_text(name, text, &job.options)).await?;
        let filled = job.mode.apply(&secrets, |source| fill::fill_text(name, text, source, &job.options))?;
        Ok(filled.unwrap_or_else(|| text.to_owned()))
    }

    fn options(&self, app: &App) -> Result<Options, Report> {
        let literal = self.resolver.settings_for(app)?.switch("AVP_LITERAL")?.unwrap_or(false);
        Ok(Options { literal, limits: self.limits() })
    }
}
