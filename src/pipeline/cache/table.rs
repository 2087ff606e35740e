//! Which renders stay in the cache.
//!
//! After a commit, Argo CD renders every app of the repo once. If the apps do not all fit, dropping the least recently
//! used would drop each render just before its next use, and nothing would ever be a hit. So a full table makes room
//! only at the cost of renders that a newer one has replaced, or that were not used at all between two requests for
//! the newcomer. Otherwise the newcomer stays out.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    ops::RangeInclusive,
};

/// The current render and the one before it, which a rollback or a sync to an older commit asks for.
const KEPT_PER_VARIANT: usize = 2;
const KEPT_PER_SOURCE: usize = 8;
/// Beyond this many, the record of rejected renders starts afresh.
const MOST_REJECTED: usize = 14_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    /// A hash of the Application, its repo and its folder.
    pub(super) source: u64,
    /// A hash of the parameters and the like. An Application may have several sources that differ only in those.
    pub(super) variant: u64,
    /// Of all that the render depends on, its source included. Only this tells whether a render may be reused.
    pub(super) digest: [u8; 32],
}

struct Entry<V> {
    value: V,
    weight: usize,
    last_used: u64,
    /// Another render of its variant has been used since.
    replaced: bool,
}

pub(super) struct Table<V> {
    capacity: usize,
    weight: usize,
    /// Counts uses, and stands in for the time.
    clock: u64,
    entries: BTreeMap<Key, Entry<V>>,
    /// When each render that found no room was last offered.
    rejected: HashMap<Key, u64>,
}

impl Key {
    fn of_same_source(&self) -> RangeInclusive<Self> {
        Self { variant: 0, digest: [0; 32], ..*self }..=Self { variant: u64::MAX, digest: [u8::MAX; 32], ..*self }
    }

    fn of_same_variant(&self) -> RangeInclusive<Self> {
        Self { digest: [0; 32], ..*self }..=Self { digest: [u8::MAX; 32], ..*self }
    }
}

impl<V> Table<V> {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, weight: 0, clock: 0, entries: BTreeMap::new(), rejected: HashMap::new() }
    }

    pub(super) fn weight(&self) -> usize {
        self.weight
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn get(&mut self, key: &Key) -> Option<&V> {
        self.clock += 1;
        self.entries.get_mut(key)?.last_used = self.clock;
        self.make_current(key);
        self.entries.get(key).map(|entry| &entry.value)
    }

    /// Returns how many renders were evicted to make room, or `None` if there is no room for this one.
    pub(super) fn insert(&mut self, key: Key, value: V, weight: usize) -> Option<usize> {
        self.clock += 1;
        self.remove(&key);
        self.make_current(&key);
        self.keep_latest(key.of_same_variant(), KEPT_PER_VARIANT - 1);
        self.keep_latest(key.of_same_source(), KEPT_PER_SOURCE - 1);
        // A tree's nodes are about half full.
        let weight = weight + 2 * size_of::<(Key, Entry<V>)>();
        let last_offered = self.rejected.remove(&key).unwrap_or(0);
        let Some(victims) = self.victims(weight, last_offered) else {
            if self.rejected.len() >= MOST_REJECTED {
                self.rejected.clear();
            }
            self.rejected.insert(key, self.clock);
            return None;
        };
        victims.iter().for_each(|victim| self.remove(victim));
        self.weight += weight;
        self.entries.insert(key, Entry { value, weight, last_used: self.clock, replaced: false });
        Some(victims.len())
    }

    /// What must go to make room for this weight, if that much may go.
    fn victims(&self, weight: usize, last_offered: u64) -> Option<Vec<Key>> {
        let (mut lacking, mut victims) = ((self.weight + weight).saturating_sub(self.capacity), Vec::new());
        if lacking == 0 {
            return Some(victims);
        }
        let may_go = self.entries.iter().filter(|(_, entry)| entry.replaced || entry.last_used < last_offered);
        let mut may_go: Vec<_> = may_go.collect();
        may_go.sort_unstable_by_key(|(_, entry)| (!entry.replaced, entry.last_used));
        for (key, entry) in may_go {
            victims.push(*key);
            lacking = lacking.saturating_sub(entry.weight);
            if lacking == 0 {
                return Some(victims);
            }
        }
        None
    }

    fn make_current(&mut self, key: &Key) {
        self.entries.range_mut(key.of_same_variant()).for_each(|(other, entry)| entry.replaced = other != key);
    }

    fn keep_latest(&mut self, keys: RangeInclusive<Key>, count: usize) {
        let mut keys: Vec<_> =
            self.entries.range(keys).map(|(key, entry)| (entry.replaced, Reverse(entry.last_used), *key)).collect();
        keys.sort_unstable();
        keys.iter().skip(count).for_each(|(.., key)| self.remove(key));
    }

    fn remove(&mut self, key: &Key) {
        self.weight -= self.entries.remove(key).map_or(0, |entry| entry.weight);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WEIGHT: usize = 100_000;

    fn with_room_for(renders: usize) -> Table<()> {
        Table::new(renders * WEIGHT + WEIGHT / 2)
    }

    /// Whether it was a hit.
    fn render(table: &mut Table<()>, source: u64, variant: u64, content: u8) -> bool {
        let key = Key { source, variant, digest: [content; 32] };
        let is_hit = table.get(&key).is_some();
        if !is_hit {
            table.insert(key, (), WEIGHT);
        }
        assert!(table.weight <= table.capacity);
        is_hit
    }

    fn hits(table: &mut Table<()>, sources: std::ops::Range<u64>, content: u8) -> usize {
        sources.filter(|&source| render(table, source, 0, content)).count()
    }

    #[test]
    fn a_sweep_of_more_apps_than_fit_still_hits_all_that_fit() {
        let table = &mut with_room_for(100);
        assert_eq!([0; 4].map(|content| hits(table, 0..150, content)), [0, 100, 100, 100]);
        assert_eq!([1; 3].map(|content| hits(table, 0..150, content)), [0, 100, 100]);
    }

    #[test]
    fn apps_that_are_gone_make_way_for_those_that_are_asked_for_again() {
        let table = &mut with_room_for(100);
        hits(table, 0..100, 0);
        assert_eq!([0; 3].map(|content| hits(table, 100..200, content)), [0, 0, 100]);
    }

    #[test]
    fn a_source_keeps_its_two_latest_renders_for_each_of_a_few_variants() {
        let table = &mut with_room_for(100);
        for content in 0..50 {
            (0..3).for_each(|variant| assert!(!render(table, 0, variant, content)));
        }
        assert_eq!(table.len(), 6);
        assert!((0..3).all(|variant| render(table, 0, variant, 48) && render(table, 0, variant, 49)));
        (3..50).for_each(|variant| assert!(!render(table, 0, variant, 0)));
        assert_eq!(table.len(), KEPT_PER_SOURCE);
    }
}
