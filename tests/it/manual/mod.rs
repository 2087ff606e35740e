//! The guides, run as they are written, and their links.
