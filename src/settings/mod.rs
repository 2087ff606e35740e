//! The operator's settings: names and values, gathered once at the edge.

mod file;
mod reload;

use std::{collections::BTreeMap, fmt, str::FromStr, sync::Arc};

use bytesize::ByteSize;

pub(crate) use self::reload::Reloading;
use crate::diagnostic::Diagnostic;

/// Settings can hold a store's credentials, so `Debug` shows nothing and errors quote no value.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Settings(Arc<BTreeMap<String, String>>);

impl Settings {
    /// The value without the blanks around it. An empty one counts as unset.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Every setting, untrimmed.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// These settings with `overrides` on top.
    pub(crate) fn with<'a>(&self, overrides: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        self.iter().map(owned).chain(overrides.into_iter().map(owned)).collect()
    }

    /// `expected` completes "… must be".
    pub(crate) fn parse<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, Diagnostic> {
        self.convert(name, expected, |text| text.parse().ok())
    }

    pub(crate) fn size(&self, name: &str) -> Result<Option<u64>, Diagnostic> {
        Ok(self.parse::<ByteSize>(name, "a size, such as 64MiB")?.map(|size| size.0))
    }

    pub(crate) fn switch(&self, name: &str) -> Result<Option<bool>, Diagnostic> {
        self.convert(name, "true or false", parse_switch)
    }

    fn convert<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Diagnostic> {
        let invalid =
            || Diagnostic::config(format!("the setting {name} is not valid")).help(format!("it must be {expected}"));
        self.get(name).map(|text| read(text).ok_or_else(invalid)).transpose()
    }
}

fn owned((name, value): (&str, &str)) -> (String, String) {
    (name.to_owned(), value.to_owned())
}

/// What Go's `ParseBool` accepts, in any letter case.
pub(crate) fn parse_switch(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Some(true),
        "false" | "f" | "0" => Some(false),
        _ => None,
    }
}

impl FromIterator<(String, String)> for Settings {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        Self(Arc::new(pairs.into_iter().collect()))
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Settings(..)")
    }
}
