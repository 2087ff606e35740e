//! What earlier releases offered and stored still works.
