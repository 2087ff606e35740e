//! Differential tests: Argo CD's own rendering, and its own plugin server, are the oracles.

mod dependencies;
mod native;
mod stock;
