//! Cluster delivery and the agent.
