//! End-to-end tests: argocd.
