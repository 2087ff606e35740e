//! `fillValues`: finding the values that hold placeholders, so that Helm can be given them filled.
//!
//! Helm itself merges the values, on a chart that only prints them. Its rules are not copied here.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use super::{Staged, arguments::Set};
use crate::{
    diagnostic::{Diagnostic, Kind},
    fill::mentions,
    render::{
        Stream, document,
        tool::{Run, Tools},
    },
    workspace::{Item, Snapshot},
};

const MERGED: &str = "the merged values";
const PRINTER: &str = "printer";
const PRINTER_FILES: [(&str, &str); 2] = [
    ("Chart.yaml", "apiVersion: v2\nname: values\nversion: 1.0.0\n"),
    ("templates/values.yaml", "values: \"{{ toJson .Values | b64enc }}\"\n"),
];

/// Adds the printing chart, and each chart's own values where they sit among the whole. Gives their arguments.
pub(super) fn prepare(files: &mut Snapshot, charts: &[(String, Vec<String>)]) -> Result<Vec<String>, Diagnostic> {
    for (name, text) in PRINTER_FILES {
        files.add(format!("{PRINTER}/{name}"), Item::Bytes(text.into()))?;
    }
    let mut arguments = Vec::new();
    for (chart, prefix) in charts {
        let name = format!("{chart}/values.yaml");
        let own = document(&files.read(&name)?.unwrap_or_default(), files.origin(&name), files.workspace())?;
        if own.is_object() {
            let placed = prefix.iter().rev().fold(own, |inner, key| json!({ key: inner }));
            let name = format!("defaults/{}.yaml", arguments.len());
            arguments.push(format!("--values={name}"));
            files.add(name, Item::Bytes(crate::manifest::to_yaml(&placed).into()))?;
        }
    }
    Ok(arguments)
}

impl Staged {
    /// The merged values that hold placeholders, and whatever a `--set` gives along with one.
    pub(crate) async fn unfilled_values(&self, tools: &Tools) -> Result<Value, Diagnostic> {
        let arguments = &self.release.arguments;
        let all = self
            .release
            .defaults
            .iter()
            .chain(&arguments.value_files)
            .chain(arguments.sets.iter().map(|set| &set.argument));
        let merged = self.print(all.collect(), tools).await?;
        let replaced: Vec<_> =
            arguments.sets.iter().filter(|set| self.has_placeholder(set)).map(|set| &set.argument).collect();
        let along = if replaced.is_empty() { Value::Null } else { self.print(replaced, tools).await? };
        Ok(prune(&merged, Some(&along).filter(|along| along.is_object())).unwrap_or_else(|| json!({})))
    }

    /// `filled` takes the place of what [`Self::unfilled_values`] gave. It reaches Helm through a pipe.
    pub(crate) async fn template_with(&self, filled: &Value, tools: &Tools) -> Result<Stream, Diagnostic> {
        let arguments = &self.release.arguments;
        // A `--set` would win over the pipe.
        let sets = arguments.sets.iter().filter(|set| !self.has_placeholder(set)).map(|set| set.argument.as_str());
        let values = arguments.value_files.iter().map(String::as_str).chain(["--values=-"]).chain(sets).collect();
        self.run(values, crate::manifest::to_yaml(filled).into(), tools).await
    }

    fn has_placeholder(&self, set: &Set) -> bool {
        match &set.file {
            Some(file) => std::fs::read(self.scratch.path().join(file)).is_ok_and(|bytes| mentions(&bytes)),
            None => mentions(set.argument.as_bytes()),
        }
    }

    async fn print(&self, values: Vec<&String>, tools: &Tools) -> Result<Value, Diagnostic> {
        let mut run = Run::new(["template", PRINTER].into_iter().chain(values.into_iter().map(String::as_str)));
        run.reads.clone_from(&self.release.arguments.own_files);
        let output = tools.run("helm", run, &self.scratch).await.map_err(|fault| self.explain(fault))?;
        let printed = document(&output, MERGED, self.release.files.workspace())?;
        let json = printed["values"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        let json = json.ok_or_else(|| {
            Diagnostic::new(Kind::Internal, "helm did not print the merged values")
                .help("use Helm 3 or 4, or switch fillValues off")
        })?;
        document(&json, MERGED, self.release.files.workspace())
    }
}

/// Helm replaces a list whole, so one is kept whole. A placeholder in a key waits until after the render.
fn prune(value: &Value, along: Option<&Value>) -> Option<Value> {
    let Value::Object(fields) = value else {
        return (along.is_some() || has_placeholder(value)).then(|| value.clone());
    };
    let fields = fields.iter().filter(|(key, _)| !mentions(key.as_bytes()));
    let kept: Map<_, _> = fields
        .filter_map(|(key, value)| Some((key.clone(), prune(value, along.and_then(|along| along.get(key)))?)))
        .collect();
    (!kept.is_empty() || along.is_some()).then_some(Value::Object(kept))
}

fn has_placeholder(value: &Value) -> bool {
    match value {
        Value::String(text) => mentions(text.as_bytes()),
        Value::Array(items) => items.iter().any(has_placeholder),
        Value::Object(fields) => fields.values().any(has_placeholder),
        _ => false,
    }
}
