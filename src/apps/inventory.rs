//! The result of a listing.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{definition::Location, renderable::Renderable, source::State};
use crate::{
    argocd::{Application, Source, is_overrides},
    diagnostic::{Diagnostic, Place, Report},
    render::Reads,
    workspace::path::{clean, split},
};

#[derive(Default)]
pub(crate) struct Inventory {
    /// The checkout, from which the files of places count.
    pub(crate) root: PathBuf,
    /// By name.
    pub(crate) apps: Vec<Listed>,
    /// What may make more Applications, but cannot be followed. A source that is not checked says so itself.
    pub(crate) not_checked: Vec<Diagnostic>,
    /// Faults of no single source, such as a generator that fails or two apps with one name.
    pub(crate) faults: Vec<Diagnostic>,
}

/// An Application that Argo CD would run.
pub(crate) struct Listed {
    pub(crate) application: Application,
    pub(crate) location: Location,
    pub(crate) parent: Option<Parent>,
    pub(crate) sources: Vec<ListedSource>,
    pub(super) inputs: Inputs,
}

/// What makes an Application, by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Parent {
    Application(String),
    ApplicationSet(String),
}

pub(crate) struct ListedSource {
    pub(crate) source: Source,
    pub(crate) place: Place,
    pub(crate) state: State,
    /// Why the render of an app of apps failed. The apps that it makes are then not known.
    pub(crate) hides_apps: Option<Report>,
}

/// What an Application's own definition depends on.
#[derive(Clone, Default)]
pub(super) struct Inputs {
    pub(super) files: Vec<String>,
    /// The charts and kustomizations that it passed through.
    pub(super) renders: Vec<Arc<Reads>>,
}

impl Inventory {
    /// [`Self::not_checked`], and each source that is not checked.
    pub(crate) fn all_not_checked(&self) -> Vec<Diagnostic> {
        self.with_those_of_sources(&self.not_checked, |source| match &source.state {
            State::NotChecked(why) => std::slice::from_ref(why),
            _ => &[],
        })
    }

    /// [`Self::faults`], and those of each source that are known with no further render.
    pub(crate) fn all_faults(&self) -> Vec<Diagnostic> {
        self.with_those_of_sources(&self.faults, |source| match (&source.state, &source.hides_apps) {
            (State::Broken(Report(faults)), _) | (_, Some(Report(faults))) => faults,
            _ => &[],
        })
    }

    fn with_those_of_sources(&self, own: &[Diagnostic], of: fn(&ListedSource) -> &[Diagnostic]) -> Vec<Diagnostic> {
        let sources = self.apps.iter().flat_map(|app| app.sources.iter().map(move |source| (app, source)));
        let others = sources.flat_map(|(app, source)| of(source).iter().map(|fault| app.blame(source, fault)));
        own.iter().cloned().chain(others).collect()
    }

    /// A path of the command line, from the repo's root. The file need not exist any more.
    pub(crate) fn repo_path(&self, path: &Path) -> Option<String> {
        let absolute = std::path::absolute(path).ok()?;
        let (real, rest) = absolute
            .ancestors()
            .skip(1)
            .find_map(|folder| Some((folder.canonicalize().ok()?, absolute.strip_prefix(folder).ok()?)))?;
        clean("", real.join(rest).strip_prefix(&self.root).ok()?.to_str()?)
    }
}

impl Listed {
    /// As Argo CD's renderers get it.
    pub(crate) fn name(&self) -> String {
        self.application.instance_name()
    }

    pub(crate) fn place(&self) -> Place {
        self.location.place()
    }

    /// A fault of one of its sources, with the app's name and the source's place put first.
    pub(crate) fn blame(&self, source: &ListedSource, fault: &Diagnostic) -> Diagnostic {
        let places = [source.place.clone()].into_iter().chain(fault.places.iter().cloned()).collect();
        Diagnostic { message: format!("Application {}: {}", self.name(), fault.message), places, ..fault.clone() }
    }

    /// Whether adding, changing or deleting one of these files of the repo can change the app or its render.
    pub(crate) fn is_affected_by(&self, files: &[String]) -> bool {
        let defines = |file: &String| {
            self.inputs.files.contains(file) || self.inputs.renders.iter().any(|reads| reads.is_affected_by(file))
        };
        files.iter().any(|file| defines(file) || self.sources.iter().any(|source| source.is_affected_by(file)))
    }
}

impl ListedSource {
    pub(crate) fn renderable(&self) -> Option<&Renderable> {
        if let State::Ready(renderable) = &self.state { Some(renderable) } else { None }
    }

    /// `path` may also be a folder, as a submodule is.
    pub(crate) fn is_affected_by(&self, path: &str) -> bool {
        let folder = self.source.path().and_then(|folder| clean("", folder));
        let is_in_folder = || folder.as_ref().is_some_and(|folder| Path::new(path).starts_with(folder));
        match &self.state {
            State::Ready(renderable) if renderable.pinned => false,
            State::Ready(renderable) => {
                let (reads, (parent, name), below) = (&renderable.reads, split(path), format!("{path}/"));
                reads.is_affected_by(path)
                    || reads.files.range(below.clone()..).next().is_some_and(|file| file.starts_with(&below))
                    || (is_overrides(name) && folder.as_deref() == Some(parent))
                    || (reads.fault.is_some() && is_in_folder())
            }
            State::NotChecked(_) | State::Broken(_) => is_in_folder(),
        }
    }
}

impl fmt::Display for Parent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Application(name) => write!(f, "Application/{name}"),
            Self::ApplicationSet(name) => write!(f, "ApplicationSet/{name}"),
        }
    }
}
