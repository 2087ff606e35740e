//! Reading a YAML tree by its keys.

use crate::manifest::tree::{Node, Shape};

pub(super) trait Fields {
    fn entries(&self) -> &[(Node, Node)];
    fn items(&self) -> &[Node];

    fn entry(&self, name: &str) -> Option<&(Node, Node)> {
        self.entries().iter().rfind(|(key, _)| key.text() == Some(name))
    }

    fn get(&self, name: &str) -> Option<&Node> {
        self.entry(name).map(|(_, value)| value)
    }

    fn string(&self, name: &str) -> Option<&str> {
        self.get(name)?.text()
    }

    fn is_on(&self, name: &str) -> bool {
        self.string(name).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    /// The entries of the mapping under `name`.
    fn entries_of(&self, name: &str) -> &[(Node, Node)] {
        self.get(name).map_or(&[], Fields::entries)
    }

    /// The items of the list under `name`.
    fn items_of(&self, name: &str) -> &[Node] {
        self.get(name).map_or(&[], Fields::items)
    }
}

impl Fields for Node {
    fn entries(&self) -> &[(Node, Node)] {
        if let Shape::Mapping(entries) = &self.shape { entries } else { &[] }
    }

    fn items(&self) -> &[Node] {
        if let Shape::Sequence(items) = &self.shape { items } else { &[] }
    }
}
