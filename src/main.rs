//! Puts secrets into GitOps manifests. `docs/architecture.md` is the map.
#![allow(dead_code, unused, clippy::todo)]

mod app;
mod cluster;
mod diagnostic;
mod fill;
mod limits;
mod manifest;
mod policy;
mod process;
mod records;
mod resolve;
mod secret;
mod settings;
mod store;
mod text;
mod watch;
mod workspace;

fn main() {}
