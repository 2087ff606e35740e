//! The operator's settings as they are now: the environment, a config file, and settings Secrets.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::retry::Patience;
use crate::{
    cluster::ObjectName,
    diagnostic::{Diagnostic, Kind},
    secret::SecretValue,
    settings::{Reloading, Settings},
    store::{ReadError, kubernetes::Kubernetes},
};

/// How long a changed settings Secret can go unnoticed while logins still work.
const MAX_AGE: Duration = Duration::from_secs(10);

pub(super) struct Operator {
    environment: Settings,
    file: Option<Reloading<Settings>>,
    /// `-s`
    pub(super) secret: Option<ObjectName>,
    kubernetes: Arc<Kubernetes>,
    patience: Patience,
    secrets: Mutex<HashMap<ObjectName, Stored>>,
}

#[derive(Clone)]
struct Stored {
    settings: Settings,
    good_until: Instant,
}

impl Operator {
    pub(super) fn new(
        environment: Settings,
        file: Option<Reloading<Settings>>,
        secret: Option<ObjectName>,
        kubernetes: Arc<Kubernetes>,
    ) -> Result<Self, Diagnostic> {
        let patience = Patience::read(&environment)?;
        Ok(Self { environment, file, secret, kubernetes, patience, secrets: Mutex::default() })
    }

    /// With the settings Secret as it was last read.
    pub(super) fn known(&self) -> Result<Settings, Diagnostic> {
        let secret = self.secret.as_ref().and_then(|name| Some(self.secrets().get(name)?.settings.clone()));
        Ok(match (secret, self.file.as_ref().map(Reloading::current).transpose()?) {
            (None, None) => self.environment.clone(),
            (secret, file) => {
                self.environment.over(&secret.unwrap_or_default().with(file.iter().flat_map(|file| file.iter())))
            }
        })
    }

    pub(super) async fn current(&self) -> Result<Settings, Diagnostic> {
        if let Some(name) = &self.secret {
            self.read_secret(name).await?;
        }
        self.known()
    }

    pub(super) async fn read_secret(&self, name: &ObjectName) -> Result<Settings, Diagnostic> {
        let last = self.secrets().get(name).cloned();
        if let Some(last) = last.as_ref().filter(|last| Instant::now() < last.good_until) {
            return Ok(last.settings.clone());
        }
        let read = self.patience.persist("the settings Secret", || self.kubernetes.get(name)).await;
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
    pub(super) fn doubt_secrets(&self) {
        self.secrets().values_mut().for_each(|stored| stored.good_until = Instant::now());
    }

    fn secrets(&self) -> MutexGuard<'_, HashMap<ObjectName, Stored>> {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
