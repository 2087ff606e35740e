//! The commands that read a repo without rendering it.

use std::process::Command;

use serde_json::{Map, json};

use crate::{
    inputs,
    lab::Lab,
    report::Line,
    samples::{interleave, timed},
    support::{Run, avp, command, temp_dir, write},
};

pub fn against_grep(lab: &Lab) -> Vec<Line> {
    let repo = temp_dir();
    // An app is a chart of four files and six files of manifests.
    for app in 0..lab.size(500) {
        inputs::small_chart(&repo.path().join(format!("{app}/chart")), 4, 1);
        inputs::plain(&repo.path().join(format!("{app}/manifests")), 6, 18, 2);
    }
    let time = |command: &mut Command| {
        let (time, output) = timed(|| command.current_dir(&repo).output().unwrap());
        assert!(output.status.success(), "{output:?}");
        time
    };
    let [ours, grep] = interleave(
        lab.rounds,
        [&|_| time(avp().args(["check", "--strict", "."])), &|_| time(command("grep").args(["-r", "<path:", "."]))],
    );

    write(repo.path().join("0/manifests/0.yaml"), "data:\n  password: <path:no-key>\n");
    assert_eq!(avp().current_dir(&repo).args(["check", "."]).run().code, Some(1), "the check missed a planted fault");
    vec![Line::new("`avp check` on 5,000 files", &ours).within(5.0, &ours, "`grep -r`", &grep)]
}

pub fn refs_in_one_line(lab: &Lab) -> Vec<Line> {
    let [few, many] = [lab.size(10_000), lab.size(100_000)].map(|count| {
        let data = Map::from_iter((0..count).map(|key| (format!("k{key}"), format!("<path:db#k{key}>").into())));
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data});
        let file = write(temp_dir().keep().join("a.json"), object.to_string());
        move |_| {
            let (time, outcome) = timed(|| avp().current_dir(file.parent().unwrap()).args(["refs", "a.json"]).run());
            assert!(outcome.success().contains(&format!("k{}", count - 1)), "the last placeholder is missing");
            time
        }
    });
    let [few, many] = interleave(lab.slow_rounds(), [&few, &many]);
    vec![
        Line::new("`avp refs` on 100,000 placeholders in one line of JSON", &many).within(12.0, &many, "a tenth", &few),
    ]
}
