//! `avp apps` and `avp diff`.
