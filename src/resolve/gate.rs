//! Whether one Application may read a key. Does no I/O.

use regex::Regex;

use super::stores::OpenStore;
use crate::{
    cluster::ObjectName,
    diagnostic::{Diagnostic, Kind},
    policy::{Form, Rights, Wanted, is_protected_name},
    secret::{Reference, SecretId},
    settings::Settings,
    store::{file, kubernetes},
    workspace::Workspace,
};

pub(crate) struct Gate {
    pub(super) store: OpenStore,
    /// `None` without a policy.
    pub(super) rights: Option<Rights>,
    pub(super) path_validation: Option<Regex>,
    /// Argo CD's own credentials are kept only from renders for Argo CD.
    pub(super) for_argocd: bool,
    pub(super) settings_secrets: Vec<ObjectName>,
    pub(super) argocd_namespace: String,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Allowed,
    /// The rules deny it, and `mode: audit` lets it through.
    Audited(Diagnostic),
    Denied(Diagnostic),
}

pub(super) fn path_validation(settings: &Settings) -> Result<Option<Regex>, Diagnostic> {
    let Some(text) = settings.get("AVP_PATH_VALIDATION") else { return Ok(None) };
    // In `[\w-/]`, Go takes the dash for itself.
    let text = ["\\w-", "\\d-", "\\s-"]
        .iter()
        .fold(text.to_owned(), |text, class| text.replace(class, &class.replace('-', "\\-")));
    Regex::new(&text).map(Some).map_err(|error| {
        let cause = error.to_string().rsplit("error: ").next().unwrap_or_default().to_owned();
        Diagnostic::config(format!("the setting AVP_PATH_VALIDATION is not valid: {cause}"))
            .help("it must be a regular expression")
    })
}

impl Gate {
    pub(crate) fn store_type(&self) -> &str {
        &self.store.kind
    }

    /// The one spelling that the policy judges and the store is asked for.
    pub(crate) fn normalise(&self, secret: &SecretId, workspace: Option<&Workspace>) -> Result<SecretId, Diagnostic> {
        self.store.store.normalise(secret, workspace)
    }

    /// All that can be told without a read: a Secret's labels and type may still deny it.
    pub(crate) fn verdict(&self, reference: &Reference, workspace: Option<&Workspace>) -> Verdict {
        match self.admit(&reference.secret, workspace) {
            Ok(normal) => self.judge(&normal, &reference.key),
            Err(fault) => Verdict::Denied(fault),
        }
    }

    /// The normal form of a path that `AVP_PATH_VALIDATION` lets in.
    pub(super) fn admit(&self, secret: &SecretId, workspace: Option<&Workspace>) -> Result<SecretId, Diagnostic> {
        self.validate(&secret.path, &secret.path)?;
        let normal = self.normalise(secret, workspace)?;
        // Existing expressions are written for paths as typed, but a path must not climb out of one.
        if secret.path.contains("..") || secret.path.contains('%') {
            self.validate(&normal.path, &secret.path)?;
        }
        Ok(normal)
    }

    fn validate(&self, path: &str, typed: &str) -> Result<(), Diagnostic> {
        match &self.path_validation {
            Some(allowed) if !allowed.is_match(path) => {
                Err(Diagnostic::new(Kind::Denied, format!("the path {typed:?} is disallowed by AVP_PATH_VALIDATION"))
                    .help("correct the path, or ask the operator to widen that setting"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn judge(&self, normal: &SecretId, key: &str) -> Verdict {
        let refusal = self.rights.as_ref().filter(|rights| !rights.allows(&self.wanted(normal, key)));
        let refusal = refusal.map(|rights| (rights.audit, rights.refusal(self.wanted(normal, key), self.for_argocd)));
        let guarded = if self.has_protected_name(normal) { self.guard(normal, key).err() } else { None };
        match (refusal, guarded) {
            (Some((false, fault)), _) | (_, Some(fault)) => Verdict::Denied(fault),
            (Some((true, fault)), None) => Verdict::Audited(fault),
            (None, None) => Verdict::Allowed,
        }
    }

    /// For a secret that is one of Argo CD's own credentials.
    pub(super) fn guard(&self, normal: &SecretId, key: &str) -> Result<(), Diagnostic> {
        if !self.for_argocd || self.rights.as_ref().is_some_and(|rights| rights.names(&self.wanted(normal, key))) {
            return Ok(());
        }
        let secret = self.store.store.describe(normal);
        Err(Diagnostic::new(
            Kind::Denied,
            format!("{secret} is protected as a credential of Argo CD, avp or the cluster"),
        )
        .help(format!("if it is meant to be read, a policy rule must allow {:?} with no wildcard", normal.path)))
    }

    fn has_protected_name(&self, normal: &SecretId) -> bool {
        self.is_kubernetes_like()
            && ObjectName::from_path(&normal.path, &self.argocd_namespace)
                .is_ok_and(|name| is_protected_name(name.name()) || self.settings_secrets.contains(&name))
    }

    fn wanted<'a>(&self, normal: &'a SecretId, key: &'a str) -> Wanted<'a> {
        let (store, path) = (&self.store.store, normal.path.as_str());
        let is_object = self.is_kubernetes_like() && ObjectName::from_path(path, &self.argocd_namespace).is_ok();
        let (form, aliases) = match path.split_once(':').filter(|_| is_object) {
            // Messages and kubectl write `namespace/name`.
            Some((namespace, name)) => {
                let bare = (namespace == self.argocd_namespace).then_some(name);
                (Form::Kubernetes { bare }, vec![format!("{namespace}/{name}")])
            }
            None => (store.form(), store.aliases(normal)),
        };
        Wanted { path, form, aliases, key, reach: store.reach(normal, key) }
    }

    fn is_kubernetes_like(&self) -> bool {
        [kubernetes::TYPE, file::TYPE].contains(&self.store_type())
    }
}
