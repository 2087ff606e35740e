//! Finding the cluster as kubectl does.

use std::path::{Path, PathBuf};

use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

use crate::{diagnostic::Diagnostic, settings::Settings};

pub(super) struct Location {
    /// `--kubeconfig`, which must exist.
    named: Option<PathBuf>,
    /// `KUBECONFIG`, else the file in the home folder. Those that do not exist are skipped.
    usual: Vec<PathBuf>,
    context: Option<String>,
    in_pod: bool,
}

impl Location {
    pub(super) fn new(settings: &Settings, named: Option<PathBuf>, context: Option<String>) -> Self {
        let usual = match settings.get("KUBECONFIG") {
            Some(list) => std::env::split_paths(list).collect(),
            None => settings.get("HOME").map(|home| Path::new(home).join(".kube/config")).into_iter().collect(),
        };
        Self { named, usual, context, in_pod: settings.get("KUBERNETES_SERVICE_HOST").is_some() }
    }

    pub(super) async fn load(&self) -> Result<Config, Diagnostic> {
        let files: Vec<_> = match &self.named {
            Some(file) => vec![file],
            None => self.usual.iter().filter(|file| file.exists()).collect(),
        };
        if files.is_empty() {
            return self.in_cluster();
        }
        let mut merged = Kubeconfig::default();
        for file in &files {
            merged = Kubeconfig::read_from(file)
                .and_then(|next| merged.merge(next))
                .map_err(|error| explain(&error).at(file.display()))?;
        }
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        Config::from_custom_kubeconfig(merged, &options)
            .await
            .map_err(|error| files.iter().fold(explain(&error), |fault, file| fault.at(file.display())))
    }

    fn in_cluster(&self) -> Result<Config, Diagnostic> {
        if !self.in_pod || self.context.is_some() {
            return Err(Diagnostic::config("there is no Kubernetes cluster to ask: no kubeconfig was found")
                .help("give --kubeconfig or set KUBECONFIG; without a cluster, use --secrets FILE or --mask"));
        }
        Config::incluster().map_err(|error| {
            Diagnostic::config(format!("the pod's service account cannot be loaded: {error}"))
                .help("mount its token at /var/run/secrets/kubernetes.io/serviceaccount")
        })
    }
}

/// Errors from parsing quote the file, which holds credentials.
fn explain(error: &KubeconfigError) -> Diagnostic {
    let contexts = "pick one with --context; `kubectl config get-contexts` lists them";
    let (message, help) = match error {
        KubeconfigError::CurrentContextNotSet => ("the kubeconfig has no current context".into(), contexts),
        KubeconfigError::LoadContext(name) => (format!("the kubeconfig has no context {name:?}"), contexts),
        KubeconfigError::LoadClusterOfContext(name) => (format!("the kubeconfig has no cluster {name:?}"), contexts),
        KubeconfigError::ReadConfig(cause, _) => (format!("the kubeconfig cannot be read: {cause}"), "check its path"),
        KubeconfigError::LoadCertificateAuthority(_) | KubeconfigError::ParseCertificates(_) => {
            ("the kubeconfig's certificate authority cannot be loaded".into(), "check `certificate-authority`")
        }
        _ => ("the kubeconfig is not valid".into(), "`kubectl config view` tells what is wrong with it"),
    };
    Diagnostic::config(message).help(help)
}
