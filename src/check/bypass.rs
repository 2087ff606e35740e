//! Sources that Argo CD renders natively, though their files have placeholders.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use globset::GlobBuilder;

use super::{
    finding::Rule,
    inspect::{self, Document, Scope},
    skeleton::MARK,
    walk,
};
use crate::{
    argocd::{App, NATIVE, OVERRIDES},
    diagnostic::Diagnostic,
    limits::Limits,
    manifest::tree::Node,
    render::needs_avp,
    workspace::{Workspace, checkout, path::clean},
};

/// What a source can read of this checkout.
struct Reach<'a> {
    root: &'a Path,
    /// Its folder, unless that is in another repo.
    path: Option<String>,
    /// The `ref` of each of the Application's sources that is this checkout.
    refs: &'a [&'a str],
}

pub(super) fn in_sources(document: &mut Document, sources: &[Node]) {
    let Ok(root) = checkout(&document.file.path) else { return };
    let remotes = remote_names(&root);
    let is_here = |source: &&Node| may_be_among(&remotes, source.string("repoURL").unwrap_or_default());
    let refs: Vec<_> = sources.iter().filter(is_here).filter_map(|source| source.string("ref")).collect();
    for source in sources {
        let path = Some(source).filter(is_here).and_then(|source| clean("", source.string("path")?));
        Reach { root: &root, path, refs: &refs }.check(document, source);
    }
}

/// Whether Argo CD merges this file over the source of an Application, as Image Updater has it do.
pub(super) fn is_overrides(file: &Path) -> bool {
    file.file_name().and_then(OsStr::to_str).is_some_and(|name| name.starts_with(OVERRIDES) && name.ends_with(".yaml"))
}

/// Such a file is the source of the app in its own folder.
pub(super) fn in_overrides(document: &mut Document, source: &Node) {
    let (Ok(root), Ok(file)) = (checkout(&document.file.path), document.file.path.canonicalize()) else { return };
    let path = file.parent().and_then(|folder| Some(folder.strip_prefix(&root).ok()?.to_str()?.to_owned()));
    Reach { root: &root, path, refs: &[] }.check(document, source);
}

/// Those of the checkout's remotes that are on a server.
fn remote_names(root: &Path) -> Vec<String> {
    let config = fs::read_to_string(root.join(".git/config")).unwrap_or_default();
    let urls = config.lines().filter_map(|line| line.trim().strip_prefix("url = "));
    urls.filter(|url| url.contains(':')).map(repo_name).collect()
}

/// A checkout with no such remote may be any repo.
fn may_be_among(remotes: &[String], url: &str) -> bool {
    url.is_empty() || url.contains(MARK) || remotes.is_empty() || remotes.contains(&repo_name(url))
}

/// Only the last name counts, which forks and mirrors keep.
fn repo_name(url: &str) -> String {
    let path = url.trim().trim_end_matches('/').trim_end_matches(".git");
    path.rsplit(['/', ':']).next().unwrap_or_default().to_lowercase()
}

impl Reach<'_> {
    fn check(&self, document: &mut Document, source: &Node) {
        // Argo CD drops options that are all at their zero values.
        let is_set = |value: &Node| match value.text() {
            Some(text) => !matches!(text, "" | "false" | "null"),
            None => !value.items().is_empty() || !value.entries().is_empty(),
        };
        for field in NATIVE {
            if let Some((key, options)) = source.entry(field)
                && options.entries().iter().any(|(_, value)| is_set(value))
                && let Some(file) = self.with_placeholder(field, options, document.limits)
            {
                let message = format!("`{field}:` keeps Argo CD from calling the plugin, but {file} has a placeholder");
                let help = format!("remove `{field}:`; docs/rendering.md shows its options as `plugin.parameters`");
                document.report(Rule::BYPASSED, key.span.clone(), Diagnostic::input(message).help(help));
            }
        }
    }

    /// A file that the native renderer would read, and that holds a placeholder.
    fn with_placeholder(&self, field: &str, options: &Node, limits: &Limits) -> Option<String> {
        let files = match field {
            "kustomize" => {
                let workspace = Workspace::on_disk(self.root.to_owned(), self.path.as_ref()?, *limits).ok()?;
                return needs_avp(&workspace, &App::default()).filter(|why| !why.starts_with("undecided"));
            }
            "helm" => self.helm_files(options),
            _ => directory_files(&self.folder()?, options),
        };
        let holds_one = |file: &&PathBuf| {
            let survey = inspect::file(file, limits, Scope::OwnText).ok().flatten();
            survey.is_some_and(|survey| !survey.built.is_empty() || survey.uses.iter().any(|used| !used.in_application))
        };
        Some(files.iter().find(holds_one)?.strip_prefix(self.root).ok()?.display().to_string())
    }

    fn folder(&self) -> Option<PathBuf> {
        Some(self.root.join(self.path.as_ref()?)).filter(|folder| folder.is_dir())
    }

    fn helm_files(&self, options: &Node) -> Vec<PathBuf> {
        let folder = self.folder();
        let own = folder.iter().flat_map(|folder| ["values.yaml", "templates", "charts"].map(|name| folder.join(name)));
        let named = options.items_of("valueFiles").iter().filter_map(Node::text).filter_map(|name| {
            match (name.strip_prefix('$').and_then(|name| name.split_once('/')), name.strip_prefix('/')) {
                (Some((source, name)), _) => clean("", name).filter(|_| self.refs.contains(&source)),
                (_, Some(name)) => folder.as_ref().and(clean("", name)),
                _ => folder.as_ref().and(clean(self.path.as_ref()?, name)),
            }
        });
        own.chain(named.map(|name| self.root.join(name))).flat_map(|at| walk::below(&at, None)).collect()
    }
}

fn directory_files(folder: &Path, options: &Node) -> Vec<PathBuf> {
    let glob = |name| {
        let text = options.string(name).filter(|text| !text.is_empty())?;
        Some(GlobBuilder::new(text).empty_alternates(true).build().ok()?.compile_matcher())
    };
    let (include, exclude) = (glob("include"), glob("exclude"));
    let is_read = |name: &Path| {
        name.extension().and_then(OsStr::to_str).is_some_and(|extension| inspect::MANIFESTS.contains(&extension))
            && include.as_ref().is_none_or(|glob| glob.is_match(name))
            && !exclude.as_ref().is_some_and(|glob| glob.is_match(name))
    };
    let files = walk::below(folder, (!options.is_on("recurse")).then_some(1));
    files.filter(|file| file.strip_prefix(folder).is_ok_and(is_read)).collect()
}
