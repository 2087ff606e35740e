//! `avp check`

use std::path::{Path, PathBuf};

use clap::Args;

use super::{output, serve::work_folder, stores::StoreFlags};
use crate::{
    argocd::App,
    check::{
        self, Inventory, Level,
        charts::{self, Goal},
        format::Format,
        stores,
    },
    diagnostic::{Diagnostic, Report},
    limits::Limits,
    render::{
        Renderer,
        tool::{Tools, Trust},
    },
    resolve::{Reader, Resolver},
    settings::Settings,
    workers::panicked,
    workspace::Workspace,
};

const EXAMPLES: &str = "\
Examples:
  avp check                                          The current folder, offline
  avp check apps --render --strict
  avp check --secrets <(bws secret list)             Also find missing secrets and keys
  avp check team-a --policy policy.yaml --project team-a
  avp check --format sarif > avp.sarif

To silence a rule, write on the line or above it:  # avp-check: ignore RULE
Exit codes: 0 no errors, 1 errors (or warnings, with --strict), 2 bad usage.";

/// Find mistakes in placeholders, and credentials about to be committed
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Check {
    /// Files, folders, or - for standard input; in a folder, what .gitignore names is passed over
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the findings
    #[arg(long, default_value = "plain")]
    format: Format,
    /// Exit 1 for warnings too
    #[arg(long)]
    strict: bool,
    /// Also render each Helm chart, with its default values
    #[arg(long)]
    render: bool,
    /// Look each secret up in the store that the environment names
    #[arg(long)]
    online: bool,
    #[command(flatten)]
    stores: StoreFlags,
    #[command(flatten)]
    tenant: Tenant,
}

#[derive(Args)]
#[command(next_help_heading = "Whom the policy judges", about = None, long_about = None)]
struct Tenant {
    /// The Argo CD project
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// The Application's repoURL
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The Application's name
    #[arg(long, value_name = "NAME")]
    app_name: Option<String>,
    /// The Application's destination namespace
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
}

impl Check {
    pub(super) async fn run(self, environment: Settings) -> Result<(), Report> {
        let Tenant { project, repo, app_name, namespace } = self.tenant;
        let judges = project.is_some() || repo.is_some();
        if self.stores.policy.is_some() && !judges {
            let fault = Diagnostic::input("a policy judges a project or a repo, and none is named");
            return Err(fault.help("add --project NAME or --repo URL").into());
        }
        let app = App { project, repo_url: repo, name: app_name, namespace, ..App::default() };
        let mut inventory = inventory(&self.paths, self.render.then_some(Goal::Findings), &app, &environment).await?;
        let looks_up = self.online || self.stores.names_a_store();
        if judges || looks_up {
            let resolver = Resolver::new(environment, self.stores.sources()).await?;
            let workspace = Workspace::around(Path::new("."), None, resolver.limits()).ok();
            if judges && !resolver.has_policy() {
                let fault = Diagnostic::input("there is no policy to judge the project or repo by");
                return Err(fault.help("add --policy FILE, or set AVP_POLICY").into());
            }
            if judges {
                let access = resolver.access(Reader::App(&App { for_argocd: true, ..app.clone() })).await?;
                stores::judge(&mut inventory, &access, workspace.as_ref())?;
            }
            if looks_up {
                let (access, limits) = (resolver.access(Reader::App(&app)).await?, resolver.limits());
                let lookup = stores::look_up(&mut inventory, &access, workspace.as_ref(), &limits);
                let looked_up = output::with_progress("Looking secrets up".into(), lookup).await;
                resolver.finish().await;
                looked_up?;
            }
        }
        let findings = inventory.into_findings();
        output::print_styled(&self.format.write(&findings))?;
        let fails = findings.iter().any(|finding| self.strict || finding.level == Level::Error);
        if fails { Err(Report::default()) } else { Ok(()) }
    }
}

/// Reads the files and, if asked, renders the charts among them.
pub(super) async fn inventory(
    paths: &[PathBuf],
    render: Option<Goal>,
    app: &App,
    settings: &Settings,
) -> Result<Inventory, Report> {
    let (limits, owned) = (Limits::read(settings)?, paths.to_vec());
    let reading = tokio::task::spawn_blocking(move || check::read(&owned, &limits));
    let mut inventory = output::with_progress("Reading files".into(), reading).await.map_err(|_| panicked())??;
    if let Some(goal) = render {
        let renderer = Renderer::new(Tools::new(settings, limits, work_folder(settings), Trust::Own)?, settings)?;
        output::with_progress("Rendering charts".into(), charts::render(&mut inventory, paths, &renderer, app, goal))
            .await?;
    }
    Ok(inventory)
}
