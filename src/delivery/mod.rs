//! Cluster delivery: template Secrets, which the sidecar writes and the agent fills.
