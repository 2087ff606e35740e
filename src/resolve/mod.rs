//! From references to values: authorise, then fetch.

mod faults;
mod fetch;
mod gate;
mod kept;
mod operator;
mod overrides;
mod probe;
mod retry;
mod stores;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use prometheus_client::registry::Registry;

use self::{
    fetch::Fetch,
    operator::Operator,
    retry::Patience,
    stores::{Layers, OpenStore, Stores},
};
pub(crate) use self::{
    gate::{Gate, Verdict},
    kept::Kept,
};
use crate::{
    argocd::App,
    cluster::{Cluster, ObjectName},
    diagnostic::{Diagnostic, Report},
    limits::Limits,
    policy::{Policy, Rights, StoreChoice},
    records::{Record, Recorder, Records, Seen, Sighting, Usage},
    secret::{Reference, SecretId, Secrets},
    settings::{Reloading, Settings},
    store::{ReadError, file::Files, kubernetes::Kubernetes},
    workspace::Workspace,
};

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

/// Lives as long as the process, and keeps the stores' logins.
pub(crate) struct Resolver {
    /// As they were at start-up.
    settings: Settings,
    limits: Limits,
    patience: Patience,
    operator: Operator,
    policy: Option<Reloading<Policy>>,
    cluster: Arc<Cluster>,
    stores: Stores,
    recorder: Option<Recorder>,
}

#[derive(Debug, Default)]
pub(crate) struct Resolution {
    /// Holds only keys that were asked for and allowed. A secret that was read has an entry, even if empty.
    pub(crate) secrets: Secrets,
    /// Every denied, unreadable or missing secret, and every missing key that is not optional.
    pub(crate) faults: Report,
    /// Distinct secrets read.
    pub(crate) reads: usize,
}

impl Resolution {
    fn failed(faults: Report) -> Self {
        Self { faults, ..Self::default() }
    }
}

/// What the operator's configuration says about one Application, before any store is picked.
struct Terms {
    operator: Settings,
    overrides: Settings,
    policy: Option<Arc<Policy>>,
    rights: Option<Rights>,
}

impl Terms {
    fn rule(&self) -> Option<&StoreChoice> {
        self.rights.as_ref()?.store.as_ref()
    }

    fn layers(&self, rule_secret: Option<Settings>) -> Layers<'_> {
        Layers { operator: &self.operator, application: &self.overrides, rule: self.rule(), rule_secret }
    }
}

impl Resolver {
    /// Reads the config file, secrets files and policy. Touches the network only for `-s`.
    pub(crate) async fn new(environment: Settings, sources: Sources) -> Result<Self, Report> {
        let file = sources.config_path.map(|path| Reloading::open(&path, Settings::from_file)).transpose()?;
        let local = file.as_ref().map(Reloading::current).transpose()?;
        let local = local.map_or(environment.clone(), |file| environment.over(&file));
        let cluster = Arc::new(Cluster::new(&local, sources.kubeconfig, sources.context));
        let namespace = cluster.argocd_namespace();
        let kubernetes = Arc::new(Kubernetes::new(cluster.clone()));

        let secret = sources.secret_name.filter(|name| !name.is_empty());
        let secret = secret.map(|name| ObjectName::from_path(&name, namespace)).transpose()?;
        let operator = Operator::new(environment, file, secret, kubernetes.clone())?;
        let settings = operator.current().await?;
        overrides::listed(&settings)?;
        gate::path_validation(&settings)?;

        let policy = sources.policy.or_else(|| settings.get("AVP_POLICY").map(PathBuf::from));
        let files = &sources.secrets_files;
        let files = (!files.is_empty()).then(|| Files::open(files, namespace)).transpose()?;
        let tracks = settings.switch("AVP_TRACK_REFS")?.unwrap_or(false);
        Ok(Self {
            limits: Limits::read(&settings)?,
            patience: Patience::read(&settings)?,
            policy: policy.map(|path| Reloading::open(&path, stores::parse_policy)).transpose()?,
            stores: Stores::new(files, kubernetes),
            recorder: tracks.then(|| Records::new(cluster.clone(), &settings)).transpose()?.map(Recorder::new),
            operator,
            cluster,
            settings,
        })
    }

    /// The operator's settings, merged in argocd-vault-plugin's order of precedence.
    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    /// Those with the Application's on top. Setting one that `AVP_APP_SETTINGS` does not list is a fault.
    pub(crate) fn settings_for(&self, app: &App) -> Result<Settings, Report> {
        let operator = self.operator.known()?;
        Ok(operator.with(overrides::of(app, &operator)?.iter()))
    }

    pub(crate) fn has_policy(&self) -> bool {
        self.policy.is_some()
    }

    /// Judges references offline.
    pub(crate) fn gate(&self, app: &App) -> Result<Gate, Report> {
        let terms = self.terms(app, self.operator.known()?)?;
        let store = self.stores.open(&terms.layers(None))?;
        Ok(self.gate_to(store, app, terms)?)
    }

    /// Called once for every render, even one with no references, for which it needs no store.
    pub(crate) async fn resolve(
        &self,
        app: &App,
        workspace: Option<&Workspace>,
        references: &[&Reference],
        kept: &Kept,
    ) -> Resolution {
        self.try_resolve(app, workspace, references, kept).await.unwrap_or_else(Resolution::failed)
    }

    /// The faults that a policy would give, with no read.
    pub(crate) fn authorise(&self, app: &App, workspace: Option<&Workspace>, references: &[&Reference]) -> Resolution {
        if !self.has_policy() || references.is_empty() {
            return Resolution::default();
        }
        let refusals = self.gate(app).map(|gate| self.fetch(&gate, app, workspace).refusals(references));
        Resolution::failed(refusals.unwrap_or_else(|faults| faults))
    }

    /// Waits for work that outlives a render, before the process ends.
    pub(crate) async fn finish(&self) {
        if let Some(recorder) = &self.recorder {
            recorder.flush().await;
        }
    }

    pub(crate) fn register_metrics(&self, registry: &mut Registry) {
        if let Some(recorder) = &self.recorder {
            recorder.register_metrics(registry);
        }
    }

    pub(crate) fn records(&self) -> Result<Records, Diagnostic> {
        Records::new(self.cluster.clone(), &self.settings)
    }

    /// Which Applications use which secrets, by the records in the cluster.
    pub(crate) async fn live_references(&self) -> Result<Vec<Usage>, Diagnostic> {
        self.records()?.usage().await
    }

    /// What a render for `app` would see of a secret now, which it read from a store of type `kind`.
    pub(crate) async fn look(
        &self,
        app: &App,
        kind: &str,
        secret: &SecretId,
        keys: &BTreeSet<String>,
    ) -> Result<Seen, Report> {
        let open = self.open(&self.terms(app, self.operator.current().await?)?).await?;
        if open.kind != kind {
            let fault =
                Diagnostic::config(format!("the sidecar read this from {kind}, but here the store is {}", open.kind));
            return Err(fault.help("give the watcher the sidecar's store settings and policy").into());
        }
        // It comes from a record, which is trusted no more than the sidecar that wrote it.
        let secret = open.store.normalise(secret, None)?;
        match self.patience.persist(&open.store.describe(&secret), || open.store.revision(&secret, keys)).await {
            Ok(revision) => Ok(Seen::Read { revision }),
            Err(ReadError::NotFound(_)) => Ok(Seen::Missing),
            Err(error) => Err(retry::diagnostic(error).into()),
        }
    }

    async fn try_resolve(
        &self,
        app: &App,
        workspace: Option<&Workspace>,
        references: &[&Reference],
        kept: &Kept,
    ) -> Result<Resolution, Report> {
        if references.is_empty() {
            self.terms(app, self.operator.known()?)?;
            self.record(app, None, false, Vec::new());
            return Ok(Resolution::default());
        }
        let terms = self.terms(app, self.operator.current().await?)?;
        let own_settings = terms.overrides.iter().any(|(name, _)| overrides::concerns_store(name));
        let gate = self.gate_to(self.open(&terms).await?, app, terms)?;
        let fetched = self.fetch(&gate, app, workspace).run(references, kept).await;
        if fetched.refused {
            self.operator.doubt_secrets();
        }
        self.record(app, Some(gate.store_type()), own_settings, fetched.sightings);
        Ok(fetched.resolution)
    }

    fn fetch<'a>(&self, gate: &'a Gate, app: &'a App, workspace: Option<&'a Workspace>) -> Fetch<'a> {
        Fetch { gate, app, workspace, patience: self.patience, limit: self.limits.secrets }
    }

    fn terms(&self, app: &App, operator: Settings) -> Result<Terms, Report> {
        let policy = self.policy.as_ref().map(Reloading::current).transpose()?;
        let rights = policy.as_ref().map(|policy| policy.rights(app)).transpose()?;
        Ok(Terms { overrides: overrides::of(app, &operator)?, operator, policy, rights })
    }

    async fn open(&self, terms: &Terms) -> Result<OpenStore, Diagnostic> {
        self.stores.open(&terms.layers(self.rule_secret(terms.rule()).await?))
    }

    async fn rule_secret(&self, rule: Option<&StoreChoice>) -> Result<Option<Settings>, Diagnostic> {
        match rule.and_then(|rule| self.settings_secret(rule)).filter(|_| !self.stores.has_files()) {
            Some(name) => self.operator.read_secret(&name).await.map(Some),
            None => Ok(None),
        }
    }

    fn settings_secret(&self, rule: &StoreChoice) -> Option<ObjectName> {
        ObjectName::from_path(rule.settings_secret.as_ref()?, self.cluster.argocd_namespace()).ok()
    }

    fn gate_to(&self, store: OpenStore, app: &App, terms: Terms) -> Result<Gate, Diagnostic> {
        let rules = terms.policy.iter().flat_map(|policy| policy.stores());
        let of_rules = rules.filter_map(|rule| self.settings_secret(&rule));
        Ok(Gate {
            store,
            settings_secrets: of_rules.chain(self.operator.secret.clone()).collect(),
            path_validation: gate::path_validation(&terms.overrides)?
                .map_or_else(|| gate::path_validation(&terms.operator), |own| Ok(Some(own)))?,
            rights: terms.rights,
            for_argocd: app.for_argocd,
            argocd_namespace: self.cluster.argocd_namespace().to_owned(),
        })
    }

    fn record(&self, app: &App, store: Option<&str>, own_settings: bool, secrets: Vec<Sighting>) {
        let Some(recorder) = self.recorder.as_ref().filter(|_| app.for_argocd) else { return };
        if let Some(record) = Record::new(app, self.cluster.argocd_namespace(), store, own_settings, secrets) {
            recorder.write(record);
        }
    }
}
