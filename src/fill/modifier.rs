//! What may follow a `|` in a placeholder.

use sha2::{Digest, Sha256};

use super::{budget::Budget, clip, encoding::Encoding, jsonpath::JsonPath, placeholder::Flaw};
use crate::{
    diagnostic::{Diagnostic, Kind},
    manifest::{self, Unreadable, json, scalar::decode_base64},
    secret::SecretValue,
};

pub(crate) const NAMES: [&str; 12] = [
    "base64encode",
    "base64decode",
    "jsonPath",
    "jsonParse",
    "yamlParse",
    "indent",
    "sha256sum",
    "quote",
    "urlencode",
    "jsonEscape",
    "trim",
    "raw",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Modifier {
    Base64Encode,
    Base64Decode,
    JsonPath(JsonPath),
    JsonParse,
    YamlParse,
    Indent(usize),
    Sha256Sum,
    Quote,
    UrlEncode,
    JsonEscape,
    Trim,
    Raw,
}

impl Modifier {
    pub(super) fn parse(text: &str) -> Result<Self, Flaw> {
        let mut words = text.split_whitespace();
        let word = words.next().ok_or(Flaw::EmptyModifier)?;
        let name = NAMES.into_iter().find(|name| *name == word).ok_or_else(|| Flaw::UnknownModifier(clip(word)))?;
        let argument = words.collect::<Vec<_>>().join(" ");
        let bad = |why: &str| Flaw::BadArgument { modifier: name, why: why.to_owned() };
        Ok(match name {
            "indent" => Self::Indent(argument.parse().map_err(|_| bad("it needs one whole number"))?),
            "jsonPath" => Self::JsonPath(JsonPath::parse(&argument).map_err(bad)?),
            _ if !argument.is_empty() => return Err(bad("it takes no argument")),
            "base64encode" => Self::Base64Encode,
            "base64decode" => Self::Base64Decode,
            "jsonParse" => Self::JsonParse,
            "yamlParse" => Self::YamlParse,
            "sha256sum" => Self::Sha256Sum,
            "quote" => Self::Quote,
            "urlencode" => Self::UrlEncode,
            "jsonEscape" => Self::JsonEscape,
            "trim" => Self::Trim,
            _ => Self::Raw,
        })
    }

    pub(super) fn apply(&self, value: SecretValue, budget: &mut Budget) -> Result<SecretValue, Diagnostic> {
        let bytes = match (self, value) {
            (Self::Raw, value) | (Self::JsonParse | Self::YamlParse, value @ SecretValue::Typed(_)) => {
                return Ok(value);
            }
            (_, value) => printed(value),
        };
        budget.work(bytes.len())?;
        let limits = budget.limits;
        Ok(SecretValue::Bytes(match self {
            Self::Raw => bytes,
            Self::Base64Encode => Encoding::Base64.apply(&bytes, budget)?,
            Self::UrlEncode => Encoding::Percent.apply(&bytes, budget)?,
            Self::JsonEscape => Encoding::Json.apply(&bytes, budget)?,
            Self::Quote => [b"\"", &Encoding::Json.apply(&bytes, budget)?[..], b"\""].concat(),
            Self::Base64Decode => decode_base64(&bytes).ok_or_else(|| {
                Diagnostic::input("base64decode got a value that is not base64")
                    .help("remove the modifier if the store holds the value itself")
            })?,
            Self::Sha256Sum => hex::encode(Sha256::digest(&bytes)).into_bytes(),
            Self::Trim => str::from_utf8(&bytes).map_or(bytes.trim_ascii(), |text| text.trim().as_bytes()).to_vec(),
            Self::Indent(width) => indent(text(&bytes)?, *width, "\n", budget)?.into_bytes(),
            Self::JsonParse => return Ok(json::parse(text(&bytes)?, limits).map_err(unreadable("jsonParse"))?.into()),
            Self::YamlParse => {
                return Ok(manifest::document(text(&bytes)?, limits).map_err(unreadable("yamlParse"))?.into());
            }
            Self::JsonPath(path) => {
                path.print(&json::parse(text(&bytes)?, limits).map_err(unreadable("jsonPath"))?, budget)?
            }
        }))
    }
}

/// A value as it stands among text.
pub(super) fn printed(value: SecretValue) -> Vec<u8> {
    match value {
        SecretValue::Bytes(bytes) => bytes,
        SecretValue::Typed(value) => value.to_string().into_bytes(),
    }
}

pub(super) fn text(bytes: &[u8]) -> Result<&str, Diagnostic> {
    str::from_utf8(bytes).map_err(|_| {
        Diagnostic::input("the value is binary, and only UTF-8 text can stand here")
            .help("add | base64encode, and put it in a Secret's data or a ConfigMap's binaryData")
    })
}

/// Puts `width` spaces before each line that is neither the first nor empty.
pub(super) fn indent(text: &str, width: usize, newline: &str, budget: &Budget) -> Result<String, Diagnostic> {
    budget.room_for(text.matches('\n').count().saturating_mul(width).saturating_add(text.len()))?;
    let mut out = String::new();
    for (index, line) in text.split('\n').enumerate() {
        if index > 0 {
            out.push_str(newline);
            out.extend(std::iter::repeat_n(' ', if line.is_empty() { 0 } else { width }));
        }
        out.push_str(line);
    }
    Ok(out)
}

fn unreadable(modifier: &str) -> impl Fn(Unreadable) -> Diagnostic {
    move |Unreadable { fault, .. }| match fault.kind {
        Kind::Limit => fault,
        _ => Diagnostic::input(format!("{modifier} cannot read the value ({})", fault.message))
            .help("correct the value in the store, or remove the modifier"),
    }
}
