//! What a change to a repo changes in its Applications.
