//! Faults told once, with every place that they concern.

use std::collections::{HashMap, HashSet};

use crate::{
    diagnostic::{Diagnostic, Place, Report},
    secret::Reference,
};

#[derive(Default)]
pub(super) struct Faults<'a> {
    faults: Vec<Diagnostic>,
    by_message: HashMap<String, usize>,
    placed: HashSet<(usize, &'a Place)>,
}

impl<'a> Faults<'a> {
    pub(super) fn add(&mut self, fault: Diagnostic, uses: impl IntoIterator<Item = &'a Reference>) {
        let index = *self.by_message.entry(fault.message.clone()).or_insert(self.faults.len());
        if index == self.faults.len() {
            self.faults.push(fault);
        }
        let places = uses.into_iter().map(|reference| &reference.place);
        let new = places.filter(|place| self.placed.insert((index, place))).cloned();
        self.faults[index].places.extend(new);
    }

    pub(super) fn into_report(self) -> Report {
        Report(self.faults)
    }
}
