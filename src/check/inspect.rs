//! One file: whether it deserves a parse, and which rules see which of its nodes.

use std::{
    fs,
    io::Read,
    ops::Range,
    path::Path,
    sync::{Arc, LazyLock},
};

use regex::bytes::Regex;

use super::{
    Survey, annotations, application, bypass, credentials,
    embedded::is_embedded,
    file::{File, Spot},
    finding::Rule,
    keys,
    placeholders::{self, Owner},
    skeleton::Skeleton,
    typos,
};
use crate::{
    diagnostic::Diagnostic,
    fill,
    limits::Limits,
    manifest::tree::{Node, Shape},
    text,
};

pub(super) const MANIFESTS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Everything,
    /// Opens no other file.
    OwnText,
}

/// `None` if the file holds nothing of interest.
pub(super) fn file(path: &Path, limits: &Limits, scope: Scope) -> Result<Option<Survey>, Diagnostic> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    // What comes through a pipe has no name to tell by.
    let is_manifest =
        MANIFESTS.contains(&extension) || extension.is_empty() && (path == "/dev/stdin" || !path.is_file());
    let bytes = read(path, limits)?;
    let text = match decode(&bytes, limits) {
        Ok(text) => text,
        Err(fault) if is_manifest && (is_wide(&bytes) || deserves_parse(&bytes)) => {
            let mut survey = Survey::default();
            survey.report(Rule::UNREADABLE, File::new(path, String::new()).spot(0..0), fault);
            return Ok(Some(survey));
        }
        Err(_) => String::from_utf8_lossy(&bytes),
    };
    let keys = keys::find(&text);
    let parses = is_manifest && deserves_parse(text.as_bytes()) || bypass::is_overrides(path);
    let embeds = !is_manifest && text.contains(fill::placeholder::OPENING) && is_embedded(path, extension);
    let mistyped = is_manifest && typos::openings(&text).next().is_some();
    if keys.is_empty() && !parses && !embeds && !mistyped {
        return Ok(None);
    }
    let file = File::new(path, text.into_owned());
    let mut survey = Survey::default();
    for span in keys {
        survey.report(Rule::PRIVATE_KEY, file.spot(span), keys::fault());
    }
    if mistyped {
        typos::report_openings(&file, &mut survey);
    }
    if parses || embeds {
        let skeleton = Skeleton::of(&file.text);
        for span in skeleton.documents() {
            let (text, start) = (&skeleton.text[span.clone()], span.start);
            let mut document = Document { file: &file, text, start, limits, scope, survey: &mut survey };
            if parses { document.parse() } else { placeholders::in_lines(&mut document) }
        }
        placeholders::in_actions(&file, &skeleton, &mut survey);
    }
    Ok(Some(survey))
}

fn read(path: &Path, limits: &Limits) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::with_capacity(16 << 10);
    let most = limits.render_output.max.saturating_add(1);
    let read = fs::File::open(if path == "-" { Path::new("/dev/stdin") } else { path })
        .and_then(|file| file.take(most).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| Diagnostic::io(format!("read {}", path.display()), &error))
}

fn decode<'a>(bytes: &'a [u8], limits: &Limits) -> Result<std::borrow::Cow<'a, str>, Diagnostic> {
    limits.render_output.check(bytes.len())?;
    if is_wide(bytes) {
        return Err(Diagnostic::input("the file is UTF-32, or UTF-16 with no byte order mark").help("save it as UTF-8"));
    }
    text::decode(bytes, "")
}

/// Such a file passes for text in which no search finds anything.
fn is_wide(bytes: &[u8]) -> bool {
    matches!(bytes, [1..128, 0, 1..128, 0, ..] | [0, 1..128, 0, 1..128, ..] | [0, 0, ..] | [_, _, 0, 0, ..])
}

fn deserves_parse(bytes: &[u8]) -> bool {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)<path:|kind["']? *: *["']?(?:Secret|Application)|secretGenerator|(?i:a(?:vp|pv)[./])"#)
            .expect("the pattern is valid")
    });
    SIGNS.is_match(bytes) || fill::mentions(bytes)
}

/// One document of a skeleton. Spans count from its start.
pub(super) struct Document<'a> {
    pub(super) file: &'a Arc<File>,
    pub(super) text: &'a str,
    start: usize,
    pub(super) limits: &'a Limits,
    pub(super) scope: Scope,
    pub(super) survey: &'a mut Survey,
}

impl Document<'_> {
    pub(super) fn spot(&self, span: Range<usize>) -> Spot {
        self.file.spot(self.start + span.start..self.start + span.end)
    }

    pub(super) fn report(&mut self, rule: Rule, span: Range<usize>, fault: Diagnostic) {
        self.survey.report(rule, self.spot(span), fault);
    }

    fn parse(&mut self) {
        let overrides = self.scope == Scope::Everything && bypass::is_overrides(&self.file.path);
        if !overrides && !deserves_parse(self.text.as_bytes()) {
            return;
        }
        let Some(roots) = placeholders::parse_around(self) else {
            placeholders::in_lines(self);
            return credentials::in_lines(self);
        };
        for root in &roots {
            self.visit(root, &Owner::default(), ["", ""]);
            if overrides {
                bypass::in_overrides(self, root);
            }
        }
    }

    /// `keys` are the last two on the way to the node.
    fn visit<'n>(&mut self, node: &'n Node, owner: &Owner<'n>, keys: [&'n str; 2]) {
        match &node.shape {
            Shape::Scalar { .. } => placeholders::in_scalar(self, node, owner, keys),
            Shape::Sequence(items) => items.iter().for_each(|item| self.visit(item, owner, [keys[1], ""])),
            Shape::Mapping(entries) => {
                let own = if owner.may_hold_objects() { self.object(node) } else { None };
                let owner = own.as_ref().unwrap_or(owner);
                if keys[1].ends_with("nnotations") {
                    annotations::spelling(self, entries);
                } else if keys == ["metadata", "labels"] {
                    annotations::among_labels(self, entries);
                }
                credentials::in_generators(self, node);
                for (key, value) in entries {
                    self.visit(key, owner, ["", ""]);
                    self.visit(value, owner, [keys[1], key.text().unwrap_or_default()]);
                }
            }
            Shape::Alias(_) => {}
        }
    }

    /// Runs the rules for a Kubernetes object, if the node is one.
    fn object<'n>(&mut self, node: &'n Node) -> Option<Owner<'n>> {
        let (kind, api_version) = (node.string("kind")?, node.string("apiVersion")?);
        let owner = Owner { kind, api_version, annotations: annotations::read(self, node) };
        if owner.is_secret() {
            credentials::in_secret(self, node);
            placeholders::in_secret_data(self, node, &owner);
        } else if owner.is_application() {
            application::check(self, node, &owner);
        }
        Some(owner)
    }
}
