//! Placeholders as they are written. The engine's own scan judges each; this gives its verdict a place.

use std::{
    borrow::Cow,
    collections::{HashMap, VecDeque},
    ops::Range,
    sync::Arc,
};

use serde_json::{Map, Value, json};

use super::{
    Survey, Use,
    file::{File, Spot},
    finding::Rule,
    inspect::Document,
    skeleton::{MARK, Skeleton},
    typos,
};
use crate::{
    diagnostic::{Diagnostic, Place},
    fill::{
        self, Options, annotation,
        modifier::Modifier,
        placeholder::{Candidate, Flaw, OPENING, Placeholder, candidates},
    },
    manifest::{
        Manifest,
        tree::{self, Node, Shape, Style},
    },
    secret::{MayLack, Reference, SecretId},
};

/// The Kubernetes object that a node is part of. In a values file there is none, and the kind is empty.
#[derive(Default)]
pub(super) struct Owner<'a> {
    pub(super) kind: &'a str,
    pub(super) api_version: &'a str,
    pub(super) annotations: Map<String, Value>,
}

impl Owner<'_> {
    pub(super) fn may_hold_objects(&self) -> bool {
        self.kind.is_empty() || self.kind.ends_with("List")
    }

    pub(super) fn is_secret(&self) -> bool {
        (self.api_version, self.kind) == ("v1", "Secret")
    }

    pub(super) fn is_application(&self) -> bool {
        self.api_version.starts_with("argoproj.io/") && matches!(self.kind, "Application" | "ApplicationSet")
    }

    fn is_generic(&self) -> bool {
        self.annotations.contains_key(annotation::PATH)
    }

    fn is_ignored(&self) -> bool {
        let value = self.annotations.get(annotation::IGNORE);
        value.is_some_and(|value| value == true || value.as_str().is_some_and(annotation::is_true))
    }

    /// The well-formed placeholders that stand in a node as text.
    pub(super) fn written(&self, document: &Document, node: &Node) -> Vec<(Range<usize>, Placeholder)> {
        let found = candidates_in(document.text, &node.span, self.is_generic()).filter(|_| !self.is_ignored());
        found.filter_map(|found| Some((found.span, found.parsed.ok()?))).collect()
    }

    /// An object that holds only this string, in the same kind of field.
    fn around(&self, text: &str, [field, key]: [&str; 2]) -> Manifest {
        let field = if matches!(field, "data" | "binaryData") { field } else { "spec" };
        let key = if key.contains('<') { "" } else { key };
        let metadata = json!({"annotations": self.annotations});
        let object =
            json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, field: {key: text}});
        Manifest { object, source: None }
    }
}

fn candidates_in<'a>(text: &'a str, span: &Range<usize>, generic: bool) -> impl Iterator<Item = Candidate> + use<'a> {
    let start = span.start;
    candidates(text.get(span.clone()).unwrap_or_default(), generic)
        .map(move |found| Candidate { span: start + found.span.start..start + found.span.end, ..found })
}

pub(super) fn in_scalar(document: &mut Document, node: &Node, owner: &Owner, keys: [&str; 2]) {
    let Shape::Scalar { text, style } = &node.shape else { return };
    let may_hold = owner.is_generic() || text.contains("<path") || fill::mentions(text.as_bytes());
    if !may_hold || owner.is_ignored() || *style == Style::Plain && is_cut(document, node) {
        return;
    }
    let scan = fill::scan(&owner.around(text, keys), &Options { literal: false, limits: *document.limits });
    // One that is encoded or escaped is not found here, and gets the place of its scalar.
    let hidden = node.span.start..node.span.start;
    let (mut sound, mut flawed) = (HashMap::<_, VecDeque<_>>::new(), HashMap::<_, VecDeque<_>>::new());
    for Candidate { span, parsed } in candidates_in(document.text, &node.span, owner.is_generic()) {
        match parsed {
            Ok(found) => sound.entry((found.path, found.key)).or_default().push_back(span),
            Err(flaw) => {
                let message = flaw.diagnostic(&document.text[span.clone()]).message;
                flawed.entry(message).or_default().push_back(span);
            }
        }
    }
    for reference in scan.references {
        let name = ((!reference.generic).then(|| reference.secret.path.clone()), reference.key.clone());
        let spot = document.spot(sound.get_mut(&name).and_then(VecDeque::pop_front).unwrap_or(hidden.clone()));
        note(document.survey, reference, spot, owner.is_application());
    }
    for fault in scan.faults.0 {
        if fault.message.contains(MARK) {
            document.survey.built.push(document.spot(hidden.clone()));
            continue;
        }
        let span = flawed.get_mut(&fault.message).and_then(VecDeque::pop_front);
        match unclosed(&fault) {
            Some(fault) => document.report(Rule::MALFORMED, opening(document, node).unwrap_or(hidden.clone()), fault),
            None => document.report(rule_for(&fault), span.unwrap_or(hidden.clone()), fault),
        }
    }
    for span in flawed.into_values().flatten() {
        if let Some(fault) = typos::missing_key(&document.text[span.clone()]) {
            document.report(Rule::MALFORMED, span, fault);
        }
    }
}

/// Nothing says where an unclosed placeholder ends and a credential starts, so its fault must not quote it.
pub(super) fn unclosed(fault: &Diagnostic) -> Option<Diagnostic> {
    let is_unclosed = fault.message.ends_with(&Flaw::Unclosed.diagnostic("").message);
    is_unclosed.then(|| Diagnostic { places: fault.places.clone(), ..Flaw::Unclosed.diagnostic("a placeholder") })
}

/// The `<path:` of a node's first unclosed placeholder.
fn opening(document: &Document, node: &Node) -> Option<Range<usize>> {
    let found = candidates_in(document.text, &node.span, false).find(|found| found.parsed == Err(Flaw::Unclosed))?;
    Some(found.span.start..found.span.start + OPENING.len())
}

/// A fault names the placeholder, and one in the modifiers comes only after a sound path and key.
fn rule_for(fault: &Diagnostic) -> Rule {
    match candidates(&fault.message, true).next().map(|found| found.parsed) {
        Some(Err(flaw)) if !flaw.may_be_text() => Rule::MODIFIER,
        _ => Rule::MALFORMED,
    }
}

fn note(survey: &mut Survey, reference: Reference, spot: Spot, in_application: bool) {
    let SecretId { path, version, kv_version, .. } = &reference.secret;
    let parts = [Some(path), Some(&reference.key), version.as_ref(), kv_version.as_ref()];
    // Templates, kustomize, Flux and printf each have their own way to build a name.
    if parts.into_iter().flatten().any(|part| [MARK, "${", "$(", "%s", "%v"].iter().any(|sign| part.contains(sign))) {
        survey.built.push(spot);
    } else if let Some(fault) = typos::missing_bar(&reference.key) {
        survey.report(Rule::MODIFIER, spot, fault);
    } else {
        survey.uses.push(Use { reference, spot, in_application });
    }
}

/// Reports a placeholder that starts in a plain scalar and ends after it.
fn is_cut(document: &mut Document, node: &Node) -> bool {
    let inside = document.text.get(node.span.clone()).and_then(|text| text.rfind("<path"));
    let Some(start) = inside.map(|at| node.span.start + at) else { return false };
    let whole = candidates_in(document.text, &(start..document.text.len()), false).next();
    let cut = whole.filter(|it| it.span.start == start && it.span.end > node.span.end && it.parsed.is_ok());
    let Some(Candidate { span, .. }) = cut else { return false };
    let (cause, help) = match document.text[node.span.end..].trim_start().chars().next() {
        Some('#') => ("takes \" #\" for the start of a comment", "remove the space before the #"),
        Some(':') => ("takes \": \" for the end of a key", "remove the space after the colon"),
        _ => ("ends a value at a comma or a bracket inside [] or {}", "put the value in quotes"),
    };
    let fault = Diagnostic::input(format!("the placeholder is cut short: YAML {cause}"));
    document.report(Rule::YAML, span, fault.help(help));
    true
}

/// Parses a document, with a word in place of each placeholder at which YAML gives up. Those are reported if they
/// were all that stood in the way.
pub(super) fn parse_around(document: &mut Document) -> Option<Vec<Node>> {
    /// Each costs a parse.
    const MOST_CULPRITS: usize = 20;
    let (mut text, mut culprits) = (Cow::from(document.text), Vec::new());
    let roots = loop {
        let offset = match tree::parse(&text, document.limits) {
            Ok(roots) => break roots,
            Err(unreadable) => unreadable.offset,
        };
        let mut sound = candidates(&text, false).filter(|found| found.parsed.is_ok()).map(|found| found.span);
        // After ` #` in brackets, YAML stumbles only on a later line.
        let is_culprit =
            |span: &Range<usize>| span.contains(&offset) || span.start < offset && text[span.clone()].contains(" #");
        let culprit = sound.find(is_culprit).filter(|_| culprits.len() < MOST_CULPRITS)?;
        drop(sound);
        text.to_mut().replace_range(culprit.clone(), &format!("{MARK}{}", "_".repeat(culprit.len() - MARK.len())));
        culprits.push(culprit);
    };
    for span in culprits {
        let help = match &document.text[span.clone()] {
            written if written.starts_with("<path: ") => "remove the space after the colon",
            written if written.contains(" #") => "remove the space before the #",
            _ => "put the value in quotes of a kind that it does not hold itself",
        };
        let fault =
            Diagnostic::input("YAML takes part of this placeholder for its own syntax, and cannot read the file");
        document.report(Rule::YAML, span, fault.help(help));
    }
    Some(roots)
}

/// For text that is no YAML. Only what can be nothing but a placeholder counts.
pub(super) fn in_lines(document: &mut Document) {
    let mut start = 0;
    for line in document.text.split_inclusive('\n') {
        let code = line.split(" # ").next().filter(|code| !code.trim_start().starts_with(['#', ';']));
        for found in candidates_in(document.text, &(start..start + code.map_or(0, str::len)), false) {
            if let Err(flaw) = &found.parsed
                && found.broken_reference(document.text).is_some()
                && !document.text[found.span.clone()].contains(MARK)
            {
                let opening = found.span.start..found.span.start + OPENING.len();
                document.report(Rule::MALFORMED, opening, flaw.diagnostic("a placeholder"));
                continue;
            }
            let spot = document.spot(found.span.clone());
            let is_whole = line.trim_end().trim_end_matches(['"', '\'']).len() == found.span.end - start
                && document.text[..found.span.start].trim_end_matches(['"', '\'']).ends_with(": ");
            in_text(document.survey, &document.text[found.span], found.parsed, spot, is_whole);
        }
        start += line.len();
    }
}

/// As in `{{ "<path:db#password>" | b64enc }}`.
pub(super) fn in_actions(file: &Arc<File>, skeleton: &Skeleton, survey: &mut Survey) {
    let is_comment =
        |action: &&Range<usize>| file.text[action.start..].trim_start_matches(['{', '-', ' ']).starts_with("/*");
    for action in skeleton.actions.iter().filter(|action| !is_comment(action)) {
        for Candidate { span, parsed } in candidates_in(&file.text, action, false) {
            match &file.text[span.clone()] {
                written if written.contains(['"', '`', '%']) => survey.built.push(file.spot(span.start..span.start)),
                written => {
                    let is_whole = file.text[..span.start].ends_with('"') && file.text[span.end..].starts_with('"');
                    in_text(survey, written, parsed, file.spot(span), is_whole)
                }
            }
        }
    }
}

/// `is_whole`: nothing else is in its value.
fn in_text(survey: &mut Survey, written: &str, parsed: Result<Placeholder, Flaw>, spot: Spot, is_whole: bool) {
    match parsed {
        Ok(Placeholder { path, key, version, .. }) => {
            let secret = SecretId { path: path.unwrap_or_default(), version, ..SecretId::default() };
            note(
                survey,
                Reference {
                    secret,
                    key,
                    may_lack: MayLack::Nothing,
                    generic: false,
                    place: Place::Described(String::new()),
                },
                spot,
                false,
            );
        }
        Err(_) if written.contains(MARK) => survey.built.push(spot),
        Err(flaw @ (Flaw::NoKey | Flaw::Malformed)) if is_whole => {
            survey.report(Rule::MALFORMED, spot, flaw.diagnostic(written))
        }
        Err(flaw) if flaw.may_be_text() => {}
        Err(flaw) => survey.report(Rule::MODIFIER, spot, flaw.diagnostic(written)),
    }
}

pub(super) fn in_secret_data(document: &mut Document, secret: &Node, owner: &Owner) {
    for (_, value) in secret.entries_of("data") {
        for (span, found) in owner.written(document, value) {
            if !found.modifiers.contains(&Modifier::Base64Encode) {
                document.report(Rule::BASE64, span, not_encoded());
            }
        }
    }
}

pub(super) fn not_encoded() -> Diagnostic {
    Diagnostic::input("a Secret's data must be base64, and this value is not encoded")
        .help("add | base64encode, or move the entry to stringData, unless the store holds base64")
}
