//! End-to-end tests: parity.
