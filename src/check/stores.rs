//! The rules that ask the policy or a store.

use std::collections::BTreeMap;

use super::{Rule, Survey};
use crate::{
    app::App,
    diagnostic::{Diagnostic, Kind, Report},
    limits::Limits,
    resolve::{Gate, Resolver, Verdict},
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
        let reference = Reference { place: index.to_string(), ..used.reference.clone() };
        by_secret.entry(&used.reference.secret).or_default().push(reference);
    }
    // A repo may use more secrets than one render may.
    let at_once = Limits::read(resolver.settings())?.secrets.max.max(1) as usize;
    for secrets in by_secret.into_values().collect::<Vec<_>>().chunks(at_once) {
        let references: Vec<_> = secrets.iter().flatten().collect();
        for mut fault in resolver.resolve(app, workspace, &references).await.faults.0 {
            let places = std::mem::take(&mut fault.places);
            let concerned: Vec<_> = places.iter().filter_map(|place| uses.get(place.parse::<usize>().ok()?)).collect();
            let Some(rule) = rule_for(&fault).filter(|_| !concerned.is_empty()) else { return Err(fault.into()) };
            concerned.iter().for_each(|used| survey.report(rule, used.spot.clone(), fault.clone()));
        }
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
