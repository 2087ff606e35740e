//! Visits every key and string of an object, to scan it or to fill it.

use serde_json::{Map, Value};

use super::{
    Options, Scan, Source, annotation,
    budget::Budget,
    clip, detect,
    document::Format,
    encoding::Encoding,
    holes::{Hole, Holes},
    modifier::{self, printed},
    placeholder::Flaw,
    render::{self, Filling, Renderer},
    scope::{Scope, Step},
    template::{self, Context, Template},
};
use crate::{
    diagnostic::{Diagnostic, Kind},
    manifest::{Manifest, scalar::decode_base64},
    secret::{MayLack, Reference, SecretValue},
};

/// Nobody reads more about one object, and each takes memory.
const MOST_FAULTS: usize = 200;

enum Change {
    Keep,
    Set(Value),
    /// Under `remove-missing`.
    Remove,
}

pub(super) struct Walk<'a> {
    /// `None` in a scan.
    source: Option<Source<'a>>,
    options: &'a Options,
    budget: Budget<'a>,
    scope: Scope<'a>,
    pub(super) found: Scan,
}

impl<'a> Walk<'a> {
    pub(super) fn new(source: Option<Source<'a>>, options: &'a Options) -> Self {
        Self { source, options, budget: Budget::new(&options.limits), scope: Scope::default(), found: Scan::default() }
    }

    /// Like the two below, `None` if nothing changes.
    pub(super) fn manifest(&mut self, manifest: &'a Manifest) -> Option<Value> {
        self.scope.file = manifest.source.as_deref();
        self.object(&manifest.object).into_value()
    }

    pub(super) fn values(&mut self, name: &'a str, values: &'a Value) -> Option<Value> {
        self.scope = Scope::of_file(name);
        self.value(values).into_value()
    }

    pub(super) fn text(&mut self, name: &'a str, text: &str) -> Option<String> {
        self.scope = Scope::of_file(name);
        self.string(text, Context { format: Format::of(name), ..Context::default() }, false).into_string()
    }

    fn fault(&mut self, fault: Diagnostic) {
        if !self.has_given_up() {
            self.found.faults.push(fault.at_place(self.scope.place()));
        }
    }

    fn has_given_up(&self) -> bool {
        let faults = &self.found.faults.0;
        faults.len() >= MOST_FAULTS || faults.last().is_some_and(|fault| fault.kind == Kind::Limit)
    }

    fn object(&mut self, object: &'a Value) -> Change {
        let scope = Scope::of_object(object, self.scope.file);
        let outer = std::mem::replace(&mut self.scope, scope);
        let change = if self.scope.annotations.ignore {
            Change::Keep
        } else if self.scope.annotations.remove_missing && !self.scope.holds_only_strings() {
            let message = format!("{} works only on a Secret or a ConfigMap", annotation::REMOVE_MISSING);
            self.fault(Diagnostic::input(message).help("remove the annotation"));
            Change::Keep
        } else {
            self.value(object)
        };
        self.scope = outer;
        change
    }

    fn value(&mut self, value: &'a Value) -> Change {
        match value {
            // Most strings hold nothing, and are let go before anything is worked out for them.
            Value::String(text) if self.scope.annotations.path.is_some() || detect::may_hold(text.as_bytes()) => {
                self.string(text, self.scope.value_context(), true)
            }
            Value::Array(items) => self.array(items),
            Value::Object(map) => self.mapping(map),
            _ => Change::Keep,
        }
    }

    fn array(&mut self, items: &'a [Value]) -> Change {
        let mut filled: Option<Vec<Value>> = None;
        for (index, item) in items.iter().enumerate() {
            self.scope.path.push(Step::Index(index));
            let is_object = self.scope.is_list_item() && item["kind"].is_string();
            let change = if is_object { self.object(item) } else { self.value(item) };
            self.scope.path.pop();
            match (change, &mut filled) {
                (Change::Set(value), filled) => filled.get_or_insert_with(|| items[..index].to_vec()).push(value),
                (_, Some(filled)) => filled.push(item.clone()),
                (_, None) => {}
            }
        }
        filled.map_or(Change::Keep, |items| Change::Set(items.into()))
    }

    fn mapping(&mut self, map: &'a Map<String, Value>) -> Change {
        let mut changes = Vec::new();
        for (key, value) in map {
            self.scope.path.push(Step::Key(key));
            let (new_key, change) = (self.key(key), self.value(value));
            self.scope.path.pop();
            if new_key.is_some() || !matches!(change, Change::Keep) {
                changes.push((key, new_key, change));
            }
        }
        if changes.is_empty() {
            return Change::Keep;
        }
        let (mut filled, mut renamed, mut changes) = (Map::new(), Vec::new(), changes.into_iter().peekable());
        for (key, value) in map {
            let (new_key, value) = match changes.next_if(|(changed, ..)| *changed == key) {
                Some((_, _, Change::Remove)) => continue,
                Some((_, new_key, change)) => (new_key, change.into_value().unwrap_or_else(|| value.clone())),
                None => (None, value.clone()),
            };
            match new_key {
                Some(new_key) => renamed.push((key, new_key, value)),
                None => drop(filled.insert(key.clone(), value)),
            }
        }
        for (number, (key, mut new_key, value)) in renamed.into_iter().enumerate() {
            if filled.contains_key(&new_key) && matches!(self.source, Some(Source::Mask)) {
                new_key = format!("{new_key}-{number}");
            } else if filled.contains_key(&new_key) {
                let message = format!("once filled, the key {} equals another key of its mapping", clip(key));
                self.fault(Diagnostic::input(message).help("give each key a value of its own"));
            }
            filled.insert(new_key, value);
        }
        Change::Set(filled.into())
    }

    fn key(&mut self, key: &str) -> Option<String> {
        if key == "<path" {
            let message = "a space after <path: has made YAML cut a placeholder into a key and a value";
            self.fault(Diagnostic::input(message).help("remove the space"));
        }
        self.string(key, Context { format: Format::Other, ..Context::default() }, false).into_string()
    }

    /// `is_field` is false for a key or a whole file, which can be neither typed nor removed.
    fn string(&mut self, text: &str, context: Context, is_field: bool) -> Change {
        let change = match template::plan(text, context, self.options) {
            Ok(None) => Ok(Change::Keep),
            Ok(Some(_)) if self.has_given_up() => Ok(Change::Keep),
            Ok(Some((template, holes))) => self.planned(&template, &holes, is_field),
            Err(fault) => Err(fault),
        };
        change.unwrap_or_else(|fault| {
            self.fault(fault);
            Change::Keep
        })
    }

    fn planned(&mut self, template: &Template, holes: &Holes, is_field: bool) -> Result<Change, Diagnostic> {
        let optional = is_field && self.scope.is_optional();
        let (mut fillings, mut size, mut is_whole) = (Vec::new(), 0, true);
        for hole in &holes.all {
            let filling = if hole.used && !self.has_given_up() { self.look_up(hole, optional) } else { Ok(None) };
            let filling = filling.unwrap_or_else(|fault| {
                self.fault(fault);
                None
            });
            is_whole &= filling.is_some() || !hole.used;
            let added = filling.as_ref().map_or(0, Filling::size);
            size += added;
            self.budget.work(added)?;
            self.budget.room_for(size)?;
            fillings.push(filling);
        }
        if !is_whole {
            return Ok(if optional && self.source.is_some() { Change::Remove } else { Change::Keep });
        }
        let masking = matches!(self.source, Some(Source::Mask));
        let value = Renderer { holes, fillings: &fillings, budget: &self.budget, masking }.value(template);
        let value = value.and_then(|value| {
            self.budget.keep(render::size(&value))?;
            if is_field { self.fit(value) } else { Ok(modifier::text(&printed(value))?.into()) }
        });
        value.map(Change::Set).map_err(|fault| blame(fault, holes.all.iter().filter(|hole| hole.used)))
    }

    /// `None` in a scan, and for an optional key that is missing.
    fn look_up(&mut self, hole: &Hole, optional: bool) -> Result<Option<Filling>, Diagnostic> {
        let found = hole.parsed.as_ref().map_err(|flaw: &Flaw| flaw.diagnostic(&hole.source))?;
        let secret = self.scope.secret(found)?;
        let copied: usize = [&secret.version, &secret.kv_version].into_iter().flatten().map(String::len).sum();
        self.budget.work(secret.path.len() + copied)?;
        let filling = match self.source {
            None => {
                let (key, generic, place) = (found.key.clone(), found.path.is_none(), self.scope.place());
                self.options.limits.placeholders.check(self.found.references.len() + 1)?;
                self.budget.keep(size_of::<Reference>() + secret.path.len() + copied + place.size())?;
                let may_lack = if optional { MayLack::Key } else { MayLack::Nothing };
                self.found.references.push(Reference { secret, key, may_lack, generic, place });
                return Ok(None);
            }
            Some(Source::Mask) => Filling::mask(found, &secret.path, &mut self.budget),
            Some(Source::Values(secrets)) => {
                let absent = |what: &str| {
                    Err(Diagnostic::new(Kind::NotFound, format!("secret {} {what}", clip(&secret.path)))
                        .help("put the value in the store, or correct the placeholder"))
                };
                match secrets.get(&secret).map(|values| values.get(&found.key)) {
                    None => absent("was not found"),
                    Some(None | Some(SecretValue::Typed(Value::Null))) if optional => return Ok(None),
                    Some(None) => absent(&format!("has no key \"{}\"", clip(&found.key))),
                    Some(Some(SecretValue::Typed(Value::Null))) => absent("holds null under that key"),
                    Some(Some(value)) => Filling::new(found, value, &mut self.budget),
                }
            }
        };
        filling.map(Some).map_err(|fault| blame(fault, std::iter::once(hole)))
    }

    /// Gives a value the type that its field needs.
    fn fit(&mut self, value: SecretValue) -> Result<Value, Diagnostic> {
        match value {
            SecretValue::Typed(Value::Object(map)) if self.scope.holds_only_strings() && self.scope.keeps_types() => {
                self.scope.path.push(Step::Index(0));
                let fitted = map.into_iter().map(|(key, value)| Ok((key, self.fit(value.into())?))).collect();
                self.scope.path.pop();
                fitted
            }
            SecretValue::Typed(value) if self.scope.keeps_types() => Ok(value),
            value => {
                let mut bytes = printed(value);
                if self.scope.is_base64_field() && decode_base64(&bytes).is_none() {
                    if !matches!(self.source, Some(Source::Mask)) {
                        return Err(Diagnostic::input("this field must be base64, and once filled it is not")
                            .help("add | base64encode, or move the entry to a Secret's stringData"));
                    }
                    bytes = Encoding::Base64.apply(&bytes, &self.budget)?;
                }
                Ok(modifier::text(&bytes)?.into())
            }
        }
    }
}

/// Names the placeholders that a fault may come from.
fn blame<'h>(mut fault: Diagnostic, mut holes: impl Iterator<Item = &'h Hole>) -> Diagnostic {
    let named: Vec<_> = holes.by_ref().take(3).map(|hole| clip(&hole.source)).collect();
    let more = if holes.next().is_some() { ", …" } else { "" };
    fault.message = format!("{}{more}: {}", named.join(", "), fault.message);
    fault
}

impl Change {
    fn into_value(self) -> Option<Value> {
        if let Self::Set(value) = self { Some(value) } else { None }
    }

    fn into_string(self) -> Option<String> {
        if let Self::Set(Value::String(text)) = self { Some(text) } else { None }
    }
}
