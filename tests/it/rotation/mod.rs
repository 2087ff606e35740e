//! A changed secret reaches the cluster by itself.

mod controller;
mod records;
#[cfg(feature = "vault")]
mod vault;
mod world;
