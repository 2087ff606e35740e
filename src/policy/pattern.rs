//! The globs in a rule.

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

use super::{Form, Reach, Wanted};

const PROJECT: &str = "{project}";

/// `*` matches any text, `/` and `:` included, so that a `deny` has no gaps.
fn compile(text: &str, any_case: bool) -> Result<GlobMatcher, String> {
    let glob = GlobBuilder::new(text).case_insensitive(any_case).backslash_escape(true).empty_alternates(true).build();
    glob.map(|glob| glob.compile_matcher())
        .map_err(|error| format!("{text:?} is not a valid pattern: {}", error.kind()))
}

/// Refuses what a glob would take for plain text, so that a `deny` would quietly match nothing.
fn refuse_slips(text: &str) -> Result<(), String> {
    let plain = text.trim().replace("[ ]", "_").replace("[,]", "_");
    let is_outside_braces =
        |(at, _): (usize, &str)| plain[..at].matches('{').count() == plain[..at].matches('}').count();
    let flaw = if plain.is_empty() {
        "it is empty; put each pattern in double quotes"
    } else if plain.starts_with('!') {
        "`!` does not negate here; write a `deny`"
    } else if plain.starts_with('<') {
        "write only the path of the placeholder"
    } else if plain.starts_with('^') || plain.ends_with('$') || plain.starts_with(".*") || plain.contains(":.*") {
        "it is a glob and no regular expression, so `*` alone matches any text"
    } else if plain.contains("${") {
        "write {project} with no `$`"
    } else if plain.ends_with(':') {
        "add `*` for every name in the namespace"
    } else if plain.match_indices(',').any(is_outside_braces) {
        "give each pattern an item of its own, or write [,] for a comma in a name"
    } else if plain.contains(char::is_whitespace) {
        "remove the blank, or write [ ] for one in a name"
    } else {
        return Ok(());
    };
    Err(format!("{text:?} is not a valid pattern: {flaw}"))
}

/// Matches the name of a project, an Application or a namespace.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct NamePattern(GlobMatcher);

impl TryFrom<String> for NamePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        refuse_slips(&text)?;
        Self::new(&text)
    }
}

impl NamePattern {
    fn new(text: &str) -> Result<Self, String> {
        if text.contains(PROJECT) {
            return Err(format!("{PROJECT} stands only in `allow` and `deny`"));
        }
        compile(text.trim(), false).map(Self)
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

/// Matches a repo's normal form. Host and path are matched apart, so `*.example.com` cannot match inside a path.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct RepoPattern {
    host: NamePattern,
    host_without_port: NamePattern,
    path: NamePattern,
    /// What lies under a path that ends in `/`.
    folder: Option<NamePattern>,
}

impl TryFrom<String> for RepoPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        refuse_slips(&text)?;
        let normal = host_and_path(&text).ok_or_else(|| format!("{text:?} is not a plain repo URL"))?;
        let (host, path) = normal.split_once('/').unwrap_or((&normal, "*"));
        if without_port(host).contains(':') && !host.starts_with('[') {
            return Err(format!("{text:?} is not a valid pattern: write git@ before the host, or a / after it"));
        }
        Ok(Self {
            host: NamePattern::new(host)?,
            host_without_port: NamePattern::new(without_port(host))?,
            path: NamePattern::new(path)?,
            folder: text.trim().ends_with('/').then(|| NamePattern::new(&format!("{path}/*"))).transpose()?,
        })
    }
}

impl RepoPattern {
    pub(super) fn matches(&self, repo: &str) -> bool {
        let (host, path) = repo.split_once('/').unwrap_or((repo, ""));
        self.host.matches(host) && self.path.matches(path)
    }

    /// Another port may be the same server's SSH, or somebody else's service.
    pub(super) fn matches_on_any_port(&self, repo: &str) -> bool {
        let (host, path) = repo.split_once('/').unwrap_or((repo, ""));
        self.host_without_port.matches(without_port(host))
            && self.folder.iter().chain([&self.path]).any(|pattern| pattern.matches(path))
    }
}

fn without_port(host: &str) -> &str {
    let split = host.rsplit_once(':').filter(|(_, port)| port.chars().all(|c| c.is_ascii_digit() || c == '*'));
    split.map_or(host, |(name, _)| name).trim_end_matches('.')
}

/// `host/path` in lower case, with no scheme, login, usual port or `.git`.
/// `None` where git could reach another repo than the text shows.
pub(crate) fn normal_repo(url: &str) -> Option<String> {
    host_and_path(url).filter(|_| !url.contains('?'))
}

/// In a pattern, `?` is a wildcard and starts no query.
fn host_and_path(url: &str) -> Option<String> {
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
    if rest.contains(['#', '\\']) || path.contains(['%', '\\', ';']) || segments.contains(&"..") {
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
    /// The path without spare slashes.
    tidy: GlobMatcher,
    /// What lies under a path that ends in `/`.
    folder: Option<GlobMatcher>,
    /// `None` for every key.
    key: Option<GlobMatcher>,
    /// The path has no wildcard.
    pub(super) exact: bool,
}

impl TryFrom<String> for SecretPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.split('#').try_for_each(refuse_slips)?;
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

fn is_everything(glob: &str) -> bool {
    glob.chars().all(|c| c == '*')
}

fn tidy(path: &str) -> String {
    path.split('/').filter(|segment| !["", "."].contains(segment)).collect::<Vec<_>>().join("/")
}

impl SecretMatcher {
    fn new(text: &str, any_case: bool) -> Result<Self, String> {
        let (path, key) = text.split_once('#').map_or((text, None), |(path, key)| (path, Some(key.trim())));
        let (path, tidy) = (path.trim(), tidy(path.trim()));
        if tidy.is_empty() || key.is_some_and(|key| key.contains('#')) {
            return Err(format!("{text:?} is not a valid pattern: write path or path#key"));
        }
        if path.split('/').any(|segment| segment == "..") {
            return Err(format!("{text:?} is not a valid pattern: write the path in full, with no `..`"));
        }
        Ok(Self {
            path: compile(path, any_case)?,
            tidy: compile(&tidy, any_case)?,
            folder: path.ends_with('/').then(|| compile(&format!("{tidy}/*"), any_case)).transpose()?,
            key: key.filter(|key| !is_everything(key)).map(|key| compile(key, any_case)).transpose()?,
            exact: !path.contains(['*', '?', '[', '{']),
        })
    }

    /// Where there is doubt about what the pattern means, it does not allow.
    pub(super) fn allows(&self, wanted: &Wanted<'_>) -> bool {
        let path = match wanted.form {
            Form::Segments => self.path.is_match(wanted.path) || self.tidy.is_match(wanted.path),
            Form::Verbatim => self.path.is_match(wanted.path),
            Form::Kubernetes { bare } => {
                is_everything(self.path.glob().glob())
                    || bare.is_some_and(|name| self.path.is_match(name))
                    || self.matches_with_namespace(wanted.path)
            }
        };
        path && self.key.as_ref().is_none_or(|glob| match wanted.reach {
            Reach::Key => glob.is_match(wanted.key),
            Reach::Whole => glob.glob().glob() == wanted.key,
            Reach::Unsure => false,
        })
    }

    /// The `:` must be the pattern's own. A wildcard that stood for it would stand for any other character too.
    fn matches_with_namespace(&self, path: &str) -> bool {
        self.path.is_match(path) && !self.path.is_match(path.replace(':', "\0"))
    }

    /// Where there is doubt about what the pattern means, it denies.
    pub(super) fn denies(&self, wanted: &Wanted<'_>) -> bool {
        let bare = if let Form::Kubernetes { bare } = wanted.form { bare } else { None };
        let mut paths = wanted.aliases.iter().map(String::as_str).chain([wanted.path]).chain(bare);
        let covers = |path: &str| {
            let tidy = tidy(path);
            self.path.is_match(path) || self.folder.iter().chain([&self.tidy]).any(|glob| glob.is_match(&tidy))
        };
        paths.any(covers)
            && (wanted.reach != Reach::Key || self.key.as_ref().is_none_or(|key| key.is_match(wanted.key)))
    }
}
