//! The secrets file.
