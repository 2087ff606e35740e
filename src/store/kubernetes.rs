//! Kubernetes Secrets.
