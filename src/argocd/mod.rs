//! The one model of Argo CD: what it tells a plugin about a call, and the objects that lead to that call.

mod app;

pub(crate) use self::app::{App, NATIVE, OVERRIDES, Parameter, Purpose};
