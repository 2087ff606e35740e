//! `--render`: what shows only once a chart has been rendered, with its default values.

use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    Rule, Survey, Use,
    file::{File, Spot},
    placeholders::{not_encoded, unclosed},
    walk,
};
use crate::{
    argocd::App,
    diagnostic::{Diagnostic, Kind, Report},
    fill::{
        self, Options,
        modifier::Modifier,
        placeholder::{OPENING, candidates},
    },
    limits::Limits,
    manifest::{self, Manifest, scalar::decode_base64},
    render::{Plan, Renderer, Stream, helm::Flags, parameters::Parameters},
    text,
    workspace::Workspace,
};

const CHART: &str = "Chart.yaml";

/// Renders each chart that is under one of `paths`, or that holds one.
pub(crate) async fn render(
    survey: &mut Survey,
    paths: &[PathBuf],
    renderer: &Renderer,
    app: &App,
) -> Result<(), Report> {
    let limits = renderer.tools.limits;
    for folder in folders(paths) {
        let Some(spot) = installable(&folder.join(CHART), &limits)? else { continue };
        let written = Survey::of(std::slice::from_ref(&folder), &limits)?;
        let mut chart = Chart { spot, written, survey };
        match streams(&folder, renderer, app).await {
            Ok(streams) => streams.iter().try_for_each(|stream| chart.read(stream, limits))?,
            Err(report) if matches!(report.kind(), Kind::Config | Kind::Internal) => return Err(report),
            Err(report) => report.0.into_iter().for_each(|fault| chart.failed(fault)),
        }
        survey.built.retain(|spot| !plain(&spot.file.path).starts_with(plain(&folder)));
    }
    Ok(())
}

fn plain(path: &Path) -> &Path {
    path.strip_prefix(".").unwrap_or(path)
}

/// A subchart is rendered through its parent, which gives it its values.
fn folders(paths: &[PathBuf]) -> BTreeSet<PathBuf> {
    let is_chart = |folder: &&Path| folder.join(CHART).is_file();
    let inside = paths.iter().flat_map(|path| walk::below(path, None)).filter(|file| file.ends_with(CHART));
    let outermost = |path: PathBuf| {
        let mut chart = plain(&path).ancestors().find(is_chart)?;
        while let Some(charts) = chart.parent().filter(|parent| parent.file_name() == Some(OsStr::new("charts")))
            && let Some(parent) = charts.parent().filter(is_chart)
        {
            chart = parent;
        }
        Some(Path::new(".").join(chart))
    };
    inside.chain(paths.iter().cloned()).filter_map(outermost).collect()
}

/// The place of a chart's name. `None` for a library, which Helm does not render.
fn installable(path: &Path, limits: &Limits) -> Result<Option<Spot>, Diagnostic> {
    let name = path.display().to_string();
    let bytes = fs::read(path).map_err(|error| Diagnostic::io(format!("read {name}"), &error))?;
    let text = text::decode(&bytes, &name)?;
    let is_library = manifest::document(&text, limits).is_ok_and(|chart| chart["type"] == "library");
    let start = text.find("\nname:").map_or(0, |at| at + 1);
    let length = text[start..].lines().next().filter(|line| line.starts_with("name:")).map_or(0, str::len);
    Ok((!is_library).then(|| File::new(path, text.into_owned()).spot(start..start + length)))
}

async fn streams(folder: &Path, renderer: &Renderer, app: &App) -> Result<Vec<Stream>, Report> {
    let workspace = Workspace::around(folder, None, renderer.tools.limits)?;
    let mut plan = Plan::new(&workspace, app, &Parameters::default(), &Flags::default())?;
    plan.fetch(renderer).await?;
    // The finding's own place names the chart.
    let unplaced = |fault| Diagnostic { places: Vec::new(), ..fault }.help("mend the chart or its default values");
    Ok(plan.run(renderer).await.map_err(|fault| if fault.kind == Kind::Input { unplaced(fault) } else { fault })?)
}

struct Chart<'a> {
    /// Where faults that have no line of their own are reported.
    spot: Spot,
    /// All of the chart's files, whichever were named.
    written: Survey,
    survey: &'a mut Survey,
}

impl Chart<'_> {
    fn read(&mut self, stream: &Stream, limits: Limits) -> Result<(), Diagnostic> {
        let name = |used: &Use| (used.reference.secret.clone(), used.reference.key.clone());
        let mut known: HashSet<_> = self.survey.uses.iter().map(name).collect();
        for manifest in manifest::read(&text::decode(&stream.bytes, &stream.name)?, &stream.name, &limits) {
            let Ok(manifest) = manifest.map_err(|fault| self.failed(fault)) else { continue };
            if self.reports_mangled(&manifest) {
                continue;
            }
            let scan = fill::scan(&manifest, &Options { literal: false, limits });
            if !scan.references.is_empty() {
                self.report_unencoded(&manifest.object);
            }
            for fault in scan.faults.0 {
                let fault = unclosed(&fault).unwrap_or(fault);
                if !self.survey.findings.iter().any(|finding| fault.message.ends_with(&finding.message)) {
                    self.failed(fault);
                }
            }
            for reference in scan.references {
                let same =
                    |used: &&Use| used.reference.secret == reference.secret && used.reference.key == reference.key;
                if known.insert((reference.secret.clone(), reference.key.clone())) {
                    let spot = self.written.uses.iter().find(same).map_or(&self.spot, |used| &used.spot).clone();
                    self.survey.uses.push(Use { reference, spot, in_application: false });
                }
            }
        }
        Ok(())
    }

    fn failed(&mut self, mut fault: Diagnostic) {
        if !fault.places.is_empty() {
            fault.message = format!(
                "{} ({})",
                fault.message,
                fault.places.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
            );
        }
        // Helm may quote a template.
        for literal in &self.written.literals {
            fault.message = fault.message.replace(literal, "…");
        }
        self.survey.report(Rule::RENDER, self.spot.clone(), fault);
    }

    fn report_unencoded(&mut self, object: &Value) {
        let data = object["data"].as_object().filter(|_| object["apiVersion"] == "v1" && object["kind"] == "Secret");
        for text in data.into_iter().flatten().filter_map(|(_, value)| value.as_str()) {
            for found in candidates(text, false) {
                if found.parsed.is_ok_and(|found| !found.modifiers.contains(&Modifier::Base64Encode)) {
                    let mut written = self.written.uses.iter().map(|used| &used.spot);
                    let spot = written.find(|spot| spot.text() == &text[found.span.clone()]).unwrap_or(&self.spot);
                    self.survey.report(Rule::BASE64, spot.clone(), not_encoded());
                }
            }
        }
    }

    fn reports_mangled(&mut self, manifest: &Manifest) -> bool {
        let mut texts = Vec::new();
        strings(&manifest.object, &mut texts);
        let mut reported = false;
        for rendered in texts.iter().flat_map(|text| openings(text)) {
            let written = self.written.uses.iter().map(|used| &used.spot);
            if written.clone().any(|spot| spot.text() == rendered) {
                continue;
            }
            let starts_alike =
                |spot: &&Spot| spot.text().get(..rendered.len()).is_some_and(|it| it.eq_ignore_ascii_case(rendered));
            let spot = written.clone().find(starts_alike);
            let is_built_then_changed =
                !rendered.starts_with(OPENING) && rendered.contains('#') && rendered.ends_with('>');
            if let Some(spot) = spot.or(is_built_then_changed.then_some(&self.spot)) {
                let template = manifest.source.as_deref().unwrap_or("a template");
                let fault = Diagnostic::input(format!("{template} turns a placeholder into {rendered}"))
                    .help("keep functions such as upper and trunc off it, or set the plugin parameter fillValues");
                self.survey.report(Rule::MANGLED, spot.clone(), fault);
                reported = true;
            }
        }
        reported
    }
}

/// Each string of a value, and what it decodes to.
fn strings(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => {
            found.extend(decode_base64(text.as_bytes()).and_then(|bytes| String::from_utf8(bytes).ok()));
            found.push(text.clone());
        }
        Value::Array(items) => items.iter().for_each(|item| strings(item, found)),
        Value::Object(map) => map.values().for_each(|item| strings(item, found)),
        _ => {}
    }
}

/// What starts like a placeholder in any letter case, up to its `>` or to where it breaks off.
fn openings(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('<').filter_map(|(at, _)| {
        let rest = &text[at..];
        let body = rest.get(OPENING.len()..).filter(|_| rest[..OPENING.len()].eq_ignore_ascii_case(OPENING))?;
        let end =
            body.find(['>', '<', '\n', '"']).map_or(body.len(), |end| end + usize::from(body[end..].starts_with('>')));
        Some(&rest[..OPENING.len() + end])
    })
}
