//! Many apps, rendered again as after a commit.

use std::time::Duration;

use crate::{
    inputs::{self, LARGE_CHART_OBJECTS, SMALL_CHART_OBJECTS},
    lab::{Expect, HELM, Lab, at_a_time, call, stock},
    report::{Line, mib, peak_mib},
    samples::{Samples, interleave, timed},
    support::{Sidecar, Upload, temp_dir, write},
};

const CLIENTS: usize = 20;

/// Each round is a commit that changes one app, and then a render of all.
pub fn one_repo(lab: &Lab) -> Vec<Line> {
    let (repo, apps) = (temp_dir(), lab.size(200));
    for app in 0..apps {
        inputs::small_chart(&repo.path().join(format!("apps/{app}")), 8, 1);
    }
    let commit = |round: usize| {
        write(repo.path().join(format!("apps/{}/templates/_note.tpl", round % apps)), format!("Commit {round}"));
        Upload::folder(&repo).env("ARGOCD_APP_REVISION", &format!("{round:040}"))
    };
    let commits: Vec<_> = (0..=lab.slow_rounds()).map(commit).collect();
    let (avp, stock, expect) = (lab.avp().start(), stock(HELM), Expect::filled(SMALL_CHART_OBJECTS, 8));

    let upload = |round: usize, app| commits[round].clone().path(&format!("apps/{app}"));
    let ours = |round| render_all(&avp, apps, |app| (upload(round, app), expect));
    // The stock server keeps nothing between calls, so a few warm it up.
    let theirs =
        |round| render_all(&stock, if round == 0 { 2 } else { apps }, |app| (upload(round, app), expect.unfilled()));
    let (reads, [ours, theirs]) = lab.counting_reads(|| interleave(lab.slow_rounds(), [&ours, &theirs]));
    let line = Line::new("200 apps in one repo, 20 at a time, after a commit to one; no call failed", &ours)
        .faster(8.0, &ours, &theirs)
        .goal("100 MiB at most", peak_mib(&avp.process) <= 100.0)
        .reads(reads, apps * commits.len(), 1)
        .memory(&avp.process, Some(&stock.process));
    vec![line]
}

/// Each app uploads only its own folder, and every tenth has a large chart.
pub fn sweep(lab: &Lab) -> Vec<Line> {
    let (small, large, apps) = (temp_dir(), temp_dir(), lab.size(1000));
    inputs::small_chart(small.path(), 8, 1);
    inputs::large_chart(large.path(), lab.size(2_000_000));
    let small = (Upload::folder(&small), Expect::filled(SMALL_CHART_OBJECTS, 8));
    let large = (Upload::folder(&large), Expect::filled(LARGE_CHART_OBJECTS, 2));
    let app = |number: usize| if number.is_multiple_of(10) { large.clone() } else { small.clone() };
    let (avp, stock) = (lab.avp().start(), stock(HELM));

    render_all(&avp, apps, app);
    let ours = |_| render_all(&avp, apps, app);
    // The stock server keeps nothing between calls, so a tenth of the apps takes it a tenth of the time.
    let theirs = || render_all(&stock, apps / 10, |number| (app(number).0, app(number).1.unfilled())) * 10;
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..lab.slow_rounds()).map(|round| (ours(round), theirs())).unzip();
    let (ours, theirs) = (Samples::new(ours), Samples::new(theirs));

    let (hits, renders) = (avp.metric("avp_render_cache_hits_total"), apps * lab.slow_rounds());
    let cache = mib(avp.metric("avp_render_cache_bytes"));
    let result = format!("{ours}; {hits} hits in {renders} renders; the cache holds {cache:.1} MiB");
    let line = Line::new("1,000 apps, 100 with 2 MB charts, 20 at a time, rendered again unchanged", result)
        .faster(30.0, &ours, &theirs)
        .goal("every one a hit", hits == renders as u64)
        .goal("150 MiB at most", peak_mib(&avp.process) <= 150.0)
        .memory(&avp.process, Some(&stock.process));
    vec![line]
}

fn render_all<'a>(sidecar: &Sidecar, apps: usize, app: impl Fn(usize) -> (Upload, Expect<'a>) + Sync) -> Duration {
    let one = |number| {
        let (upload, expect) = app(number);
        // A connection for each call, as the repo-server makes.
        (call(&sidecar.client("avp"), &upload.app(&format!("app-{number}"))).1, expect)
    };
    let (time, answers) = timed(|| at_a_time(CLIENTS, apps, one));
    answers.iter().for_each(|(manifests, expect)| expect.verify(manifests));
    time
}
