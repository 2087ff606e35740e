//! A template and its values to the filled string.

use super::{
    budget::Budget,
    encoding::{self, Encoding},
    holes::Holes,
    modifier::{self, Modifier, printed},
    placeholder::Placeholder,
    template::Template,
};
use crate::{diagnostic::Diagnostic, secret::SecretValue};

/// What one hole becomes.
pub(super) struct Filling {
    value: SecretValue,
    /// A last `quote` or `jsonEscape`, held back because the place may make it needless.
    finish: Option<Modifier>,
}

impl Filling {
    pub(super) fn new(found: &Placeholder, value: &SecretValue, budget: &mut Budget) -> Result<Self, Diagnostic> {
        let (finish, modifiers) = match found.modifiers.split_last() {
            Some((last @ (Modifier::Quote | Modifier::JsonEscape), rest)) => (Some(last.clone()), rest),
            _ => (None, &found.modifiers[..]),
        };
        let mut value = modifiers.iter().try_fold(value.clone(), |value, modifier| modifier.apply(value, budget))?;
        if finish.is_some() {
            value = SecretValue::Bytes(printed(value));
        }
        if let SecretValue::Typed(typed) = &value {
            budget.keep_nodes(typed)?;
        }
        Ok(Self { value, finish })
    }

    /// A stand-in that is valid as a name, a label and a host, and encoded where the value would be.
    pub(super) fn mask(found: &Placeholder, path: &str, budget: &mut Budget) -> Result<Self, Diagnostic> {
        const LONGEST_LABEL: usize = 63;
        let words =
            ["masked", path, &found.key].into_iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
        let mut text = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").to_ascii_lowercase();
        text.truncate(LONGEST_LABEL);
        let value = SecretValue::Bytes(text.trim_end_matches('-').into());
        let shaping = found.modifiers.last().filter(|last| matches!(last, Modifier::Base64Encode | Modifier::Quote));
        Self::new(&Placeholder { modifiers: shaping.into_iter().cloned().collect(), ..found.clone() }, &value, budget)
    }

    pub(super) fn size(&self) -> usize {
        size(&self.value)
    }
}

pub(super) fn size(value: &SecretValue) -> usize {
    match value {
        SecretValue::Bytes(bytes) => bytes.len(),
        SecretValue::Typed(typed) => typed.to_string().len(),
    }
}

pub(super) struct Renderer<'a> {
    pub(super) holes: &'a Holes,
    /// One for each hole that is used.
    pub(super) fillings: &'a [Option<Filling>],
    pub(super) budget: &'a Budget<'a>,
    /// Stand-ins may collide where the values would not.
    pub(super) masking: bool,
}

impl Renderer<'_> {
    /// Typed only if `template` is one placeholder.
    pub(super) fn value(&self, template: &Template) -> Result<SecretValue, Diagnostic> {
        Ok(SecretValue::Bytes(match template {
            Template::Hole { index, bare } => return self.hole(*index, *bare),
            Template::Encoded(encoding, inner) => encoding.apply(&printed(self.value(inner)?), self.budget)?,
            Template::Document(document) => document.render(self)?,
            Template::Unparsed(index, around) => {
                let value = printed(self.hole(*index, false)?);
                around.check(&value)?;
                value
            }
            Template::Text { source, slots } => {
                let (mut out, mut copied) = (Vec::new(), 0);
                for (span, template) in slots {
                    self.budget.append(&mut out, &source[copied..span.start])?;
                    self.budget.append(&mut out, &printed(self.value(template)?))?;
                    copied = span.end;
                }
                self.budget.append(&mut out, &source[copied..])?;
                out
            }
        }))
    }

    pub(super) fn hole(&self, index: usize, bare: bool) -> Result<SecretValue, Diagnostic> {
        let filling = self.fillings.get(index).and_then(Option::as_ref);
        let Filling { value, finish } = filling.ok_or_else(|| Diagnostic::input("a placeholder has no value"))?;
        Ok(match (finish, value) {
            (Some(Modifier::Quote), SecretValue::Bytes(bytes)) if !bare => {
                SecretValue::Bytes(encoding::quoted(modifier::text(bytes)?, self.budget)?.into_bytes())
            }
            (Some(_), SecretValue::Bytes(bytes)) if !bare => {
                SecretValue::Bytes(Encoding::Json.apply(bytes, self.budget)?)
            }
            _ => value.clone(),
        })
    }
}
