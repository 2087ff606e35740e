//! The call behind `argocd app diff --local --server-side-generate`.
