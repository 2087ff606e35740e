//! `avp refs`

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::json;

use super::{check::inventory, output};
use crate::{
    argocd::App,
    check::{charts::Goal, usage::roles},
    cluster::ObjectName,
    colour::YELLOW,
    diagnostic::Report,
    limits::Limits,
    manifest,
    records::Records,
    resolve::{Resolver, Sources},
    settings::Settings,
    store::StoreKind,
};

const EXAMPLES: &str = "\
Examples:
  avp refs apps
  avp refs --format json | jq -r '.references[].path' | sort -u
  avp refs --render --rbac | kubectl apply -f -
  avp refs --live | grep databases:postgres          Which apps use this Secret?";

/// List which secrets and keys are used where
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Refs {
    /// Files, folders, or - for standard input; in a folder, what .gitignore names is passed over
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the list
    #[arg(long, default_value = "table")]
    format: Format,
    /// Also render each Helm chart, to find placeholders that templates build
    #[arg(long)]
    render: bool,
    /// Print the smallest Roles that allow these Kubernetes Secrets, with their bindings
    #[arg(long, conflicts_with = "format")]
    rbac: bool,
    /// The account that --rbac binds. Its namespace is also that of a Secret named without one
    #[arg(long, value_name = "[NAMESPACE:]NAME", default_value = "argocd:argocd-repo-server", requires = "rbac")]
    service_account: String,
    /// List what the cluster's Applications use, by the records that AVP_TRACK_REFS keeps
    #[arg(long, conflicts_with_all = ["paths", "render"])]
    live: bool,
    /// The kubeconfig, as in kubectl
    #[arg(long, value_name = "FILE", requires = "live")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, as in kubectl
    #[arg(long, value_name = "NAME", requires = "live")]
    context: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
}

/// A line of the table.
struct Line {
    path: String,
    version: Option<String>,
    keys: String,
    user: String,
}

impl Refs {
    pub(super) async fn run(self, environment: Settings) -> Result<(), Report> {
        if self.live {
            let sources =
                Sources { kubeconfig: self.kubeconfig.clone(), context: self.context.clone(), ..Sources::default() };
            let resolver = Resolver::new(environment, sources).await?;
            let mut usages = Records::new(resolver.cluster().clone(), resolver.settings())?.usage().await?;
            usages.retain(|usage| !self.rbac || usage.store == StoreKind::Kubernetes.name());
            let lines = usages.iter().map(|usage| Line {
                path: usage.path.clone(),
                version: usage.version.clone(),
                keys: Vec::from_iter(usage.keys.iter().map(String::as_str)).join(","),
                user: usage.app.clone(),
            });
            return self.print(&usages, &lines.collect::<Vec<_>>(), ["SECRET", "KEYS", "APPLICATION"]);
        }
        let inventory =
            inventory(&self.paths, self.render.then_some(Goal::References), &App::default(), &environment).await?;
        if self.rbac {
            inventory.fit_for_roles()?;
        }
        for gap in inventory.gaps(&Limits::read(&environment)?) {
            anstream::eprintln!("{YELLOW}warning:{YELLOW:#} not listed: {gap}");
        }
        let rows = inventory.rows();
        let lines = rows.iter().map(|row| Line {
            path: row.store.as_ref().map_or(row.path.clone(), |store| format!("{store}://{}", row.path)),
            version: row.version.clone(),
            keys: row.key.clone(),
            user: format!("{}:{}:{}", row.file, row.line, row.column),
        });
        self.print(&rows, &lines.collect::<Vec<_>>(), ["SECRET", "KEY", "PLACE"])
    }

    fn print(&self, references: &impl Serialize, lines: &[Line], heading: [&str; 3]) -> Result<(), Report> {
        let text = match self.format {
            _ if self.rbac => {
                let account = ObjectName::from_path(&self.service_account, "argocd")?;
                let secrets = lines.iter().map(|line| (line.path.as_str(), line.user.clone()));
                let objects = roles(secrets, account.namespace(), &account)?;
                objects.iter().map(|object| format!("---\n{}", manifest::to_yaml(object))).collect()
            }
            Format::Json => format!("{:#}\n", json!({"version": 1, "references": references})),
            Format::Table => table(heading, lines),
        };
        output::print(text.as_bytes())
    }
}

fn table(heading: [&str; 3], lines: &[Line]) -> String {
    let cells = lines.iter().map(|Line { path, version, keys, user }| {
        let secret = version.as_ref().map_or(path.clone(), |version| format!("{path} (version {version})"));
        [secret, keys.clone(), user.clone()]
    });
    let rows: Vec<_> = std::iter::once(heading.map(str::to_owned)).chain(cells).collect();
    // One long name must not widen every line.
    let [first, second] =
        [0, 1].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(60));
    rows.iter().map(|[secret, keys, user]| format!("{secret:first$}  {keys:second$}  {user}\n")).collect()
}
