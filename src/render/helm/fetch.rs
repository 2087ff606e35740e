//! Fetching a dependency with `helm pull`, and keeping those that are pinned.
//!
//! Helm reads the operator's credentials from the files that they are mounted in, so they are never copied.

use std::{
    fs,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use moka::{policy::EvictionPolicy, sync::Cache};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::dependencies::Dependency;
use crate::{
    diagnostic::{Diagnostic, Kind},
    render::tool::{Run, Tools, without_logins},
    settings::Settings,
    text,
    workspace::Scratch,
};

const DEFAULT_CACHE_SIZE: u64 = 16 << 20;

/// A chart, and the credentials that it was fetched with: one who lacks them does not find it here.
type Key = (Dependency, [u8; 32]);

/// A fetched chart. It keeps its file's name, since Helm reads `charts/` in that order.
#[derive(Clone)]
pub(super) struct Package {
    pub(super) file_name: String,
    pub(super) bytes: Bytes,
}

pub(crate) struct Fetcher {
    repositories: Option<PathBuf>,
    registries: Option<PathBuf>,
    cache: Cache<Key, Package>,
}

/// Helm's `repositories.yaml`, less the passwords.
#[derive(Default, Deserialize)]
struct Repositories {
    #[serde(default)]
    repositories: Vec<Repository>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Repository {
    name: String,
    url: String,
    ca_file: String,
    cert_file: String,
    key_file: String,
    #[serde(rename = "insecure_skip_tls_verify")]
    insecure: bool,
    plain_http: bool,
}

impl Fetcher {
    pub(crate) fn new(settings: &Settings) -> Result<Self, Diagnostic> {
        let file = |name| settings.get(name).and_then(|path| std::path::absolute(path).ok());
        let cache = Cache::builder()
            .max_capacity(settings.size("AVP_DEPENDENCY_CACHE_SIZE")?.unwrap_or(DEFAULT_CACHE_SIZE))
            .eviction_policy(EvictionPolicy::lru())
            .weigher(|_, chart: &Package| chart.bytes.len().try_into().unwrap_or(u32::MAX));
        Ok(Self {
            repositories: file("AVP_HELM_REPOSITORIES"),
            registries: file("AVP_HELM_REGISTRY_CONFIG"),
            cache: cache.build(),
        })
    }

    pub(super) async fn fetch(&self, chart: &Dependency, tools: &Tools) -> Result<Package, Diagnostic> {
        let (known, credentials) = self.credentials()?;
        let key = (chart.clone(), credentials);
        if let Some(package) = self.cache.get(&key) {
            return Ok(package);
        }
        let package = self.pull(chart, &known.repositories, tools).await?;
        if chart.is_pinned() {
            self.cache.insert(key, package.clone());
            self.cache.run_pending_tasks();
        }
        Ok(package)
    }

    /// Read for every fetch, so that a changed mount applies at once.
    fn credentials(&self) -> Result<(Repositories, [u8; 32]), Diagnostic> {
        let read =
            |path: &Path| fs::read(path).map_err(|error| Diagnostic::io(format!("read {}", path.display()), &error));
        let (mut known, mut hash) = (Repositories::default(), Sha256::new());
        if let Some(path) = &self.repositories {
            let (bytes, name) = (read(path)?, path.to_string_lossy());
            known = serde_yaml::from_str(&text::decode(&bytes, &name)?).map_err(|error| {
                Diagnostic::config("AVP_HELM_REPOSITORIES is not in the format of Helm's repositories.yaml")
                    .at(format!("{name}:{}", error.location().map_or(1, |at| at.line())))
                    .help("give a list `repositories`, each with a name and a url")
            })?;
            hash.update(Sha256::digest(bytes));
        }
        let certificates = known.repositories.iter().flat_map(Repository::files);
        for path in certificates.chain(self.registries.clone()) {
            hash.update(fs::read(path).map(Sha256::digest).unwrap_or_default());
        }
        Ok((known, hash.finalize().into()))
    }

    async fn pull(&self, chart: &Dependency, known: &[Repository], tools: &Tools) -> Result<Package, Diagnostic> {
        let Dependency { name, version, repository } = chart;
        let entry = known.iter().filter(|entry| entry.serves(repository)).max_by_key(|entry| entry.url.len());
        let url =
            entry.filter(|_| !repository.contains("://")).map_or(repository, |entry| &entry.url).trim_end_matches('/');
        check(chart, url)?;
        let scratch = tools.scratch()?;
        let helm = |args: Vec<String>| {
            // Helm 3 ends a failed `repo update` with success.
            let mut run = Run { downloads: true, complaint: Some("Unable to get an update"), ..Run::new(args) };
            let repositories = self.repositories.as_ref().filter(|_| entry.is_some());
            for (variable, file) in
                [("HELM_REPOSITORY_CONFIG", repositories), ("HELM_REGISTRY_CONFIG", self.registries.as_ref())]
            {
                run.env.extend(file.map(|file| (variable, file.into())));
                run.reads.extend(file.cloned());
            }
            run.reads.extend(entry.into_iter().flat_map(Repository::files));
            tools.run("helm", run, &scratch)
        };
        let failed = |fault: Diagnostic| {
            let message = without_logins(&format!("cannot fetch {name} {version} from {url}: {}", fault.message));
            let kind = if fault.kind == Kind::Input { Kind::Unavailable } else { fault.kind };
            Diagnostic { kind, message, ..fault }.or_help(
                "check the URL and the version; a plugin gets none of Argo CD's repository logins, \
                 so for a private one the operator sets AVP_HELM_REPOSITORIES or AVP_HELM_REGISTRY_CONFIG",
            )
        };
        let mut args = vec!["pull".to_owned(), format!("--version={version}"), "--destination=.".to_owned()];
        match entry {
            _ if url.starts_with("oci://") => {
                args.extend(entry.into_iter().flat_map(Repository::registry_flags));
                args.push(format!("{url}/{name}"));
            }
            Some(entry) => {
                let update = ["repo", "update", "--", &entry.name];
                helm(update.map(str::to_owned).into()).await.map_err(failed)?;
                args.extend(["--".to_owned(), format!("{}/{name}", entry.name)]);
            }
            None => args.extend([format!("--repo={url}"), name.clone()]),
        }
        helm(args).await.map_err(failed)?;
        downloaded(&scratch, tools).map_err(failed)
    }
}

impl Repository {
    fn serves(&self, repository: &str) -> bool {
        let (url, repository) = (self.url.trim_end_matches('/'), repository.trim_end_matches('/'));
        let nickname = repository.strip_prefix('@').or_else(|| repository.strip_prefix("alias:"));
        let below = url.starts_with("oci://") && repository.strip_prefix(url).is_some_and(|rest| rest.starts_with('/'));
        url == repository || below || nickname == Some(&self.name)
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        [&self.ca_file, &self.cert_file, &self.key_file].into_iter().filter(|file| !file.is_empty()).map(PathBuf::from)
    }

    fn registry_flags(&self) -> impl Iterator<Item = String> {
        let files = [("ca-file", &self.ca_file), ("cert-file", &self.cert_file), ("key-file", &self.key_file)];
        let files =
            files.into_iter().filter(|(_, file)| !file.is_empty()).map(|(flag, file)| format!("--{flag}={file}"));
        let switches = [("--insecure-skip-tls-verify", self.insecure), ("--plain-http", self.plain_http)];
        files.chain(switches.into_iter().filter(|(_, on)| *on).map(|(flag, _)| flag.to_owned()))
    }
}

fn check(chart: &Dependency, url: &str) -> Result<(), Diagnostic> {
    let name = &chart.name;
    let plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(plain) {
        return Err(Diagnostic::input(format!("{name:?} is no chart's name")).help("correct the dependency"));
    }
    if !["https://", "http://", "oci://"].iter().any(|scheme| url.starts_with(scheme)) {
        return Err(Diagnostic::input(format!("the repository {url:?} of the dependency {name} is unknown"))
            .help("give an https://, http://, oci:// or file:// URL; the operator can add a nickname in AVP_HELM_REPOSITORIES"));
    }
    Ok(())
}

/// The one file that `helm pull` left, whatever the repository calls it.
fn downloaded(scratch: &Scratch, tools: &Tools) -> Result<Package, Diagnostic> {
    let failed = |error| Diagnostic::io("read the download", &error);
    let mut files = fs::read_dir(scratch.path())
        .map_err(failed)?
        .flatten()
        .filter_map(|entry| Some((entry.metadata().ok()?, entry)));
    let (metadata, entry) =
        files.find(|(metadata, _)| metadata.is_file()).ok_or_else(|| Diagnostic::input("helm saved no chart"))?;
    tools.limits.render_output.check(metadata.len() as usize)?;
    // Helm passes over a file in charts/ that starts with a dot or an underscore, or has another ending.
    let stem = entry.file_name().to_string_lossy().trim_start_matches(['.', '_']).trim_end_matches(".tgz").to_owned();
    Ok(Package { file_name: format!("{stem}.tgz"), bytes: fs::read(entry.path()).map_err(failed)?.into() })
}
