//! A small chart in a large repo, through the real repo-server.

use std::{fs, time::Duration};

use serde_json::{Value, json};

use crate::{
    drain,
    inputs::{self, SMALL_CHART_OBJECTS},
    lab::{Expect, HELM, Lab, stock, stock_plugin},
    report::Line,
    samples::{interleave, timed},
    support::{App, GitRepo, RepoServer, Sidecar, project_path, temp_dir},
};

/// The repo-server packs and sends the whole repo.
pub fn whole_upload(lab: &Lab) -> Vec<Line> {
    let (repo, avp, named_stock, drained) = (repo(lab), lab.avp().start(), stock(HELM), temp_dir());
    let finder = stock_plugin("avp-auto", HELM, Some("find . -name Chart.yaml"));
    let auto_stock = Sidecar::stock(&finder).sockets_in(named_stock.socket_dir()).start();
    drain::start(drained.path());
    let servers = [avp.socket_dir(), drained.path(), named_stock.socket_dir()].map(RepoServer::start);

    let measure = |how: &str, app: App, stock: &Sidecar| {
        let render = |server, round, expect| render(server, &app, &format!("{how}-{round}"), expect);
        let ours = |round: usize| render(&servers[0], round, filled());
        let floor = |round| render(&servers[1], round, Expect { objects: 1, text: "drained", times: 1 });
        let theirs = |round| render(&servers[2], round, filled().unfilled());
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

/// The repo-server has the flags of `deploy/monorepo-values.yaml`, and the app has `manifest-generate-paths`.
pub fn own_folder(lab: &Lab) -> Vec<Line> {
    let values = fs::read_to_string(project_path("deploy/monorepo-values.yaml")).unwrap();
    let values: Value = serde_yaml::from_str(&values).unwrap();
    let args = Vec::from_iter(values["repoServer"]["extraArgs"].as_array().unwrap().iter().flat_map(Value::as_str));
    let (repo, avp) = (repo(lab), lab.avp().start());
    let (server, plain) = (RepoServer::start_with_args(avp.socket_dir(), &args), RepoServer::start(avp.socket_dir()));
    let app = App::new(&repo, "app").generate_paths(".");
    let (ours, native) = (app.clone().plugin("avp"), app.with("helm", json!({"releaseName": "app"})));

    let [again, first, whole, native] = interleave(
        lab.rounds.div_ceil(2),
        [
            &|_| render(&server, &ours, "app", filled()),
            &|round| render(&server, &ours, &format!("app-{round}"), filled()),
            &|_| render(&plain, &ours, "app", filled()),
            &|_| render(&server, &native, "app", filled().unfilled()),
        ],
    );
    let mut line = Line::new("The same repo with `deploy/monorepo-values.yaml`; a later render", &again)
        .peer("the whole upload", &whole)
        .peer("native Helm", &native)
        .goal("at least 15×", whole.median() >= 15.0 * again.median())
        .goal("faster than native Helm", again.median() < native.median());
    line.ratio = format!("{:.1}× faster", whole.median() / again.median());
    vec![line, Line::new("A first render", &first).peer("native Helm", &native)]
}

fn repo(lab: &Lab) -> GitRepo {
    let repo = GitRepo::new();
    inputs::small_chart(&repo.path().join("app"), 8, 1);
    inputs::bulk(&repo.path().join("bulk"), lab.size(3000), 10_000_000 / 3000);
    repo.commit();
    repo
}

fn filled() -> Expect<'static> {
    Expect::filled(SMALL_CHART_OBJECTS, 8)
}

fn render(server: &RepoServer, app: &App, name: &str, expect: Expect) -> Duration {
    let app = App { name: name.to_owned(), ..app.clone() };
    let (time, objects) = timed(|| server.generate(&app).unwrap());
    expect.verify(&objects.iter().map(Value::to_string).collect::<Vec<_>>());
    time
}
