//! The sidecar under overload.
