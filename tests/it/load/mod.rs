//! The sidecar under overload. These tests count and never time; the benchmark has the times.

mod cache;
mod children;
mod monorepo;
#[cfg(feature = "vault")]
mod quota;
mod uploads;
