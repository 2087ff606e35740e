//! The globs in a rule.

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

const PROJECT: &str = "{project}";

/// `*` matches any text, `/` and `:` included, so that a `deny` has no gaps.
fn compile(text: &str, any_case: bool) -> Result<GlobMatcher, String> {
    let glob = GlobBuilder::new(text).case_insensitive(any_case).backslash_escape(true).build();
    glob.map(|glob| glob.compile_matcher())
        .map_err(|error| format!("{text:?} is not a valid pattern: {}", error.kind()))
}

/// Matches the name of a project, an Application or a namespace.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct NamePattern(GlobMatcher);

impl TryFrom<String> for NamePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.contains(PROJECT) {
            return Err(format!("{PROJECT} stands only in `allow` and `deny`"));
        }
        compile(text.trim(), false).map(Self)
    }
}

impl NamePattern {
    pub(super) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

/// Matches a repo's normal form. Host and path are matched apart, so `*.example.com` cannot match inside a path.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct RepoPattern {
    host: NamePattern,
    path: NamePattern,
}

impl TryFrom<String> for RepoPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let normal = normal_repo(&text).ok_or_else(|| format!("{text:?} is not a plain repo URL"))?;
        let (host, path) = normal.split_once('/').unwrap_or((&normal, "*"));
        Ok(Self { host: host.to_owned().try_into()?, path: path.to_owned().try_into()? })
    }
}

impl RepoPattern {
    pub(super) fn matches(&self, repo: &str) -> bool {
        let (host, path) = repo.split_once('/').unwrap_or((repo, ""));
        self.host.matches(host) && self.path.matches(path)
    }
}

/// `host/path` in lower case, with no scheme, login, usual port or `.git`.
/// `None` where git could reach another repo than the text shows.
pub(crate) fn normal_repo(url: &str) -> Option<String> {
    let url = url.trim().to_lowercase();
    let rest = match url.split_once("://") {
        Some((_, rest)) => rest.to_owned(),
        None if url.split('/').next()?.contains('@') => url.replacen(':', "/", 1),
        None => url,
    };
    let (authority, path) = rest.split_once('/').unwrap_or((&rest, ""));
    let host = authority.rsplit('@').next()?;
    let host = [":443", ":80", ":22"].iter().find_map(|port| host.strip_suffix(port)).unwrap_or(host);
    let path = percent_encoding::percent_decode_str(path).decode_utf8().ok()?.to_lowercase();
    let segments: Vec<_> = path.split('/').filter(|segment| !["", "."].contains(segment)).collect();
    if rest.contains(['?', '#', '\\']) || path.contains(['%', '\\', ';']) || segments.contains(&"..") {
        return None;
    }
    let normal = [&[host.trim_end_matches('.')], &segments[..]].concat().join("/");
    Some(normal.strip_suffix(".git").unwrap_or(&normal).to_owned())
}

/// An entry of `allow` or `deny`: `path` or `path#key`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct SecretPattern {
    text: String,
    /// Compiled ahead, unless it depends on the project.
    fixed: Option<[SecretMatcher; 2]>,
}

#[derive(Clone, Debug)]
pub(super) struct SecretMatcher {
    path: GlobMatcher,
    key: Option<GlobMatcher>,
    /// The path has no wildcard.
    pub(super) exact: bool,
}

impl TryFrom<String> for SecretPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain = text.replace(PROJECT, "*");
        // A glob reads `{projct}` as a choice of one, which would quietly match nothing.
        if plain.split('{').skip(1).any(|rest| rest.split_once('}').is_some_and(|(inner, _)| !inner.contains(','))) {
            return Err(format!("{text:?} has an unknown variable: the only one is {PROJECT}"));
        }
        let compiled = [SecretMatcher::new(&plain, false)?, SecretMatcher::new(&plain, true)?];
        Ok(Self { fixed: (plain == text).then_some(compiled), text })
    }
}

impl SecretPattern {
    /// With the project unknown, a pattern that depends on it allows nothing.
    pub(super) fn to_allow(&self, project: Option<&str>) -> Option<SecretMatcher> {
        match &self.fixed {
            Some([cased, _]) => Some(cased.clone()),
            None => self.with(&globset::escape(project?), false).ok(),
        }
    }

    /// Some stores ignore letter case, so a denial does too. With the project unknown, it holds for every project.
    pub(super) fn to_deny(&self, project: Option<&str>) -> Result<SecretMatcher, String> {
        match &self.fixed {
            Some([_, any_case]) => Ok(any_case.clone()),
            None => self.with(&project.map_or("*".into(), globset::escape), true),
        }
    }

    fn with(&self, project: &str, any_case: bool) -> Result<SecretMatcher, String> {
        let matcher = SecretMatcher::new(&self.text.replace(PROJECT, project), any_case)?;
        Ok(SecretMatcher { exact: false, ..matcher })
    }
}

impl SecretMatcher {
    fn new(text: &str, any_case: bool) -> Result<Self, String> {
        let (path, key) = text.split_once('#').map_or((text, None), |(path, key)| (path, Some(key.trim())));
        if path.trim().is_empty() || key.is_some_and(|key| key.is_empty() || key.contains('#')) {
            return Err(format!("{text:?} is not a valid pattern: write path or path#key"));
        }
        Ok(Self {
            path: compile(path.trim(), any_case)?,
            key: key.map(|key| compile(key, any_case)).transpose()?,
            exact: !path.contains(['*', '?', '[', '{']),
        })
    }

    pub(super) fn matches(&self, paths: &[&str], key: &str) -> bool {
        paths.iter().any(|path| self.path.is_match(path)) && self.key.as_ref().is_none_or(|glob| glob.is_match(key))
    }
}
