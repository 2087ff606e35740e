//! A changed secret reaches the cluster by itself.

mod controller;
mod hydrator;
mod records;
#[cfg(feature = "vault")]
mod vault;
mod world;
