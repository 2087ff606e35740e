//! The main job, through Argo CD's own repo-server and controller.

mod audit;
mod bad_input;
mod delivery;
mod homelab;
mod hydration;
mod local_diff;
mod repo_server;
mod sync;
