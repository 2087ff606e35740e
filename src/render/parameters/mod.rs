//! An Application's `plugin.parameters`: their forms, and reading them by a typed key.

mod table;

use std::{collections::BTreeMap, marker::PhantomData};

pub(crate) use self::table::*;
use crate::{
    argocd::Parameter,
    diagnostic::{Code, Diagnostic, Report, nearest},
    settings::parse_switch,
};

/// A parameter or `HELM_ARGS` is refused for what it says, whatever the repo's files hold.
pub(crate) const REFUSED: Code = Code("parameter-refused");
/// A parameter is meant for another kind of app.
pub(crate) const MISPLACED: Code = Code("parameter-misplaced");
pub(super) const PLACE: &str = "spec.source.plugin.parameters";

/// A kind of app, or the kinds that a parameter is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Applies {
    Helm,
    /// A chart takes these parameters too, since kustomize can run on Helm's output.
    Kustomize,
    Plain,
    All,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Text,
    Switch,
    List,
    Map,
}

/// A row of the table.
pub(crate) struct Known {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    pub(crate) applies: Applies,
    /// The only values that it may have, unless this is empty.
    choices: &'static [&'static str],
    pub(crate) about: &'static str,
}

/// Names a parameter, and fixes the type of its value.
#[derive(Clone, Copy)]
pub(crate) struct Key<F> {
    pub(crate) name: &'static str,
    form: PhantomData<F>,
}

/// How a parameter is written, and what reading it gives.
pub(crate) trait Form {
    const SHAPE: Shape;
    type Value<'a>;
    fn read(given: Option<&Parameter>) -> Self::Value<'_>;
}

#[derive(Clone, Copy)]
pub(crate) struct Text;
#[derive(Clone, Copy)]
pub(crate) struct Switch;
#[derive(Clone, Copy)]
pub(crate) struct Items;
#[derive(Clone, Copy)]
pub(crate) struct Entries;

impl Form for Text {
    const SHAPE: Shape = Shape::Text;
    type Value<'a> = Option<&'a str>;
    fn read(given: Option<&Parameter>) -> Option<&str> {
        given?.string.as_deref().filter(|text| !text.is_empty())
    }
}

impl Form for Switch {
    const SHAPE: Shape = Shape::Switch;
    type Value<'a> = Option<bool>;
    fn read(given: Option<&Parameter>) -> Option<bool> {
        parse_switch(Text::read(given)?)
    }
}

impl Form for Items {
    const SHAPE: Shape = Shape::List;
    type Value<'a> = &'a [String];
    fn read(given: Option<&Parameter>) -> &[String] {
        given.and_then(|given| given.array.as_deref()).unwrap_or_default()
    }
}

impl Form for Entries {
    const SHAPE: Shape = Shape::Map;
    type Value<'a> = &'a BTreeMap<String, String>;
    fn read(given: Option<&Parameter>) -> &BTreeMap<String, String> {
        static EMPTY: BTreeMap<String, String> = BTreeMap::new();
        given.and_then(|given| given.map.as_ref()).unwrap_or(&EMPTY)
    }
}

/// Fields of `spec.source` that have no parameter, and what to do about each.
const ELSEWHERE: &[(&str, &str)] = &[
    ("valuesObject", "give the same YAML as the string parameter \"values\""),
    ("version", "the sidecar's own helm and kustomize are used: drop the parameter"),
    ("jsonnet", "give its fields as the parameters \"extVars\", \"tlas\" and \"libs\""),
    (
        "passCredentials",
        "a plugin gets none of Argo CD's repository logins: the operator can set AVP_HELM_REPOSITORIES",
    ),
];

/// Parameters whose names and shapes are right.
#[derive(Clone, Default)]
pub(crate) struct Parameters(BTreeMap<&'static str, Parameter>);

impl Parameters {
    pub(crate) fn read<'a>(given: impl IntoIterator<Item = &'a Parameter>) -> Result<Self, Report> {
        let (mut read, mut faults) = (BTreeMap::new(), Report::default());
        for parameter in given {
            let fault = match lookup(&parameter.name) {
                None => unknown(&parameter.name),
                Some(known) if !known.fits(parameter) => known.misshapen(),
                Some(known) if read.insert(known.name, parameter.clone()).is_none() => continue,
                Some(known) => {
                    Diagnostic::input(format!("the parameter {:?} is given twice", known.name)).help("merge them")
                }
            };
            faults.push(fault.at(PLACE).code(REFUSED));
        }
        faults.or(Self(read))
    }

    /// A parameter that would be ignored is a mistake: the render would not be what its author meant.
    pub(super) fn check_applies(&self, kind: Applies, help: &str) -> Result<(), Report> {
        let misplaced = KNOWN.iter().filter(|known| self.0.contains_key(known.name) && !known.is_for(kind));
        let fault = |known: &Known| {
            let (name, wanted, found) = (known.name, known.applies.describe(), kind.describe());
            Diagnostic::input(format!("the parameter {name:?} is for {wanted}, but the app is {found}"))
                .at(PLACE)
                .code(MISPLACED)
                .help(help)
        };
        Report(misplaced.map(fault).collect()).or(())
    }

    pub(crate) fn get<F: Form>(&self, key: Key<F>) -> F::Value<'_> {
        F::read(self.0.get(key.name))
    }

    /// For a switch that is off by default.
    pub(crate) fn is_on(&self, key: Key<Switch>) -> bool {
        self.get(key) == Some(true)
    }

    /// Every value, of any form.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        let texts = self.0.values().flat_map(|given| {
            given.string.iter().chain(given.array.iter().flatten()).chain(given.map.iter().flat_map(BTreeMap::values))
        });
        texts.map(String::as_str)
    }
}

impl<F> Key<F> {
    /// A fault in this parameter's value. `why` completes "the parameter NAME …".
    pub(in crate::render) fn refuse(&self, why: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::input(format!("the parameter {:?} {why}", self.name)).at(PLACE).code(REFUSED)
    }
}

pub(super) fn lookup(name: &str) -> Option<&'static Known> {
    KNOWN.iter().find(|known| known.name == name)
}

impl Known {
    pub(super) fn is_for(&self, kind: Applies) -> bool {
        [kind, Applies::All].contains(&self.applies) || (self.applies, kind) == (Applies::Kustomize, Applies::Helm)
    }

    fn fits(&self, given: &Parameter) -> bool {
        let text = Text::read(Some(given));
        let list = given.array.as_ref().is_some_and(|items| !items.is_empty());
        let map = given.map.as_ref().is_some_and(|entries| !entries.is_empty());
        match self.shape {
            Shape::Text => {
                !list && !map && text.is_none_or(|text| self.choices.is_empty() || self.choices.contains(&text))
            }
            Shape::Switch => !list && !map && text.is_none_or(|text| parse_switch(text).is_some()),
            Shape::List => text.is_none() && !map,
            Shape::Map => text.is_none() && !list,
        }
    }

    fn misshapen(&self) -> Diagnostic {
        let form = match self.shape {
            Shape::Text if !self.choices.is_empty() => &format!("string: {}", self.choices.join(" or string: ")),
            Shape::Text => "string: TEXT",
            Shape::Switch => "string: \"true\" or string: \"false\"",
            Shape::List => "array: [ITEM, …]",
            Shape::Map => "map: {KEY: VALUE, …}",
        };
        Diagnostic::input(format!("the parameter {:?} has the wrong form", self.name))
            .help(format!("write it as {form}"))
    }
}

impl Applies {
    fn describe(self) -> &'static str {
        match self {
            Self::Helm => "a Helm chart",
            Self::Kustomize => "a kustomization",
            Self::Plain | Self::All => "a plain folder",
        }
    }
}

fn unknown(name: &str) -> Diagnostic {
    let names = || KNOWN.iter().map(|known| known.name);
    let help = match (ELSEWHERE.iter().find(|(field, _)| *field == name), nearest(name, names())) {
        (Some((_, help)), _) => (*help).to_owned(),
        (None, Some(near)) => format!("did you mean {near:?}?"),
        (None, None) => format!("the parameters are {}", names().collect::<Vec<_>>().join(", ")),
    };
    Diagnostic::input(format!("there is no parameter {name:?}")).help(help)
}
