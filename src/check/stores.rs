//! The rules that ask the policy or a store.

use std::collections::{BTreeMap, BTreeSet};

use super::{Rule, Survey};
use crate::{
    argocd::App,
    diagnostic::{Diagnostic, Kind, Place, Report, nearest},
    resolve::{Gate, Kept, Resolver, Verdict},
    secret::Reference,
    workspace::Workspace,
};

/// Reports what the gate refuses, and forgets it, so that no store is asked for it.
pub(crate) fn judge(survey: &mut Survey, gate: &Gate, workspace: Option<&Workspace>) {
    for used in std::mem::take(&mut survey.uses) {
        match gate.verdict(&used.reference, workspace) {
            Verdict::Denied(fault) => survey.report(rule_for(&fault).unwrap_or(Rule::DENIED), used.spot, fault),
            Verdict::Audited(fault) => {
                survey.report(Rule::AUDITED, used.spot.clone(), fault);
                survey.uses.push(used);
            }
            Verdict::Allowed => survey.uses.push(used),
        }
    }
}

/// Reads each secret once. A store that cannot answer is a failure, not a finding.
pub(crate) async fn look_up(
    survey: &mut Survey,
    resolver: &Resolver,
    app: &App,
    workspace: Option<&Workspace>,
) -> Result<(), Report> {
    let uses = std::mem::take(&mut survey.uses);
    // Faults come back with their references' places, so each place is the index of its use.
    let mut by_secret = BTreeMap::<_, Vec<_>>::new();
    for (index, used) in uses.iter().enumerate() {
        let reference = Reference { place: Place::Described(index.to_string()), ..used.reference.clone() };
        by_secret.entry(&used.reference.secret).or_default().push(reference);
    }
    // A repo may use more secrets than one render may.
    let at_once = resolver.limits().secrets.max.max(1) as usize;
    let (mut faults, mut existing) = (Vec::new(), BTreeSet::new());
    for secrets in by_secret.into_values().collect::<Vec<_>>().chunks(at_once) {
        let references: Vec<_> = secrets.iter().flatten().collect();
        let resolution = resolver.resolve(app, workspace, &references, &Kept::default()).await;
        existing.extend(resolution.secrets.into_keys().map(|secret| secret.path));
        faults.extend(resolution.faults.0);
    }
    for mut fault in faults {
        let places = std::mem::take(&mut fault.places);
        let concerned: Vec<_> =
            places.iter().filter_map(|place| uses.get(place.to_string().parse::<usize>().ok()?)).collect();
        let Some((rule, first)) = rule_for(&fault).zip(concerned.first()) else { return Err(fault.into()) };
        // No store is listed, so the names to suggest are those that the files use elsewhere.
        let path = &first.reference.secret.path;
        if fault.kind == Kind::NotFound
            && !existing.contains(path)
            && let Some(near) = nearest(path, existing.iter().map(String::as_str))
        {
            fault = fault.help(format!("did you mean {near:?}?"));
        }
        concerned.iter().for_each(|used| survey.report(rule, used.spot.clone(), fault.clone()));
    }
    Ok(())
}

fn rule_for(fault: &Diagnostic) -> Option<Rule> {
    match fault.kind {
        Kind::NotFound => Some(Rule::MISSING),
        Kind::Denied => Some(Rule::DENIED),
        Kind::Input => Some(Rule::MALFORMED),
        _ => None,
    }
}
