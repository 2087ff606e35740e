//! Puts secrets into GitOps manifests. `docs/architecture.md` is the map.

mod app;
mod check;
mod cli;
mod cluster;
mod confine;
mod diagnostic;
mod fill;
mod limits;
mod manifest;
mod metrics;
mod pipeline;
mod policy;
mod process;
mod records;
mod render;
mod resolve;
mod secret;
mod server;
mod settings;
mod store;
mod text;
mod watch;
mod workers;
mod workspace;

fn main() -> std::process::ExitCode {
    cli::main()
}
