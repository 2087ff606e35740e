//! Real parts on loopback, behind blocking calls. The benchmark shares this folder.
//!
//! Whatever starts a process stops it when dropped, and prints its log if the test is failing.
#![allow(dead_code, unused_imports, reason = "the tests and the benchmark each use a part")]

mod charts;
mod cluster;
pub mod cmp;
mod command;
mod controller;
mod files;
mod git;
mod grpc;
mod http;
mod net;
mod process;
mod proxy;
mod repo_server;
mod sidecar;
mod tls;
mod tools;

pub use charts::ChartRepo;
pub use cluster::{Account, Cluster};
pub use cmp::{Cmp, Upload};
pub use command::{Outcome, Run, avp, avp_as, cargo_env, command};
pub use controller::Controller;
pub use files::{copy_tree, folder, project_path, temp_dir, write};
pub use git::GitRepo;
pub use grpc::{Rendered, block_on, find, runtime};
pub use http::{HttpServer, http_client};
pub use net::{eventually, free_port, wait_for_port};
pub use process::Process;
pub use proxy::Proxy;
pub use repo_server::{App, RepoServer};
pub use sidecar::{Sidecar, SidecarBuilder};
pub use tls::{Authority, Identity};
pub use tools::tool;
