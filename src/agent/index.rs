//! Which revision of each source every template was last filled from. It does no I/O.
//!
//! News of a source gives the templates that are due. News that comes during a fill is kept until that fill ends,
//! since nobody knows before then which sources it reads, or whether it saw the change.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::sources::{Revision, Source};
use crate::{cluster::ObjectName, delivery::template_name};

pub(super) type Due = Vec<Arc<ObjectName>>;

#[derive(Default)]
pub(super) struct Index {
    templates: HashMap<Arc<ObjectName>, Entry>,
    dependents: HashMap<Source, HashMap<Arc<ObjectName>, Revision>>,
    running: HashMap<ObjectName, Heard>,
    failed: usize,
}

#[derive(Default)]
struct Entry {
    sources: Vec<Source>,
    /// The names of the templates that would make the Secrets that this one reads.
    upstream: Vec<ObjectName>,
    /// In a row.
    failures: u32,
}

#[derive(Default)]
struct Heard {
    news: HashMap<Source, Revision>,
    /// A watch started over, so some news may be lost.
    has_gap: bool,
}

impl Index {
    /// `true` if the template is new.
    pub(super) fn add(&mut self, template: &ObjectName) -> bool {
        let is_new = !self.templates.contains_key(template);
        if is_new {
            self.templates.insert(Arc::new(template.clone()), Entry::default());
        }
        is_new
    }

    /// `true` if there was such a template.
    pub(super) fn remove(&mut self, template: &ObjectName) -> bool {
        let Some(entry) = self.templates.remove(template) else { return false };
        self.failed -= usize::from(entry.failures > 0);
        for source in entry.sources {
            let Some(dependents) = self.dependents.get_mut(&source) else { continue };
            dependents.remove(template);
            if dependents.is_empty() {
                self.dependents.remove(&source);
            }
        }
        true
    }

    pub(super) fn templates(&self) -> impl ExactSizeIterator<Item = &Arc<ObjectName>> {
        self.templates.keys()
    }

    pub(super) fn failed(&self) -> usize {
        self.failed
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Each source, with one of the templates that depend on it and the revision that it saw.
    pub(super) fn sources(&self) -> impl Iterator<Item = (&Source, &Arc<ObjectName>, &Revision)> {
        let one_each = self.dependents.iter().filter_map(|(source, all)| Some((source, all.iter().next()?)));
        one_each.map(|(source, (template, revision))| (source, template, revision))
    }

    pub(super) fn begin(&mut self, template: &ObjectName) {
        self.running.insert(template.clone(), Heard::default());
    }

    /// Notes the Secrets that a template reads, and tells whether its own Secret is among them or leads to them.
    pub(super) fn reads_own_output<'a>(
        &mut self,
        template: &ObjectName,
        inputs: impl Iterator<Item = &'a ObjectName>,
    ) -> bool {
        let upstream = inputs.filter_map(|input| ObjectName::new(input.namespace(), &template_name(input.name())));
        let Some(entry) = self.templates.get_mut(template) else { return false };
        entry.upstream = upstream.collect();
        let (mut pending, mut visited) = (vec![template], HashSet::new());
        while let Some(next) = pending.pop() {
            let upstream = self.templates.get(next).map_or(&[][..], |entry| &entry.upstream);
            if upstream.contains(template) {
                return true;
            }
            pending.extend(upstream.iter().filter(|name| visited.insert(*name)));
        }
        false
    }

    /// Ends a fill that saw these revisions. Gives the template's failures in a row, and what is due.
    pub(super) fn finish(&mut self, template: &ObjectName, seen: Vec<(Source, Revision)>, failed: bool) -> (u32, Due) {
        let heard = self.running.remove(template).unwrap_or_default();
        let Some((name, entry)) = self.templates.get_key_value(template) else { return (0, Due::new()) };
        let (name, upstream) = (name.clone(), entry.upstream.clone());
        let failures = if failed { entry.failures.saturating_add(1) } else { 0 };
        self.remove(template);
        let mut sources = Vec::with_capacity(seen.len());
        for (source, revision) in seen {
            let entry = self.dependents.entry(source);
            sources.push(entry.key().clone());
            entry.or_default().insert(name.clone(), revision);
        }
        let mut due = if heard.has_gap { vec![name.clone()] } else { Due::new() };
        // Others may have shared this fill's reads, so the news is for them too.
        for source in &sources {
            due.extend(heard.news.get(source).map(|revision| self.hear(source, revision)).unwrap_or_default());
        }
        self.failed += usize::from(failed);
        self.templates.insert(name, Entry { sources, upstream, failures });
        (failures, due)
    }

    pub(super) fn hear(&mut self, source: &Source, revision: &Revision) -> Due {
        for heard in self.running.values_mut() {
            match heard.news.get(source) {
                Some(Revision::Counted(newer)) if matches!(revision, Revision::Counted(told) if told < newer) => {}
                _ => drop(heard.news.insert(source.clone(), revision.clone())),
            }
        }
        self.outdated(source, revision)
    }

    /// Compares every Secret of a namespace, or with `None` of the cluster, with a new list of them.
    pub(super) fn hear_all(&mut self, namespace: Option<&str>, all: &HashMap<ObjectName, Revision>) -> Due {
        self.running.values_mut().for_each(|heard| heard.has_gap = true);
        let names = self.dependents.keys().filter_map(|source| Some((source, source.name()?)));
        let listed = names.filter(|(_, name)| namespace.is_none_or(|namespace| namespace == name.namespace()));
        listed.flat_map(|(source, name)| self.outdated(source, all.get(name).unwrap_or(&Revision::Missing))).collect()
    }

    fn outdated(&self, source: &Source, revision: &Revision) -> Due {
        let dependents = self.dependents.get(source).into_iter().flatten();
        let outdated = dependents.filter(|(name, seen)| revision.outdates(seen) && !self.running.contains_key(name));
        outdated.map(|(name, _)| name.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{Revision::*, *};

    fn name(name: &str) -> ObjectName {
        ObjectName::new("shop", name).unwrap()
    }

    fn db() -> Source {
        Source::secret(&name("db"))
    }

    fn begin(index: &mut Index, template: &str) {
        index.add(&name(template));
        index.begin(&name(template));
    }

    fn finish(index: &mut Index, template: &str, seen: u64) -> Vec<String> {
        let (_, due) = index.finish(&name(template), vec![(db(), Counted(seen))], false);
        let mut due: Vec<_> = due.iter().map(|name| name.name().to_owned()).collect();
        due.sort();
        due
    }

    #[test]
    fn a_change_during_a_fill_is_due_only_if_the_fill_missed_it() {
        let mut index = Index::default();
        for (seen, due) in [(5, 1), (6, 0)] {
            begin(&mut index, "a.avp");
            assert!(index.hear(&db(), &Counted(6)).is_empty());
            assert_eq!(finish(&mut index, "a.avp", seen).len(), due);
        }
    }

    #[test]
    fn a_fill_that_shared_an_outdated_read_is_due_too() {
        let mut index = Index::default();
        begin(&mut index, "a.avp");
        index.hear(&db(), &Counted(6));
        begin(&mut index, "b.avp");
        assert!(finish(&mut index, "b.avp", 5).is_empty());
        assert_eq!(finish(&mut index, "a.avp", 5), ["a.avp", "b.avp"]);
    }

    #[test]
    fn a_new_list_shows_a_deletion_that_no_watch_told_of() {
        let mut index = Index::default();
        begin(&mut index, "a.avp");
        finish(&mut index, "a.avp", 5);
        assert!(index.hear_all(None, &[(name("db"), Counted(5))].into()).is_empty());
        assert!(index.hear_all(Some("other"), &HashMap::new()).is_empty());
        assert_eq!(index.hear_all(Some("shop"), &HashMap::new()).len(), 1);
    }

    #[test]
    fn a_template_that_is_deleted_during_its_fill_leaves_nothing_behind() {
        let mut index = Index::default();
        begin(&mut index, "a.avp");
        index.remove(&name("a.avp"));
        finish(&mut index, "a.avp", 5);
        assert_eq!((index.templates().len(), index.sources().count()), (0, 0));
    }
}
