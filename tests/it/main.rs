//! Every end-to-end test, in one binary, so that there is one link step.
#![allow(clippy::unwrap_used)]

mod argocd;
mod check;
mod cli;
mod fill;
mod fixtures;
mod hardening;
mod install;
mod parity;
mod render;
mod resolve;
mod rotation;
mod server;
mod stores;
mod support;
