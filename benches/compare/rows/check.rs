//! The pre-commit check, beside a plain search of the same files.

use std::process::Command;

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
