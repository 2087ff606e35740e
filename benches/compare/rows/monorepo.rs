//! A large repo, and a repo of many apps.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use serde_json::Value;

use crate::{
    drain,
    inputs::{self, SMALL_CHART_OBJECTS},
    lab::{Expect, HELM, Lab, call, stock, stock_plugin},
    report::{Line, peak_mib},
    samples::{interleave, timed},
    support::{App, GitRepo, RepoServer, Sidecar, Upload, temp_dir, write},
};

/// A small chart's first render through the real repo-server, which packs and sends the whole repo.
pub fn upload(lab: &Lab) -> Vec<Line> {
    let repo = GitRepo::new();
    inputs::small_chart(&repo.path().join("app"), 8, 1);
    inputs::bulk(&repo.path().join("bulk"), lab.size(3000), 10_000_000 / 3000);
    repo.commit();

    let (avp, named_stock, drained) = (lab.avp().start(), stock(HELM), temp_dir());
    let finder = stock_plugin("avp-auto", HELM, Some("find . -name Chart.yaml"));
    let auto_stock = Sidecar::stock(&finder).sockets_in(named_stock.socket_dir()).start();
    drain::start(drained.path());
    let servers = [avp.socket_dir(), drained.path(), named_stock.socket_dir()].map(RepoServer::start);

    let filled = Expect::filled(SMALL_CHART_OBJECTS, 8);
    let measure = |how: &str, app: App, stock: &Sidecar| {
        let render = |server: &RepoServer, round: usize, expect: Expect| {
            let app = App { name: format!("{how}-{round}"), ..app.clone() };
            let (time, objects) = timed(|| server.generate(&app).unwrap());
            expect.verify(&objects.iter().map(Value::to_string).collect::<Vec<_>>());
            time
        };
        let ours = |round| render(&servers[0], round, filled);
        let floor = |round| render(&servers[1], round, Expect { objects: 1, text: "drained", times: 1 });
        let theirs = |round| render(&servers[2], round, filled.unfilled());
        let (reads, [ours, floor, theirs]) =
            lab.counting_reads(|| interleave(lab.slow_rounds(), [&ours, &floor, &theirs]));
        Line::new(format!("Repo of 3,000 files and 10 MB through the repo-server; first render, {how}"), &ours)
            .within(1.1, &ours, "draining alone", &floor)
            .peer("stock", theirs)
            .reads(reads, lab.slow_rounds() + 1, 1)
            .memory(&avp.process, Some(&stock.process))
    };
    let app = App::new(&repo, "app");
    vec![measure("named", app.clone().plugin("avp"), &named_stock), measure("discovered", app, &auto_stock)]
}

/// Each round is a commit that changes one app, and then a render of all.
pub fn fleet(lab: &Lab) -> Vec<Line> {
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

    let ours = |round: usize| render_all(&avp, &commits[round], apps, expect);
    // The stock server keeps nothing between calls, so a few warm it up.
    let theirs =
        |round: usize| render_all(&stock, &commits[round], if round == 0 { 2 } else { apps }, expect.unfilled());
    let (reads, [ours, theirs]) = lab.counting_reads(|| interleave(lab.slow_rounds(), [&ours, &theirs]));
    let line = Line::new("200 apps in one repo, 20 at a time, after a commit to one; no call failed", &ours)
        .faster(8.0, &ours, &theirs)
        .goal("100 MiB at most", peak_mib(&avp.process) <= 100.0)
        .reads(reads, apps * commits.len(), 1)
        .memory(&avp.process, Some(&stock.process));
    vec![line]
}

fn render_all(sidecar: &Sidecar, repo: &Upload, apps: usize, expect: Expect) -> Duration {
    let next = AtomicUsize::new(0);
    let client = || {
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|app| *app < apps);
        let upload = |app| repo.clone().path(&format!("apps/{app}")).app(&format!("app-{app}"));
        // A connection a call, as the repo-server makes.
        claimed.map(|app| call(&sidecar.client("avp"), &upload(app)).1).collect::<Vec<_>>()
    };
    let (time, answers) =
        timed(|| thread::scope(|scope| [(); 20].map(|()| scope.spawn(client)).map(|client| client.join().unwrap())));
    for manifests in answers.iter().flatten() {
        expect.verify(manifests);
    }
    time
}
