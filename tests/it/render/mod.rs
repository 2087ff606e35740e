//! Rendering, where Argo CD has no answer to compare with.

mod cache;
mod discover;
mod fill_values;
mod options;
