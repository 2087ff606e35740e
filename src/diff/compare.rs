//! Listing both revisions, and pairing their apps.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    change::{AppChange, Diff},
    display::Literals,
    objects,
    render::{Compared, Pair},
};
use crate::{
    apps::{self, Context, Inventory, Scope, Tree, each},
    diagnostic::Report,
    pipeline::Engine,
};

/// Compares the working tree with the commit at which `HEAD` left `base`.
pub(crate) async fn compare(
    context: &Context,
    scope: &Scope,
    working: &Arc<Tree>,
    base: &str,
    engine: &Engine,
) -> Result<Diff, Report> {
    let (checkout, base, tree) = (context.checkout.clone(), base.to_owned(), working.clone());
    let read_base = engine.workers().compute(move || {
        let commit = checkout.merge_base(&base)?;
        let earlier = checkout.tree_at(&commit)?;
        let changed = checkout.changes(&commit, &earlier, &tree)?;
        Ok::<_, Report>((commit, earlier, changed))
    });
    let ((commit, earlier, changed), after) = tokio::try_join!(read_base, apps::list(context, scope, working, engine))?;
    // The second listing waits for the first, so that it finds each unchanged app of apps in the render cache.
    let before = apps::list(context, scope, &earlier, engine).await?;

    let pairs = pairs(&before, &after).into_iter().filter(|pair| pair.may_differ(&changed));
    let mut compared = each("Comparing apps", pairs, async |pair| pair.render(engine).await).await;
    let (mut not_checked, mut faults) = (after.not_checked.clone(), after.faults_of_listing());
    for app in &mut compared {
        not_checked.append(&mut app.not_checked);
        faults.append(&mut app.faults);
    }
    let apps = engine.workers().compute(move || Ok::<_, Report>(changes(compared))).await?;
    Ok(Diff { base: commit, apps, not_checked, faults })
}

/// An app does not count as removed if whatever made it is merely broken now.
fn pairs<'a>(before: &'a Inventory, after: &'a Inventory) -> Vec<Pair<'a>> {
    let mut named = BTreeMap::<_, [Vec<_>; 2]>::new();
    for (side, inventory) in [before, after].into_iter().enumerate() {
        for app in &inventory.apps {
            named.entry(app.name()).or_default()[side].push(app);
        }
    }
    let mut pairs = Vec::new();
    for (name, [mut earlier, later]) in named {
        let is_only = earlier.len() == 1 && later.len() == 1;
        for app in later {
            let same =
                earlier.iter().position(|it| is_only || it.application.namespace() == app.application.namespace());
            pairs.push(Pair { name: name.clone(), before: same.map(|index| earlier.remove(index)), after: Some(app) });
        }
        let removed = earlier.into_iter().filter(|app| !after.may_hide(app));
        pairs.extend(removed.map(|app| Pair { name: name.clone(), before: Some(app), after: None }));
    }
    pairs
}

fn changes(compared: Vec<Compared>) -> Vec<AppChange> {
    let literals =
        Literals::of(compared.iter().flat_map(|app| app.before.iter().chain(&app.after)).map(|it| &it.object));
    let change = |Compared { name, change, note, before, after, .. }| AppChange {
        name,
        change,
        note,
        objects: objects::changes(before, after, &literals),
    };
    compared.into_iter().map(change).filter(|app| !app.objects.is_empty() || app.note.is_some()).collect()
}
