//! Who may read what. Pure functions; `docs/policy.md` is the reference.

mod pattern;
mod protected;
mod rights;
#[cfg(test)]
mod tests;
mod wanted;

use serde::Deserialize;
use serde_yaml::{Deserializer, Value};

use self::pattern::{NamePattern, RepoPattern, SecretPattern};
pub(crate) use self::{
    pattern::normal_repo,
    protected::is_protected_name,
    rights::Rights,
    wanted::{Form, Reach, Wanted},
};
use crate::{cluster::ObjectName, diagnostic::Diagnostic};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Policy {
    version: u32,
    #[serde(default)]
    mode: Mode,
    rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Enforce,
    Audit,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Rule {
    #[serde(default, deserialize_with = "selector")]
    projects: Option<Vec<NamePattern>>,
    #[serde(default, deserialize_with = "selector")]
    repos: Option<Vec<RepoPattern>>,
    #[serde(default, deserialize_with = "selector")]
    apps: Option<Vec<NamePattern>>,
    #[serde(default, deserialize_with = "selector")]
    namespaces: Option<Vec<NamePattern>>,
    #[serde(default)]
    allow: Vec<SecretPattern>,
    #[serde(default)]
    deny: Vec<SecretPattern>,
    store: Option<String>,
    settings_secret: Option<String>,
}

/// `projects:` with its entries commented out must not come to mean every project.
fn selector<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<Vec<T>>, D::Error> {
    let patterns = Option::<Vec<T>>::deserialize(input)?.filter(|patterns| !patterns.is_empty());
    patterns.map(Some).ok_or_else(|| serde::de::Error::custom("a list that selects is empty"))
}

fn invalid(flaw: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::config(format!("the policy is not valid: {flaw}"))
        .help("the operator must mend it; docs/policy.md gives the format")
}

/// YAML has its own use for the `*`, `{`, `[` or `!` that a pattern starts with.
fn misread(error: serde_yaml::Error) -> Diagnostic {
    invalid(error).help("the operator must mend it: put each pattern in double quotes, as docs/policy.md shows")
}

/// The one document that is not empty.
fn document(text: &str) -> Result<Deserializer<'_>, Diagnostic> {
    let no_mapping = || invalid("it must be a mapping with `version` and `rules`");
    let mut found = None;
    for (index, document) in Deserializer::from_str(text).enumerate() {
        match Value::deserialize(document).map_err(misread)? {
            Value::Null => {}
            _ if found.is_some() => return Err(invalid("text follows a `---` line; put all rules in one document")),
            Value::Mapping(_) => found = Some(index),
            // serde's complaint would quote a file that is all one scalar, and such a file may be a credential.
            _ => return Err(no_mapping()),
        }
    }
    found.and_then(|index| Deserializer::from_str(text).nth(index)).ok_or_else(no_mapping)
}

impl Policy {
    pub(crate) fn parse(text: &str, name: &str) -> Result<Self, Diagnostic> {
        Self::read(text).map_err(|fault| fault.at(name))
    }

    fn read(text: &str) -> Result<Self, Diagnostic> {
        let policy = Self::deserialize(document(text)?).map_err(|error| {
            if error.to_string().contains("expected a string") { misread(error) } else { invalid(error) }
        })?;
        if policy.version != 1 {
            return Err(invalid(format!("this avp reads version 1, not {}", policy.version)));
        }
        match policy.rules.iter().enumerate().find_map(|(index, rule)| Some((index, rule.flaw()?))) {
            Some((index, flaw)) => Err(invalid(format!("rules[{index}] {flaw}"))),
            None => Ok(policy),
        }
    }

    /// The `store` of each rule that has one, with its `settingsSecret`.
    pub(crate) fn stores(&self) -> impl Iterator<Item = StoreChoice> {
        self.rules.iter().filter_map(Rule::store)
    }
}

/// The store that a rule gives its projects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StoreChoice {
    pub(crate) kind: String,
    pub(crate) settings_secret: Option<String>,
}

impl Rule {
    fn store(&self) -> Option<StoreChoice> {
        Some(StoreChoice { kind: self.store.as_ref()?.to_lowercase(), settings_secret: self.settings_secret.clone() })
    }

    fn flaw(&self) -> Option<&'static str> {
        let secret = self.settings_secret.as_deref();
        if self.projects.is_none() && self.repos.is_none() {
            Some("needs `projects` or `repos`: tenants choose their own app names and namespaces")
        } else if self.allow.is_empty() && (self.apps.is_some() || self.namespaces.is_some()) {
            Some("has `apps` or `namespaces`, which can only narrow an `allow`, but no `allow`")
        } else if secret.is_some() && self.store.is_none() {
            Some("has `settingsSecret` but no `store`")
        } else if secret.is_some() && self.store().is_some_and(|store| store.kind == "kubernetessecret") {
            Some("has `settingsSecret`, but Kubernetes Secrets are always read as the sidecar's own account")
        } else if secret.is_some_and(|path| ObjectName::from_path(path, "default").is_err()) {
            Some("has a `settingsSecret` that is not name or namespace:name")
        } else {
            None
        }
    }
}
