//! The findings of one render, each traced back to a line of the files that it read.

use std::collections::HashMap;

use serde_json::Value;

use crate::{
    argocd::{Application, ApplicationSet, NATIVE},
    check::{
        files::not_encoded,
        inventory::Inventory,
        location::Location,
        rule::{Level, Rule},
        sources::value_in_application,
    },
    diagnostic::{Diagnostic, Place},
    fill::{modifier::Modifier, placeholder::candidates},
    manifest::Manifest,
    secret::{Reference, SecretId},
};

pub(in crate::check) struct Review {
    /// What the offline rules found in the files that the render read.
    pub(in crate::check) written: Inventory,
    /// Where a finding that has no line of its own is reported: the chart's name, or the Application.
    pub(in crate::check) fallback: Location,
    pub(in crate::check) found: Inventory,
    /// The indexes in `written.occurrences` of each key of each secret.
    by_name: HashMap<(SecretId, String), Vec<usize>>,
    /// The index of the first occurrence with each text.
    by_text: HashMap<String, usize>,
}

impl Review {
    pub(in crate::check) fn new(written: Inventory, fallback: Location) -> Self {
        let (mut by_name, mut by_text) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (index, found) in written.occurrences.iter().enumerate() {
            by_name.entry((found.reference.secret.clone(), found.reference.key.clone())).or_default().push(index);
            by_text.entry(found.location.text().to_owned()).or_insert(index);
        }
        Self { written, fallback, found: Inventory::default(), by_name, by_text }
    }

    /// Whether neither the files nor the render have an error.
    pub(in crate::check) fn is_sound(&self) -> bool {
        self.written.findings.iter().chain(&self.found.findings).all(|finding| finding.level != Level::Error)
    }

    /// Where a placeholder with exactly this text is written.
    pub(in crate::check) fn written_as(&self, text: &str) -> Option<&Location> {
        Some(&self.written.occurrences[*self.by_text.get(text)?].location)
    }

    /// Where a rendered placeholder was written. Of several with its name, one in the object's own file is likeliest.
    pub(in crate::check) fn location_of(&self, reference: &Reference) -> Location {
        let indexes = self.by_name.get(&(reference.secret.clone(), reference.key.clone()));
        let mut locations = indexes.into_iter().flatten().map(|index| &self.written.occurrences[*index].location);
        let first = locations.clone().next();
        let own = locations.find(|location| is_from(&reference.place, location));
        own.or(first).unwrap_or(&self.fallback).clone()
    }

    /// Reports at `location`, and names the fault's own places in the message.
    pub(in crate::check) fn report(&mut self, rule: Rule, location: Location, mut fault: Diagnostic) {
        const PLACES_SHOWN: usize = 3;
        if !fault.places.is_empty() {
            let places: Vec<_> = fault.places.iter().take(PLACES_SHOWN).map(ToString::to_string).collect();
            let more = if fault.places.len() > PLACES_SHOWN { "; …" } else { "" };
            fault.message = format!("{} ({}{more})", fault.message, places.join("; "));
        }
        // Helm's message may quote a template.
        for credential in &self.written.credentials {
            fault.message = fault.message.replace(credential, "…");
        }
        self.found.report(rule, location, fault);
    }

    pub(in crate::check) fn failed(&mut self, fault: Diagnostic) {
        self.report(Rule::RENDER, self.fallback.clone(), fault);
    }

    /// As [`Self::failed`], under the rule that the fault's code names.
    pub(in crate::check) fn refused(&mut self, fault: Diagnostic) {
        self.report(Rule::for_fault(&fault).unwrap_or(Rule::RENDER), self.fallback.clone(), fault);
    }

    pub(in crate::check) fn digest_in_env(&mut self, place: &Place) {
        let fault = Diagnostic::input(
            "this env value is the digest of a placeholder, and stays so when the rest is filled",
        )
        .at_place(place.clone())
        .help("if the app needs the digest of the secret, set the plugin parameter fillValues; a checksum can stay");
        self.report(Rule::DIGEST_IN_ENV, self.fallback.clone(), fault);
    }

    /// Runs the rules for one object that the plugin will fill. `references` are its placeholders.
    pub(in crate::check) fn object(&mut self, manifest: &Manifest, references: &[Reference]) {
        let object = &manifest.object;
        if references.is_empty() {
            return;
        }
        if object["apiVersion"] == "v1" && object["kind"] == "Secret" {
            self.unencoded(&object["data"]);
        } else if Application::is(object) {
            self.child(&Application::new(object.clone()), references);
        } else if ApplicationSet::is(object) {
            self.child(&ApplicationSet::new(object.clone()).template(), references);
        }
    }

    fn unencoded(&mut self, data: &Value) {
        for text in data.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str()) {
            for found in candidates(text, false) {
                if found.parsed.is_ok_and(|found| !found.modifiers.contains(&Modifier::Base64Encode)) {
                    let location = self.written_as(&text[found.span]).unwrap_or(&self.fallback).clone();
                    self.found.report(Rule::BASE64, location, not_encoded());
                }
            }
        }
    }

    fn child(&mut self, application: &Application, references: &[Reference]) {
        let sources = application.sources();
        let fields = || NATIVE.into_iter().chain(["plugin"]);
        let blocks: Vec<_> =
            sources.iter().flat_map(|it| fields().map(|field| (format!("{}.", it.at.key(field)), field))).collect();
        let block_of = |reference: &Reference| match &reference.place {
            Place::Field(place) => {
                blocks.iter().find(|(path, _)| place.path.starts_with(path)).map(|(_, field)| *field)
            }
            _ => None,
        };
        let needs_parent = references.iter().any(|reference| block_of(reference).is_none());
        for (reference, field) in references.iter().filter_map(|reference| Some((reference, block_of(reference)?))) {
            let fault = value_in_application(field == "plugin", needs_parent);
            self.found.report(Rule::VALUE_IN_APPLICATION, self.location_of(reference), fault);
        }
    }
}

/// Whether a rendered field came from the file of `location`. Helm starts a template's name with the chart's name.
pub(in crate::check) fn is_from(place: &Place, location: &Location) -> bool {
    let Place::Field(field) = place else { return false };
    let Some(source) = &field.file else { return false };
    let in_chart = source.split_once('/').map(|(_, rest)| rest).filter(|rest| rest.contains("templates/"));
    location.file.path.ends_with(in_chart.unwrap_or(source))
}
