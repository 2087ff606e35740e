//! The settings that an Application may set for itself, which are those in `AVP_APP_SETTINGS`.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    argocd::App,
    diagnostic::{Diagnostic, Kind, Report},
    settings::Settings,
    store,
};

/// These guard tenants from each other, or bound what a render may do.
const RESERVED_PREFIXES: [&str; 19] = [
    "AVP_DELIVERY",
    "AVP_LOCAL_DIFF",
    "AVP_KUSTOMIZE_LOAD_RESTRICTOR",
    "AVP_APP_SETTINGS",
    "AVP_POLICY",
    "AVP_TRACK_REFS",
    "AVP_RECORDS_",
    "AVP_MAX_",
    "AVP_EXEC",
    "AVP_HELM_REPOSITORIES",
    "AVP_HELM_REGISTRY_",
    "AVP_KUSTOMIZE_REMOTE",
    "AVP_KUSTOMIZE_HELM",
    "AVP_CACHE_",
    "AVP_DEPENDENCY_",
    "AVP_PARALLELISM",
    "AVP_RENDER_",
    "AVP_LANDLOCK",
    "AVP_STORE_TIMEOUT",
];

/// These name a program that the sidecar runs, or a file that it reads.
const RESERVED_SUFFIXES: [&str; 11] = [
    "_COMMAND",
    "_CMD",
    "_EXEC",
    "_FILE",
    "_PATH",
    "_CACERT",
    "_CAPATH",
    "_CLIENT_CERT",
    "_CLIENT_KEY",
    "_CA_BUNDLE",
    "_CREDENTIALS",
];

/// Whether `name`, in upper case, changes which store is asked, or as whom.
pub(super) fn concerns_store(name: &str) -> bool {
    name == "AVP_TYPE" || store::is_setting(name)
}

/// Whether avp or a store reads `name`. An Application may well have an `AVP_SECRET` or an `AWS_ACCOUNT_ID` of its own.
fn is_setting(name: &str) -> bool {
    let lines = include_str!("settings.txt").lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).any(|known| name == known || known.ends_with('_') && name.starts_with(known))
}

/// A cloud's credential program gets every variable with its vendor's prefix, so an operator may list any of those.
fn can_be_listed(name: &str) -> bool {
    (is_setting(name) || store::is_setting(name)) && !is_reserved(name) && !name.contains('*')
}

fn is_reserved(name: &str) -> bool {
    let names_a_file = RESERVED_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) && !name.ends_with("_MOUNT_PATH");
    names_a_file || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The names in `AVP_APP_SETTINGS`.
pub(super) fn listed(operator: &Settings) -> Result<BTreeSet<String>, Diagnostic> {
    let list = operator.get("AVP_APP_SETTINGS").unwrap_or_default().to_ascii_uppercase();
    let names = list.split(|c: char| c == ',' || c.is_whitespace()).filter(|name| !name.is_empty());
    names
        .map(|name| match name.strip_prefix("ARGOCD_ENV_").unwrap_or(name) {
            name if can_be_listed(name) => Ok(name.to_owned()),
            name => Err(Diagnostic::config(format!("AVP_APP_SETTINGS cannot list {name}")).help(
                "list settings of avp or a store by their full names; none that picks a program, a file, \
                 a limit or the policy can be left to Applications",
            )),
        })
        .collect()
}

/// The settings among the Application's variables. argocd-vault-plugin reads them in any letter case.
pub(super) fn of(app: &App, operator: &Settings) -> Result<Settings, Report> {
    let listed = listed(operator)?;
    let (mut overrides, mut faults) = (BTreeMap::new(), Report::default());
    for (typed, value) in &app.env {
        let name = typed.to_ascii_uppercase();
        if listed.contains(&name) {
            // An empty value would switch off a restriction by accident.
            overrides.extend((!value.trim().is_empty()).then(|| (name, value.clone())));
        } else if is_setting(&name) {
            let help = match is_reserved(&name) {
                true => "remove it: only the operator can set this, on the sidecar".into(),
                false => format!("remove it, or have the operator list {name} in AVP_APP_SETTINGS"),
            };
            let fault = Diagnostic::new(Kind::Denied, format!("an Application may not set {name}"));
            faults.push(fault.at(format!("plugin.env, {typed}")).help(help));
        }
    }
    faults.or(overrides.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overrides(list: &str, name: &str) -> Result<Vec<String>, String> {
        let app = App { env: [(name.to_owned(), "canary".to_owned())].into(), ..App::default() };
        let operator = Settings::default().with([("AVP_APP_SETTINGS", list)]);
        let settings = of(&app, &operator).map_err(|faults| faults.to_string())?;
        Ok(settings.iter().map(|(name, _)| name.to_owned()).collect())
    }

    #[test]
    fn a_setting_is_refused_in_any_letter_case_unless_it_is_listed() {
        for name in [
            "AVP_TYPE",
            "avp_path_validation",
            "Vault_Addr",
            "AVP_POLICY",
            "AVP_MAX_NEW",
            "AVP_EXEC_ENV_A",
            "BWS_A",
            "VAULT_TLS_SERVER_NAME",
        ] {
            let fault = overrides("AVP_KV_VERSION", name).unwrap_err();
            assert!(fault.contains(&format!("may not set {}", name.to_uppercase())) && !fault.contains("canary"));
        }
        assert_eq!(overrides("avp_type, AVP_K8S_MOUNT_PATH", "Avp_Type").unwrap(), ["AVP_TYPE"]);
    }

    #[test]
    fn other_variables_pass_and_set_nothing() {
        for name in [
            "HELM_VALUES",
            "KUBECONFIG",
            "PATH",
            "ARGOCD_NAMESPACE",
            "AVP_SECRET",
            "AWS_ACCOUNT_ID",
            "GOOGLE_ANALYTICS_ID",
            "VAULT_CHART_VERSION",
        ] {
            assert!(overrides("", name).unwrap().is_empty());
        }
    }

    #[test]
    fn every_setting_that_the_source_names_is_in_the_list() {
        let literal =
            regex::Regex::new(r#""((?:AVP|VAULT|SOPS|AWS|GOOGLE|GCE|AZURE|OP_CONNECT|BWS)_[A-Z0-9_]*[A-Z0-9])""#)
                .unwrap();
        let mut names = BTreeSet::new();
        for entry in
            ignore::WalkBuilder::new(env!("CARGO_MANIFEST_DIR").to_owned() + "/src").standard_filters(false).build()
        {
            let path = entry.unwrap().into_path();
            let local = path.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap().to_str().unwrap();
            if local.ends_with(".rs") && !local.contains("/tests") && !local.ends_with("overrides.rs") {
                let source = std::fs::read_to_string(&path).unwrap();
                let product = source.split("mod tests {").next().unwrap();
                names.extend(literal.captures_iter(product).map(|found| found[1].to_owned()));
            }
        }
        assert!(names.contains("AVP_TYPE") && names.contains("VAULT_ADDR"));
        names.retain(|name| !is_setting(name));
        assert!(names.is_empty(), "add these to src/resolve/settings.txt: {names:?}");
    }

    #[test]
    fn what_picks_a_program_a_file_or_the_policy_cannot_be_listed() {
        for name in ["AVP_POLICY", "AVP_APP_SETTINGS", "AVP_EXEC_COMMAND", "AVP_K8S_TOKEN_PATH", "PATH", "AVP_*"] {
            assert!(overrides(name, "OTHER").unwrap_err().contains("cannot list"), "{name}");
        }
    }
}
