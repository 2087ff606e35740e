//! The operator's configuration as it is now: the environment, a config file, settings Secrets and the policy.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::{retry::RetryPolicy, stores::parse_policy};
use crate::{
    cluster::{Cluster, ObjectName},
    diagnostic::{Diagnostic, Kind},
    policy::Policy,
    secret::SecretValue,
    settings::{Reloading, Settings},
    store::{ReadError, kubernetes::Kubernetes},
};

/// How long a changed settings Secret can go unnoticed while logins still work.
const MAX_AGE: Duration = Duration::from_secs(10);

/// What the command line says about stores and policy.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sources {
    /// `--secrets`
    pub(crate) secrets_files: Vec<PathBuf>,
    /// `-c`
    pub(crate) config_path: Option<PathBuf>,
    /// `-s`
    pub(crate) secret_name: Option<String>,
    /// `--policy`
    pub(crate) policy: Option<PathBuf>,
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) context: Option<String>,
}

pub(super) struct Operator {
    environment: Settings,
    file: Option<Reloading<Settings>>,
    /// `-s`
    pub(super) secret: Option<ObjectName>,
    policy: Option<(PathBuf, Reloading<Policy>)>,
    pub(super) cluster: Arc<Cluster>,
    pub(super) kubernetes: Arc<Kubernetes>,
    retry: RetryPolicy,
    secrets: Mutex<HashMap<ObjectName, Stored>>,
}

#[derive(Clone)]
struct Stored {
    settings: Settings,
    good_until: Instant,
}

impl Operator {
    /// Reads the config file and the policy. Touches the network only for `-s`.
    pub(super) async fn open(environment: Settings, sources: &Sources) -> Result<Self, Diagnostic> {
        let file = sources.config_path.as_ref().map(|path| Reloading::open(path, Settings::from_file)).transpose()?;
        let local = file.as_ref().map(Reloading::current).transpose()?;
        let local = local.map_or(environment.clone(), |file| environment.over(&file));
        let cluster = Arc::new(Cluster::new(&local, sources.kubeconfig.clone(), sources.context.clone()));
        let secret = sources.secret_name.as_ref().map(|name| ObjectName::from_path(name, cluster.argocd_namespace()));
        let mut operator = Self {
            retry: RetryPolicy::read(&environment)?,
            environment,
            file,
            secret: secret.transpose()?,
            policy: None,
            kubernetes: Arc::new(Kubernetes::new(cluster.clone())),
            cluster,
            secrets: Mutex::default(),
        };
        if let Some(name) = &operator.secret {
            operator.read_secret(name).await?;
        }
        let named = operator.settings()?.get("AVP_POLICY").map(PathBuf::from);
        if let Some(path) = sources.policy.clone().or(named) {
            let absolute = std::path::absolute(&path).map_err(|error| Diagnostic::io("find the policy", &error))?;
            operator.policy = Some((absolute, Reloading::open(&path, parse_policy)?));
        }
        Ok(operator)
    }

    /// Whether [`Self::settings`] or [`Self::policy`] reads a file.
    pub(super) fn has_files(&self) -> bool {
        self.file.is_some() || self.policy.is_some()
    }

    /// With the config file as it is now, and the settings Secret as it was last read.
    pub(super) fn settings(&self) -> Result<Settings, Diagnostic> {
        let secret = self.secret.as_ref().and_then(|name| Some(self.secrets().get(name)?.settings.clone()));
        Ok(match (secret, self.file.as_ref().map(Reloading::current).transpose()?) {
            (None, None) => self.environment.clone(),
            (secret, file) => {
                self.environment.over(&secret.unwrap_or_default().with(file.iter().flat_map(|file| file.iter())))
            }
        })
    }

    pub(super) fn policy(&self) -> Result<Option<Arc<Policy>>, Diagnostic> {
        self.policy.as_ref().map(|(_, file)| file.current()).transpose()
    }

    pub(super) fn policy_path(&self) -> Option<&Path> {
        self.policy.as_ref().map(|(path, _)| path.as_path())
    }

    pub(super) async fn read_secret(&self, name: &ObjectName) -> Result<Settings, Diagnostic> {
        let last = self.secrets().get(name).cloned();
        if let Some(last) = last.as_ref().filter(|last| Instant::now() < last.good_until) {
            return Ok(last.settings.clone());
        }
        let read = self.retry.run("the settings Secret", || self.kubernetes.get(name)).await;
        let settings = match (read, last) {
            (Ok(secret), _) => Settings::stored(secret.values.into_iter().filter_map(|(key, value)| match value {
                SecretValue::Bytes(bytes) => Some((key, String::from_utf8(bytes).ok()?)),
                SecretValue::Typed(_) => None,
            })),
            // The store that these settings lead to may well be up.
            (Err(ReadError::Unreachable(_)), Some(last)) => last.settings,
            (Err(ReadError::NotFound(_)), _) => {
                return Err(Diagnostic::config(format!("the settings Secret {name} does not exist"))
                    .help("create it, or correct --secret-name or the policy's `settingsSecret`"));
            }
            (Err(error), _) => {
                let fault = super::retry::diagnostic(error);
                let kind = if fault.kind == Kind::Denied { Kind::Config } else { fault.kind };
                return Err(Diagnostic { kind, ..fault }.at(format!("the settings Secret {name}")));
            }
        };
        let stored = Stored { settings: settings.clone(), good_until: Instant::now() + MAX_AGE };
        self.secrets().insert(name.clone(), stored);
        Ok(settings)
    }

    /// After a refused login, the next render reads the settings Secrets again.
    pub(super) fn expire_secrets(&self) {
        self.secrets().values_mut().for_each(|stored| stored.good_until = Instant::now());
    }

    fn secrets(&self) -> MutexGuard<'_, HashMap<ObjectName, Stored>> {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
