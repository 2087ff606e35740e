//! What earlier releases offered, and what users stored with them, still works.
//!
//! The folder `58a458e` holds fixtures of the release at that commit. They never change.

mod offered;
mod stored;

use std::{fs, path::PathBuf};

use serde_json::Value;

use crate::support::project_path;

fn path(name: &str) -> PathBuf {
    project_path("tests/it/compatibility/58a458e").join(name)
}

fn fixture(name: &str) -> Value {
    serde_yaml::from_str(&fs::read_to_string(path(name)).unwrap()).unwrap()
}

/// Whether `new` has all that `old` has. It may have more fields, and more items in a list.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => old.iter().all(|old| new.iter().any(|new| keeps(new, old))),
        _ => new == old,
    }
}
