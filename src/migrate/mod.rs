//! Rewrites Applications to use the plugin.
