//! From an app's files to manifests that still hold their placeholders.
//!
//! [`Plan::new`] gathers all that a render will read, and runs nothing. Discovery stops there.

mod discover;
pub(crate) mod helm;
mod kustomize;
pub(crate) mod parameters;
mod plain;
pub(crate) mod tool;

use bytes::Bytes;
use sha2::{Digest, Sha256};

pub(crate) use self::{discover::needs_avp, kustomize::KUSTOMIZATIONS};
use self::{
    helm::{Fetcher, Release},
    kustomize::Build,
    parameters::{Applies, Parameters},
    plain::Folder,
    tool::Tools,
};
use crate::{
    argocd::App,
    diagnostic::{Diagnostic, Report},
    manifest,
    settings::Settings,
    text,
    workspace::{Snapshot, Workspace},
};

/// Text that holds manifests.
#[derive(Clone)]
pub(crate) struct Stream {
    pub(crate) name: String,
    pub(crate) bytes: Bytes,
    /// Nothing says that it holds manifests, so it is passed over if it does not start with one.
    pub(crate) optional: bool,
}

impl Stream {
    pub(crate) fn new(name: impl Into<String>, bytes: impl Into<Bytes>) -> Self {
        Self { name: name.into(), bytes: bytes.into(), optional: false }
    }
}

pub(crate) struct Renderer {
    pub(crate) tools: Tools,
    fetcher: Fetcher,
    kustomize: kustomize::Rights,
}

impl Renderer {
    pub(crate) fn new(tools: Tools, settings: &Settings) -> Result<Self, Diagnostic> {
        Ok(Self { tools, fetcher: Fetcher::new(settings)?, kustomize: kustomize::Rights::read(settings)? })
    }
}

pub(crate) enum Plan {
    Helm(Release),
    Kustomize(Build),
    Plain(Folder),
}

impl Plan {
    /// `flags` are a person's own, from the command line.
    pub(crate) fn new(
        workspace: &Workspace,
        app: &App,
        given: &Parameters,
        flags: &helm::Flags,
    ) -> Result<Self, Report> {
        let kind = kind(workspace)?;
        given.check_applies(kind)?;
        if kind != Applies::Helm && flags.sets_values() {
            let fault = Diagnostic::input(format!("{} is no Helm chart, so it takes no values", workspace.app()));
            return Err(fault.help("drop the flags, or name a folder with a Chart.yaml").into());
        }
        Ok(match kind {
            Applies::Helm => Self::Helm(Release::plan(workspace, app, given, flags)?),
            Applies::Kustomize => Self::Kustomize(Build::plan(workspace, app)?),
            Applies::Plain | Applies::All => Self::Plain(Folder::plan(workspace, given)?),
        })
    }

    /// Every YAML and JSON file, as argocd-vault-plugin reads a folder.
    pub(crate) fn verbatim(workspace: &Workspace) -> Result<Self, Report> {
        Ok(Self::Plain(Folder::verbatim(workspace)?))
    }

    /// Where [`Self::fetch`] goes.
    pub(crate) fn repositories(&self) -> Vec<String> {
        if let Self::Helm(release) = self { release.repositories() } else { Vec::new() }
    }

    /// The first place where [`Self::run`] goes.
    pub(crate) fn remote_resource(&self) -> Option<String> {
        if let Self::Kustomize(build) = self { build.remote.clone().map(|(url, _)| url) } else { None }
    }

    /// Brings in what the repo does not hold.
    pub(crate) async fn fetch(&mut self, renderer: &Renderer) -> Result<(), Report> {
        match self {
            Self::Helm(release) => release.fetch(&renderer.fetcher, &renderer.tools).await,
            Self::Kustomize(build) => Ok(build.check(renderer.kustomize)?),
            Self::Plain(_) => Ok(()),
        }
    }

    /// Adds a hash of all that the result depends on, if all of it is known.
    pub(crate) async fn digest(self, renderer: &Renderer) -> Result<(Self, Option<Sha256>), Diagnostic> {
        let how = match &self {
            Self::Helm(release) => release.recipe(&renderer.tools)?,
            Self::Kustomize(build) if build.is_closed() => build.recipe(&renderer.tools)?,
            Self::Kustomize(_) => return Ok((self, None)),
            Self::Plain(_) => String::new(),
        };
        let hashed = renderer.tools.workers.compute(move || {
            let mut hash = Sha256::new_with_prefix(Sha256::digest(how));
            self.files().digest(&mut hash)?;
            Ok((self, Some(hash)))
        });
        hashed.await
    }

    fn files(&self) -> &Snapshot {
        match self {
            Self::Helm(release) => &release.files,
            Self::Kustomize(build) => &build.files,
            Self::Plain(folder) => &folder.files,
        }
    }

    pub(crate) async fn run(self, renderer: &Renderer) -> Result<Vec<Stream>, Diagnostic> {
        match self {
            Self::Helm(release) => Ok(vec![release.stage(&renderer.tools).await?.template(&renderer.tools).await?]),
            Self::Kustomize(build) => Ok(vec![build.run(&renderer.tools, renderer.kustomize).await?]),
            Self::Plain(folder) => renderer.tools.workers.compute(move || folder.read()).await,
        }
    }
}

/// Where a folder has both, Argo CD takes the kustomization.
pub(crate) fn kind(workspace: &Workspace) -> Result<Applies, Diagnostic> {
    let app = workspace.app();
    Ok(if !workspace.is_folder(app) {
        Applies::Plain
    } else if kustomize::file_in(workspace, app)?.is_some() {
        Applies::Kustomize
    } else if workspace.resolve(app, "Chart.yaml")?.is_some() {
        Applies::Helm
    } else {
        Applies::Plain
    })
}

/// The one document of a file that steers a render, or null.
fn document(bytes: &[u8], name: &str, workspace: &Workspace) -> Result<serde_json::Value, Diagnostic> {
    let text = text::decode(bytes, name)?;
    manifest::each_document(&text, name, workspace.limits()).next().unwrap_or(Ok(serde_json::Value::Null))
}
