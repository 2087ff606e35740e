//! `--app FILE`: what Argo CD would tell a plugin about an Application.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};

use crate::{
    argocd::{App, NATIVE, OVERRIDES},
    diagnostic::Diagnostic,
    limits::Limits,
    manifest, text,
    workspace::{Workspace, checkout},
};

/// The app, and its folder. `path` picks among several sources or Applications, or stands in for the only one.
pub(super) fn read(file: &Path, path: Option<&Path>) -> Result<(App, PathBuf), Diagnostic> {
    let fault = |message: &str, help: &str| Diagnostic::input(message).at(file.display()).help(help);
    let documents = documents(file)?;
    let applications = documents.iter().filter(|document| document["kind"] == "Application");
    let mut candidates: Vec<_> =
        applications.flat_map(|application| sources(application).map(move |source| (application, source))).collect();
    let root = checkout(file).map_err(|error| Diagnostic::io("open the current folder", &error))?;
    let folder = |source: &Value| source["path"].as_str().map(|path| root.join(path));
    if candidates.len() > 1 {
        let same = |source: &Value, path: &Path| {
            folder(source).and_then(|folder| folder.canonicalize().ok()) == path.canonicalize().ok()
        };
        candidates.retain(|(_, source)| path.map_or(source.get("plugin").is_some(), |path| same(source, path)));
    }
    let [(application, source)] = candidates[..] else {
        return Err(fault(
            "the file does not single out one source of an Application",
            "name a file with an Application; if it has several sources, add the folder of one as PATH",
        ));
    };
    // Argo CD drops an Application's options if they are all at their zero values.
    let is_set = |field: &&str| source[field].as_object().is_some_and(|options| !options.values().all(is_zero));
    if let Some(field) = NATIVE.into_iter().find(is_set) {
        return Err(native(field, file));
    }
    if let (None, Some(own)) = (path, source["path"].as_str()) {
        if own.starts_with('/') {
            return Err(fault("the source's path is absolute", "write it from the repo's root, with no leading /"));
        }
        Workspace::on_disk(root.clone(), own, Limits::default()).map_err(|fault| fault.at(file.display()))?;
    }
    let folder = path.map(Path::to_owned).or_else(|| folder(source)).ok_or_else(|| {
        fault("the source is a chart in a repository", "run `helm pull --untar`, and add the chart's folder as PATH")
    })?;
    let app = describe(application, source, &plugin(application, source, &folder)?).ok_or_else(|| {
        fault("the source's plugin.parameters or plugin.env is not valid", "give each a name, and quote every value")
    })?;
    Ok((app, folder))
}

fn documents(file: &Path) -> Result<Vec<Value>, Diagnostic> {
    let name = file.to_string_lossy();
    let bytes = fs::read(file).map_err(|error| Diagnostic::io(format!("read {name}"), &error))?;
    manifest::documents(&text::decode(&bytes, &name)?, &name, &Limits::default())
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => value.is_null() || value == false || value == "",
    }
}

fn native(field: &str, file: &Path) -> Diagnostic {
    Diagnostic::input(format!("the source has `{field}:`, so Argo CD renders it natively and never calls a plugin"))
        .at(file.display())
        .help("move its options to `plugin.parameters`; docs/rendering.md has the table")
}

/// The source's `plugin`, under two files of the app's folder: one for every Application, then one for this one.
fn plugin(application: &Value, source: &Value, folder: &Path) -> Result<Value, Diagnostic> {
    let [namespace, name] = ["namespace", "name"].map(|key| application["metadata"][key].as_str().unwrap_or_default());
    let file = |suffix: &str| Some(folder.join(format!("{OVERRIDES}{suffix}.yaml"))).filter(|file| file.is_file());
    let own = file(&format!("-{namespace}_{name}")).or_else(|| file(&format!("-{name}")));
    let fields = |source: &Value| {
        source["plugin"].as_object().cloned().unwrap_or_default().into_iter().filter(|(_, value)| !value.is_null())
    };
    let mut plugin: Map<_, _> = fields(source).collect();
    for file in [file(""), own].into_iter().flatten() {
        let patch = documents(&file)?.into_iter().next().unwrap_or_default();
        if let Some(field) = NATIVE.into_iter().find(|field| patch[field].is_object()) {
            return Err(native(field, &file));
        }
        plugin.extend(fields(&patch));
    }
    Ok(plugin.into())
}

/// As in Argo CD, `sources` wins over `source`. One that is only a `ref` renders nothing.
fn sources(application: &Value) -> impl Iterator<Item = &Value> {
    let spec = &application["spec"];
    let several = spec["sources"].as_array().filter(|sources| !sources.is_empty());
    let sources = several.map_or(std::slice::from_ref(&spec["source"]), Vec::as_slice);
    sources.iter().filter(|source| source["path"].is_string() || source["chart"].is_string())
}

fn describe(application: &Value, source: &Value, plugin: &Value) -> Option<App> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let spec = &application["spec"];
    let mut app = App {
        name: text(&application["metadata"]["name"]),
        namespace: text(&spec["destination"]["namespace"]),
        project: text(&spec["project"]).or(Some("default".into())),
        repo_url: text(&source["repoURL"]),
        source_path: text(&source["path"]),
        target_revision: text(&source["targetRevision"]),
        parameters: serde_json::from_value::<Option<_>>(plugin["parameters"].clone()).ok()?.unwrap_or_default(),
        for_argocd: true,
        ..App::default()
    };
    for variable in plugin["env"].as_array().into_iter().flatten() {
        // Argo CD makes nothing of a variable that it does not know.
        let value = app.expand_or(variable["value"].as_str()?, |_| "");
        app.env.insert(text(&variable["name"])?, value);
    }
    Some(app)
}
