//! `avp diff`
