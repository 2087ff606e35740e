//! `fillValues`: the one path on which a secret goes in before the render. Nothing on it is cached.

use serde_json::Value;

use super::{Engine, Job, Stats, redact::Redactor};
use crate::{
    diagnostic::{Diagnostic, Kind, Report},
    fill::{self, Options},
    render::helm::{Release, Staged},
    resolve::{Kept, Resolution},
    secret::{Reference, SecretValue, Secrets},
};

const NAME: &str = "Helm values";

struct Filled {
    values: Value,
    references: Vec<Reference>,
    secrets: Secrets,
    kept: Kept,
}

impl Engine {
    pub(super) async fn fill_values_first(
        &self,
        job: Job<'_>,
        release: Release,
        options: Options,
        stats: &mut Stats,
    ) -> Result<Vec<String>, Report> {
        let staged = release.stage(&self.renderer.tools).await?;
        let unfilled = staged.unfilled_values(&self.renderer.tools).await?;
        stats.ends("render");
        let scan = fill::scan_values(NAME, &unfilled, &options);
        let kept = Kept::up_to(options.limits.secret_size.max as usize);
        let secrets = self.secrets_for(job, &scan, &kept, stats).await?;
        let mut values = job.mode.apply(&secrets, |source| fill::fill_values(NAME, &unfilled, source, &options))?;
        spell_out_large_numbers(&unfilled, &mut values);
        let filled = Filled { values, references: scan.references, secrets, kept };
        // From here on Helm's words, and even an object's name, can hold a value.
        let objects = self.render_filled(job, &staged, &filled, options, stats).await;
        objects.map_err(|report| Redactor::new(&filled.secrets, &unfilled, &filled.values).report(report))
    }

    async fn render_filled(
        &self,
        job: Job<'_>,
        staged: &Staged,
        filled: &Filled,
        options: Options,
        stats: &mut Stats,
    ) -> Result<Vec<String>, Report> {
        let again = fill::scan_values(NAME, &filled.values, &options);
        if !again.references.is_empty() || !again.faults.is_empty() {
            let places = again.references.into_iter().map(|used| used.place);
            let places = places.chain(again.faults.0.into_iter().flat_map(|fault| fault.places));
            return Err(places.fold(holds_placeholder(), Diagnostic::at_place).into());
        }
        let stream = staged.template_with(&filled.values, &self.renderer.tools).await?;
        stats.ends("render");
        let scanned = self.scan(vec![stream], options, stats).await?;
        if let Some(used) = scanned.references().find(|used| used.generic && spells(&filled.secrets, &used.key)) {
            return Err(holds_placeholder().at_place(used.place.clone()).into());
        }
        let resolution = if scanned.references().all(|used| has(&filled.secrets, used)) {
            Resolution { secrets: filled.secrets.clone(), ..Resolution::default() }
        } else {
            // With the first ones again, so that the render's record names them all.
            let all: Vec<_> = filled.references.iter().chain(scanned.references()).collect();
            unchanged(&filled.secrets, self.resolve(job, &all, &filled.kept, stats).await)?
        };
        self.fill(scanned, resolution, job.mode, options, stats).await
    }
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
