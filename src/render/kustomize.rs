//! A kustomization, with the bases and components that it reaches.
//!
//! kustomize itself keeps a kustomization's files inside its folder, but lets a base lie anywhere.
//! So bases are followed here first, and it gets a copy of just those folders.

use std::{collections::BTreeSet, sync::LazyLock};

use async_trait::async_trait;
use regex::Regex;
use serde_json::Value;

use super::{
    Renderer,
    helm::schema,
    step::{Context, Step, Stream},
    tool::{Run, Tools, without_logins},
};
use crate::{
    argocd::App,
    diagnostic::{Diagnostic, Kind, Report},
    manifest,
    settings::Settings,
    text,
    workspace::{Item, RepoPath, Snapshot, Workspace, outside, path},
};

pub(crate) const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const BASES: [&str; 3] = ["resources", "bases", "components"];
/// Each entry is a base, a file or inline YAML that configures a built-in plugin.
const PLUGINS: [&str; 3] = ["generators", "transformers", "validators"];
/// kustomize makes paths and Helm's arguments of these, unchecked.
const CHART_NAMES: [&str; 6] = ["name", "version", "releaseName", "nameTemplate", "chartName", "chartVersion"];
const HELM_FOLDERS: [&str; 2] = ["chartHome", "configHome"];
/// kustomize loads these from its own folder or from a URL.
const FILES: &[&str] = &[
    "path",
    "paths",
    "crds",
    "configurations",
    "patchesStrategicMerge",
    "files",
    "envs",
    "env",
    "valuesFile",
    "additionalValuesFiles",
    "targetFilePath",
];
const ROOT: &str = "repo";

static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^([^=\s]*=)?https?://"));
static GIT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(git::|[a-z][a-z0-9+]*://|[a-z][a-z0-9-]*@|github\.com[/:])"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// What the operator lets a kustomization do.
#[derive(Clone, Copy)]
pub(super) struct Rights {
    remote: bool,
    helm: bool,
}

impl Rights {
    pub(super) fn read(settings: &Settings) -> Result<Self, Diagnostic> {
        Ok(Self {
            remote: settings.switch("AVP_KUSTOMIZE_REMOTE")?.unwrap_or(true),
            helm: settings.switch("AVP_KUSTOMIZE_HELM")?.unwrap_or(false),
        })
    }
}

pub(crate) struct Build {
    pub(super) files: Snapshot,
    capabilities: Vec<String>,
    /// The first remote resource, and the file that names it.
    pub(super) remote: Option<(String, RepoPath)>,
    /// The first file that names a Helm chart.
    charts: Option<RepoPath>,
    /// The first of [`CHART_NAMES`] that climbs or looks like a flag, and the file that has it.
    stray_name: Option<(String, RepoPath)>,
    has_plugins: bool,
}

pub(super) fn file_in(workspace: &Workspace, folder: &RepoPath) -> Result<Option<RepoPath>, Diagnostic> {
    KUSTOMIZATIONS.iter().find_map(|name| workspace.resolve(folder, name).transpose()).transpose()
}

impl Build {
    pub(super) fn plan(workspace: &Workspace, app: &App) -> Result<Self, Diagnostic> {
        let versions = app.api_versions.iter().map(|version| format!("--helm-api-versions={version}"));
        let capabilities =
            app.kube_version.iter().map(|version| format!("--helm-kube-version={version}")).chain(versions);
        let build = Self {
            files: Snapshot::new(workspace),
            capabilities: capabilities.collect(),
            remote: None,
            charts: None,
            stray_name: None,
            has_plugins: false,
        };
        let mut survey =
            Survey { workspace, build, ahead: vec![(workspace.app().clone(), Role::Base)], seen: BTreeSet::new() };
        while let Some((place, role)) = survey.ahead.pop() {
            if survey.seen.insert((place.clone(), role.clone())) {
                survey.visit(&place, role)?;
            }
        }
        Ok(survey.build)
    }

    pub(super) fn check(&self, rights: Rights) -> Result<(), Diagnostic> {
        if let Some((name, file)) = self.stray_name.as_ref().filter(|_| self.runs_helm(rights)) {
            return Err(outside(file, name));
        }
        match (&self.remote, &self.charts) {
            (Some((url, file)), _) if !rights.remote => {
                Err(Diagnostic::new(Kind::Denied, format!("remote resources are switched off, and {url} is one"))
                    .at(file)
                    .help("commit a copy, or ask the operator to set AVP_KUSTOMIZE_REMOTE=true"))
            }
            (_, Some(file)) if !rights.helm => {
                Err(Diagnostic::new(Kind::Denied, "helmCharts needs kustomize's --enable-helm, which is off")
                    .at(file)
                    .help("ask the operator to set AVP_KUSTOMIZE_HELM=true"))
            }
            _ => Ok(()),
        }
    }

    fn runs_helm(&self, rights: Rights) -> bool {
        rights.helm && !self.is_closed()
    }

    /// Whether the result depends on the files alone.
    pub(super) fn is_closed(&self) -> bool {
        self.remote.is_none() && self.charts.is_none() && !self.has_plugins
    }

    /// All that the result depends on, besides the files.
    fn how(&self, tools: &Tools) -> Result<String, Diagnostic> {
        Ok(format!("{} {:?}", tools.identity("kustomize")?, self.files.workspace().app()))
    }

    async fn build(self, tools: &Tools, rights: Rights) -> Result<Stream, Diagnostic> {
        let app = self.files.workspace().app().clone();
        let mut run = Run::new(["build".to_owned(), path::join(ROOT, app.as_str())]);
        let helm = self.runs_helm(rights);
        if helm {
            run.args.extend(["--enable-helm".to_owned()].into_iter().chain(self.capabilities).map(Into::into));
            run.reads.extend(tools.find("helm"));
        }
        // Without `file`, so that a remote base cannot name a git repo on this machine.
        run.env.push(("GIT_ALLOW_PROTOCOL", if rights.remote { "https:http:ssh" } else { "none" }.into()));
        run.env.push(("GIT_TERMINAL_PROMPT", "0".into()));
        run.offline = !rights.remote && !helm;
        run.downloads = self.remote.is_some();
        let (files, scratch) = (self.files, tools.scratch()?);
        let written = tools.workers.compute(move || {
            if helm {
                schema::check(&files)?;
            }
            files.write(&scratch.path().join(ROOT), false).map(|()| scratch)
        });
        let scratch = written.await?;
        let output = tools.run("kustomize", run, &scratch).await;
        let output =
            output.map_err(|fault| fault.at(&app).or_help(format!("`kustomize build {app}` shows the same fault")))?;
        Ok(Stream::new("kustomize's output", output))
    }
}

#[async_trait]
impl Step for Build {
    fn files(&self) -> &Snapshot {
        &self.files
    }

    fn remote_resource(&self) -> Option<String> {
        self.remote.clone().map(|(url, _)| url)
    }

    async fn fetch(&mut self, renderer: &Renderer) -> Result<(), Report> {
        Ok(self.check(renderer.kustomize)?)
    }

    fn recipe(&self, renderer: &Renderer) -> Result<Option<String>, Diagnostic> {
        self.is_closed().then(|| self.how(&renderer.tools)).transpose()
    }

    async fn run(self: Box<Self>, _: Vec<Stream>, context: &mut Context<'_, '_>) -> Result<Vec<Stream>, Report> {
        Ok(vec![self.build(&context.renderer.tools, context.renderer.kustomize).await?])
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// Copied and no more.
    Data,
    Base,
    /// What it yields configures plugins, which read files from this folder.
    Plugin(RepoPath),
}

struct Survey<'a> {
    workspace: &'a Workspace,
    build: Build,
    ahead: Vec<(RepoPath, Role)>,
    seen: BTreeSet<(RepoPath, Role)>,
}

impl Survey<'_> {
    fn visit(&mut self, place: &RepoPath, role: Role) -> Result<(), Diagnostic> {
        let targets = self.build.files.add_in_place(place)?;
        self.ahead.extend(targets.into_iter().map(|target| (target, Role::Data)));
        let (file, folder) = match (&role, self.workspace.is_folder(place)) {
            (Role::Base | Role::Plugin(_), true) => (file_in(self.workspace, place)?, place),
            (Role::Plugin(folder), false) => (Some(place.clone()), folder),
            _ => return Ok(()),
        };
        match file {
            Some(file) => self.read(&self.workspace.read(&file)?, &Origin { file: &file, folder, role: &role }),
            None => Ok(()),
        }
    }

    fn read(&mut self, yaml: &[u8], origin: &Origin<'_>) -> Result<(), Diagnostic> {
        let name = origin.file.as_str();
        manifest::each_document(&text::decode(yaml, name)?, name, self.workspace.limits())
            .try_for_each(|document| self.field("", &document?, 0, origin))
    }

    /// Field names are matched as Go's JSON decoder does: in any letter case, and with `ſ` for `s`.
    fn field(&mut self, key: &str, value: &Value, depth: usize, origin: &Origin<'_>) -> Result<(), Diagnostic> {
        let folded = key.to_uppercase().to_lowercase();
        let is = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(&folded));
        let top = depth == 1;
        if (top && is(&["helmCharts", "helmChartInflationGenerator"]) && value.get(0).is_some())
            || value == "HelmChartInflationGenerator"
        {
            self.build.charts.get_or_insert_with(|| origin.file.clone());
        }
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.field(key, item, depth, origin)),
            // These hold the user's own data, whose keys mean nothing to kustomize.
            Value::Object(_)
                if is(&["metadata", "commonAnnotations", "commonLabels", "annotations", "labels", "valuesInline"]) =>
            {
                Ok(())
            }
            Value::Object(fields) => {
                fields.iter().try_for_each(|(key, value)| self.field(key, value, depth + 1, origin))
            }
            Value::String(text) if top && is(&BASES) => self.follow(text, origin.role.clone(), origin),
            Value::String(text) if top && is(&PLUGINS) => {
                self.build.has_plugins = true;
                let role = Role::Plugin(origin.folder.clone());
                if text.contains(": ") || text.contains('\n') {
                    self.read(text.as_bytes(), &Origin { role: &role, ..*origin })
                } else {
                    self.follow(text, role, origin)
                }
            }
            Value::String(text) if is(&HELM_FOLDERS) => self.follow(text, Role::Data, origin),
            Value::String(text) if is(FILES) && URL.is_match(text) => self.note_remote(text, origin),
            Value::String(text) if is(FILES) => self.note_file(text, origin),
            Value::String(text)
                if is(&CHART_NAMES) && (text.starts_with('-') || text.split('/').any(|part| part == "..")) =>
            {
                self.build.stray_name.get_or_insert_with(|| (text.clone(), origin.file.clone()));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn follow(&mut self, entry: &str, role: Role, origin: &Origin<'_>) -> Result<(), Diagnostic> {
        if GIT.is_match(entry) {
            self.note_remote(entry, origin)?;
        }
        // kustomize resolves `..` by spelling, and links after that.
        let spelt = path::clean(origin.folder.as_str(), entry).ok_or_else(|| outside(origin.file, entry))?;
        if let Some(place) = self.workspace.resolve(&RepoPath::default(), &spelt)? {
            if place.as_str() != spelt {
                self.build.files.add(spelt, Item::Link(place.as_str().to_owned()))?;
            }
            self.ahead.push((place, role));
        }
        Ok(())
    }

    /// Argo CD can be told to let kustomize read a file outside its folder, so discovery must see that file.
    /// `path` names fields too, so what is no file of the repo is passed over.
    fn note_file(&mut self, entry: &str, origin: &Origin<'_>) -> Result<(), Diagnostic> {
        let name = entry.split_once('=').map_or(entry, |(_, name)| name);
        let spelt = path::clean(origin.folder.as_str(), name).filter(|_| name.contains(".."));
        let file = spelt.map(|spelt| self.workspace.resolve(&RepoPath::default(), &spelt)).transpose()?.flatten();
        self.ahead.extend(file.filter(|file| !self.workspace.is_folder(file)).map(|file| (file, Role::Data)));
        Ok(())
    }

    fn note_remote(&mut self, url: &str, origin: &Origin<'_>) -> Result<(), Diagnostic> {
        if url.to_lowercase().trim_start_matches("git::").starts_with("file:") {
            return Err(outside(origin.file, url));
        }
        self.build.remote.get_or_insert_with(|| (without_logins(url), origin.file.clone()));
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Origin<'a> {
    file: &'a RepoPath,
    /// What its paths start from.
    folder: &'a RepoPath,
    role: &'a Role,
}
