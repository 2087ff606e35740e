//! An Application's `plugin.parameters`, named as in `spec.source.helm` and `spec.source.directory`.

use std::collections::BTreeMap;

use crate::{
    argocd::Parameter,
    diagnostic::{Diagnostic, Report, nearest},
    settings::parse_switch,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Applies {
    Helm,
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

pub(crate) struct Known {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    pub(crate) applies: Applies,
    pub(crate) about: &'static str,
}

const fn known(applies: Applies, name: &'static str, shape: Shape, about: &'static str) -> Known {
    Known { name, shape, applies, about }
}

pub(crate) const KNOWN: &[Known] = {
    use {Applies::*, Shape::*};
    &[
        known(Helm, "valueFiles", List, "Values files, from the app's folder"),
        known(Helm, "values", Text, "Values as YAML"),
        known(Helm, "parameters", Map, "Values, as with --set"),
        known(Helm, "stringParameters", Map, "Values, as with --set-string"),
        known(Helm, "fileParameters", Map, "Values read from files, as with --set-file"),
        known(Helm, "releaseName", Text, "The release's name, if not the Application's"),
        known(Helm, "namespace", Text, "The release's namespace, if not the destination"),
        known(Helm, "kubeVersion", Text, "The Kubernetes version, if not the cluster's"),
        known(Helm, "apiVersions", List, "The API versions, if not the cluster's"),
        known(Helm, "skipCrds", Switch, "Leave out the chart's crds folder"),
        known(Helm, "skipTests", Switch, "Leave out the chart's tests"),
        known(Helm, "skipSchemaValidation", Switch, "Do not check the values against the chart's schema"),
        known(Helm, "ignoreMissingValueFiles", Switch, "Pass over values files that do not exist"),
        known(Helm, "fillValues", Switch, "Fill the values before Helm sees them"),
        known(Plain, "recurse", Switch, "Read subfolders too; on unless false"),
        known(Plain, "include", Text, "Read only files that match this glob"),
        known(Plain, "exclude", Text, "Pass over files that match this glob"),
        known(All, "cache", Switch, "Reuse the last render while its inputs stand; on unless false"),
    ]
};

/// Fields of `spec.source.helm` that have no parameter, and what to do about each.
const ELSEWHERE: &[(&str, &str)] = &[
    ("valuesObject", "give the same YAML as the string parameter \"values\""),
    ("version", "the sidecar's own helm is used: drop the parameter"),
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
            faults.push(fault.at("spec.source.plugin.parameters"));
        }
        faults.or(Self(read))
    }

    /// A parameter that would be ignored is a mistake: the render would not be what its author meant.
    pub(super) fn check_applies(&self, kind: Applies) -> Result<(), Report> {
        let misplaced = KNOWN.iter().filter(|known| self.0.contains_key(known.name));
        let misplaced = misplaced.filter(|known| known.applies != kind && known.applies != Applies::All);
        let fault = |known: &Known| {
            let (name, wanted, found) = (known.name, known.applies.describe(), kind.describe());
            Diagnostic::input(format!("the parameter {name:?} is for {wanted}, but the app is {found}"))
                .at("spec.source.plugin.parameters")
                .help("remove it, or correct spec.source.path")
        };
        Report(misplaced.map(fault).collect()).or(())
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.string.as_deref().filter(|text| !text.is_empty())
    }

    pub(crate) fn switch(&self, name: &str) -> Option<bool> {
        parse_switch(self.text(name)?)
    }

    pub(crate) fn list(&self, name: &str) -> &[String] {
        self.0.get(name).and_then(|parameter| parameter.array.as_deref()).unwrap_or_default()
    }

    pub(crate) fn map(&self, name: &str) -> impl Iterator<Item = (&String, &String)> {
        self.0.get(name).and_then(|parameter| parameter.map.as_ref()).into_iter().flatten()
    }
}

pub(super) fn lookup(name: &str) -> Option<&'static Known> {
    KNOWN.iter().find(|known| known.name == name)
}

impl Known {
    fn fits(&self, given: &Parameter) -> bool {
        let text = given.string.as_deref().filter(|text| !text.is_empty());
        let list = given.array.as_ref().is_some_and(|items| !items.is_empty());
        let map = given.map.as_ref().is_some_and(|entries| !entries.is_empty());
        match self.shape {
            Shape::Text => !list && !map,
            Shape::Switch => !list && !map && text.is_none_or(|text| parse_switch(text).is_some()),
            Shape::List => text.is_none() && !map,
            Shape::Map => text.is_none() && !list,
        }
    }

    fn misshapen(&self) -> Diagnostic {
        let form = match self.shape {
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
