//! `fillValues`: the stage that puts secrets into a chart's values, before the render. Such a render is never cached.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::{Unfilled, job::Job, redact::Redactor};
use crate::{
    diagnostic::{Diagnostic, Kind, Report},
    fill,
    render::RewriteValues,
    resolve::{Kept, Resolution},
    secret::{Reference, SecretValue, Secrets},
};

const NAME: &str = "Helm values";

/// What went into the render. From then on Helm's words, and even an object's name, can hold a value.
pub(super) struct FilledValues {
    secrets: Arc<Secrets>,
    redactor: Redactor,
}

#[async_trait]
impl RewriteValues for Job<'_> {
    async fn rewrite(&mut self, unfilled: Value) -> Result<Value, Report> {
        self.stats.ends("render");
        let (workers, options, mode) = (self.engine.workers(), self.options, self.mode);
        let scan = move || Ok::<_, Report>((fill::scan_values(NAME, &unfilled, &options), unfilled));
        let (scan, unfilled) = workers.compute(scan).await?;
        self.kept = Kept::up_to(options.limits.secret_size.max as usize);
        let secrets = Arc::new(self.secrets_for(&scan).await?);
        let (values, filled) = workers
            .compute(move || {
                let filled = mode.apply(&secrets, |source| fill::fill_values(NAME, &unfilled, source, &options))?;
                let Some(mut values) = filled else { return Ok((unfilled, None)) };
                spell_out_large_numbers(&unfilled, &mut values);
                let redactor = Redactor::new(&secrets, &unfilled, &values);
                check_settled(&values, &options).map_err(|fault| redactor.report(fault.into()))?;
                Ok::<_, Report>((values, Some(FilledValues { secrets, redactor })))
            })
            .await?;
        (self.values, self.in_values) = (filled, Some(scan.references.into()));
        Ok(values)
    }
}

impl Job<'_> {
    /// Resolves the placeholders that the chart's own templates hold.
    pub(super) async fn resolve_after_values(&mut self, unfilled: &Unfilled) -> Result<Resolution, Report> {
        let first = self.values.as_ref().map(|values| values.secrets.clone()).unwrap_or_default();
        if let Some(used) = unfilled.references().find(|used| used.generic && spells(&first, &used.key)) {
            return Err(holds_placeholder().at_place(used.place.clone()).into());
        }
        if unfilled.references().all(|used| has(&first, used)) {
            return Ok(Resolution { secrets: Secrets::clone(&first), ..Resolution::default() });
        }
        // With the first ones again, so that the limit on secrets counts them all.
        let in_values = unfilled.references_in_values().unwrap_or_default();
        let all: Vec<_> = in_values.iter().chain(unfilled.references()).collect();
        Ok(unchanged(&first, self.resolve(&all).await)?)
    }

    /// Masks whatever `fillValues` put into the render.
    pub(super) fn redact(&self, faults: Report) -> Report {
        match &self.values {
            Some(values) => values.redactor.report(faults),
            None => faults,
        }
    }
}

/// Filled values must hold no placeholder, or the scan after the render would take a secret's text for one.
fn check_settled(values: &Value, options: &fill::Options) -> Result<(), Diagnostic> {
    let fill::Scan { references, faults } = fill::scan_values(NAME, values, options);
    if references.is_empty() && faults.is_empty() {
        return Ok(());
    }
    let places = references.into_iter().map(|used| used.place);
    let places = places.chain(faults.0.into_iter().flat_map(|fault| fault.places));
    Err(places.fold(holds_placeholder(), Diagnostic::at_place))
}

/// Helm reads a values file's numbers as floats, and would print the id 12345678 as `1.2345678e+07`.
fn spell_out_large_numbers(unfilled: &Value, filled: &mut Value) {
    match filled {
        Value::Number(number) if unfilled.is_string() && number.as_f64().is_some_and(|number| number.abs() >= 1e6) => {
            *filled = number.to_string().into();
        }
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| spell_out_large_numbers(&unfilled[index], item))
        }
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, value)| spell_out_large_numbers(&unfilled[key], value))
        }
        _ => {}
    }
}

fn has(secrets: &Secrets, used: &Reference) -> bool {
    secrets.get(&used.secret).is_some_and(|keys| keys.contains_key(&used.key))
}

/// Whether a value holds what reads as the generic placeholder for `key`.
fn spells(secrets: &Secrets, key: &str) -> bool {
    secrets.values().flat_map(|keys| keys.values()).any(|value| {
        let text = match value {
            SecretValue::Bytes(bytes) => String::from_utf8_lossy(bytes),
            SecretValue::Typed(value) => value.to_string().into(),
        };
        text.split('<').skip(1).any(|rest| rest.trim_start().starts_with(key))
    })
}

fn unchanged(first: &Secrets, second: Resolution) -> Result<Resolution, Diagnostic> {
    let same = first.iter().all(|(id, keys)| {
        keys.iter()
            .all(|(key, value)| second.secrets.get(id).and_then(|keys| keys.get(key)).is_none_or(|now| now == value))
    });
    let changed = || {
        Diagnostic::new(Kind::Unavailable, "a secret changed during the render").help("hard-refresh the Application")
    };
    if same { Ok(second) } else { Err(changed()) }
}

fn holds_placeholder() -> Diagnostic {
    Diagnostic::input("a secret's value itself holds a placeholder, which fillValues would fill again")
        .help("change the secret, or switch fillValues off")
}
