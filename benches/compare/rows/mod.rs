//! A function a row. Each starts servers of its own, so that peak memory is that row's.

pub mod check;
pub mod limits;
pub mod monorepo;
pub mod render;
pub mod rotation;
pub mod scale;
pub mod soak;
