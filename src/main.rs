//! Puts secrets into GitOps manifests. `docs/architecture.md` is the map.

// The stores share code, and a build with only some of them does not use all of it.
#![cfg_attr(not(feature = "default"), allow(unused))]

mod agent;
mod apps;
mod argocd;
mod check;
mod cli;
mod cluster;
mod colour;
mod confine;
mod delivery;
mod diagnostic;
mod diff;
mod fill;
mod limits;
mod manifest;
mod metrics;
mod migrate;
mod pipeline;
mod policy;
mod pool;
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
