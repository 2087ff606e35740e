//! From an app's files to manifests that still hold their placeholders.
//!
//! [`Plan::new`] gathers all that a render will read, and runs nothing. Discovery stops there.

mod discover;
pub(crate) mod helm;
mod inputs;
mod jsonnet;
mod kustomize;
pub(crate) mod native;
pub(crate) mod parameters;
mod plain;
pub(crate) mod plan;
mod reads;
mod renderer;
mod step;
pub(crate) mod tool;

use sha2::Sha256;

#[allow(unused_imports)]
pub(crate) use self::{
    discover::{Claim, discover, needs_avp},
    inputs::Inputs,
    kustomize::KUSTOMIZATIONS,
    plan::{kind, parameters_for},
    reads::Reads,
    renderer::Renderer,
    step::{RewriteValues, Stream},
};
use self::{helm::Release, parameters::Parameters, step::Step};
use crate::{
    argocd::App,
    diagnostic::{Diagnostic, Report},
    manifest, text,
    workspace::Workspace,
};

/// [`plan::Plan`], for callers that still take a chart with `fillValues` apart.
pub(crate) enum Plan {
    Helm(Release),
    Steps(plan::Plan),
}

impl Plan {
    pub(crate) fn new(
        workspace: &Workspace,
        app: &App,
        given: &Parameters,
        flags: &helm::Flags,
    ) -> Result<Self, Report> {
        let plan = plan::Plan::new(workspace, app, given, flags)?;
        Ok(if plan.fills_values() {
            Self::Helm(Release::plan(workspace, app, given, flags)?)
        } else {
            Self::Steps(plan)
        })
    }

    pub(crate) fn verbatim(workspace: &Workspace) -> Result<Self, Report> {
        plan::Plan::verbatim(workspace).map(Self::Steps)
    }

    pub(crate) fn repositories(&self) -> Vec<String> {
        match self {
            Self::Helm(release) => release.repositories(),
            Self::Steps(plan) => plan.repositories(),
        }
    }

    pub(crate) fn remote_resource(&self) -> Option<String> {
        if let Self::Steps(plan) = self { plan.remote_resource() } else { None }
    }

    pub(crate) async fn fetch(&mut self, renderer: &Renderer) -> Result<(), Report> {
        match self {
            Self::Helm(release) => release.fetch(renderer).await,
            Self::Steps(plan) => plan.fetch(renderer).await,
        }
    }

    pub(crate) async fn digest(self, renderer: &Renderer) -> Result<(Self, Option<Sha256>), Diagnostic> {
        let Self::Steps(plan) = self else { return Ok((self, None)) };
        plan.digest(renderer).await.map(|(plan, digest)| (Self::Steps(plan), digest))
    }

    pub(crate) async fn run(self, renderer: &Renderer) -> Result<Vec<Stream>, Diagnostic> {
        match self {
            Self::Helm(release) => Ok(vec![release.stage(&renderer.tools).await?.template(&renderer.tools).await?]),
            Self::Steps(plan) => plan.run(renderer).await.map_err(|mut report| report.0.remove(0)),
        }
    }
}

/// The one document of a file that steers a render, or null.
fn document(bytes: &[u8], name: &str, workspace: &Workspace) -> Result<serde_json::Value, Diagnostic> {
    let text = text::decode(bytes, name)?;
    manifest::each_document(&text, name, workspace.limits()).next().unwrap_or(Ok(serde_json::Value::Null))
}
