//! Whether an app needs `avp`.
//!
//! An app that is not claimed is rendered natively, with its placeholders as text. So doubt claims it.

use std::collections::HashSet;

use super::{
    Plan,
    helm::{Flags, package},
    kind,
    parameters::{self, Applies, Parameters},
    plain::Folder,
};
use crate::{
    argocd::App,
    diagnostic::Report,
    fill::mentions,
    workspace::{Snapshot, Workspace},
};

/// Why the app is claimed, if it is.
pub(crate) fn needs_avp(workspace: &Workspace, app: &App) -> Option<String> {
    find(workspace, app).unwrap_or_else(|report| Some(format!("undecided: {}", report.headline())))
}

fn find(workspace: &Workspace, app: &App) -> Result<Option<String>, Report> {
    if let Some((name, _)) = app.env.iter().find(|(_, value)| mentions(value.as_bytes())) {
        return Ok(Some(format!("ARGOCD_ENV_{name}")));
    }
    for parameter in &app.parameters {
        let entries = parameter.map.iter().flatten().flat_map(|(key, value)| [key, value]);
        let mut texts = parameter.string.iter().chain(parameter.array.iter().flatten()).chain(entries);
        if texts.any(|text| mentions(text.as_bytes())) {
            return Ok(Some(format!("the parameter {}", parameter.name)));
        }
    }
    // Other parameters may be meant for another plugin.
    let kind = kind(workspace)?;
    let ours = app
        .parameters
        .iter()
        .filter(|given| parameters::lookup(&given.name).is_some_and(|known| known.applies == kind));
    if kind == Applies::Plain {
        return search(&Folder::all_but_prose(workspace)?);
    }
    search(Plan::new(workspace, app, &Parameters::read(ours)?, &Flags::default())?.files())
}

fn search(files: &Snapshot) -> Result<Option<String>, Report> {
    // Links can give one file any number of names. A package can hold two files of one name.
    let mut seen = HashSet::new();
    package::find(
        files,
        &mut |name, bytes| {
            let is_readme = name.rsplit('/').next().is_some_and(|last| last.eq_ignore_ascii_case("README.md"));
            let origin = package::origin(files, name);
            Ok((!is_readme && (name.contains(".tgz/") || seen.insert(origin.clone())) && mentions(bytes))
                .then_some(origin))
        },
        &|_| true,
    )
    .map_err(Report::from)
}
