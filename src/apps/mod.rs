//! The Applications of a repo, as Argo CD would find and render them.
