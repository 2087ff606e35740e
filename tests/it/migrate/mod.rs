//! `avp migrate`.
