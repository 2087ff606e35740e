//! `avp agent` with many templates, in a cluster with many other Secrets.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{
    lab::{Lab, at_a_time},
    report::{Line, peak_mib},
    samples::{Samples, timed},
    support::{Cluster, Process, Run, avp, eventually, free_port, http_client, temp_dir, write},
};

const WRITERS: usize = 8;
/// Below the limit on the secrets of one render.
const TEMPLATES_A_RENDER: usize = 500;

pub fn templates(lab: &Lab) -> Vec<Line> {
    let (cluster, templates, others) = (lab.cluster, lab.size(5000), lab.size(20_000));
    let namespace = cluster.namespace("agent");
    // Together these hold more than the agent's goal for its memory.
    let ballast = "x".repeat(4096);
    let source = |number| secret(&namespace, format!("source-{number}"), json!({"password": "old", "more": ballast}));
    apply_all(cluster, &(0..others).map(source).collect::<Vec<_>>());
    let unfilled = |number| {
        let url = format!("postgres://app:<path:{namespace}:source-{number}#password>@db");
        format!("{}\n", secret(&namespace, format!("app-{number}"), json!({"url": url})))
    };
    for batch in (0..templates).map(unfilled).collect::<Vec<_>>().chunks(TEMPLATES_A_RENDER) {
        apply_all(
            cluster,
            &avp().args(["generate", "-", "--delivery=cluster"]).run_with_input(batch.concat()).objects(),
        );
    }

    let policy = json!({"version": 1, "rules": [{"targets": [namespace], "allow": ["{namespace}:*"]}]});
    let address = format!("127.0.0.1:{}", free_port());
    let mut agent = avp();
    agent.args(["agent", "--metrics-address", &address, "--kubeconfig"]).arg(cluster.admin_kubeconfig());
    agent.arg("--policy").arg(write(temp_dir().keep().join("policy.yaml"), policy.to_string()));
    let (start, mut agent) = (Instant::now(), Process::spawn(agent.env("MALLOC_ARENA_MAX", "2")));
    let http = http_client(None);
    let written = || -> Option<usize> {
        let text = http.get(format!("http://{address}/metrics")).send().ok()?.text().ok()?;
        text.lines().find_map(|line| line.strip_prefix("avp_agent_writes_total ")?.parse().ok())
    };
    // One wait for all of them could run out of time.
    (1..=10).for_each(|tenth| agent.wait_until(|| written() >= Some(templates * tenth / 10)));
    let first_fill = start.elapsed();

    // The first warms up.
    let times: Vec<_> = (0..=lab.rounds).map(|number| change_source(cluster, &namespace, number)).collect();
    let times = Samples::new(times[1..].to_vec());
    vec![
        Line::new(
            "From a source's change to the updated Secret, with 5,000 templates and 20,000 other Secrets",
            &times,
        )
        .goal("slowest 0.5 s at most", times.slowest() <= 0.5)
        .goal("64 MiB at most", peak_mib(&agent) <= 64.0)
        .memory(&agent, None),
        Line::new("From the agent's start to all 5,000 Secrets made", format!("{first_fill:.1?}")),
    ]
}

fn secret(namespace: &str, name: String, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace, "name": name}, "stringData": data})
}

fn apply_all(cluster: &Cluster, objects: &[Value]) {
    at_a_time(WRITERS, objects.len(), |index| drop(cluster.apply(&objects[index])));
}

fn change_source(cluster: &Cluster, namespace: &str, number: usize) -> Duration {
    let url = || cluster.secret_value(namespace, &format!("app-{number}"), "url");
    assert_eq!(url().as_deref(), Some("postgres://app:old@db"));
    let (time, _) = timed(|| {
        cluster.put_secret(namespace, &format!("source-{number}"), &[("password", "new")]);
        eventually("the agent updates the Secret", || url().filter(|url| url == "postgres://app:new@db"))
    });
    time
}
