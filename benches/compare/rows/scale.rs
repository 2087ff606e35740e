//! How time and memory grow, from nothing upwards.

use crate::{
    inputs::{self, SMALL_CHART_OBJECTS},
    lab::{Expect, HELM, Lab, render, stock},
    report::{Line, mib, peak_mib, resident_mib},
    samples::interleave,
    support::{Upload, temp_dir},
};

/// Plain manifests, so that the time is avp's own, with the cache off. Memory counts from the idle size.
pub fn tenfold(lab: &Lab) -> Vec<Line> {
    let (some, few) = (lab.size(2000), lab.size(100));
    vec![
        grow(lab, "objects: 2,000 to 20,000", |times| (1, some * times, few)),
        grow(lab, "placeholders: 2,000 to 20,000", |times| (1, few, some * times)),
        grow(lab, "files: 2,000 to 20,000", |times| (some * times, some * times, few)),
    ]
}

/// `shape` gives the files, objects and placeholders at a scale.
fn grow(lab: &Lab, what: &str, shape: impl Fn(usize) -> (usize, usize, usize)) -> Line {
    let sizes = [1, 10].map(|times| {
        let ((files, objects, placeholders), repo) = (shape(times), temp_dir());
        inputs::plain(repo.path(), files, objects, placeholders);
        let avp = lab.avp().env("AVP_CACHE_SIZE", "0").start();
        let (client, upload, idle) = (avp.client("avp"), Upload::folder(&repo), resident_mib(&avp.process));
        (avp, idle, move |_| render(&client, &upload, Expect::filled(objects, placeholders)))
    });
    let [small, large] = interleave(lab.rounds.div_ceil(2), [&sizes[0].2, &sizes[1].2]);
    let [less, more] = sizes.each_ref().map(|(avp, idle, _)| peak_mib(&avp.process) - idle);
    let (time, memory) = (large.median() / small.median(), more / less);
    let mut line = Line::new(format!("Ten times the {what}"), format!("{large}; {more:.1} MiB over idle"))
        .peer("a tenth", format!("{small}; {less:.1} MiB"))
        .goal("time at most 12×", time <= 12.0)
        .goal("memory at most 12×", memory <= 12.0)
        .memory(&sizes[1].0.process, None);
    line.ratio = format!("{time:.1}× time; {memory:.1}× memory");
    line
}

pub fn idle(lab: &Lab) -> Vec<Line> {
    let repo = temp_dir();
    inputs::small_chart(repo.path(), 8, 1);
    let (upload, expect) = (Upload::folder(&repo), Expect::filled(SMALL_CHART_OBJECTS, 8));
    let (avp, stock) = (lab.avp().start(), stock(HELM));
    let line = |work| {
        let ours = resident_mib(&avp.process);
        Line::new(work, format!("{ours:.1} MiB, {:.1} of it private", mib(avp.footprint().memory)))
            .peer("stock", format!("{:.0} MiB", resident_mib(&stock.process)))
            .goal("15 MiB at most", ours <= 15.0)
    };
    let started = line("Idle, just started");
    render(&avp.client("avp"), &upload, expect);
    render(&stock.client("avp"), &upload, expect.unfilled());
    vec![started, line("Idle, after one render")]
}
