//! End-to-end tests: hardening.
