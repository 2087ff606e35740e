//! End-to-end tests: rotation.
