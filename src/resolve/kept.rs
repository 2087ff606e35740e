//! Answers that one render keeps between its two rounds of reads, under `fillValues`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use crate::{
    secret::{SecretId, SecretValue},
    store::{Secret, Store},
};

/// The default keeps nothing.
#[derive(Default)]
pub(crate) struct Kept(Mutex<Answers>);

#[derive(Default)]
struct Answers {
    /// In bytes.
    room: usize,
    secrets: BTreeMap<SecretId, (Arc<dyn Store>, Secret)>,
}

impl Kept {
    pub(crate) fn up_to(room: usize) -> Self {
        Self(Mutex::new(Answers { room, ..Answers::default() }))
    }

    pub(super) fn keep(&self, store: &Arc<dyn Store>, id: &SecretId, secret: &Secret) {
        let Some(mut answers) = self.0.lock().ok().filter(|answers| answers.room > 0) else { return };
        let sizes = secret.values.iter().map(|(key, value)| match value {
            SecretValue::Bytes(bytes) => key.len() + bytes.len(),
            SecretValue::Typed(value) => key.len() + value.to_string().len(),
        });
        if let Some(room) = answers.room.checked_sub(sizes.sum()) {
            answers.room = room;
            answers.secrets.insert(id.clone(), (store.clone(), secret.clone()));
        }
    }

    /// Only an answer that has every key will do: some stores give no more than they are asked for.
    pub(super) fn take(&self, store: &Arc<dyn Store>, id: &SecretId, keys: &BTreeSet<String>) -> Option<Secret> {
        let (from, secret) = self.0.lock().ok()?.secrets.remove(id)?;
        (Arc::ptr_eq(&from, store) && keys.iter().all(|key| secret.values.contains_key(key))).then_some(secret)
    }
}
