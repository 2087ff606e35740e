//! The main job, through Argo CD's own repo-server and controller.

mod bad_input;
mod homelab;
mod repo_server;
mod sync;
