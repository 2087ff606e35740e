//! End-to-end tests: fill.
