//! `helm template`, on a copy of the chart: a checkout is never touched, and no link is there to follow.

mod allowed;
mod arguments;
mod dependencies;
mod fetch;
mod files;
mod flags;
pub(super) mod package;
mod remote;
mod repositories;
pub(super) mod schema;
mod values;
mod written;

use std::collections::{BTreeSet, HashSet};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};

pub(super) use self::written::WrittenValues;
use self::{
    arguments::Arguments,
    dependencies::{Dependency, Missing},
    fetch::Package,
};
pub(crate) use self::{fetch::Fetcher, flags::Flags};
use super::{
    Renderer,
    parameters::{self, Parameters},
    step::{Context, Step, Stream},
    tool::{Run, Tools, without_logins},
};
use crate::{
    argocd::App,
    diagnostic::{Diagnostic, Report},
    workspace::{Item, Scratch, Snapshot, Workspace, path},
};

const CHART: &str = "chart";
const FETCHES_AT_ONCE: usize = 4;

pub(crate) struct Release {
    pub(super) files: Snapshot,
    arguments: Arguments,
    missing: Missing,
    /// The chart itself, if it comes from a repository.
    remote: Option<Dependency>,
    /// Whether a chart that was fetched earlier may be used.
    reuses_charts: bool,
}

/// A release that is on disk, with all its dependencies.
pub(crate) struct Staged {
    release: Release,
    scratch: Scratch,
}

impl Release {
    pub(super) fn plan(
        workspace: &Workspace,
        app: &App,
        given: &Parameters,
        flags: &Flags,
    ) -> Result<Self, Diagnostic> {
        let mut files = Snapshot::new(workspace);
        let arguments = Arguments::new(&mut files, app, given, flags)?;
        let remote = remote::chart(given)?;
        let missing = if remote.is_some() { Missing::default() } else { dependencies::gather(&mut files, CHART)? };
        Ok(Self { files, arguments, missing, remote, reuses_charts: given.get(parameters::CACHE) != Some(false) })
    }

    pub(crate) fn fills_values(&self) -> bool {
        self.arguments.fill_values
    }

    pub(super) fn written_values(&self) -> WrittenValues {
        WrittenValues::new(&self.arguments)
    }

    pub(crate) async fn stage(mut self, tools: &Tools) -> Result<Staged, Diagnostic> {
        let scratch = tools.scratch()?;
        let staged = tools.workers.compute(move || {
            if self.remote.is_some() {
                remote::unpack(&mut self.files, &self.arguments)?;
            }
            if self.arguments.checks_schema {
                schema::check(&self.files)?;
            }
            if self.arguments.fill_values {
                values::add_printers(&mut self.files, &self.missing.local)?;
            }
            self.files.write(scratch.path(), false)?;
            Ok::<_, Diagnostic>(Staged { release: self, scratch })
        });
        let staged = staged.await?;
        // Packaging applies each chart's own .helmignore, as `helm dependency build` does.
        for (chart, parent) in &staged.release.missing.local {
            let run = Run { offline: true, ..Run::new(["package", chart, &format!("--destination={parent}/charts")]) };
            tools.run("helm", run, &staged.scratch).await.map_err(|fault| staged.explain(fault))?;
        }
        Ok(staged)
    }
}

#[async_trait]
impl Step for Release {
    fn files(&self) -> &Snapshot {
        &self.files
    }

    fn repositories(&self) -> Vec<String> {
        let charts = self.missing.remote.iter().map(|(chart, _)| chart).chain(&self.remote);
        let urls: BTreeSet<_> = charts.map(|chart| without_logins(&chart.repository)).collect();
        urls.into_iter().collect()
    }

    async fn fetch(&mut self, Renderer { fetcher, tools, .. }: &Renderer) -> Result<(), Report> {
        let reuse = self.reuses_charts;
        if let Some(chart) = &self.remote {
            let package = fetcher.fetch(chart, reuse, tools).await.map_err(|fault| fault.at(parameters::PLACE))?;
            self.files.add(remote::PACKAGE.into(), Item::Bytes(package.bytes))?;
        }
        // Two aliases of one version are one package.
        let mut seen = HashSet::new();
        let wanted = self.missing.remote.iter().filter(|wanted| seen.insert(*wanted));
        let fetches: Vec<_> =
            wanted.map(|(chart, parent)| async move { (parent, fetcher.fetch(chart, reuse, tools).await) }).collect();
        let mut fetched = stream::iter(fetches).buffered(FETCHES_AT_ONCE);
        let mut faults = Report::default();
        while let Some((parent, package)) = fetched.next().await {
            match package {
                Ok(Package { file_name, bytes }) => add_package(&mut self.files, parent, &file_name, bytes)?,
                Err(fault) => faults.push(fault.at(self.files.origin(&path::join(parent, "Chart.yaml")))),
            }
        }
        faults.or(())
    }

    fn recipe(&self, renderer: &Renderer) -> Result<Option<String>, Diagnostic> {
        Ok(Some(format!("{} {:?} {:?}", renderer.tools.identity("helm")?, self.arguments, self.missing.local)))
    }

    async fn run(mut self: Box<Self>, _: Vec<Stream>, context: &mut Context<'_, '_>) -> Result<Vec<Stream>, Report> {
        let tools = &context.renderer.tools;
        self.arguments.fill_values = context.rewrite.is_some();
        let staged = self.stage(tools).await?;
        Ok(vec![match &mut context.rewrite {
            Some(rewriter) => {
                let values = rewriter.rewrite(staged.unfilled_values(tools).await?).await?;
                staged.template_with(&values, tools).await?
            }
            None => staged.template(tools).await?,
        }])
    }
}

/// Two repositories may call different charts by one name, and neither may be lost.
fn add_package(files: &mut Snapshot, parent: &str, file_name: &str, bytes: Bytes) -> Result<(), Diagnostic> {
    let mut name = format!("{parent}/charts/{file_name}");
    while files.read(&name)?.is_some_and(|other| other != bytes) {
        name.push_str(".tgz");
    }
    files.add(name, Item::Bytes(bytes))
}

impl Staged {
    pub(super) async fn template(&self, tools: &Tools) -> Result<Stream, Diagnostic> {
        self.run(self.release.arguments.values(), Vec::new(), tools).await
    }

    async fn run(&self, values: Vec<&str>, stdin: Vec<u8>, tools: &Tools) -> Result<Stream, Diagnostic> {
        let Arguments { release, options, own_files, .. } = &self.release.arguments;
        let args = ["template"]
            .into_iter()
            .chain(options.iter().map(String::as_str))
            .chain(values)
            .chain(["--", release, CHART]);
        let run = Run { stdin, reads: own_files.clone(), ..Run::new(args) };
        let output = tools.run("helm", run, &self.scratch).await.map_err(|fault| self.explain(fault))?;
        Ok(Stream::new("helm's output", output))
    }

    fn explain(&self, fault: Diagnostic) -> Diagnostic {
        let (app, message) = (self.release.files.workspace().app(), self.release.arguments.translate(&fault.message));
        let help = "mend the chart or its values; `avp generate --mask --app FILE` tries an Application on a laptop";
        Diagnostic { message, ..fault }.at(app).or_help(help)
    }
}
