//! `avp doctor`

use std::path::{Path, PathBuf};

use clap::Args;

use super::{
    output,
    serve::{CONFIG_FOLDER, SOCKET_FOLDER, socket_folder, work_folder},
    stores::StoreFlags,
};
use crate::{
    colour::{GREEN, RED, YELLOW},
    confine,
    diagnostic::{Diagnostic, Report},
    pipeline::Engine,
    render::tool::{Run, Tools, Trust},
    resolve::Resolver,
    server::plugin::Plugin,
    settings::Settings,
};

const EXAMPLES: &str = "\
Examples:
  avp doctor --context homelab
  kubectl -n argocd exec deploy/argocd-repo-server -c avp -- avp doctor";

/// Check the tools, the settings, the socket folder and the store's login
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Doctor {
    /// The folder of the ConfigManagementPlugin documents [default: the sidecar's, if it exists]
    #[arg(long, value_name = "DIR")]
    config_dir_path: Option<PathBuf>,
    #[command(flatten)]
    stores: StoreFlags,
}

enum Verdict {
    Good(String),
    Doubtful(Diagnostic),
    Bad(Report),
}

impl<E: Into<Report>> From<Result<String, E>> for Verdict {
    fn from(result: Result<String, E>) -> Self {
        result.map_or_else(|faults| Self::Bad(faults.into()), Self::Good)
    }
}

impl Doctor {
    pub(super) async fn run(self, environment: Settings) -> Result<(), Report> {
        let verdicts = output::with_progress("Checking".into(), self.examine(&environment)).await;
        output::print_styled(&verdicts.iter().map(|(what, verdict)| verdict.lines(what)).collect::<String>())?;
        let failed = verdicts.iter().any(|(_, verdict)| matches!(verdict, Verdict::Bad(_)));
        if failed { Err(Report::default()) } else { Ok(()) }
    }

    async fn examine(&self, environment: &Settings) -> Vec<(String, Verdict)> {
        let sockets = socket_folder(environment);
        let in_sidecar = sockets.exists() || sockets != Path::new(SOCKET_FOLDER);
        let trust = if in_sidecar { Trust::Tenant } else { Trust::Own };
        let resolver = Resolver::new(environment.clone(), self.stores.sources()).await;
        let engine =
            match resolver.and_then(|resolver| Engine::new(resolver, work_folder(environment), trust)?.with_cache()) {
                Ok(engine) => engine,
                Err(faults) => return vec![("settings".into(), Verdict::Bad(faults))],
            };
        let tools = &engine.renderer.tools;
        let policy = if engine.resolver.has_policy() { "valid, with a policy" } else { "valid, with no policy" };
        let mut verdicts = vec![
            ("settings", Verdict::Good(policy.into())),
            ("work folder", writable(tools.work_folder(), "set ARGOCD_CMP_WORKDIR or TMPDIR to a writable folder")),
            ("helm", version(tools, "helm", &["version", "--short"]).await.into()),
            (
                "kustomize",
                version(tools, "kustomize", &["version"]).await.map_or_else(Verdict::Doubtful, Verdict::Good),
            ),
            ("Landlock", landlock(engine.resolver.settings())),
        ];
        verdicts.push((
            "socket folder",
            match in_sidecar {
                true => writable(&sockets, "mount the repo-server's `plugins` volume there, and run as its user, 999"),
                false => Verdict::Good("none, which only a sidecar needs".into()),
            },
        ));
        let default = Some(Path::new(CONFIG_FOLDER)).filter(|folder| folder.exists());
        if let Some(folder) = self.config_dir_path.as_deref().or(default) {
            verdicts
                .extend(plugins(folder, engine.resolver.has_policy()).into_iter().map(|verdict| ("plugins", verdict)));
        }
        let probes = engine.resolver.probe().await.into_iter().map(|probe| match probe.outcome {
            Err(fault) if probe.only_warns => (probe.what, Verdict::Doubtful(fault)),
            outcome => (probe.what, outcome.map(|()| "yes".into()).into()),
        });
        verdicts.into_iter().map(|(what, verdict)| (what.to_owned(), verdict)).chain(probes).collect()
    }
}

impl Verdict {
    fn lines(&self, what: &str) -> String {
        let told = |faults: String| faults.replacen("error: ", "", 1).replace('\n', "\n   ");
        match self {
            Self::Good(detail) => format!("{GREEN}ok{GREEN:#}   {what}: {detail}\n"),
            Self::Doubtful(fault) => format!("{YELLOW}warn{YELLOW:#} {what}: {}\n", told(fault.to_string())),
            Self::Bad(faults) => format!("{RED}FAIL{RED:#} {what}: {}\n", told(faults.to_string())),
        }
    }
}

/// Runs it as a render would, walls and all.
async fn version(tools: &Tools, program: &str, args: &[&str]) -> Result<String, Diagnostic> {
    let printed = tools.run(program, Run::new(args), &tools.scratch()?).await;
    let help = "install the program itself on PATH; behind Landlock a wrapper script may need AVP_LANDLOCK=false";
    Ok(String::from_utf8_lossy(&printed.map_err(|fault| fault.or_help(help))?).trim().to_owned())
}

fn writable(folder: &Path, help: &str) -> Verdict {
    let failed = |error| Diagnostic::io(format!("write to {}", folder.display()), &error).help(help);
    tempfile::tempfile_in(folder).map(|_| format!("{} is writable", folder.display())).map_err(failed).into()
}

fn landlock(settings: &Settings) -> Verdict {
    if settings.switch("AVP_LANDLOCK") == Ok(Some(false)) {
        Verdict::Doubtful(
            Diagnostic::config("off, by AVP_LANDLOCK").help("unset it, for a second wall around helm and kustomize"),
        )
    } else if confine::landlock_offered() {
        Verdict::Good("on, for renders for Argo CD".into())
    } else {
        let help =
            "a sidecar gets a second wall around helm and kustomize on Linux 5.13 or later with Landlock enabled";
        Verdict::Doubtful(Diagnostic::config("off: the kernel does not offer it").help(help))
    }
}

fn plugins(folder: &Path, has_policy: bool) -> Vec<Verdict> {
    let plugins = match Plugin::load(folder) {
        Ok(plugins) => plugins,
        Err(fault) => return vec![Verdict::Bad(fault.into())],
    };
    let names = plugins.iter().map(|plugin| plugin.name.as_str()).collect::<Vec<_>>().join(", ");
    let warnings = plugins.iter().filter_map(Plugin::policy_warning).filter(|_| has_policy);
    let help = "move its apps to the plugin avp, or run it in a sidecar without the right to read secrets";
    [Verdict::Good(names)]
        .into_iter()
        .chain(warnings.map(|warning| Verdict::Doubtful(Diagnostic::config(warning).help(help))))
        .collect()
}
