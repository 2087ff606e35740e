//! The merge gate on a repo of 300 apps, beside helm alone on the same cores.

use std::{fs, thread::available_parallelism};

use serde_json::json;

use crate::{
    inputs,
    lab::{Lab, at_a_time, helm_alone},
    report::Line,
    samples::{interleave, timed},
    support::{GitRepo, Run, avp, command, temp_dir, tool, write},
};

pub fn merge_gate(lab: &Lab) -> Vec<Line> {
    let (repo, count) = (GitRepo::new(), lab.size(300));
    let chart = |number: usize| repo.path().join(format!("apps/app-{number}"));
    for number in 0..count {
        inputs::small_chart(&chart(number), 8, 1);
        let source = json!({"repoURL": repo.url(), "path": format!("apps/app-{number}"), "plugin": {"name": "avp"}});
        let application = json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {"name": format!("app-{number}")},
            "spec": {"project": "default", "source": source, "destination": {"namespace": "default"}},
        });
        repo.write(&format!("argocd/app-{number}.yaml"), serde_yaml::to_string(&application).unwrap());
    }
    repo.commit();
    // A clone in CI has its objects in one pack.
    repo.git(&["gc", "--quiet"]);
    repo.write("apps/app-0/values.yaml", "image: registry.example.com/web:2\nsecrets: {A: '<path:secret-0#key-0>'}\n");

    let run = |args: &[&str]| {
        let (time, outcome) = timed(|| avp().current_dir(repo.path()).args(args).run());
        (time, outcome.success())
    };
    let diff = |_| {
        let (time, printed) = run(&["diff", "--base=HEAD"]);
        assert!(printed.matches(": changed\n").count() == 1 && printed.contains("web:2"), "{printed}");
        time
    };
    let cores = available_parallelism().unwrap().get();
    let helm = |_| timed(|| at_a_time(cores, count, |number| helm_alone(&chart(number)))).0;
    let [diff, check, helm] = interleave(lab.slow_rounds(), [&diff, &|_| run(&["check", "--apps"]).0, &helm]);

    let runs = helm_runs(&repo, &["diff", "--base=HEAD"]);
    assert_eq!(helm_runs(&repo, &["check", "--apps"]), count, "the check must render each app once");
    vec![
        Line::new("`avp diff` of 300 apps, with one app's values changed", &diff)
            .within(0.05, &diff, "helm on all", &helm)
            .goal(format!("3 renders at most ({runs})"), runs <= 3),
        Line::new("`avp check --apps` of 300 apps", &check).within(1.2, &check, "helm on all", &helm),
    ]
}

/// How often a command starts helm.
fn helm_runs(repo: &GitRepo, args: &[&str]) -> usize {
    let folder = temp_dir();
    let (log, helm) = (folder.path().join("runs"), tool("helm"));
    let script = format!("#!/bin/sh\necho >> '{}'\nexec '{}' \"$@\"\n", log.display(), helm.display());
    command("chmod").arg("+x").arg(write(folder.path().join("helm"), script)).run().success();
    let path = format!("{}:/usr/bin:/bin", folder.path().display());
    avp().current_dir(repo.path()).env("PATH", path).args(args).run().success();
    fs::read_to_string(log).unwrap().lines().count()
}
