//! What the policy means for one Application.

use super::{
    Mode, Policy, Reach, Rule, StoreChoice, Wanted,
    pattern::{NamePattern, RepoPattern, SecretMatcher, normal_repo},
};
use crate::{
    argocd::App,
    diagnostic::{Diagnostic, Kind},
};

#[derive(Debug)]
pub(crate) struct Rights {
    allow: Vec<SecretMatcher>,
    deny: Vec<SecretMatcher>,
    /// What the rules deny is logged and let through.
    pub(crate) audit: bool,
    /// From the first rule that selects the Application and names a store.
    pub(crate) store: Option<StoreChoice>,
    project: Option<String>,
}

/// Whether a rule selects an Application.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Selects {
    No,
    /// The rule asks for a fact that Argo CD did not give, or names the repo on another port.
    /// It denies, and does not allow.
    Maybe,
    Yes,
}

impl Policy {
    pub(crate) fn rights(&self, app: &App) -> Result<Rights, Diagnostic> {
        let (project, repo) = (app.project.as_deref(), app.repo_url.as_deref().and_then(normal_repo));
        let mut rights = Rights {
            allow: Vec::new(),
            deny: Vec::new(),
            audit: self.mode == Mode::Audit,
            store: None,
            project: app.project.clone(),
        };
        for rule in &self.rules {
            let selects = select(&rule.projects, project, NamePattern::matches).min(rule.selects_repo(repo.as_deref()));
            if selects >= Selects::Maybe {
                for pattern in &rule.deny {
                    rights.deny.push(pattern.to_deny(project).map_err(Diagnostic::config)?);
                }
            }
            if selects == Selects::Yes {
                rights.store = rights.store.or_else(|| rule.store());
                if rule.reaches(app) {
                    rights.allow.extend(rule.allow.iter().filter_map(|pattern| pattern.to_allow(project)));
                }
            }
        }
        Ok(rights)
    }
}

impl Rule {
    fn selects_repo(&self, repo: Option<&str>) -> Selects {
        let on_any_port = select(&self.repos, repo, RepoPattern::matches_on_any_port);
        select(&self.repos, repo, RepoPattern::matches).max(on_any_port.min(Selects::Maybe))
    }

    /// Whether `apps` and `namespaces` leave the Application in.
    fn reaches(&self, app: &App) -> bool {
        // Argo CD passes `namespace_name`, and shows `namespace/name`.
        let name = app.name.as_ref().map(|name| name.replacen('_', "/", 1));
        select(&self.apps, name.as_deref(), NamePattern::matches) == Selects::Yes
            && select(&self.namespaces, app.namespace.as_deref(), NamePattern::matches) == Selects::Yes
    }
}

fn select<P>(patterns: &Option<Vec<P>>, fact: Option<&str>, matches: impl Fn(&P, &str) -> bool) -> Selects {
    match (patterns, fact) {
        (None, _) => Selects::Yes,
        (Some(_), None) => Selects::Maybe,
        (Some(patterns), Some(fact)) if patterns.iter().any(|pattern| matches(pattern, fact)) => Selects::Yes,
        _ => Selects::No,
    }
}

impl Rights {
    pub(crate) fn allows(&self, wanted: &Wanted<'_>) -> bool {
        self.allow.iter().any(|pattern| pattern.allows(wanted)) && !self.denies(wanted)
    }

    /// Whether a rule allows the secret with no wildcard, as a protected one needs.
    pub(crate) fn names(&self, wanted: &Wanted<'_>) -> bool {
        self.allow.iter().any(|pattern| pattern.exact && pattern.allows(wanted)) && !self.denies(wanted)
    }

    fn denies(&self, wanted: &Wanted<'_>) -> bool {
        self.deny.iter().any(|pattern| pattern.denies(wanted))
    }

    /// The same words whether or not the secret exists.
    pub(crate) fn refusal(&self, wanted: Wanted<'_>, for_argocd: bool) -> Diagnostic {
        let fault = self.refusal_of(&format!("{}#{}", wanted.path, wanted.key), for_argocd);
        match self.allows(&Wanted { reach: Reach::Key, ..wanted }) {
            true => fault.help(
                "this read could give other keys than the policy allows: name one key of the secret, \
                 and on Vault use the engine's own KV version",
            ),
            false => fault,
        }
    }

    fn refusal_of(&self, wanted: &str, for_argocd: bool) -> Diagnostic {
        let Some(project) = &self.project else {
            let help = match for_argocd {
                true => "Argo CD 2.x does not tell a plugin the project, so a rule with `projects` allows nothing",
                false => "a rule with `projects` allows nothing unless --project names one",
            };
            let message = format!("the policy does not allow an app of an unknown project to read {wanted:?}");
            return Diagnostic::new(Kind::Denied, message).help(format!("{help}; select by `repos` instead"));
        };
        Diagnostic::new(Kind::Denied, format!("the policy does not allow project {project:?} to read {wanted:?}"))
            .help("correct the path, or ask the operator for a rule that allows it")
    }
}
